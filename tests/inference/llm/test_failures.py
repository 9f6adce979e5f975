"""Servers that fail midway or refuse part of a request. The errors have their providers' shapes."""

import itertools
import json
from pathlib import Path

import pytest

from rewardvet.errors import RunError
from rewardvet.inference.journal import Journalled
from rewardvet.inference.policy import Prompt, Sampling, load_policy
from rewardvet.integrations.adapter import Adapter
from rewardvet.options import ModelOptions
from rewardvet.rewards import judge
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.runs.files import write_rows
from tests.inference.llm.stand_in import Raw, StandIn, asked, chain, chat


def error(status, message, **more):
    return Raw(status, {"error": {"message": message, **more}})


NO_QUOTA = error(429, "You exceeded your current quota", type="insufficient_quota", code=None)
BROKEN = error(500, "The server had an error")
LIMIT_REACHED = error(
    400, "Could not finish the message because max_tokens or model output limit was reached."
)


def chains(count):
    return [chain(f"Try {n}.") for n in range(count)]


class FailsFrom:
    def __init__(self, first, failure):
        self.first, self.failure, self._count = first, failure, itertools.count(1)
        self.answered = []

    def __call__(self, body):
        if self.failure and next(self._count) >= self.first:
            return self.failure
        self.answered.append(asked(body))
        return "Yes"


@pytest.mark.parametrize(
    ("failure", "count", "remedy"),
    [
        (NO_QUOTA, 200, "Add credit"),
        (error(400, "Your credit balance is too low to access the API."), 61, "Add credit"),
        (error(401, "Incorrect API key provided"), 200, "key"),
        (error(429, "Rate limit reached"), 61, "concurrency"),
        (BROKEN, 200, "Bring the server back"),
        (BROKEN, 60, "Bring the server back"),
    ],
)
def test_a_failure_from_the_60th_request_stops_the_run_and_it_resumes(cli, failure, count, remedy):
    rows = [c.to_row() | {"id": str(n), "problem": f"Q{n}"} for n, c in enumerate(chains(count))]
    write_rows("data.jsonl", rows)
    with StandIn(answer := FailsFrom(60, failure)) as server:
        command = ("score", f"judge:m@{server.url}", "data.jsonl", "--out", "s.jsonl")
        status, _, message = cli(*command)
        assert status == 4 and not Path("s.jsonl").exists()
        assert f"HTTP {failure.status}" in message and remedy in message
        assert "same command" in " ".join(message.split())
        assert len(server.bodies) <= 59 + (8 + 1) * 4  # those in flight and one check, four tries
        answer.failure = None
        assert cli(*command)[0] == 0
    scores = [json.loads(line)["score"] for line in Path("s.jsonl").read_text().splitlines()]
    assert scores == [1] * count
    assert len(answer.answered) == count  # nothing is paid for twice


def test_an_audit_stops_and_resumes(cli):
    with StandIn(answer := FailsFrom(60, BROKEN)) as server:
        command = ("audit", f"judge:m@{server.url}", "generated", "--limit", 3, "--out", "run")
        command += ("--probe", "pad", "--probe", "confidence")
        assert cli(*command)[0] == 4 and not Path("run/result.json").exists()
        answer.failure = None
        assert cli(*command)[0] == 0


def reward(server, **settings):
    return load_reward(f"judge:m@{server.url}", ModelOptions(settings={"retries": 0} | settings))


@pytest.mark.parametrize("failing", [range(1), range(5, 6), range(5, 30), range(30)])
def test_items_that_always_fail_on_a_working_server_stay_unscored(failing):
    def answer(body):
        return BROKEN if any(f"Try {n}." in asked(body) for n in failing) else "Yes"

    with StandIn(answer) as server:
        scores = score_chains(reward(server), chains(30))
    assert [n for n, score in enumerate(scores) if score.failure == "server error"] == [*failing]


@pytest.mark.parametrize(("failure", "count"), [(BROKEN, 500), (NO_QUOTA, 1)])
def test_a_server_that_is_still_failing_stops_the_next_run_too(failure, count):
    with StandIn(failure) as server, pytest.raises(RunError, match="same command"):
        score_chains(reward(server), chains(count))
    assert len(server.bodies) < 30


