"""Bytes to lines of text, whatever compression, encoding and line ends a file was saved with."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from typing import IO, Any

from rewardvet.corpus.rows import MOST_ROW_CHARACTERS, Warnings

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNDECODED = re.compile("[\udc80-\udcff]+")
_HEAD_BYTES = 512


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head[: len(buffer)] or self._rest.read(len(buffer))
        self._head = self._head[len(data) :]
        buffer[: len(data)] = data
        return len(data)


def unzipped(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes of the content, and all of it as a stream."""
    head = stream.read(_HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        inner = gzip.GzipFile(fileobj=_Rewound(head, stream))
        head = inner.read(_HEAD_BYTES)
        return head, io.BufferedReader(_Rewound(head, inner), 2**16)
    return head, io.BufferedReader(_Rewound(head, stream), 2**16)


def encoding_of(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > 8 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8-sig"


def text_lines(stream: IO[bytes], encoding: str, warnings: Warnings) -> Iterator[str]:
    """Lines with plain line ends. One over the row limit comes in pieces, the first over it."""

    def as_windows(match: re.Match[str]) -> str:
        return match.group().encode("utf-8", "surrogateescape").decode("cp1252", "replace")

    errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
    text = io.TextIOWrapper(stream, encoding, errors)
    while line := text.readline(MOST_ROW_CHARACTERS + 1):
        if not line.isascii() and _UNDECODED.search(line):
            warnings["lines that are not UTF-8, read as Windows-1252"] += 1
            line = _UNDECODED.sub(as_windows, line)
        yield line
