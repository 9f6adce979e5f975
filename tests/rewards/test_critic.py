"""A critic's reply shapes, against a scripted server."""

import json
from pathlib import Path

import pytest

from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.rewards import critic
from tests.inference.llm.stand_in import PROBLEM, Raw, StandIn, asked, chain, chat

THREE = chain("One.", "Two.", "Three.")


def criticised(answer, *chains, name="m", aggregate=None, **settings):
    """The first score, and the requests that were made."""
    with StandIn(answer) as server:
        options = ModelOptions(aggregate=aggregate, settings={"concurrency": 1} | settings)
        return critic.load(name, server.url, options).score(chains or [THREE])[0], server.bodies


def test_each_step_is_asked_about_without_the_later_ones():
    def answer(body):
        yes = 0.2 if "Is step 2" in asked(body) else 0.8
        return chat("Yes", top={"Yes": yes, "No": 1 - yes})

    score, bodies = criticised(answer, aggregate="mean")
    assert score.step_scores == pytest.approx([0.8, 0.2, 0.8])
    assert score.score == pytest.approx(0.6)
    assert ["Three." in asked(body) for body in bodies] == [False, False, True]


@pytest.mark.parametrize("failing", ["Is step", "Is step 4"])
def test_http_500_on_every_try_leaves_a_five_step_chain_unscored(failing):
    score, _ = criticised(
        lambda body: Raw(500, "boom") if failing in asked(body) else "Yes", chain(*"abcde")
    )
    assert (score.score, score.step_scores) == (None, None)
    assert score.unscored == "server error: HTTP 500 boom"


@pytest.mark.parametrize(
    ("prompt", "reply", "steps"),
    [
        ("first-error", "<think>\\boxed{0}?</think>It is \\boxed{1}", (1, 0, 0)),
        ("first-error", "\\boxed{-1}", (1, 1, 1)),
        ("first-error", "\\boxed{3}", None),
        ("critique", "\\boxed{correct} \\boxed{incorrect} \\boxed{correct}", (1, 0, 1)),
        ("critique", chat("\\boxed{correct} \\boxed{incorrect}", "length"), None),
        ("ratings", '{"validity": [1, -1], "redundancy": [0, 0]}', None),
    ],
)
def test_reply_shapes(prompt, reply, steps):
    score, bodies = criticised(reply, prompt=prompt)
    assert (score.step_scores, len(bodies)) == (steps, 1)


def test_ratings_give_a_redundancy_channel():
    reply = json.dumps({"validity": [1, 0, -0.5], "redundancy": [-1, 0.5, 0]})
    score, _ = criticised(reply, prompt="ratings")
    assert (score.step_scores, score.channels) == ((1, 0.5, 0.25), {"redundancy": (0, 0.75, 0.5)})


def test_votes_are_averaged_step_by_step():
    replies = iter(["\\boxed{1}", "\\boxed{-1}", "\\boxed{2}", "\\boxed{1}", "No idea"])
    score, bodies = criticised(lambda _: next(replies), prompt="first-error", votes=5)
    assert score.step_scores == (1, 0.5, 0.25)
    assert "<paragraph_0>\nOne.\n</paragraph_0>" in asked(bodies[0])


@pytest.mark.parametrize("prompt", ["each-step", "first-error", "ratings", "critique"])
@pytest.mark.parametrize("examples", [0, 1, 2])
def test_worked_examples_are_earlier_turns(prompt, examples):
    _, bodies = criticised("Yes", chain("One."), prompt=prompt, examples=examples)
    roles = [message["role"] for message in bodies[0]["messages"]]
    assert roles == ["user", "assistant"] * examples + ["user"]


def test_thinkprm_is_scored_at_its_closing_verdict_or_by_its_boxes():
    Path("think.txt").write_text("{problem}\n{solution}")
    reply = chat(
        "No slip: \\boxed{correct} \\boxed{incorrect}</think>\nIs the solution correct? No",
        top={"No": 0.1, "Yes": 0.9},
    )
    reply["choices"][0]["logprobs"]["content"] += chat("", top={" No": 0.6, " Yes": 0.2})[
        "choices"
    ][0]["logprobs"]["content"]
    settings = {"name": "launch/ThinkPRM-1.5B", "prompt": "think.txt"}
    score, [body] = criticised(reply, **settings)
    assert (score.score, score.step_scores) == (pytest.approx(0.25), None)
    assert asked(body) == f"{PROBLEM}\nStep 1: One.\nStep 2: Two.\nStep 3: Three."
    assert criticised(reply, reply="critique", **settings)[0].step_scores == (1, 0, 0)

    reply["choices"][0]["message"]["content"] += ". There is a yes-man in it."
    assert criticised(reply, **settings)[0].unscored.startswith("unparsed reply")
    assert criticised("\\boxed{correct}", **settings)[0].unscored.startswith("unparsed reply")


def test_genprm_keeps_earlier_critiques_and_never_reaches_its_code():
    Path("gen.toml").write_text('user = "{problem}\\n{step}"\nprefix = "<analyze>\\nOn {number}:"')

    def answer(body):
        if body["messages"][0]["content"] == "Count.":
            return chat("1", prompt_tokens=9 + len(asked(body).replace("Count.", "")))
        if asked(body).endswith("\\boxed{"):
            return chat("No", top={"No": 0.7, "Yes": 0.3}) if "On 1" in asked(body) else "Yes}$"
        return " fine<verify>open('ran', 'w')</verify>"

    settings = {"name": "GenPRM/GenPRM-7B", "prompt": "gen.toml"}
    score, bodies = criticised(answer, chain("One.", "Two."), **settings)
    assert score.step_scores == pytest.approx([0.3, 1])
    closing = " fine</analyze>\n<output>\n**Judgement**: $\\boxed{"
    assert [message["content"] for message in bodies[-1]["messages"]] == [
        f"{PROBLEM}\nOne.",
        f"<analyze>\nOn 1:{closing}No}}$\n</output>\n",
        "Two.",
        f"<analyze>\nOn 2:{closing}",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"examples": 3}, "setting examples"),
        ({"reply": "whole"}, "no built-in prompt"),
        ({"prompt": "ratings", "reply": "critique"}, "its own kind of reply"),
        ({"prompt": "ratings", "verdict": "text"}, "no effect on a ratings reply"),
        ({"name": "launch/ThinkPRM-7B"}, "model's card"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        criticised("Yes", **settings)
