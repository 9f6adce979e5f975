"""Rows from the workbooks of Excel and LibreOffice."""

import datetime
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from rewardvet.corpus.rows import RawRow, Warnings
from rewardvet.corpus.table_rows import HEADER_WITHIN, known_names, rows_under_header
from rewardvet.errors import InputError


def workbook_rows(
    file: IO[bytes], name: str, warnings: Warnings, named: Collection[str]
) -> Iterator[RawRow]:
    """Of the sheet and below the row that have the most known names of fields."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            title: book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            for title in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({error}). Unpack it if it is an archive,"
            " or save it again with no password."
        ) from None
    headers = {
        (title, index): (known_names(map(str, cells), named), sum(c != "" for c in cells) > 1)
        for title, rows in sheets.items()
        for index, cells in enumerate(rows[:HEADER_WITHIN])
    }
    if not headers:
        return
    title, start = max(headers, key=headers.__getitem__)
    if others := sum(bool(rows) for rows in sheets.values()) - 1:
        warnings[f"other sheets than {title!r}, left out"] += others
    lines = (
        (f"{name}, sheet {title!r}, row {number}", [_text(cell, warnings) for cell in cells])
        for number, cells in enumerate(sheets[title][start:], start + 1)
    )
    yield from rows_under_header(lines, warnings)


def _text(cell: object, warnings: Warnings) -> str:
    if isinstance(cell, float):  # a spreadsheet shows 15 digits, and 18 where it stores 18.0
        return f"{Decimal(f'{cell:.15g}'):f}"
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        warnings["cells that are dates or times, which a spreadsheet also makes of 3/4 or 3:5"] += 1
    return str(cell).replace("\r\n", "\n")
