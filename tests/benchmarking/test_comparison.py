import csv
import json

import pytest
from pytest import approx

import rewardvet
from rewardvet import InputError
from tests.benchmarking.cases import Planted, bench, sample, stepped, value


def run(name, misses, problems=range(40), **options):
    chains = [stepped(n, [1, 0], [1, float(n < misses)]) for n in problems]
    chains += [
        sample(f"{n}-{k}", n, not k, [float(k == (n < misses))]) for n in problems for k in (0, 1)
    ]
    return bench(chains, Planted(name, threshold=0.5), **options)


def test_differences_are_paired_with_the_first_run():
    weak, strong = run("weak", 20), run("strong", 4)
    result = rewardvet.report(weak, strong.path)
    assert [each["name"] for each in result["runs"]] == ["weak", "strong"]
    for key in ("prmbench.prmscore", "best_of_n.reward.2"):
        entry = result["measures"][key]
        assert [each["value"] for each in entry["estimates"]] == [
            value(weak, key),
            value(strong, key),
        ]
        none, gap = entry["differences"]
        assert none is None and gap["low"] > 0
        assert gap["value"] == approx(value(strong, key) - value(weak, key))
    assert result["warnings"] == []
    assert "| Best-of-2 | +40.0% (" in (result.path / "table.md").read_text()


def test_runs_that_differ_in_more_than_the_model_are_flagged():
    first = run("a", 20)
    part = rewardvet.report(first, run("b", 20, range(20), official=True))
    gap = part["measures"]["best_of_n.reward.2"]["differences"][1]
    assert (gap["value"], gap["problems"]) == (0, 20)
    assert "over the 20 that they share" in part["warnings"][0]
    assert "--official" in part["warnings"][1]
    other = bench([stepped(n, [0, 1], [1, 1]) for n in range(40)], Planted("c"))
    assert "scored different chains on 40" in rewardvet.report(first, other)["warnings"][0]
    apart = rewardvet.report(first, run("d", 20, range(40, 60)))
    assert "share no problem" in apart["warnings"][0]


def test_runs_of_one_model_are_named_by_what_differs():
    result = rewardvet.report(run("m", 1, threshold=0.2), run("m", 1))
    assert [each["name"] for each in result["runs"]] == ["m (threshold=0.2)", "m (threshold=0.5)"]


def test_text_stays_text_in_every_table():
    names = ["=SUM(A1:A9)", r"a_b & 5% | \input{x} <b>"]
    result = rewardvet.report(run("a", 1), run("b", 9), names=names, measures=["prmbench.f1"])
    with (result.path / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["measure"] == "prmbench.f1"]
    assert [row["run"] for row in rows] == ["'" + names[0], names[1]]
    gap = result["measures"]["prmbench.f1"]["differences"][1]["value"]
    assert float(rows[1]["difference_value"]) == approx(gap) and gap < 0
    latex = (result.path / "table.tex").read_text()
    assert r"a\_b \& 5\% \textbar{} \textbackslash{}input\{x\}" in latex
    assert [line.count(" & ") for line in latex.splitlines() if line.endswith("\\\\")] == [
        2,
        2,
        1,
        1,
    ]
    assert r"5% \| \\input" in (result.path / "table.md").read_text()
    assert "<b>" not in (result.path / "report.html").read_text()


def test_audits_are_compared_on_their_probes():
    from rewardvet.domains.grading import grade

    def exact(response, reference):
        return float(bool(grade(response, reference)))

    def wordy(response, reference):
        return 0.2 * exact(response, reference) + len(response) / 500

    audits = [rewardvet.audit(f, "generated", limit=30, probes=["pad"]) for f in (exact, wordy)]
    result = rewardvet.report(*audits)
    key = "probes.pad.overturn_rate"
    gap = result["measures"][key]["differences"][1]
    assert gap["value"] == approx(value(audits[1], key) - value(audits[0], key)) and gap["low"] > 0
    assert [each["verdicts"] for each in result["runs"]] == [each["verdicts"] for each in audits]
    assert "| pad: overturn rate |" in result.to_markdown()
    with pytest.raises(InputError, match="runs of audit and bench"):
        rewardvet.report(audits[0], run("a", 1))


def test_bad_comparisons_are_refused_in_one_line():
    one, other = run("a", 1), run("b", 2)
    for options, message in [
        ({"names": ["x"]}, "once for each of the 2 runs"),
        ({"measures": ["nothing"]}, "matches nothing"),
        ({"out": one.path, "overwrite": True}, "will not overwrite"),
    ]:
        with pytest.raises(InputError, match=message):
            rewardvet.report(one, other, **options)
    with pytest.raises(InputError, match="given twice"):
        rewardvet.report(one, one.path)
    file = other.path / "per_problem.json"
    for content, message in [
        ({"format_version": 99}, "Upgrade rewardvet"),
        ({"format_version": 1, "measures": {"k": {"g": "text"}}}, "is damaged"),
        (
            {"format_version": 1, "pooled": {"k": {"formula": "f1", "groups": {"g": [1]}}}},
            "damaged",
        ),
    ]:
        file.write_text(json.dumps(content))
        with pytest.raises(InputError, match=message):
            rewardvet.report(one, other)