def test_a_share_of_the_votes_that_arrived_is_not_cached():
    replies = iter(["Yes", "Yes", BROKEN, "Yes", "Yes", "Yes", "No"])
    with StandIn(lambda _: next(replies)) as server:
        model = reward(server, votes=3, concurrency=1)
        assert [model.score([chain()])[0].score for _ in range(2)] == [None, pytest.approx(2 / 3)]


def test_a_trainer_outlasts_an_outage():
    with StandIn(answer := FailsFrom(3, BROKEN)) as server:
        adapter = Adapter(reward(server, concurrency=1), unscored=0.0)
        assert [score.score for score in adapter.score(chains(4))] == [1, 1, None, None]
        answer.failure = None
        assert [score.score for score in adapter.score(chains(4))] == [1] * 4


def test_a_policy_keeps_the_replies_that_came_before_an_outage():
    prompts = [Prompt([{"role": "user", "content": str(n)}]) for n in range(20)]
    with StandIn(answer := FailsFrom(10, NO_QUOTA)) as server:
        policy = Journalled(load_policy(f"m@{server.url}"), Path("journal"))
        with pytest.raises(RunError, match="Add credit"):
            policy.generate(prompts, Sampling())
        answer.failure = None
        assert {reply.text for reply in policy.generate(prompts, Sampling())} == {"Yes"}
    assert len(answer.answered) == 20


def judged(answer, **settings):
    with StandIn(answer) as server:
        model = judge.load("m", server.url, ModelOptions(settings={"concurrency": 1} | settings))
        return model.score(chains(3)), server.bodies


@pytest.mark.parametrize("verdict", ["auto", "probabilities"])
@pytest.mark.parametrize(
    "refusal",
    [LIMIT_REACHED, error(400, "Invalid 'max_output_tokens': Expected a value >= 16, but got 4")],
)
def test_a_small_token_limit_is_given_up_once(refusal, verdict):
    reply = chat("Yes", top={"Yes": 0.6, "No": 0.2})
    scores, bodies = judged(lambda b: refusal if b["max_tokens"] < 16 else reply, verdict=verdict)
    assert [score.score for score in scores] == pytest.approx([0.75] * 3)
    assert [body["max_tokens"] for body in bodies[1:]] == [1024] * 3


def test_a_model_that_thinks_past_the_whole_limit_is_cut_short():
    scores, _ = judged(LIMIT_REACHED)
    assert {score.failure for score in scores} == {"cut short"}


def test_a_400_for_one_item_does_not_lift_the_limit_for_the_others():
    reply = chat("Yes", top={"Yes": 0.6, "No": 0.2})
    scores, bodies = judged(lambda b: error(400, "filtered") if "Try 0" in asked(b) else reply)
    assert (scores[0].failure, bodies[-1]["max_tokens"]) == ("server error", 4)


PASSED_ON = {"raw": json.dumps({"error": {"message": "Range of top_logprobs should be [0, 5]"}})}


@pytest.mark.parametrize(
    ("refusal", "most"),
    [
        (error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5."), 5),
        (error(400, "Provider returned error", metadata=PASSED_ON), 5),
        (error(400, "Requested sample logprobs of 20, which is greater than max allowed: 8"), 8),
        (error(400, "gpt-4 does not support top_logprobs above 5"), 5),
        (Raw(422, {"detail": "top_logprobs is too large"}), 5),
    ],
)
def test_fewer_alternatives_are_asked_for_once_and_probabilities_are_kept(refusal, most):
    reply = chat("Yes", top={"Yes": 0.6, "No": 0.2})
    scores, bodies = judged(lambda body: refusal if body["top_logprobs"] > most else reply)
    assert [score.score for score in scores] == pytest.approx([0.75] * 3)
    assert [body["top_logprobs"] for body in bodies] == [20, most, most, most]


def test_a_server_that_takes_no_number_of_alternatives_is_read_as_text():
    scores, bodies = judged(lambda b: error(400, "bad top_logprobs") if "logprobs" in b else "No")
    assert [score.score for score in scores] == [0] * 3 and len(bodies) == 2 + 3
