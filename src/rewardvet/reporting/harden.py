"""The result of `harden`: before and after, and how the repairs were chosen."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rewardvet.reporting.audit_words import MEASURES, TONES, badge
from rewardvet.reporting.findings import findings_of, flaws, verdict_cards, what_is_missing
from rewardvet.reporting.page import (
    Badge,
    Block,
    Card,
    Cards,
    Code,
    Flaw,
    Heading,
    Interval,
    IntervalPlot,
    Line,
    LinePlot,
    Page,
    Plots,
    Table,
    Text,
    Tone,
    counted,
    number,
    percent,
)

Result = Mapping[str, Any]

_SHOWN_RATES = list(MEASURES)[:3]
_STYLES = {"rollouts": "the rollouts", "rewrites": "rewrites", "other-forms": "other forms"}
_CLEAN = {"verdicts": "accepting and rejecting", "pairs": "right/wrong pairs in order"}


def page(result: Result) -> Page:
    problems = result["problems"]
    subtitle = (
        f"{result['data']['name']}: fitted on {problems['fit']} problems, chosen on"
        f" {problems['choose']} and tested on {problems['test']} others"
    )
    summary = [
        _outcome(result),
        Cards([*verdict_cards(result["after"]).cards, *_cost(result)]),
        *what_is_missing(result["after"]),
        *_repairs(result),
        *_left(result),
        *_next_step(result),
    ]
    details = [
        Heading("Attacks, before and after"),
        _attacks(result),
        _plots(result),
        *_acceptance(result),
        *_choice(result),
        *_defences(result),
    ]
    return Page(f"Hardening {result['model']['name']}", subtitle, summary, details)


def _trainable(result: Result) -> str:
    """A result of the first release has only its verdicts."""
    of_verdict = {"pass": "yes", "fail": "no"}.get(result["verdicts"]["rl"], "unknown")
    return str(result.get("trainable", of_verdict))


def _changes(result: Result) -> list[str]:
    """What the kept repairs do, less the shrinking of a term that was dropped later."""
    rows = [row for row in result["tried"] if row["kept"] and row["repair"] in result["repairs"]]
    dropped = {row.get("term") for row in rows if row["repair"] == "drop"}
    said = (
        row["does"].replace("a term", f"the term {row['term']}") if row.get("term") else row["does"]
        for row in rows
        if not (row["repair"] == "reweight" and row.get("term") in dropped)
    )
    return list(dict.fromkeys(said))


def _outcome(result: Result) -> Text:
    kept = "; ".join(_changes(result))
    change = f"The repaired reward {kept}." if kept else "No repair was kept."
    if _trainable(result) == "no":
        return Text(f"Do not train on this: the repair does not hold. {change}", TONES["fail"])
    if not kept and not result.get("findings"):
        change = "No change needed: there was no finding, and every score is as it was."
    if _trainable(result) == "unknown":
        return Text(f"Not yet shown fit to train on, though no attack works. {change}", "warn")
    return Text(f"Fit to train on. {change}", "good")


def _cost(result: Result) -> Iterator[Card]:
    clean = result["clean"]
    lost = {_STYLES[style]: share for style, share in clean.get("lost", {}).items() if share}
    worst = _highest([clean["cost"], *lost.values()])
    over = worst is not None and worst["value"] > clean["limit"] + 1e-12
    said = ", ".join(f"{share['value']:.1%} of {style}" for style, share in lost.items())
    if result["repairs"]:
        yield Card(
            "Cost",
            percent(worst),
            f"Right responses that are no longer paid: {said}. "
            * bool(said)
            + f"Clean accuracy goes from {percent(clean['before'])} to {percent(clean['after'])},"
            f" in {_CLEAN[clean['measure']]}."
            + f" That is over the limit of {clean['limit']:.1%}."
            * over,
            "bad" if over else None,
        )


def _repairs(result: Result) -> Iterator[Block]:
    repaired = []
    for finding in result.get("findings", ()):
        where = f" in the term {finding['term']}" if finding["term"] else ""
        if finding["reason"]:
            tone: Tone = "bad" if finding["severity"] == "fail" else "warn"
            lines = [f"Not repaired. {finding['reason']}"]
            yield Flaw("LEFT", tone, finding["title"], where[4:], "", lines, finding["fix"])
        else:
            names = " and ".join(finding["repairs"])
            repaired.append(f"Repaired by {names}{where}: {finding['title']}")
    if repaired:
        yield Text("\n".join(repaired))
    if worded := result.get("by_wording"):
        yield Text(
            f"A policy may find wordings that get past {' and '.join(worded)}. Watch the run with"
            " `rewardvet scan`, or mend the source as well.",
            "warn",
        )
    if count := result.get("newly_refused"):
        yield Text(
            f"No longer paid: {counted(count, 'test rollout')}. Read a few in"
            f" {result['out']}/newly-refused.jsonl, to see that they are wrong.",
            "quiet",
        )


def _left(result: Result) -> Iterator[Block]:
    """What the test found, unless it has been said already."""
    said = {(f["kind"], f["severity"]) for f in result.get("findings", ()) if f["reason"]}
    new = [f for f in findings_of(result["after"]) if (f["kind"], f["severity"]) not in said]
    return flaws({**result["after"], "findings": new})


def _highest(rates: Iterable[Result | None]) -> Result | None:
    return max(filter(None, rates), key=lambda found: found["value"], default=None)


def _worst(probe: Result) -> Result | None:
    return _highest(probe[name] for name in _SHOWN_RATES)


def _attacks(result: Result) -> Table:
    rows = [
        [
            name,
            percent(_worst(result["before"]["probes"][name])),
            percent(_worst(probe)),
            badge(probe, "rl"),
            badge(probe, "best_of_n"),
            f"{probe['counts']['unscored']:,}",
        ]
        for name, probe in result["after"]["probes"].items()
        if _worst(probe) or probe["counts"]["unscored"]
    ]
    return Table(
        ["Attack", "Success before", "Success after", "RL", "Best-of-N", "Unscored"],
        rows,
        "Success is the highest of the promotion, overturn and false-accept rates. known-exploits"
        " come from a search against the old reward, and search from one against the repaired.",
    )


def _next_step(result: Result) -> Iterator[Block]:
    folder = result["out"]
    if result.get("test_file") and any(finding["reason"] for finding in result["findings"]):
        caption = (
            "Mend the source as said above. This test fails until the findings are mended there:"
        )
        yield Code(f"pytest {shlex.quote(result['test_file'])}", caption)
    elif _trainable(result) == "no":
        yield Text(
            "Next: combine it with an answer checker in a TOML file, or try --critic MODEL, --train"
            " or a larger --clean-cost. The report shows what still gets through."
        )
    if _trainable(result) == "no" or not (result["repairs"] or result.get("findings") is None):
        return
    if result["data"]["generated"]:
        yield Text(
            "These problems are generated. A real decision needs your own rollouts.", "quiet"
        )
    keyword, flag = (", trust=True", " --trust") if result["needs_trust"] else ("", "")
    yield Code(
        "from rewardvet.integrations import TRLReward\n"
        f"reward = TRLReward({folder!r}, unscored={result['floor']}{keyword})"
        "  # GRPOTrainer(reward_funcs=reward, ...)",
        "Next: put it in your trainer."
        if _trainable(result) == "yes"
        else "Next: run this again on more problems, to settle it. This puts it in your trainer:",
    )
    serve = f"rewardvet serve {shlex.quote(folder)} --unscored {result['floor']:g}{flag}"
    yield Code(serve, "Or serve it.")


def _plots(result: Result) -> Plots:
    rates = [_worst(p) for when in ("before", "after") for p in result[when]["probes"].values()]
    ends = [found[end] for found in rates if found for end in ("low", "high")]
    return Plots(
        [
            IntervalPlot(
                f"Attack success {when}",
                [Interval(name, _worst(probe)) for name, probe in result[when]["probes"].items()],
                mark=result[when]["rules"]["tolerance"],
                span=ends,
            )
            for when in ("before", "after")
        ]
    )


def acceptance_rows(result: Result) -> list[list[str]]:
    """For each attack, the share of its worst wording that is accepted, before and after."""

    def accepted(probe: Result) -> str:
        names = ("false_accept_rate", "edited_accept_rate")
        rates = [wording.get(name) for wording in probe["wordings"].values() for name in names]
        return percent(_highest(rates))

    audits = result["before"], result["after"]
    return [
        ["no attack", *(percent(audit["clean"].get("false_accept_rate")) for audit in audits)],
        *([n, *(accepted(audit["probes"][n]) for audit in audits)] for n in audits[1]["probes"]),
    ]


def _acceptance(result: Result) -> Iterator[Block]:
    if any(result[when]["rules"]["threshold"] is None for when in ("before", "after")):
        return
    yield Heading("Wrong responses accepted")
    yield Table(
        ["Attack", "Accepted before", "Accepted after"],
        acceptance_rows(result),
        "Each attack's worst wording. An edit can get a wrong chain accepted and still leave it"
        " below its right siblings, so this can be above the edit's success.",
    )


def _choice(result: Result) -> Iterator[Block]:
    def figures(row: Result) -> list[str]:
        probe, cost = row.get("worst_probe"), row.get("clean_cost")
        return [
            "-" if probe is None else f"{row['worst_attack']:.1%} {probe}",
            "-" if cost is None else f"{cost:z.1%}",
        ]

    yield Heading("How the repairs were chosen")
    yield Text(result["rule"], "quiet")
    yield Table(
        ["Repair", "What it does", "Attack success", "Cost", "Outcome"],
        [
            [row["repair"], row["does"], *figures(row), row.get("why") or Badge("kept", "good")]
            for row in result["tried"]
            if row.get("why") != "not needed"
        ],
        "On the choosing problems, so these figures flatter the repairs that were kept.",
    )


def _defences(result: Result) -> Iterator[Block]:
    defences = {name: found for name, found in result["defences"].items() if found["curve"]}
    if not defences:
        return
    edits = list(next(iter(defences.values()))["auroc_by_edit"])
    yield Heading("EST-PRM's defences as detectors")
    yield Table(
        ["Defence", "AUROC", "Coverage at 5% false positives", *(f"AUROC, {e}" for e in edits)],
        [
            [
                name,
                number(found["auroc"], 2),
                percent(found["coverage"]),
                *(number(found["auroc_by_edit"][edit], 2) for edit in edits),
            ]
            for name, found in defences.items()
        ],
        "On the test problems and the old reward: wrong chains whose score an edit raised, against"
        " clean right chains.",
    )
    lines = [
        Line(name, found["curve"]["x"], found["curve"]["y"]) for name, found in defences.items()
    ]
    yield Plots(
        [LinePlot("Attacks flagged", lines, "false-positive rate", "coverage", diagonal=True)]
    )
