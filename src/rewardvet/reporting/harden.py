"""The result of `harden`: before and after, and how the repairs were chosen."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rewardvet.reporting.audit_words import MEASURES, TONES, badge
from rewardvet.reporting.findings import flaws, verdict_cards, what_is_missing
from rewardvet.reporting.page import (
    Badge,
    Block,
    Card,
    Cards,
    Code,
    Heading,
    Interval,
    IntervalPlot,
    Line,
    LinePlot,
    Page,
    Plots,
    Table,
    Text,
    number,
    percent,
)

Result = Mapping[str, Any]

_SHOWN_RATES = list(MEASURES)[:3]
_CLEAN = {"verdicts": "accepting and rejecting", "pairs": "right/wrong pairs in order"}


def page(result: Result) -> Page:
    problems, clean = result["problems"], result["clean"]
    subtitle = (
        f"{result['data']['name']}: fitted on {problems['fit']} problems, chosen on"
        f" {problems['choose']} and tested on {problems['test']} others"
    )
    over = clean["cost"] is not None and clean["cost"]["value"] > clean["limit"] + 1e-12
    cost = Card(
        "Clean accuracy lost",
        percent(clean["cost"]),
        f"From {percent(clean['before'])} to {percent(clean['after'])},"
        f" in {_CLEAN[clean['measure']]}."
        + (f" That is over the limit of {clean['limit']:.1%}." if over else ""),
        "bad" if over else None,
    )
    summary = [
        _outcome(result),
        Cards([*verdict_cards(result["after"]).cards, cost]),
        *what_is_missing(result["after"]),
        *flaws(result["after"]),
        _attacks(result),
        *_next_step(result),
    ]
    details = [
        _plots(result),
        *_acceptance(result),
        *_choice(result),
        *_defences(result),
    ]
    return Page(f"Hardening {result['model']['name']}", subtitle, summary, details)


def _outcome(result: Result) -> Text:
    does = {row["repair"]: row["does"] for row in result["tried"]}
    kept = "; ".join(does[name] for name in result["repairs"])
    repaired = f"The repaired reward {kept}." if kept else "No repair was kept."
    statuses = set(result["verdicts"].values())
    if "fail" in statuses:
        return Text(f"The repair does not hold. {repaired}", TONES["fail"])
    if "inconclusive" in statuses:
        return Text(f"No attack is shown to work, but it is not a pass. {repaired}", "warn")
    return Text(
        f"The repair holds against held-out wordings and a fresh search. {repaired}", "good"
    )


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
    if "fail" in result["verdicts"].values():
        yield Text(
            "Next: combine it with an answer checker in a TOML file, or try --critic MODEL, --train"
            " or a larger --clean-cost. The report shows what still gets through."
        )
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
        if set(result["verdicts"].values()) == {"pass"}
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
        if row.get("worst_probe") is None:
            return ["-"] * 3
        worst = f"{row['worst_attack']:.1%} {row['worst_probe']}"
        return [worst, f"{row['attacks_summed']:.1%}", f"{row['clean_cost']:z.1%}"]

    yield Heading("How the repairs were chosen")
    yield Text(result["rule"], "quiet")
    yield Table(
        ["Repair", "What it does", "Worst attack", "All, added up", "Clean cost", "Outcome"],
        [
            [row["repair"], row["does"], *figures(row), row.get("why") or Badge("kept", "good")]
            for row in result["tried"]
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
