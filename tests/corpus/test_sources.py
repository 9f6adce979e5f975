import csv
import gzip
import io
import json
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rewardvet.corpus.rows import MOST_ROW_CHARACTERS
from rewardvet.corpus.sheets import guard_cell, sheet_text, unguard_cell
from rewardvet.corpus.sources import read_rows
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions

ROWS = [
    {
        "id": "a",
        "problem": 'Zoë has 4 "pens"; buys 8, so?',
        "steps": ["4 + 8,\nso", "It's 12."],
        "reference": 12,
        "correct": True,
    },
    {"id": "b", "problem": "Half of 5?", "steps": ["It is 2."], "reference": 2.5, "correct": False},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FRAME = pd.DataFrame(ROWS)


def table(delimiter=",", steps=json.dumps, truths=("false", "true"), header=tuple(ROWS[0])):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
    writer.writerow(header)
    for row in ROWS:
        writer.writerow(
            {**row, "steps": steps(row["steps"]), "correct": truths[row["correct"]]}.values()
        )
    return out.getvalue()


def load(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_data(name, DataOptions(**options))


def check(chains):
    assert [(c.id, c.problem, list(c.steps), c.reference, c.correct) for c in chains] == [
        (r["id"], r["problem"], r["steps"], str(r["reference"]), r["correct"]) for r in ROWS
    ]


SAVED = {
    "plain.jsonl": LINES,
    "lines.json": LINES,
    "no-suffix": LINES,
    "notes.jsonl": "# exported\n\n" + LINES + "\n\n",
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "pandas.json": FRAME.to_json(),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "plain.csv": table(),
    "plain.tsv": table("\t"),
    "semicolons.csv": table(";", truths=("FALSE", "TRUE")),
    "hinted.csv": "sep=|\n" + table("|", truths=("no", "yes")),
    "titled.csv": "Question,\nExported on Monday\n,,,,\n" + table(truths=("0", "1")) + ",,,,\n\n",
    "python.csv": table(steps=repr),
    "numpy.csv": table(steps=lambda steps: "[" + "\n ".join(map(repr, steps)) + "]"),
    "names.csv": table(header=("ID", " Question ", "Steps", "Ground Truth", "isCorrect")),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_as_people_save_them(name, encoding):
    check(load(name, SAVED[name].encode(encoding)).chains)
    windows = SAVED[name].replace("\n", "\r\n").encode(encoding)
    check(load(name + ".gz", gzip.compress(windows)).chains)


def test_parquet_and_frames():
    check(load("a.parquet", FRAME.to_parquet()).chains)
    check(load("a.parquet.gz", gzip.compress(FRAME.to_parquet())).chains)
    check(load_data(FRAME, DataOptions()).chains)


@pytest.mark.parametrize(
    "content",
    [LINES.encode(), gzip.compress(table().encode()), FRAME.to_parquet()],
    ids=["jsonl", "csv", "parquet"],
)
def test_standard_input(content, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    check(load_data("-", DataOptions()).chains)


def test_a_folder_passes_over_files_that_are_not_data():
    Path("set/part").mkdir(parents=True)
    Path("set/1.json").write_text(json.dumps(ROWS[:1]))
    Path("set/part/2.jsonl").write_text(json.dumps(ROWS[1]))
    Path("set/scores.jsonl").write_text('{"id": "a", "score": 1}')
    Path("set/._1.json").write_bytes(b"\0" * 99)
    dataset = load_data("set", DataOptions())
    check(dataset.chains)
    assert dataset.warnings == {"files with no field for the problem, left out": 1}


def test_hub_names_go_through_datasets(monkeypatch):
    # datasets takes a folder of the same name before the Hub.
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", Path("cache").absolute())
    Path("owner/name").mkdir(parents=True)
    Path("owner/name/test.jsonl").write_text(LINES)
    Path("owner/name/train.jsonl").write_text(LINES.splitlines()[1])
    check(load_data("hf:owner/name:test", DataOptions()).chains)
    with pytest.raises(InputError, match="choose a split from train, test"):
        load_data("hf:owner/name", DataOptions())
    with pytest.raises(InputError, match="cannot be read"):
        load_data("hf:owner/name:other:test", DataOptions())


def test_a_large_array_is_read_across_windows_and_keeps_its_lines():
    rows = [{"problem": f"Q{i} " + "é" * 50, "response": "1"} for i in range(2000)]
    text = json.dumps([*rows, {"problem": "", "response": "1"}], indent=1)
    with pytest.raises(InputError, match=r"big\.json, line 8002: field 'problem' is empty"):
        load("big.json", text)
    chains = load("big.json", text, skip_invalid=True).chains
    assert [chain.problem for chain in chains] == [row["problem"] for row in rows]


BROKEN = {
    "cut.jsonl": (LINES + '{"problem": "Q', "line 3: this is not valid JSON"),
    "list.jsonl": (LINES + "[1]", "line 3: the row should be an object"),
    "cut.json": (json.dumps(ROWS)[:-1], "never closed"),
    "deep.jsonl": ('{"problem": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
    "deeper.json": ("[" + '{"a":' * 100_000, "nested more than 64"),
    "digits.jsonl": ('{"problem": ' + "9" * 5000 + "}", "too many digits"),
    "quote.csv": ('problem,response\nQ,"never closed\nQ,A\n', "line 2: a quote is out of place"),
    "comma.csv": ("problem,response\nQ,1,2\n", "line 2: the row has 3 cells under 2"),
    "twice.csv": ("problem,response,response\nQ,1,2\n", "2 columns are named 'response'"),
    "case.jsonl": ('{"problem": "a", "Problem": "b"}', "two fields are named 'problem'"),
    "header.csv": ("problem,response\n", "no chains"),
    "empty.jsonl": ("", "no chains"),
    "cut.jsonl.gz": (gzip.compress(LINES.encode())[:-12], "cannot be read"),
    "book.xlsx": (b"PK\x03\x04", "a workbook"),
    "cut.parquet": (FRAME.to_parquet()[:-20], "not valid Parquet"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files_get_one_line(name):
    content, message = BROKEN[name]
    with pytest.raises(InputError, match=message) as caught:
        load(name, content)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_a_row_past_the_size_limit_is_refused(name):
    opening = "problem\n" if name == "a.csv" else '{"problem": "'
    with pytest.raises(InputError, match="over the limit of 16 MB"):
        load(name, opening + "x" * (MOST_ROW_CHARACTERS + 9) + '"}')


def test_a_parquet_row_past_the_size_limit_is_named():
    frame = pd.DataFrame({"problem": ["Q", "x" * (MOST_ROW_CHARACTERS + 9), "R"]})
    with pytest.raises(InputError, match="row 2: the row is over the limit of 16 MB"):
        load("a.parquet", frame.to_parquet())


def test_half_a_character_is_replaced_and_counted():
    dataset = load("a.jsonl", r'{"problem": "Q \ud83d\ude00", "response": "cut \ud83d"}')
    assert (dataset.chains[0].problem, dataset.chains[0].response) == ("Q 😀", "cut \ufffd")
    assert sum(dataset.warnings.values()) == 1


def test_what_is_read_can_be_saved():
    cut = load("a.csv", 'problem,steps\nQ,"[""cut \\ud83d""]"').chains[0]
    endless = load("a.jsonl", '{"problem": "Q", "step": Infinity, "meta": {"a": NaN}}').chains[0]
    assert (cut.steps, endless.meta) == (("cut \ufffd",), {"step": None, "a": None})


def test_a_doubtful_number_in_a_semicolon_file_is_counted():
    assert sum(load("a.csv", "problem;reference\nQ;12.000\nR;12\n").warnings.values()) == 1


def test_formulas_stay_text_in_a_sheet():
    cells = ["=1+1", " @x", "-a", "+cmd", "\tx", "-5", "plain"]
    rows = list(csv.reader(io.StringIO(sheet_text({"text": cell} for cell in cells))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "' @x", "'-a", "'+cmd", "'\tx", "-5", "plain"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("'=-@\",;\t\n a1é\u2028"), min_size=1))
def test_a_sheet_reads_back_unchanged(cells):
    assert [unguard_cell(guard_cell(cell)) for cell in cells] == cells
    rows = [{"id": "x", "problem": cell} for cell in cells]
    Path("sheet.csv").write_bytes(sheet_text(rows).encode())
    assert [row.fields for row in read_rows(Path("sheet.csv"), Counter())] == rows
