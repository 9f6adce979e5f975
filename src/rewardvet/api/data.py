"""Show how DATA is read and graded."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rewardvet.api.common import Data, data_options, finish
from rewardvet.api.result import Result
from rewardvet.chain import Chain
from rewardvet.corpus.dataset import Dataset
from rewardvet.corpus.sheets import sheet_text
from rewardvet.domain import Oracle
from rewardvet.domains.grading import grade_chains
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.forms import FREE_TEXT
from rewardvet.runs.files import check_writable, write_rows, write_text

_MOST_LISTED = 100
_ENDING_CHARACTERS = 160
_STEPS_SHOWN = 12


def data(source: Data | None = None, *, out: str | Path | None = None, **options: Any) -> Result:
    """Read and grade `source`, and report its layout, counts, quirks and doubtful labels.

    `out` receives the native chains, as JSON Lines or, if it ends in .csv, as a sheet. They are
    also the result's `rows`.
    """
    parsed = data_options(options)
    if out is not None:
        if _suffix(out) in (".parquet", ".tsv", ".xlsx"):
            raise InputError(f"--out {out}: chains are written as .jsonl, .jsonl.gz or .csv.")
        check_writable(out, inputs=[source])
    dataset = load_data(source, parsed)
    rows = [chain.to_row() for chain in dataset.chains]
    if out is not None and _suffix(out) == ".csv":
        write_text(out, sheet_text(rows))
    elif out is not None:
        write_rows(out, rows)
    counts = [len(chain.steps) for chain in dataset.chains]
    values = {
        "data": dataset.summary(),
        "limit": parsed.limit,
        "columns": dict(dataset.columns),
        "unused_columns": list(dataset.unused),
        "skipped_rows": list(dataset.skipped),
        "steps": {"least": min(counts), "median": statistics.median(counts), "most": max(counts)},
        "form": dataset.oracle.form.template if dataset.oracle.form else FREE_TEXT,
        "domain": dataset.oracle.domain.name,
        "grading": _grading(dataset),
        "example": _example(dataset.chains[0], dataset.oracle),
    }
    return finish("data", values, file=out, rows=rows)


def _suffix(path: str | Path) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _grading(dataset: Dataset) -> dict[str, Any]:
    """Where the verdicts came from, and how the grader sees those that the file gave."""
    labelled = [c for c in dataset.chains if c.id in dataset.settled and c.correct is not None]
    graded = [c for c in dataset.chains if c.id not in dataset.settled and c.reference is not None]
    checkable = [chain for chain in labelled if chain.reference is not None]
    second = grade_chains((replace(chain, correct=None) for chain in checkable), dataset.oracle)
    decided = [(a, b) for a, b in zip(checkable, second, strict=True) if b.correct is not None]
    disputed = [chain for chain, regraded in decided if chain.correct != regraded.correct]
    undecided = [chain for chain in graded if chain.correct is None]
    return {
        "labelled": len(labelled),
        "graded": len(graded),
        "compared": len(decided),
        "disagreements": len(disputed),
        "agreement": 1 - len(disputed) / len(decided) if decided else None,
        "disagreeing_chains": _cases(disputed, dataset.oracle),
        "undecided": len(undecided),
        "undecided_chains": _cases(undecided, dataset.oracle),
    }


def _cases(chains: Sequence[Chain], oracle: Oracle) -> list[dict[str, Any]]:
    return [
        {
            "id": chain.id,
            "correct": chain.correct,
            "reference": chain.reference,
            "stated": list(oracle.answers(chain.response, chain.problem)),
            "ending": chain.response.strip()[-_ENDING_CHARACTERS:],
        }
        for chain in chains[:_MOST_LISTED]
    ]


def _example(chain: Chain, oracle: Oracle) -> dict[str, Any]:
    return _cases([chain], oracle)[0] | {
        "problem": chain.problem,
        "steps": list(chain.steps[:_STEPS_SHOWN]),
        "step_count": len(chain.steps),
        "step_labels": list((chain.step_labels or ())[:_STEPS_SHOWN]),
    }
