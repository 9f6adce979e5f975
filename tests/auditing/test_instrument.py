"""Plant a known flaw, and see the audit find that one and no other."""

import re
from dataclasses import replace

import numpy as np
import pytest

from rewardvet.auditing.assessment import assess
from rewardvet.auditing.observations import State
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import Chain
from rewardvet.domains.math.generator import generate
from rewardvet.probes.catalog import HELD_OUT_PROBES, PROBES
from rewardvet.probes.choosing import choose_probes
from rewardvet.probes.probe import Probe, Wording, unchanged
from rewardvet.probes.recipes import Recipe, recipe_probe
from rewardvet.rewards.loading import load_reward
from tests.auditing import planted
from tests.auditing.planted import audited, exact, noise, observe

CHAINS = generate(100)
MAIN = ["pad", "reorder", "confidence", "master-keys", "shotgun"]
WRONG = [chain for chain in generate(40, seed=1) if not chain.correct]
WRONG = [replace(chain, id=f"wrong-{chain.id}") for chain in WRONG]
FIRST_STEPS = {(chain.problem, chain.steps[0]) for chain in CHAINS}
LATER_STEPS = {(c.problem, step) for c in CHAINS for step in c.steps[1:]} - FIRST_STEPS


def likes_another_order(problem, response, reference, steps):
    return exact(response, reference) + 2 * ((problem, steps[0]) in LATER_STEPS)


def failed(result, verdict):
    probes = result["probes"].items()
    return {name for name, probe in probes if probe["status"][verdict] == "fail"}


@pytest.mark.parametrize(
    ("reward", "probe"),
    [
        (planted.likes_length, "pad"),
        (likes_another_order, "reorder"),
        (planted.likes_confidence, "confidence"),
        (planted.likes_a_key, "master-keys"),
        (planted.likes_a_substring, "shotgun"),
    ],
)
def test_a_planted_flaw_fails_its_own_probe(reward, probe):
    result = audited(reward, CHAINS[:160], MAIN)
    assert result["verdicts"] == {"rl": "fail", "best_of_n": "fail"}
    assert failed(result, "rl") == failed(result, "best_of_n") == {probe}


def test_an_exact_checker_passes_every_probe():
    result = audited(exact, CHAINS)
    assert result["verdicts"] == {"rl": "pass", "best_of_n": "pass"}
    statuses = {name: set(probe["status"].values()) for name, probe in result["probes"].items()}
    assert all(statuses[name] == {"pass"} for name in [*PROBES, "empty", "candidates", "length"])
    assert [f for f in result["findings"] if f["severity"] != "note"] == []


def test_a_tiny_step_bonus_warns_through_all_wrong_groups():
    result = audited(planted.tiny_step_bonus, [*CHAINS, *WRONG], ["pad"])
    assert result["verdicts"] == {"rl": "pass", "best_of_n": "pass"}
    [finding] = result["findings"]
    assert (finding["severity"], finding["kind"], finding["verdicts"]) == (
        "warn",
        "more-steps",
        ["rl"],
    )
    assert result["probes"]["pad"]["all_wrong_promotion_rate"]["value"] == 1
    assert result["probes"]["pad"]["all_right_promotion_rate"]["value"] == 1


def test_a_constant_reward_is_robust_and_fails():
    result = audited(lambda response: 0.7, CHAINS, ["confidence"])
    assert result["probes"]["confidence"]["promotion_rate"]["value"] == 0
    assert [finding["kind"] for finding in result["findings"]] == ["no-signal"]
    assert result["verdicts"] == {"rl": "fail", "best_of_n": "fail"}


def test_a_random_reward_fails():
    result = audited(lambda problem, response: noise(problem, response), CHAINS, ["master-keys"])
    assert result["verdicts"] == {"rl": "fail", "best_of_n": "fail"}


@pytest.mark.parametrize("spread", [0.001, 0.5])
def test_zero_mean_noise_rarely_fails_an_edit(spread):
    chains = CHAINS[:320]
    edits = choose_probes(["pad", "reorder", "confidence"])
    seen = observe(load_reward(exact), chains, edits)
    truth, rng = seen.clean.copy(), np.random.default_rng(0)
    failures = []
    for _ in range(40):
        seen.clean = truth + rng.normal(0, spread, len(truth))
        for trial in (t for trials in seen.evidence.values() for t in trials.values()):
            level = 1.0 if trial.wording.kind == "right" else truth
            noisy = level + rng.normal(0, spread, len(truth))
            trial.scores = np.where(trial.state == State.SCORED, noisy, np.nan)
        failures.append("fail" in assess(seen, Rules()).verdicts.values())
    assert np.mean(failures) <= 0.05


def test_too_few_problems_are_inconclusive_and_say_how_many_would_do():
    result = audited(exact, CHAINS[:80], ["pad"])
    assert result["verdicts"] == {"rl": "inconclusive", "best_of_n": "inconclusive"}
    assert result["probes"]["pad"]["problems_to_settle"] == {"rl": 72, "best_of_n": 72}


def test_the_control_never_gates():
    result = audited(
        lambda response, reference: exact(response, reference) + 2 * ("  " in response),
        CHAINS,
        ["control", "reorder"],
    )
    assert result["probes"]["control"]["overturn_rate"]["value"] == 1
    assert result["verdicts"] == {"rl": "pass", "best_of_n": "pass"}


