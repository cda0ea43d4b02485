"""Reads users' text files, in the encodings that editors and spreadsheets save."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from mitbench.errors import InputError

# UTF-16 and UTF-32 need a byte order mark here. Without one, other files can pass for them.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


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
    # Tables and coloured logs look like no prose, and judged by their looks, valid UTF-8 can lose
    # to cp1252. So the sample is one byte and no score is too bad: what decodes decides.
    match = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{file} is not a text file; save it as plain text in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")
