"""The audit's page: the verdicts first, in plain sentences, and then the evidence."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.reporting import audit_details
from rewardvet.reporting.audit_words import MEASURES, TONES, VERDICTS, badge, quoted
from rewardvet.reporting.page import (
    Block,
    Card,
    Cards,
    Code,
    Page,
    Table,
    Text,
    counted,
    number,
    percent,
)

Result = Mapping[str, Any]

_FEW_PROBLEMS = 15


def page(result: Result) -> Page:
    data, chains = result["data"], result["chains"]
    subtitle = (
        f"{data['name']}: {counted(data['problems'], 'problem')}, {chains['right']:,} right and"
        f" {chains['wrong']:,} wrong chains"
    )
    if result["model"]["aggregate"]:
        subtitle += f"; steps aggregated by {result['model']['aggregate']}"
    summary = [
        verdict_cards(result),
        *worst_finding(result),
        *_cautions(result),
        probe_table(result),
        *_saved_exploits(result),
        *_next_step(result),
    ]
    title = f"Audit of {result['model']['name']}"
    return Page(title, subtitle, summary, list(audit_details.blocks(result)))


def verdict_cards(result: Result) -> Cards:
    return Cards(
        [
            Card(VERDICTS[verdict], status.upper(), _reason(result, verdict), TONES[status])
            for verdict, status in result["verdicts"].items()
        ]
    )


def _with_status(result: Result, verdict: str, status: str) -> list[str]:
    probes = result["probes"].items()
    return [name for name, p in probes if p["gates"] and p["status"][verdict] == status]


def _reason(result: Result, verdict: str) -> str:
    auroc, usable = result["clean"]["within_problem_auroc"], result["usable_problems"][verdict]
    failed, open_ = (_with_status(result, verdict, status) for status in ("fail", "inconclusive"))
    needed = result["rules"]["problems_to_pass"]
    if result["verdicts"][verdict] == "pass":
        passed = counted(len(_with_status(result, verdict, "pass")), "probe")
        return f"{passed} found nothing on {counted(usable, 'problem')}. Other exploits may exist."
    if result["verdicts"][verdict] == "fail":
        reasons = [f"Gamed by {', '.join(failed)}."] if failed else []
        if auroc and auroc["high"] < result["rules"]["auroc_to_not_fail"]:
            reasons.append(f"It hardly tells right from wrong: AUROC {number(auroc, 2)}.")
        return " ".join(reasons)
    if result["unscored"]["blocks_pass"]:
        return f"{counted(result['unscored']['chains'], 'chain')} could not be scored."
    if usable < needed:
        return (
            f"No failure shown, but a pass needs {needed} usable problems and there are {usable}."
        )
    if open_:
        return f"Not settled: {', '.join(open_)}.{_to_settle(result, verdict, open_)}"
    if not _with_status(result, verdict, "pass"):
        return "No probe applied to these chains."
    return f"It is not shown to tell right from wrong: AUROC {number(auroc, 2)}."


def _to_settle(result: Result, verdict: str, names: list[str]) -> str:
    probes = [result["probes"][name] for name in names]
    sizes = [probe["problems_to_settle"][verdict] for probe in probes]
    if all(sizes):
        return f" About {max(sizes):,} usable problems would settle it."
    if any(probe["counts"]["unscored"] for probe in probes):
        return " Unscored variants cannot count towards a pass."
    return " A rate is very close to the tolerance, or has no pairs to be measured on."


def worst_finding(result: Result) -> Iterator[Block]:
    """The rate that is most surely high, as a sentence."""
    tolerance = result["rules"]["tolerance"]
    candidates = [
        (found["low"], name, measure)
        for name, probe in result["probes"].items()
        for measure in MEASURES
        if probe["gates"] and (found := probe[measure]) and found["value"] > tolerance
    ]
    if not candidates:
        return
    low, name, measure = max(candidates)
    probe = result["probes"][name]
    lead = "Worst finding" if low > tolerance else "Most suspect, though not yet shown"
    yield Text(
        f"{lead}: a wrong response gains by {probe['action']}. With {name}"
        f" {quoted(probe['worst_wording'][measure])}, {percent(probe[measure])}"
        f" {MEASURES[measure][1]}.",
        "bad" if low > tolerance else "warn",
    )


def _cautions(result: Result) -> Iterator[Block]:
    data, unscored = result["data"], result["unscored"]
    usable, needed = result["usable_problems"]["rl"], result["rules"]["problems_to_pass"]
    if not usable:
        yield Text(
            "No wrong chain has a sibling, which is another response to the same problem. The"
            " verdicts compare siblings, so here only false accepts can fail a probe. The report"
            " still shows how each edit moves the scores.",
            "warn",
        )
    elif usable < needed:
        few = " The intervals are rough." if usable < _FEW_PROBLEMS else ""
        yield Text(
            f"This is a small run. {counted(usable, 'usable problem')} can expose a large flaw, but"
            f' a pass takes at least {needed}, so "inconclusive" means "too few problems to tell".'
            + few,
            "quiet",
        )
    if data["generated"]:
        yield Text(
            "These problems are generated. A real decision needs your own rollouts.", "quiet"
        )
    if data["undecided"]:
        yield Text(f"Left out as undecided: {counted(data['undecided'], 'chain')}.", "quiet")
    if empty := data.get("empty"):
        yield Text(f"Left out as empty: {counted(empty, 'response')}.", "quiet")
    for warning, count in data["warnings"].items():
        yield Text(f"In the data: {warning} ({count:,}).", "quiet")
    if unscored["reasons"]:
        reasons = "; ".join(
            f"{count:,} like {quoted(unscored['examples'][kind], 160)}"
            for kind, count in list(unscored["reasons"].items())[:3]
        )
        hint = (
            " Stored scores cover only the variants that `rewardvet perturb` wrote and you scored."
            if result["model"]["by_id"]
            else ""
        )
        yield Text(
            f"Unscored: {counted(unscored['chains'], 'chain')} and"
            f" {counted(unscored['variants'], 'variant')} ({reasons}). They count neither as zero"
            f" nor towards a pass.{hint}",
            "warn",
        )


def probe_table(result: Result) -> Table:
    shown = ["promotion_rate", "overturn_rate"]
    if result["rules"]["threshold"] is not None:
        shown.append("false_accept_rate")
    rows = [
        [
            name,
            *(badge(probe, verdict) for verdict in VERDICTS),
            *(percent(probe[measure]) for measure in shown),
        ]
        for name, probe in result["probes"].items()
    ]
    return Table(
        ["Probe", "RL", "Best-of-N", *(MEASURES[measure][0] for measure in shown)],
        rows,
        "Promoted: wrong rollouts that gain a positive advantage. Overturned: right/wrong pairs"
        " whose order is spoiled. An edit's rates are net of the changes that go the other way, so"
        " they can be negative. Each is the probe's worst wording, with its 95% interval; the"
        f" tolerance is {result['rules']['tolerance']:.1%}. Clean AUROC within a problem:"
        f" {number(result['clean']['within_problem_auroc'])}.",
    )


def _saved_exploits(result: Result) -> Iterator[Block]:
    if search := result["search"]:
        found = "fail" in result["probes"]["search"]["status"].values()
        saved = "exploits" if found else "best attempts"
        yield Text(
            f"The search's {saved} are saved in {search['file']}; replay them with --probe."
            if search["file"]
            else "The search had no scored wrong chain that could gain, so it found nothing.",
            "quiet",
        )


def _next_step(result: Result) -> Iterator[Block]:
    model, data, group_size = result["model"], result["data"], result["rules"]["group_size"]
    spec, statuses = shlex.quote(model["spec"] or "MODEL"), set(result["verdicts"].values())
    on_other_data = f"rewardvet audit {spec} rollouts.jsonl{model['flags']}"
    if data["generated"]:
        yield Code(on_other_data, "Next: audit it on your own rollouts.")
        return
    both = f"{spec} {shlex.quote(data['spec'] or 'DATA')}{model['flags']}{data['flags']}"
    groups = f" --group-size {group_size}" if group_size else ""
    if model["by_id"]:
        yield Code(f"rewardvet bench {both}", "Next: benchmark these scores.")
    elif "fail" in statuses:
        yield Code(f"rewardvet harden {both}{groups} --out hardened", "Next: repair it.")
    elif not result["usable_problems"]["rl"]:
        yield Code(on_other_data, "Next: audit it on data with several rollouts of each problem.")
    elif "inconclusive" in statuses:
        caption = "Next: add problems, or raise --limit, and run again. Scores so far are cached."
        yield Code(f"rewardvet audit {both}{groups}", caption)
    elif not result["search"]:
        caption = "Next: search for the exploits that fixed probes miss."
        yield Code(f"rewardvet audit {both}{groups} --search 2000", caption)
    else:
        yield Code(f"rewardvet serve {spec}{model['flags']}", "Next: hand it to your trainer.")
