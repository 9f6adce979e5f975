"""Rows from CSV and TSV. The delimiter and the header are found by the names of the fields."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from rewardvet.corpus.fields import KNOWN_NAMES, normal_name
from rewardvet.corpus.rows import (
    MOST_ROW_CHARACTERS,
    TOO_LARGE,
    RawRow,
    RowError,
    TableCells,
    Warnings,
    shown,
)
from rewardvet.corpus.sheets import unguard_cell
from rewardvet.errors import InputError

_DELIMITERS = ",\t;|"
HEADER_WITHIN = 30
# Semicolons come from places where these marks may have the opposite meaning.
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_NAMED_DELIMITER = re.compile(r'"?sep=(.)"?\s*')


def table_rows(
    lines: Iterator[str], name: str, warnings: Warnings, named: Collection[str] = ()
) -> Iterator[RawRow]:
    """`named` are column names that the user gave, which help to find the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    lines = _bounded(lines, name)
    head = list(islice(lines, HEADER_WITHIN))
    skipped, delimiter = _find_header(head, named)
    # With "a, b" for a header, a quoted cell follows a space too.
    spaced = delimiter != "\t" and delimiter + " " in "".join(head[skipped : skipped + 1])
    reader = csv.reader(
        chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )

    def read() -> Iterator[tuple[str, list[str]]]:
        while True:
            place = f"{name}, line {skipped + reader.line_num + 1}"
            try:
                cells = next(reader, None)
            except csv.Error as error:
                fault = TOO_LARGE if "limit" in str(error) else f"a quote is out of place ({error})"
                # Past a stray quote there is no telling where rows begin, so none can be skipped.
                raise InputError(
                    f"{place}: {fault}. Put the cell in quotes, and double the quotes inside it."
                ) from None
            if cells is None:
                return
            if delimiter == ";" and any(map(_EITHER_MARK.fullmatch, cells)):
                warnings["rows with a number like 1.234 or 1,234, read as English writes it"] += 1
            yield place, cells

    yield from rows_under_header(read(), warnings)


def rows_under_header(
    lines: Iterable[tuple[str, list[str]]], warnings: Warnings
) -> Iterator[RawRow]:
    """Each line is a place and its cells. The first that is not blank is the header."""
    header: list[str] = []
    for place, cells in lines:
        if not "".join(cells).strip("\x1a \t\n\u00a0"):
            continue
        if not header:
            header = _header(cells, place)
        elif [cell.strip().lstrip("\ufeff") for cell in cells] == header:
            warnings["repeats of the header, left out"] += 1
        else:
            yield RawRow(place, _fields(header, cells, warnings))


def known_names(cells: Iterable[str], named: Collection[str]) -> int:
    """How many of the cells name a field."""
    names = {normal_name(cell.strip().strip('"')) for cell in cells}
    return len(names & (KNOWN_NAMES | set(map(normal_name, named))))


def _bounded(lines: Iterator[str], name: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_ROW_CHARACTERS:
            raise InputError(f"{name}, line {number}: {TOO_LARGE}. Remove or shorten it.")
        yield line


def _find_header(head: list[str], named: Collection[str]) -> tuple[int, str]:
    """The line with most known names, and its delimiter. Failing that, the first of the widest."""
    delimiters = _DELIMITERS
    start = 0
    if head and (hint := _NAMED_DELIMITER.fullmatch(head[0])) and hint[1] not in '"\r':
        delimiters, start = hint[1], 1
    best, choice = (0, 0), (start, delimiters[0])
    for index in range(start, len(head)):
        for delimiter in delimiters:
            cells = head[index][:10_000].split(delimiter)
            hits = known_names(cells, named)
            rank = (hits, len(cells) if not hits and best[1] < 2 else 0)
            if rank > best:
                best, choice = rank, (index, delimiter)
        if best[0] >= 2:
            break
    return choice


def _header(cells: list[str], place: str) -> list[str]:
    header = [unguard_cell(cell.strip()) for cell in cells]
    for column, count in Counter(header).items():
        if column and count > 1:
            raise InputError(f"{place}: {count} columns are named {shown(column)}. Rename one.")
    return header


def _fields(header: list[str], cells: list[str], warnings: Warnings) -> dict[str, str] | RowError:
    if len(cells) > len(header) and "".join(cells[len(header) :]).strip():
        return RowError(
            f"the row has {len(cells)} cells under {len(header)} columns, "
            "so a cell that holds the delimiter lacks its quotes"
        )
    if any(header[len(cells) :]):
        warnings["rows with fewer cells than columns, read as ending in empty cells"] += 1
        cells += [""] * (len(header) - len(cells))
    named = zip(header, cells, strict=False)
    return TableCells((name, unguard_cell(cell)) for name, cell in named if name)
