"""Bytes to lines of text, whatever compression, encoding and line ends a file was saved with."""

import gzip
import io
import re
from collections.abc import Iterator
from typing import IO, Any

from rewardvet.corpus.rows import MOST_ROW_CHARACTERS, Warnings

_UNDECODED = re.compile("[\udc80-\udcff]+")
_HEAD_BYTES = 512


def unzipped(file: Any) -> tuple[bytes, IO[bytes]]:
    """The first bytes of the content, and all of it as a stream."""
    stream = file if hasattr(file, "peek") else io.BufferedReader(file)
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    return stream.peek(_HEAD_BYTES)[:_HEAD_BYTES], stream


def text_lines(stream: IO[bytes], encoding: str, warnings: Warnings) -> Iterator[str]:
    """Lines with plain line ends. One over the row limit comes in pieces, the first over it."""

    def as_windows(match: re.Match[str]) -> str:
        return match.group().encode("utf-8", "surrogateescape").decode("cp1252", "replace")

    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    text = io.TextIOWrapper(stream, encoding, errors)
    try:
        while line := text.readline(MOST_ROW_CHARACTERS + 1):
            if not line.isascii() and _UNDECODED.search(line):
                warnings["lines that are not UTF-8, read as Windows-1252"] += 1
                line = _UNDECODED.sub(as_windows, line)
            yield line
    finally:
        if not text.closed:
            text.detach()  # or standard input would be closed with it
