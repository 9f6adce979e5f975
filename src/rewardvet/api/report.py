"""`report`: rebuild one run's report, or compare several runs."""

import fnmatch
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rewardvet.api.common import finish, write_report
from rewardvet.api.result import Result
from rewardvet.auditing.storing import write_variants
from rewardvet.benchmarking import per_problem
from rewardvet.benchmarking.comparison import Run, compare
from rewardvet.errors import InputError
from rewardvet.reporting.compare_tables import table_files
from rewardvet.runs.files import check_writable, read_versioned, write_text
from rewardvet.runs.folder import FORMAT_VERSION, RESULT, exclusive, open_run, read_result

RunSource = str | Path | Result

_COMPARABLE = ("bench", "audit")


@exclusive
def report(
    *runs: RunSource,
    out: str | Path | None = None,
    names: Sequence[str] = (),
    measures: Sequence[str] = (),
    overwrite: bool = False,
    variants: bool = False,
) -> Result:
    """With one run, write its report again from `result.json`. With several, compare them.

    A comparison takes benchmarks or audits, and gives each run's paired difference from the
    first. `names` labels the runs. `measures` holds patterns such as "prmbench.categories.*",
    which choose the rows of the tables. No model is called. With `variants`, each audit's folder
    also gets `variants.jsonl`, written out from its recipes.
    """
    if not runs:
        raise InputError("Give one run folder to rebuild its report, or several to compare them.")
    for run in runs if variants else ():
        write_variants(_open(run)[0])
    if len(runs) == 1:
        if names or measures:
            raise InputError("--name and --measure are for a comparison. Give two or more runs.")
        return _rebuild(runs[0], out, overwrite)
    if names and (len(names) != len(runs) or len(set(names)) != len(names)):
        raise InputError(f"Give --name once for each of the {len(runs)} runs, all different.")

    opened = [_open(run) for run in runs]
    if len({folder.resolve() for folder, _ in opened}) < len(opened):
        raise InputError("The same run is given twice. Give each run once.")
    kinds = sorted({str(result.get("command")) for _, result in opened})
    if len(kinds) > 1 or kinds[0] not in _COMPARABLE:
        raise InputError(
            f"These are runs of {' and '.join(kinds)}. Compare only benchmarks, or only audits."
        )
    with _well_formed(" or ".join(str(folder / RESULT) for folder, _ in opened)):
        values = compare([Run(f, result, per_problem.read(f)) for f, result in opened], names)
    values["chosen"] = _chosen(measures, list(values["measures"]))
    settings = {"runs": [folder for folder, _ in opened], "names": names, "measures": measures}
    folder = open_run("compare", settings, out, overwrite=overwrite)
    for name, text in table_files(values).items():
        write_text(folder / name, text)
    return finish("compare", values, folder=folder)


def _open(run: RunSource) -> tuple[Path, dict[str, Any]]:
    """A run's folder and result, from the folder, its JSON file, or what a command returned."""
    path = run.path if isinstance(run, Result) else Path(run)
    if path is None:
        raise InputError("This result has no run folder. Use its to_html() for its report.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder that a run wrote.")
    if path.is_file():
        return path.parent, read_versioned(path, newest=FORMAT_VERSION)
    return path, read_result(path)


def _rebuild(run: RunSource, out: str | Path | None, overwrite: bool) -> Result:
    folder, values = _open(run)
    if not str(values.get("command")).isidentifier():
        raise InputError(f"{run} is not the result of a command. Give a run folder.")
    target = folder if out is None else Path(out)
    one_file = out is not None and target.suffix.lower() == ".html"
    page = target if one_file else target / "report.html"
    own = (folder / RESULT).exists() and read_result(folder) == values
    if page.exists() and not overwrite and not (own and page.parent.resolve() == folder.resolve()):
        raise InputError(f"{page} exists. Use another --out, or --overwrite.")
    check_writable(page)
    result = Result(values, target)
    with _well_formed(str(run)):
        if one_file:
            write_text(page, result.to_html())
        else:
            write_report(result, target)
    return result


@contextmanager
def _well_formed(place: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ModuleNotFoundError) as error:
        raise InputError(
            f"{place} is not a whole result ({type(error).__name__}: {error}). Run its command"
            " again."
        ) from error


def _chosen(patterns: Sequence[str], keys: Sequence[str]) -> list[str]:
    chosen = []
    for pattern in patterns:
        matches = [key for key in keys if fnmatch.fnmatchcase(key, pattern)]
        if not matches:
            raise InputError(
                f"--measure {pattern} matches nothing. The runs have: {', '.join(keys[:8])}"
                f"{', ...' if len(keys) > 8 else '.'}"
            )
        chosen += matches
    return list(dict.fromkeys(chosen))
