import datetime
from pathlib import Path

import openpyxl
import pytest

import rewardvet

HEADER = ["Question", "Completion", "Ground truth", "is_correct"]
ROWS = [
    ["Wie viel ist 3 × 6?", "3 × 6 = 18.\n\nSo 18.", 18, True],
    ["What is 0.1 + 0.2?", "It is 0.4.", 0.1 + 0.2, False],
    ["A thousandth of 0.01?", "0.00001", 1e-5, None],
]


def save(name="book.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def read(name):
    rows = rewardvet.data(name).rows
    return [(row["problem"], row["response"], row["reference"], row["correct"]) for row in rows]


EXPECTED = [
    ("Wie viel ist 3 × 6?", "3 × 6 = 18.\n\nSo 18.", "18", True),
    ("What is 0.1 + 0.2?", "It is 0.4.", "0.3", False),
    ("A thousandth of 0.01?", "0.00001", "0.00001", True),
]


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": [HEADER, *ROWS]},
        {"data": [["Rollouts of May"], [], HEADER, ROWS[0], [], *ROWS[1:]]},
        {"data": [[None, *row] for row in (HEADER, *ROWS)]},
        {"notes": [["Who", "When"], ["us", "May"]], "data": [HEADER, *ROWS], "empty": []},
    ],
    ids=["plain", "title", "indented", "second sheet"],
)
def test_a_workbook_gives_the_values_that_its_cells_show(sheets):
    assert read(save(**sheets)) == EXPECTED


def test_a_folder_of_workbooks_is_read_without_excels_lock_file():
    Path("books").mkdir()
    save("books/a.xlsx", data=[HEADER, *ROWS])
    Path("books/~$a.xlsx").write_bytes(b"\x05owner")
    assert read("books") == EXPECTED


def test_what_is_left_out_or_may_be_mangled_is_said(cli):
    fraction = ["What is 3 / 4?", "3/4", datetime.date(2026, 3, 4)]
    status, printed, errors = cli("data", save(a=[HEADER, fraction], b=[HEADER, *ROWS]))
    said = " ".join((printed + errors).split())
    assert status == 0 and "Other sheets than 'a'" in said and "dates or times" in said


def test_a_bad_row_is_named_by_its_sheet_and_row():
    name = save(data=[["Title"], HEADER, ROWS[0], ["p", "r", 1, "perhaps"]])
    with pytest.raises(rewardvet.InputError, match="sheet 'data', row 4"):
        read(name)
