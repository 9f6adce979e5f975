"""A comparison's tables, for its page and for a paper."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rewardvet.corpus.sheets import sheet_text
from rewardvet.reporting import latex, markdown
from rewardvet.reporting.bench_names import (
    FIRST_ERROR_FIGURES,
    JUDGE_FIGURES,
    PICKERS,
    STEP_FIGURES,
    category_name,
)
from rewardvet.reporting.page import EstimateLike, Table, number, percent

Comparison = Mapping[str, Any]

_NOT_A_SHARE = re.compile(r"kappa|auroc|correlation|brier|\bece\b|mean_")
_AUDIT_HEADLINES = re.compile(r"auroc|\.(?:overturn|promotion|false_accept)_rate$")


def label(key: str) -> str:
    """A dotted result key in words."""
    match key.split("."):
        case ["prmbench", figure]:
            return STEP_FIGURES.get(figure, figure)
        case ["prmbench", "dimensions", dimension]:
            return f"PRMScore: {dimension}"
        case ["prmbench", "categories", *category, _]:
            return f"PRMScore: {category_name('.'.join(category))}"
        case ["first_error", figure]:
            return FIRST_ERROR_FIGURES.get(figure, figure)
        case ["first_error", "subsets", *subset, _]:
            return f"First-error F1: {'.'.join(subset)}"
        case ["best_of_n", "reward", size]:
            return f"Best-of-{size}"
        case ["best_of_n", "aggregations", name, size]:
            return f"Best-of-{size} by {name}"
        case ["best_of_n", picker, size]:
            return PICKERS.get(picker, picker) + ("" if picker == "random" else f" of {size}")
        case ["judge", figure]:
            return f"Verdicts: {JUDGE_FIGURES.get(figure, figure)}"
        case ["probes", *probe, figure]:
            return f"{'.'.join(probe)}: {figure.replace('_', ' ')}"
    return key.replace("_", " ").replace(".", ": ")


def is_share(key: str) -> bool:
    return not _NOT_A_SHARE.search(key.rpartition(".")[2])


def headline_keys(comparison: Comparison) -> list[str]:
    """The measures that the user chose, or else the few that a paper would print."""
    keys = list(comparison["measures"])
    if comparison["chosen"]:
        return comparison["chosen"]
    if comparison["kind"] == "audit":
        return list(filter(_AUDIT_HEADLINES.search, keys)) or keys
    sizes = [key.rpartition(".")[2] for key in keys if key.startswith("best_of_n.reward.")]
    in_all = [n for n in sizes if all(comparison["measures"][f"best_of_n.reward.{n}"]["estimates"])]
    top = max(in_all or sizes, key=int, default="")
    minor = re.compile(rf"prmbench\.categories\.|best_of_n\.(?!random\.|.*\.{top}$)")
    return [key for key in keys if not minor.match(key)]


def tables(comparison: Comparison, keys: Sequence[str]) -> tuple[Table, Table]:
    """The runs' figures, and their paired differences from the first run."""
    first, *others = (run["name"] for run in comparison["runs"])
    figures, differences = [], []
    for key in keys:
        entry, show = comparison["measures"][key], percent if is_share(key) else number
        figures.append([label(key), *map(show, entry["estimates"])])
        if any(gaps := entry["differences"][1:]):
            differences.append([label(key), *(_signed(show(gap), gap) for gap in gaps)])
    return (
        Table(["Measure", first, *others], figures, "In brackets: 95% intervals, by problem."),
        Table(
            ["Difference", *others],
            differences,
            f"Each run minus {first}, paired on the problems that they share. A star marks an"
            " interval that excludes zero, with no correction for the number of comparisons.",
        ),
    )


def _signed(text: str, gap: EstimateLike) -> str:
    if gap is None:
        return text
    sign = "+" if gap["value"] > 0 else ""
    return f"{sign}{text}{' *' if gap['low'] > 0 or gap['high'] < 0 else ''}"


def table_files(comparison: Comparison) -> dict[str, str]:
    """Each file's text by its name. The CSV has every measure, as fractions."""
    parts = [
        (table.columns, [list(map(str, row)) for row in table.rows], table.caption)
        for table in tables(comparison, headline_keys(comparison))
        if table.rows
    ]
    as_markdown = (
        f"{markdown.table(c, rows)}\n\n{markdown.escape(note)}" for c, rows, note in parts
    )
    as_latex = ["% Needs \\usepackage{booktabs}", *(latex.table(*part) for part in parts)]
    return {
        "table.md": "\n\n".join(as_markdown) + "\n",
        "table.tex": "\n\n".join(as_latex) + "\n",
        "table.csv": sheet_text(_csv_rows(comparison)),
    }


def _csv_rows(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for key, entry in comparison["measures"].items():
        columns = zip(comparison["runs"], entry["estimates"], entry["differences"], strict=True)
        for run, estimate, gap in columns:
            row = {"measure": key, "run": run["name"]}
            for prefix, figure in (("", estimate), ("difference_", gap)):
                for field in ("value", "low", "high", "problems"):
                    value = figure and figure[field]
                    # No exponent: a cell such as -1e-05 would be guarded as if it were a formula.
                    row[prefix + field] = f"{value:z.9f}" if isinstance(value, float) else value
            yield row
