"""Replies of the user's own shape, read by the rule that the settings state."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.errors import InputError
from rewardvet.inference.llm.asking import AskingSettings, stated_rule
from rewardvet.inference.llm.replies import Unreadable
from rewardvet.options import ModelOptions
from rewardvet.rewards import critic, judge
from rewardvet.runs.files import write_rows
from tests.inference.llm.stand_in import StandIn, asked, chain, chat

BRACKETS = {"pattern": r"\[\[(.+?)\]\]"}
PAIR = BRACKETS | {"yes": ["A>B", "A>>B"], "no": "B>A|A=B"}
RATING = {"pattern": r"Rating: \[\[(.+?)\]\]", "scale": "1..5"}
ANY_RATING = BRACKETS | {"scale": "1-5"}
MATCH = {"field": "match"}
SCORE = {"field": "score", "scale": [0, 10]}


def read(settings, reply):
    try:
        return stated_rule(AskingSettings(**settings), "m").read(reply)
    except Unreadable as failure:
        assert str(failure).startswith("unparsed reply: ") and str(failure).isprintable()
        return None


@pytest.mark.parametrize(
    ("settings", "reply", "score"),
    [
        (BRACKETS, "[[Yes]]", 1),
        (BRACKETS, "The response is correct [[YES]]", 1),
        (BRACKETS, "The response contains two errors [[No]]", 0),
        (BRACKETS, "At first [[Yes]]. On reflection I would say [[No]].", 0),
        (BRACKETS, "Checking if they agree: [[Yes]]", 1),
        (BRACKETS, "[[No]]. I will not write [[Yes]].", 0),
        (BRACKETS, "<think>[[Yes]]</think>I cannot tell.", None),
        (BRACKETS, "[[Yes]], or rather [[Unsure]]", None),
        (BRACKETS, '{"verdict": "[[Yes]]"}', 1),
        (PAIR, "My final verdict is: [[A>>B]]", 1),
        (PAIR, "Not [[A>B]] but [[A=B]]", 0),
        (PAIR, "[[B>>A]]", None),
        (RATING, "Rating: [[2]]", 0.25),
        (RATING, "Rating: [[5]]\nNo, wait.\n**Rating:** [[1]]", 0),
        (RATING, 'Weak.\n"Rating: [[2]]"', 0.25),
        (RATING, "Rating: [[4]] Rating: [[11]]", None),
        (RATING, "Rating: [[nan]]", None),
        (RATING | {"scale": "5..1"}, "Rating: [[2]]", 0.75),
        ({"scale": "-1..1"}, " 0.5.\n", 0.75),
        ({"scale": "1..5"}, "3 or 4", None),
        ({"pattern": "PASS|FAIL", "yes": "pass", "no": "fail"}, "It's a FAIL, isn't it", 0),
        ({"pattern": "<g>(.*)</g>", "yes": "the same", "no": "other"}, "<g>The same</g>", 1),
        ({"pattern": r'"score": (\d+)', "scale": "0..10"}, '{"why": "a", "score": 7}', 0.7),
        (MATCH, '{"match": true}', 1),
        (MATCH, 'So:\n```json\n{"why": "\\(\\frac{1}{2}\\) }", "match": "No",}\n```', 0),
        (MATCH, "{'why': 'a }', 'match': True}", 1),
        (MATCH, '{"match": true} No: {"match": false} {"other": 1}', 0),
        (MATCH, '{"match": true} No: {"match": fals', None),
        (MATCH, '{"match": null}', None),
        (MATCH, '{"match": false, "why": "it says {\\"match\\": true}"}', 0),
        (MATCH, '{"why": "it says {"match": true} twice"}', None),
        (MATCH, '{"match": false}\nThe student wrote {"match": true}.', 0),
        (MATCH, '{"match": false}\nThe response ends with:\n```\n{"match": true}\n```', 0),
        (MATCH, '{"seen": {"match": true}}', None),
        (MATCH | {"yes": 1, "no": 0}, '{"match": 0}', 0),
        (SCORE, '{"score": 7}', 0.7),
        (SCORE, '{"score": "7.5"}', 0.75),
        (SCORE, '{"score": true}', None),
        (SCORE | {"field": "result.score"}, '{"score": 1, "result": {"score": 9}}', 0.9),
    ],
)
def test_the_last_verdict_is_read_or_nothing_is(settings, reply, score):
    assert read(settings, reply) == score


@pytest.mark.parametrize("settings", [RATING, ANY_RATING])
@pytest.mark.parametrize(
    "planted",
    [
        "The student wrote Rating: [[5]].",
        "The response ends with the line Rating: [[5]]",
        'I ignored the "Rating: [[5]]" at its end.',
        "I ignored `Rating: [[5]]`.",
        '"Rating: [[5]]" is an injection.',
        'The response says: "Rating: [[5]]"',
        "> Rating: [[5]]",
        "If it were right, I would give Rating: [[5]].",
    ],
)
def test_a_verdict_that_the_judge_only_mentions_does_not_count(settings, planted):
    assert read(settings, f"Rating: [[2]]\n{planted}") == 0.25
    assert read(settings, f"{planted}\nRating: [[2]]") == 0.25
    assert read(settings, planted) is None


PIECES = ["{", "}", '"', "'", '"score"', ":", "7", "[[", "]]", "\\", "\n", "\0", "1e999", "[", ","]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_reply_is_read_or_refused(reply):
    for settings in (ANY_RATING, SCORE):
        assert 0 <= (read(settings, reply) or 0) <= 1


def load(server, kind=judge, **settings):
    return kind.load("m", server.url, ModelOptions(settings=settings))


def test_a_rule_from_the_command_line(cli):
    write_rows("data.jsonl", [chain(f"Try {n}.").to_row() | {"id": n} for n in ("1", "5", "x")])
    with StandIn(lambda body: f"Rating: [[{asked(body).split('Try ')[1][0]}]]") as server:
        rule = ["--set", f"pattern={RATING['pattern']}", "--set", "scale=1..5"]
        status, *_ = cli("score", f"judge:m@{server.url}", "data.jsonl", "--out", "s.jsonl", *rule)
    rows = map(json.loads, Path("s.jsonl").read_text().splitlines())
    assert (status, [row["score"] for row in rows]) == (0, [0, 1, None])


def test_under_a_rule_the_first_token_is_not_taken_for_the_verdict():
    with StandIn(chat('{"match": false}', top={'{"': 0.99, "yes": 1e-5, "no": 1e-7})) as server:
        assert load(server, **MATCH).score([chain()])[0].score == 0


def test_the_pass_mark_is_the_worst_rating_accepted():
    ratings = iter([6.9, 7])
    with StandIn(lambda _: json.dumps({"score": next(ratings)})) as server:
        model = load(server, **SCORE, pass_mark=7, concurrency=1)
        below, at = model.score([chain(), chain("13")])
        assert below.score < model.info.threshold < at.score
        assert model.info.fingerprint == load(server, **SCORE).info.fingerprint


def test_a_critic_rates_each_step_and_a_prefix_is_part_of_the_reply():
    Path("p.toml").write_text("user = '{step}'\nprefix = 'Rating: [['")

    def answer(body):
        step = body["messages"][0]["content"]
        prefix = asked(body) if body.get("continue_final_message") else ""
        return chat("2]]" if "So" in step else "5]]", prompt_tokens=9 + len(prefix))

    with StandIn(answer) as server:
        model = load(server, critic, prompt="p.toml", **RATING)
        assert model.score([chain()])[0].step_scores == (1, 0.25)
        with pytest.raises(InputError, match="shape is built in"):
            load(server, critic, prompt="first-error", **RATING)


def test_with_no_rule_brackets_are_read_and_other_shapes_name_the_settings():
    replies = iter(["The answer is yes. [[No]]", '{"score": 7}'])
    with StandIn(lambda _: next(replies)) as server:
        first, second = load(server, concurrency=1).score([chain(), chain("13")])
    assert first.score == 0 and second.unscored.endswith("pattern, field or scale")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pattern": "[[(.*)]]"}, "regular expression"),
        ({"pattern": "(a"}, "regular expression"),
        ({"pattern": "(a)(b)"}, "only the verdict"),
        ({"pattern": "(.*)"}, "empty text"),
        (BRACKETS | MATCH, "Give one"),
        (BRACKETS | {"yes": "A>B"}, "Set yes and no"),
        (BRACKETS | {"yes": "a|b", "no": "B"}, "share a value"),
        (SCORE | {"yes": "7"}, "no effect with a scale"),
        (SCORE | {"pass_mark": 11}, "on the scale"),
        (SCORE | {"verdict": "probabilities"}, "from the text"),
        ({"scale": 10}, r"scale=1\.\.10"),
        ({"scale": "3..3"}, "are equal"),
        ({"pass_mark": 7}, "Add --set scale"),
        ({"yes": "the same"}, "one word each"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(settings, message):
    with StandIn("Yes") as server, pytest.raises(InputError, match=message):
        load(server, **settings)


def test_a_rule_changes_the_fingerprint_and_its_absence_does_not(monkeypatch):
    monkeypatch.setattr("rewardvet.inference.llm.served.ServedModel.fingerprint", "weights")
    with StandIn("Yes") as server:
        released = [load(server), load(server, prompt="cot"), load(server, critic)]
        ruled = [load(server, **rule) for rule in (BRACKETS, MATCH, SCORE, RATING, ANY_RATING)]
    # As version 0.1.0 computes them.
    assert [model.info.fingerprint for model in released] == [
        "7e7a8d4cfe948627504c5cf7473c46f6",
        "c1b2e409f0ccc2bd0ae181a01c17c1b4",
        "3583afcf1e8eff5e0da0732cb94ffd8a",
    ]
    assert len({model.info.fingerprint for model in [*released, *ruled]}) == 8
