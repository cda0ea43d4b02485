"""A user's file is read as the text that was saved, or refused. It is never read as another."""

import gzip
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mitbench.errors import InputError
from mitbench.files import read_text

TABLE = "config,value\n" + "off,1.25\n" * 500
TEXTS = {
    "empty": "",
    "one letter": "x",
    "one accented letter": "é",
    "a word": "café",
    "a tiny table": "off\ton\n1\t2\nµs\t3\n",
    "a tiny matrix": "---\n# é\na: b\n\n",
    "an accent at the very end": TABLE + "é,2\n",
    "a unit that is a symbol": "config,value,unit\n" + "off,30,€\n" * 40,
    "symbols": "off,±2%\n5.1,55\n3.8,1.2\n",
    "colours": "\x1b[1;32mTime: 0.125\x1b[0m\n" * 40,
    "a comment first": "# Größe\nboots: 3\n",
    "a false declaration": '<?xml version="1.0" encoding="windows-1252"?><a>é</a>',
}


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        return read_text(tmp_path / "file", 64 << 20)

    return read


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_without_a_mark(read, name, encoding):
    # Only an even number of bytes can be taken for UTF-16.
    for text in (TEXTS[name], TEXTS[name] + "\n"):
        assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_text_with_a_mark(read, name, encoding):
    assert read(f"\ufeff{TEXTS[name]}".encode(encoding)) == TEXTS[name]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf8_is_never_taken_for_anything_else(read, text):
    assert read(text.encode()) == text


def test_line_ends_become_unix(read):
    assert read(b"a\r\nb\rc\n") == "a\nb\nc\n"


NO_TEXT = {
    "utf-16-le without a mark": TABLE.encode("utf-16-le"),
    "utf-16-be without a mark": TABLE.encode("utf-16-be"),
    "utf-16 cut short": TABLE.encode("utf-16")[:-1],
    "gzip": gzip.compress(TABLE.encode(), mtime=0),
    "png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "sqlite": b"SQLite format 3\0\x10\0\x01\x01",
    "a late nul": TABLE.encode() + b"\0",
    "bytes of no encoding": b"a\x81\x8d\n",
}


@pytest.mark.parametrize("name", NO_TEXT)
def test_what_is_no_text_is_refused(read, name):
    with pytest.raises(InputError, match="is not a text file; save it as plain text in UTF-8"):
        read(NO_TEXT[name])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_large_file_with_one_accent_at_its_end(read, encoding):
    """charset-normalizer decodes in another way from 10 MB on."""
    text = "# title\n" + "off,1.25\n" * 1_200_000 + "é,2\n"
    data = text.encode(encoding)
    tracemalloc.start()
    try:
        found = read(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(found), found[:7], found[-4:]) == (len(text), "# title", "é,2\n")
    assert peak < 6 * len(data)
