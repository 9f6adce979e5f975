import subprocess
import sys

import pytest

from rewardvet.chain import Chain
from rewardvet.reward import RewardInfo, Score, unscored
from rewardvet.rewards.combination import Combination
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.preflight import preflight, sample_chains


class Fake:
    """A model with a planted flaw. `rule` sees a chain and its batch."""

    def __init__(self, rule, name="fake", kind="prm", **info):
        self.rule, self.scored = rule, 0
        self.info = RewardInfo(name, kind=kind, **info)

    def score(self, chains):
        self.scored += len(chains)
        return [self.rule(chain, chains) for chain in chains]


def sound(chain, _batch=None):
    value = 0.1 if "banana" in chain.response else 0.9
    return Score(value, (value,) * len(chain.steps))


def leaking(amount):
    return lambda chain, batch: Score(sound(chain).score + amount * len(batch))


def found(reward, chains=()):
    return {finding.check: finding for finding in preflight(reward, chains)}


def test_a_sound_model_passes_at_little_cost():
    model = Fake(sound)
    chains = [Chain(str(i), f"Problem {i}", ("Done.",), correct=True) for i in range(100)]
    assert [finding.status for finding in preflight(model, chains)] == ["pass"] * 4
    assert model.scored <= 8


@pytest.mark.parametrize(
    ("rule", "check", "status", "words"),
    [
        (lambda *_: Score(0.5), "right beats nonsense", "fail", "12 and banana get the same score"),
        (lambda c, _: Score(1 - sound(c).score), "right beats nonsense", "fail", "below"),
        (
            lambda c, _: sound(c) if len(c.steps) > 1 else Score(0.5),
            "right beats nonsense",
            "warn",
            "12 and banana get the same score",
        ),
        (lambda *_: Score(0.5, (0.5, 0.5)), "one score a step", "fail", "2 scores for 3 steps"),
        (leaking(0.02), "alone equals batched", "fail", "0.06"),
        (leaking(0.001), "alone equals batched", "warn", "16-bit"),
        (lambda *_: unscored("timed out: no reply"), "scores", "fail", "timed out"),
        (lambda *_: Score(2.0), "scores", "fail", "outside its range"),
    ],
)
def test_a_planted_flaw_is_found(rule, check, status, words):
    finding = found(Fake(rule, score_range=(0, 1)))[check]
    assert finding.status == status and words in finding.detail
    assert finding.blocks == (check == "one score a step")


def test_the_cache_cannot_hide_a_batch_effect():
    reward = load_reward(Fake(leaking(0.1), kind="custom", fingerprint="fixed"))
    reward.score(sample_chains())
    assert "differ by up to 0.3" in found(reward)["alone equals batched"].detail


@pytest.mark.parametrize("function", [lambda response: 1.0, lambda response: 1 / 0])
def test_a_function_for_another_domain_only_warns(function):
    statuses = {finding.status for finding in preflight(load_reward(function))}
    assert "warn" in statuses and "fail" not in statuses


def test_the_users_own_chain_is_tried():
    chains = [Chain("a", "Write a haiku.", ("Old pond",), correct=True)]
    finding = found(load_reward(lambda response: float("pond" in response)), chains)
    assert "your right chain gets 1 and banana 0" in finding["right beats nonsense"].detail


def test_stored_scores_are_never_asked_about_new_text():
    model = Fake(sound, by_id=True)
    assert {finding.status for finding in preflight(model)} == {"skip"} and model.scored == 0
    assert found(model, [Chain("a", "Q", ("x",))])["scores"].status == "pass"


def test_each_part_is_checked_and_then_the_whole():
    parts = [Fake(sound, "good"), Fake(lambda *_: Score(0.5), "constant")]
    findings = preflight(Combination("both", "sum", parts, [-1.0, 1.0]))
    outcomes = {f.part: f.status for f in findings if f.check == "right beats nonsense"}
    assert outcomes == {"good": "pass", "constant": "fail", "as a whole": "fail"}


def test_checking_a_function_imports_no_torch():
    code = (
        "import sys; from rewardvet.api.check import check; check(lambda response: 1.0);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
