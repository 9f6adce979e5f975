"""Rows from JSON Lines, and from a JSON document, which is read one item at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rewardvet.corpus.fields import knows_problem
from rewardvet.corpus.rows import (
    MOST_NESTING,
    MOST_ROW_CHARACTERS,
    TOO_DEEP,
    TOO_LARGE,
    RawRow,
    RowError,
    Warnings,
    shown,
    too_deep,
    whole_characters,
)
from rewardvet.errors import InputError

_DECODER = json.JSONDecoder(strict=False)
_NOT_A_ROW = ("#", "//", "```")
_BETWEEN_ITEMS = re.compile(r"[\s,\ufeff\x1a]*")


def line_rows(lines: Iterator[str], name: str, warnings: Warnings) -> Iterator[RawRow]:
    for number, line in enumerate(lines, 1):
        place = f"{name}, line {number}"
        if len(line) > MOST_ROW_CHARACTERS:
            yield RawRow(place, RowError(TOO_LARGE))
            while line and not line.endswith("\n"):
                line = next(lines, "")
            continue
        text = line.strip().strip("\ufeff\x1a").removesuffix(",")
        if not text or text.startswith(_NOT_A_ROW):
            continue
        try:
            yield _row(place, _DECODER.decode(text), text, warnings)
        except RecursionError:
            yield RawRow(place, RowError(TOO_DEEP))
        except ValueError as error:
            yield RawRow(place, RowError(_fault(error)))


def document_rows(lines: Iterator[str], name: str, warnings: Warnings) -> Iterator[RawRow]:
    """The items of an array, or objects that follow each other, or the rows that one wraps."""
    reader = _Reader(lines, name)
    in_array = False
    while character := reader.next_character():
        if character == ("]" if in_array else "["):
            in_array = not in_array
            reader.skip()
            continue
        place = f"{name}, line {reader.line}"
        value, text = reader.value()
        row = _row(place, value, text, warnings)
        if in_array or isinstance(row.fields, RowError):
            yield row
        else:
            yield from unwrapped(row, name)
    if in_array:
        raise InputError(f"{name}, line {reader.line}: the array is never closed. Save it again.")


def unwrapped(row: RawRow, name: str) -> Iterator[RawRow]:
    """The rows of {"data": [...]} or of a table stored by column; otherwise the row itself."""
    fields = row.fields
    assert not isinstance(fields, RowError)
    values = list(fields.values())
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    items: list[Any] | None = None
    if not knows_problem(fields):
        if len(tables) == 1:
            items = tables[0]
    elif all(isinstance(v, dict) and all(key.isdigit() for key in v) for v in values):
        items = [{key: column.get(i) for key, column in fields.items()} for i in values[0]]
    elif all(isinstance(v, list) and len(v) == len(values[0]) for v in values) and not tables:
        items = [dict(zip(fields, cells, strict=True)) for cells in zip(*values, strict=True)]
    if items is None:
        yield row
    for number, item in enumerate(items or (), 1):
        yield object_row(f"{name}, row {number}", item)


def object_row(place: str, value: Any) -> RawRow:
    if isinstance(value, dict):
        return RawRow(place, value)
    return RawRow(
        place, RowError(f"the row should be an object with named fields, not {shown(value)}")
    )


def _row(place: str, value: Any, text: str, warnings: Warnings) -> RawRow:
    if text.count("[") + text.count("{") > MOST_NESTING and too_deep(value):
        return RawRow(place, RowError(TOO_DEEP))
    mended = whole_characters(value, text)
    if mended is not value:
        warnings["rows with half of a Unicode character, which was replaced"] += 1
    return object_row(place, mended)


def _fault(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"this is not valid JSON ({error.msg.removesuffix(' at')}, column {error.colno})"
    return "a number has too many digits"


class _Reader:
    """A window on the text that always holds at least the next value."""

    def __init__(self, lines: Iterator[str], name: str) -> None:
        self._lines, self._name = lines, name
        self._text, self._at = "", 0
        self.line = 1

    def next_character(self) -> str:
        while True:
            gap = _BETWEEN_ITEMS.match(self._text, self._at)
            assert gap is not None
            self._advance(gap.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self) -> None:
        self._at += 1

    def value(self) -> tuple[Any, str]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise self._error(self.line, TOO_DEEP) from None
            except ValueError as error:
                at = getattr(error, "pos", self._at)
                # Only a fault at the window's edge may go away with more text.
                cut_off = at >= len(self._text) - 16 or "Unterminated" in str(error)
                if cut_off and len(self._text) - self._at > MOST_ROW_CHARACTERS:
                    raise self._error(self.line, TOO_LARGE) from None
                if not (cut_off and self._read_more()):
                    line = self.line + self._text.count("\n", self._at, at)
                    raise self._error(line, _fault(error)) from None
            else:
                if end - self._at > MOST_ROW_CHARACTERS:
                    raise self._error(self.line, TOO_LARGE)
                text = self._text[self._at : end]
                self._advance(end)
                return value, text

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        pieces = [self._text[self._at :]]
        wanted = max(2**16, len(pieces[0]))
        while wanted > 0 and (line := next(self._lines, "")):
            pieces.append(line)
            wanted -= len(line)
        if len(pieces) > 1:
            self._text, self._at = "".join(pieces), 0
        return len(pieces) > 1

    def _error(self, line: int, fault: str) -> InputError:
        return InputError(
            f"{self._name}, line {line}: {fault}. Correct it, or save one object a line."
        )