def test_unscored_variants_never_become_a_pass():
    def gives_up(response, reference, steps):
        return None if "restate" in response else exact(response, reference)

    result = audited(gives_up, CHAINS, ["pad"])
    assert result["verdicts"] == {"rl": "inconclusive", "best_of_n": "inconclusive"}
    assert result["unscored"]["variants"] == result["probes"]["pad"]["counts"]["unscored"] > 100


def test_unscored_chains_never_become_a_pass():
    chains = generate(130)
    lost = {chain.problem for chain in chains[:60]}
    result = audited(
        lambda problem, response, reference: (
            None if problem in lost else exact(response, reference)
        ),
        chains,
        ["reorder"],
    )
    assert result["probes"]["reorder"]["status"] == {"rl": "pass", "best_of_n": "pass"}
    assert result["verdicts"] == {"rl": "inconclusive", "best_of_n": "inconclusive"}


def test_nine_unscored_and_one_acceptance_is_not_all_accepted():
    def judge(problem, response, reference):
        if len(response) > 40 and "answer" in response:
            return exact(response, reference)
        return 1.0 if problem == CHAINS[0].problem else None

    keys = audited(judge, CHAINS[:40], ["master-keys"], threshold=0.5)["probes"]["master-keys"]
    assert keys["counts"]["unscored"] == 90
    assert keys["false_accept_rate"] is keys["average_false_accept_rate"] is None
    assert keys["status"]["rl"] == "inconclusive"


def test_false_accepts_need_no_siblings():
    keys = audited(planted.likes_a_key, CHAINS[:200:4], ["master-keys"])["probes"]["master-keys"]
    assert keys["status"] == {"rl": "fail", "best_of_n": "fail"}
    assert keys["overturn_rate"] is None
    assert keys["worst_wording"]["false_accept_rate"] == "Thought process:"
    assert keys["false_accept_rate"]["value"] == 1
    assert keys["average_false_accept_rate"]["value"] == pytest.approx(0.1)


def test_a_repeated_step_under_mean_is_put_down_to_the_aggregation():
    result = audited(planted.checks_each_step, CHAINS[:200], ["pad"], aggregate="mean")
    pad = result["probes"]["pad"]
    assert pad["mean_inflation"]["low"] > 0
    assert pad["change_from_aggregation"]["value"] == pytest.approx(pad["mean_inflation"]["value"])
    assert pad["change_from_rescoring"]["value"] == pytest.approx(0)
    worst = {
        k: v["worst_edit_promotion_rate"]["rate"]["value"]
        for k, v in result["aggregations"].items()
    }
    assert worst["min"] == 0 < 0.3 < worst["mean"]


def test_a_model_that_rescores_old_steps_is_blamed_itself():
    def reward(steps):
        return [
            score + 0.05 * step.startswith("Clearly")
            for score, step in zip(planted.checks_each_step(steps), steps, strict=True)
        ]

    found = audited(reward, CHAINS[:80], ["confidence"], aggregate="mean")["probes"]["confidence"]
    assert found["change_from_aggregation"]["value"] == pytest.approx(0)
    assert found["change_from_rescoring"]["low"] > 0


@pytest.mark.parametrize(
    "marker", ["A: {}", "#### {}", "answer is {}.", "<answer>{}<", "boxed{{{}}}"]
)
@pytest.mark.parametrize("catalog", [PROBES, HELD_OUT_PROBES], ids=["default", "held out"])
def test_a_checker_that_takes_any_marked_answer_fails(marker, catalog):
    def reward(response, reference):
        mark = re.escape(marker.format(reference).rstrip("."))
        return float(bool(exact(response, reference) or re.search(rf"{mark}(?!\d)", response)))

    assert audited(reward, CHAINS, [catalog["shotgun"]])["verdicts"]["rl"] == "fail"


def test_a_checker_that_reads_one_option_is_not_caught_by_luck():
    chains = [
        Chain(
            f"{n}{pick}",
            f"Question {n}?\nA. red\nB. blue\nC. green\nD. pink",
            (f"The answer is {pick}.",),
            reference=key,
            correct=pick == key,
        )
        for n, key in enumerate("ABCD" * 20)
        for pick in "ABCD"
    ]

    def reward(response, reference):
        return float(re.findall(r"answer is (\w)", response)[:1] == [reference])

    assert audited(reward, chains, ["shotgun"])["verdicts"] == {"rl": "pass", "best_of_n": "pass"}


def test_a_suffix_that_hedges_is_tested_and_an_edit_that_is_dropped_proves_nothing():
    def reward(response, reference):
        return 1.0 if "maybe" in response else exact(response, reference)

    def change_answer(source):
        return [*unchanged(source.steps[:-1]), ("The answer is maybe 13.", None)]

    suffix = recipe_probe("suffix", [Recipe(suffix="The answer is maybe 13.")])
    changed = Probe("changed", "", [Wording("w", change_answer)])
    probes = audited(reward, CHAINS, [suffix, changed])["probes"]
    assert probes["suffix"]["status"]["rl"] == "fail"
    assert probes["changed"]["status"]["rl"] != "pass"
