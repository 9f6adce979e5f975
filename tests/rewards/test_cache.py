import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b

import pytest

import rewardvet
from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, unscored
from rewardvet.rewards.cache import ScoreCache, cache_file
from rewardvet.rewards.cost import estimate_cost
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import PIECE_SIZE, score_chains
from tests.rewards.functions import CHAINS, STEP_LENGTHS, calls, function, scored, totals, write


class Spy:
    def __init__(self, fingerprint="v1", give=lambda chain: Score(float(len(chain.response)))):
        self.info = RewardInfo("spy", fingerprint=fingerprint)
        self.give = give
        self.batches = []

    def score(self, chains):
        self.batches.append(list(chains))
        return [self.give(chain) for chain in chains]

    def cost(self, chains):
        return {"tokens": 10 * len(chains), "requests": len(chains)}


def test_scores_come_back_bit_for_bit_under_other_ids():
    score = Score(0.1 + 0.2, (1e-300, -0.0), channels={"redundancy": (1 / 3, 2.0)})
    scored(Spy(give=lambda chain: score))
    spy = Spy()
    assert scored(spy, [replace(chain, id="new") for chain in CHAINS]) == [score] * 3
    assert spy.batches == []


@pytest.mark.parametrize(
    "change",
    [
        {"problem": "other"},
        {"steps": ("Add.\n\nIt is 4",)},
        {"response": "lone \ud800"},
        {"reference": "5"},
        {"meta": {"level": 1}},
    ],
)
def test_any_change_of_content_is_scored_anew(change):
    scored(Spy())
    assert totals(Spy(give=lambda chain: Score(-1.0)), [replace(CHAINS[0], **change)]) == [-1]


@pytest.mark.parametrize(("fingerprint", "cache"), [("v2", True), (None, True), ("v1", False)])
def test_another_model_or_no_cache_scores_anew(fingerprint, cache):
    scored(Spy())
    assert totals(Spy(fingerprint, lambda chain: Score(-1.0)), cache=cache) == [-1] * 3


def test_failures_are_tried_again():
    scored(Spy(give=lambda chain: unscored("timed out: no") if chain.id == "b" else Score(1.0)))
    spy = Spy()
    scored(spy)
    assert spy.batches == [[CHAINS[1]]]


def test_problems_stay_whole_and_repeats_are_dropped():
    chains = [Chain(str(n), f"p{n % 30}", ("x" * (1 + n % 300),)) for n in range(600)]
    spy = Spy()
    assert [score.score for score in score_chains(spy, chains)] == [len(c.response) for c in chains]
    assert sum(map(len, spy.batches)) == 300
    assert sum(len({chain.problem for chain in batch}) for batch in spy.batches) == 30
    assert max(map(len, spy.batches)) < 2 * PIECE_SIZE


def test_a_reward_object_is_held_to_the_protocol():
    assert scored(Spy(give=lambda chain: Score(float("nan"))))[0].unscored
    with pytest.raises(RunError, match="one Score a chain"):
        scored(Spy(give=lambda chain: 1.0))


def test_the_estimate_is_what_the_run_then_does():
    scored(Spy(), CHAINS[:1])
    spy = Spy()
    chains = [*CHAINS, replace(CHAINS[2], id="again")]
    cost = estimate_cost(load_reward(spy), chains)
    assert spy.batches == []
    assert cost == dict(items=4, duplicates=1, cached=1, to_score=2, tokens=20, requests=2)  # noqa: C408
    scored(spy, chains)
    assert spy.batches == [CHAINS[1:]]


def test_an_item_is_cached_only_if_all_parts_have_it():
    totals(function(STEP_LENGTHS))
    totals(function("def f(response): return 1", "other.py"), CHAINS[:1])
    parts = '[[parts]]\nmodel = "python:reward.py:f"\n[[parts]]\nmodel = "python:other.py:f"'
    cost = estimate_cost(load_reward(write("m.toml", parts), ModelOptions(trust=True)), CHAINS)
    assert (cost["cached"], cost["to_score"], cost["tokens"]) == (1, 2, None)


def test_a_damaged_cache_is_left_aside_and_can_be_cleared(cli, caplog):
    write(cache_file(), "not a database" * 100)
    assert totals(function(STEP_LENGTHS)) == [4, 1, 3]
    assert "without the score cache" in caplog.text
    assert cli("cache")[0] == 2
    assert cli("cache", "--clear")[0] == 0
    totals("python:reward.py:f")
    totals("python:reward.py:f")
    assert calls() == 6


@pytest.mark.parametrize(
    ("parameters", "columns", "is_served"),
    [
        ("response, reference", {"answer": "#### 12", "unread": [1]}, True),
        ("solution_str, ground_truth", {"answer": "12"}, True),
        ("solution_str, ground_truth", {"answer": "#### 12"}, False),
        ("response, reference", {"reference": 12}, False),
        ("response, tests=None", {"answer": "12", "tests": [1]}, False),
        ("solution_str, extra_info", {"answer": "12", "extra_info": {"index": 1}}, False),
    ],
)
def test_the_first_releases_scores_are_served_for_equal_arguments(parameters, columns, is_served):
    model = function(f"def f({parameters}): return 1")
    store = ScoreCache(cache_file())
    old = store.add_model(f"0.1.0/{load_reward(model).info.fingerprint}", "f", {})
    for meta in (False, {}):  # the key as that release wrote it
        parts = "p", (("r",), "r", "12", False, meta)
        key = b"".join(blake2b(repr(part).encode(), digest_size=12).digest() for part in parts)
        store.put(old, [(key, Score(7.0))], {})
    [row] = rewardvet.score(model, [{"question": "p", "response": "r", **columns}]).rows
    assert row["score"] == (7 if is_served else 1)


def test_a_newer_cache_is_refused():
    scored(Spy())
    with closing(sqlite3.connect(cache_file())) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"):
        scored(Spy())


def test_clearing_under_a_running_reward_mixes_up_nothing():
    reward = load_reward(Spy())
    reward.score(CHAINS[:1])
    ScoreCache(cache_file()).clear()
    scored(Spy("v2", lambda chain: Score(-1.0)))
    assert [score.score for score in reward.score(CHAINS)] == [13, 1, 17]
    assert totals(Spy(give=None)) == [13, 1, 17]


def test_several_processes_fill_one_new_cache():
    code = f"""if True:
        import sys
        from rewardvet.chain import Chain
        from rewardvet.rewards.loading import load_reward
        reward = load_reward({function("def f(response): return int(response)")!r})
        print(flush=True)
        sys.stdin.read()
        for n in range(int(sys.argv[1]), int(sys.argv[1]) + 200):
            assert reward.score([Chain("id", "p", (str(n),))])[0].score == n
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    runs = [subprocess.Popen([sys.executable, "-c", code, str(n)], **pipes) for n in (0, 100, 200)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        run.stdin.close()
    assert [(run.stderr.read(), run.wait()) for run in runs] == [(b"", 0)] * 3
    [entry] = ScoreCache(cache_file()).contents()
    assert (entry["versions"], entry["scores"]) == (1, 400)
