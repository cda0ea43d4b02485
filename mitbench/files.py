"""Reads users' text files, in the encodings that editors and spreadsheets save."""

import codecs
from pathlib import Path

from mitbench.errors import InputError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(file: Path, max_bytes: int, advice: str = "check the name") -> str:
    """The file's text, with Unix line ends. `advice` is for when it does not exist."""
    try:
        with file.open("rb") as stream:
            too_large = file.stat().st_size > max_bytes
            data = b"" if too_large else stream.read(None if file.is_file() else max_bytes + 1)
    except FileNotFoundError:
        raise InputError(f"{file} does not exist; {advice}") from None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if too_large or len(data) > max_bytes:
        raise InputError(f"{file} is too large: the limit is {max_bytes >> 10:,} KiB. Split it")
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{file} is not a text file; save it as plain text in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    marked = [encoding for mark, encoding in _BYTE_ORDER_MARKS if data.startswith(mark)]
    if not marked and b"\0" in data[:2]:
        marked = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in marked[:1] or ["utf-8-sig", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None
