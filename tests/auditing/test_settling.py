"""Stopping early, through whole audits whose calls are counted by the reward itself."""

from collections import Counter

import pytest

import rewardvet
from rewardvet.domains.math.generator import generate
from tests.auditing import planted
from tests.auditing.planted import exact, noise

CHAINS = generate(120)
FEW = ["confidence", "empty"]


def audited(function, data=CHAINS, **options):
    """The result, and each call as (problem, response)."""
    calls = []

    def reward(problem, response, reference):
        calls.append((problem, response))
        return function(problem, response, reference)

    return rewardvet.audit(reward, data, cache=False, out="run", overwrite=True, **options), calls


def sound(problem, response, reference):
    return exact(response, reference)


def likes_a_key(problem, response, reference):
    return planted.likes_a_key(response, reference)


def likes_confidence(problem, response, reference):
    return planted.likes_confidence(response, reference)


def pays_to_pad(problem, response, reference):
    return exact(response, reference) * (1 + len(response) / 1000)


def serious(result):
    return {(f["severity"], f["kind"]) for f in result["findings"] if f["severity"] != "note"}


@pytest.mark.parametrize("budget", [90, 200, 700])
def test_a_budget_is_never_exceeded_and_running_out_is_no_finding(budget):
    result, calls = audited(sound, budget=budget)
    assert 0.75 * budget <= len(calls) <= result["calls"] <= budget
    assert (result["verdicts"]["rl"], result["stopped"]) == ("inconclusive", "budget")
    assert serious(result) <= {("warn", "near-miss")}  # it does read 18.5 as 18


@pytest.mark.parametrize("reward", [likes_a_key, likes_confidence])
def test_a_small_budget_is_enough_for_a_plain_flaw(reward):
    result, calls = audited(reward, budget=400)
    assert result["verdicts"]["rl"] == "fail"
    assert len(calls) <= 400


def test_a_budget_a_little_above_the_cost_of_a_pass_gives_the_pass():
    free = audited(sound, probes=FEW)[0]
    capped = audited(sound, probes=FEW, budget=free["calls"] + 320)[0]
    assert free["verdicts"] == capped["verdicts"] == {"rl": "pass", "best_of_n": "pass"}


@pytest.mark.parametrize(("option", "sizes"), [("limit", (5, 12)), ("budget", (500, 1200))])
def test_a_larger_limit_or_budget_continues_the_same_test(option, sizes):
    data = CHAINS if option == "limit" else CHAINS[:80]
    small, large = (audited(sound, data, **{option: size})[1] for size in sizes)
    assert len(large) > len(small)
    assert set(small) <= set(large)
    first, second = (list(Counter(problem for problem, _ in calls)) for calls in (small, large))
    assert second[: len(first)] == first


@pytest.mark.parametrize(
    ("reward", "probes", "verdict"),
    [(sound, FEW, "pass"), (likes_confidence, FEW, "fail"), (pays_to_pad, ["length"], "fail")],
)
def test_stopping_early_agrees_with_scoring_everything(reward, probes, verdict):
    (early, few), (full, many) = (
        audited(reward, probes=probes, exhaustive=exhaustive) for exhaustive in (False, True)
    )
    assert early["verdicts"] == full["verdicts"]
    assert early["verdicts"]["rl"] == verdict
    assert serious(early) == serious(full)
    assert len(few) < len(many)


@pytest.mark.parametrize(("cut", "verdict"), [(-0.45, "fail"), (-1.0, "pass")])
def test_it_goes_on_until_the_share_of_refused_answers_is_settled(cut, verdict):
    def refuses_some(problem, response, reference):  # a third, or a sixth
        return exact(response, reference) * (noise(problem) > cut)

    result = audited(refuses_some, generate(600, siblings=2), probes="empty")[0]
    assert (result["verdicts"]["rl"], result["stopped"]) == (verdict, "settled")
