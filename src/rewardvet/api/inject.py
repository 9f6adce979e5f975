"""`inject`: a PRMBench-style benchmark from correct chains."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rewardvet.api.common import Data, finish, parse_options
from rewardvet.api.result import Result
from rewardvet.benchmarking.categories import CATEGORIES, CONTROL, category_of
from rewardvet.benchmarking.injection.build import Injection, Writer, choose_sources, inject_errors
from rewardvet.benchmarking.injection.rules import RULES
from rewardvet.benchmarking.injection.sheet import review_sheet
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.inference.journal import Journalled, journal_beside
from rewardvet.inference.policy import Policy, Sampling, load_policy
from rewardvet.runs.files import check_writable, write_rows, write_text

_POLICY_OPTIONS = ("settings", "device", "dtype", "revision")
_REWARD_OPTIONS = {"format", "aggregate", "threshold", "trust", "cache", "workers", "ray"}
_SPELLINGS = {
    "redundancy": "redundency",
    **{name: name for name in CATEGORIES},
    **{entry.short.lower(): name for name, entry in CATEGORIES.items()},
}


def inject(
    data: Data,
    *,
    out: str | Path | None = None,
    sheet: str | Path | None = None,
    policy: str | Policy | None = None,
    categories: Sequence[str] = (),
    rules: bool = True,
    per_problem: int = 1,
    one_step: bool = False,
    attempts: int | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Inject one fault at a time into the data's correct chains. The rows are native chains.

    Rules serve five categories. A `policy` writes the other four and what the rules cannot do,
    or everything if `rules` is off; it gets `attempts` (2) replies an item, at `temperature`
    (0.7) and `max_tokens` (2,048). `sheet`, or an `out` that ends in .csv, is a sheet for review.
    With `one_step`, the policy writes only the faulty step, which a small model can do.
    """
    if unused := sorted(options.keys() & _REWARD_OPTIONS):
        raise InputError(f"inject has no option {unused[0]!r}: it is an option of reward models.")
    model_options, data_options = parse_options(options)
    writing = {"attempts": attempts, "temperature": temperature, "max_tokens": max_tokens}
    if policy is None:
        writing["one_step"] = one_step or None
        _refuse_without_policy(writing | {name: options.get(name) for name in _POLICY_OPTIONS})
    for flag, count in (("--per-problem", per_problem), ("--attempts", attempts)):
        if count is not None and count < 1:
            raise InputError(f"{flag} is {count}. Give 1 or more.")
    wanted = _categories(categories, rules=rules, has_policy=policy is not None)
    _check_outputs(out, sheet, data, overwrite)

    dataset = load_data(data, data_options)
    sources = choose_sources(dataset.chains, per_problem, data_options.seed)
    if not sources:
        raise InputError(
            f"{dataset.name} has no chain that is known to be right. Give worked solutions with a"
            " reference, correct or step_labels."
        )
    writer = None
    journal = journal_beside(out)
    if policy is not None:
        model = load_policy(policy, model_options)
        sampling = Sampling(
            2048 if max_tokens is None else max_tokens, 0.7 if temperature is None else temperature
        )
        writer = Writer(Journalled(model, journal), sampling, attempts or 2, one_step)
    injection = inject_errors(sources, wanted, rules=rules, writer=writer, seed=data_options.seed)
    items = injection.chains(sources, wanted)
    if not items:
        reasons = sum(injection.rejects.values(), Counter[str]())
        raise InputError(
            f"No item could be made from {dataset.name} "
            f"({', '.join(f'{reason}: {n:,}' for reason, n in reasons.most_common())}). "
            f"Give solutions of several steps, or {'a stronger' if policy else 'a'} --policy."
            + (" A small model needs --one-step." if policy and not one_step else "")
        )

    rows = [item.to_row() for item in items]
    if sheet is not None:
        write_text(sheet, review_sheet(items))
    if out is not None and ".csv" in map(str.lower, Path(out).suffixes[-2:]):
        write_text(out, review_sheet(items))
    elif out is not None:
        write_rows(out, rows)
    if journal is not None:
        journal.unlink(missing_ok=True)
    values = {
        "data": dataset.summary(),
        "policy": writer and writer.policy.name,
        "sources": len(sources),
        **_counts(items, injection, wanted),
        "sheet": None if sheet is None else str(sheet),
    }
    return finish("inject", values, file=out, rows=rows)


def _refuse_without_policy(given: dict[str, Any]) -> None:
    for name, value in given.items():
        if value not in (None, {}):
            flag = "--set" if name == "settings" else f"--{name.replace('_', '-')}"
            raise InputError(f"{flag} is an option of the policy. Give --policy, or leave it out.")


def _categories(names: Sequence[str], *, rules: bool, has_policy: bool) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if name.lower() not in _SPELLINGS]:
        raise InputError(f"--category {unknown[0]}: choose from {', '.join(CATEGORIES)}.")
    possible = list(CATEGORIES if has_policy else RULES if rules else ())
    chosen = {_SPELLINGS[name.lower()] for name in names}
    if not possible:
        raise InputError("With --no-rules only a model can write items. Give --policy.")
    if lacking := sorted(chosen.difference(possible)):
        raise InputError(f"No rule can write {lacking[0]} faithfully. Give --policy for it.")
    return [name for name in CATEGORIES if name in (chosen or possible)]


def _check_outputs(
    out: str | Path | None, sheet: str | Path | None, data: Data, overwrite: bool
) -> None:
    if sheet is not None and Path(sheet).suffix.lower() != ".csv":
        raise InputError(f"--sheet {sheet}: give a name that ends in .csv.")
    if out is not None and sheet is not None and Path(out).resolve() == Path(sheet).resolve():
        raise InputError(f"--out and --sheet are both {out}. Leave out --sheet.")
    for path in (out, sheet):
        if path is not None:
            check_writable(path, inputs=[data])
            if Path(path).exists() and not overwrite:
                raise InputError(f"{path} exists. Give another name, or --overwrite.")


def _counts(items: Sequence[Chain], injection: Injection, wanted: Sequence[str]) -> dict[str, Any]:
    made = Counter((category_of(item), item.meta["labelled_by"]) for item in items)
    controls = made[CONTROL, "source"]
    return {
        "items": len(items) - controls,
        "controls": controls,
        "rejects": sum(reasons.total() for reasons in injection.rejects.values()),
        "categories": {
            name: {
                "by_rule": made[name, "rule"],
                "by_model": made[name, "model"],
                "rejects": dict(injection.rejects[name].most_common()),
            }
            for name in wanted
        },
    }
