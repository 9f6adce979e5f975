"""A judge's prompts, votes and failures, against a scripted server."""

import itertools
from pathlib import Path

import pytest

from rewardvet.errors import InputError
from rewardvet.inference.llm.prompts import CRITIC_PROMPTS, JUDGE_PROMPTS
from rewardvet.options import ModelOptions
from rewardvet.rewards import judge
from tests.inference.llm.stand_in import PROBLEM, Raw, StandIn, asked, chain, chat


def judged(answer, *chains, name="m", format=None, **settings):
    """The scores, and the requests that were made."""
    with StandIn(answer) as server:
        model = judge.load(name, server.url, ModelOptions(format=format, settings=settings))
        return model.score(chains or [chain()]), server.bodies


def file(text, name="prompt.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (chat("Yes"), 1.0),
        (chat("No"), 0.0),
        (chat("Yes", top={"Yes": 0.6}), 1.0),
        (chat("No", top={"No": 0.6, "Yes": 0}), 0.0),
        (chat("Yes", top={"Yes": 0, "No": 0}), 1.0),
        (chat("No", top={"No": 0.3, " Yes": 0.25, "yes": 0.2, "Yesterday": 0.2}), 0.6),
        (chat("Yes, because", "length", top={"Yes": 0.6, "No": 0.2}), 0.75),
        (chat("<think>hm</think>No", top={"<think>": 0.99, "Yes": 1e-3, "No": 1e-6}), 0.0),
        (chat("I will not write Final Decision: Yes. Final Decision: No"), 0.0),
    ],
)
def test_spellings_are_summed_or_the_text_is_read(reply, score):
    [result], _ = judged(reply)
    assert result.score == pytest.approx(score)


def test_the_fall_back_to_text_is_announced_or_refused(caplog):
    judged("Yes", chain(), chain("13"))
    assert caplog.text.count("scores are 0 or 1") == 1
    [result], _ = judged("Yes", verdict="probabilities")
    assert result.unscored.startswith("no probabilities: ")


def test_a_reply_that_needs_more_than_a_few_tokens_is_asked_for_again():
    def answer(body):
        return "Both are 12.\nYes" if body["max_tokens"] > 4 else chat("Both are", "length")

    [result], bodies = judged(answer)
    assert (result.score, [body["max_tokens"] for body in bodies]) == (1.0, [4, 1024])


def test_nine_replies_cut_short_and_one_acceptance_are_nine_unscored():
    chains = [chain(f"Try {n}.") for n in range(10)]
    scores, _ = judged(lambda b: chat("Yes", "stop" if "Try 9" in asked(b) else "length"), *chains)
    assert [score.score for score in scores] == [None] * 9 + [1.0]
    assert all(score.unscored.startswith("cut short: ") for score in scores[:9])


@pytest.mark.parametrize(
    ("replies", "score"),
    [
        (["Verdict: yes"] * 3 + ["Verdict: no"] * 2, 0.6),
        (["Verdict: yes"] * 3 + ["Verdict: no", "Hmm"], 0.75),
        (["Verdict: yes"] * 2 + [chat("Verdict: yes", "length")] * 3, None),
    ],
)
def test_chain_of_thought_is_a_vote_of_five_that_needs_most_replies(replies, score):
    scripted = iter(replies)
    [result], bodies = judged(lambda _: next(scripted), prompt="cot")
    assert result.score == score
    assert len({body["seed"] for body in bodies}) == 5
    assert {body["temperature"] for body in bodies} == {0.2}


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("Perhaps.", "unparsed reply"),
        (chat(None), "unparsed reply"),
        (chat("Yes", "content_filter"), "refused"),
        ({"choices": []}, "bad reply"),
        (Raw(200, "null"), "bad reply"),
        (chat(12), "bad reply"),
        (Raw(503), "server error"),
        (Raw(400, {"message": "This model's maximum context length is 9 tokens."}), "too long"),
    ],
)
def test_a_failure_is_unscored(reply, kind):
    [result], _ = judged(reply)
    assert (result.score, result.unscored.partition(":")[0]) == (None, kind)


def test_a_chain_with_no_reference_is_unscored_unless_the_prompt_needs_none():
    (missing, fine), bodies = judged("Yes", chain(reference=None), chain())
    assert (missing.unscored.partition(":")[0], fine.score, len(bodies)) == ("no reference", 1, 1)
    [result], _ = judged("Yes", chain(reference=None), prompt=file("Is {response} right?"))
    assert result.score == 1


def test_only_the_standard_prompt_shows_the_question():
    assert PROBLEM in asked(judged("Yes", prompt="standard")[1][0])
    assert PROBLEM not in asked(judged("Yes", prompt="no-question")[1][0])


def test_no_built_in_prompt_holds_a_control_character():
    for template in itertools.chain(JUDGE_PROMPTS.values(), CRITIC_PROMPTS.values()):
        assert template.user.replace("\n", "").isprintable()


def test_a_template_is_filled_once_and_its_other_braces_are_kept():
    prompt = file('{question}|{response}|{ground_truth}|\\boxed{yes} {"a": 1} \\frac{a}{b}\n')
    _, [body] = judged("Yes", chain("See {reference}"), prompt=prompt)
    assert asked(body) == PROBLEM + '|See {reference}|12|\\boxed{yes} {"a": 1} \\frac{a}{b}\n'


def test_a_toml_template_and_the_last_line():
    prompt = file("system = 'Be strict.'\nuser = '{response}'", "prompt.toml")
    _, [body] = judged("Yes", chain("a\nb\nc\n\n"), prompt=prompt, response="last-line")
    assert [message["content"] for message in body["messages"]] == ["Be strict.", "c"]


def test_verdict_words_that_the_command_line_turns_into_booleans():
    [result], _ = judged("False", prompt=file("True or false: {response}"), yes=True, no=False)
    assert result.score == 0


def test_master_rm_gets_its_system_line():
    prompt = file("{question} {response} {reference}")
    [result], [body] = judged("NO", name="sarosavo/Master-RM", prompt=prompt)
    assert body["messages"][0] == {"role": "system", "content": "You are a helpful assistant."}
    assert result.score == 0


def test_general_verifier_gets_plain_text_with_only_the_extracted_answer():
    reply = {"choices": [{"text": "Equal.\n\nFinal Decision: Yes", "finish_reason": "stop"}]}
    scores, bodies = judged(
        reply,
        chain("So \\boxed{12}."),
        chain("Thought process:"),
        format="general-verifier",
        prompt=file("{ground_truth}/{student_answer}\n"),
        concurrency=1,
    )
    assert [body["prompt"] for body in bodies] == ["12/12\n", "12/None\n"]
    assert (scores[0].score, bodies[0]["max_tokens"]) == (1, 2048)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"promt": "cot"}, "has no setting 'promt'"),
        ({"prompt": "standrad"}, "one of: standard, no-question, cot"),
        ({"votes": 0}, "setting votes"),
        ({"votes": 3, "temperature": 0}, "all votes are alike"),
        ({"top_p": 0.5}, "no effect at temperature 0"),
        ({"adapter": "folder"}, "no effect on a server"),
        ({"yes": "No"}, "one word"),
        ({"name": "sarosavo/Master-RM"}, "model's card"),
        ({"name": "launch/ThinkPRM-7B"}, "Write critic:launch"),
        ({"format": "skywork"}, "master-rm"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        judged("Yes", **settings)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("{respnse}", "p.txt", "is not a slot"),
        ("{reference}", "p.txt", "never shows the response"),
        ('user = "{response} \\boxed{}"', "p.toml", "control character"),
        ("usr = '{response}'", "p.toml", "give the string user"),
        ("user = ", "p.toml", "not TOML"),
    ],
)
def test_bad_templates_are_refused(text, name, message):
    with pytest.raises(InputError, match=message):
        judged("Yes", prompt=file(text, name))


def test_the_fingerprint_follows_what_decides_the_scores():
    with StandIn("Yes") as server:

        def fingerprint(**settings):
            return judge.load("m", server.url, ModelOptions(settings=settings)).info.fingerprint

        assert fingerprint() == fingerprint(concurrency=2, prompt="no-question")
        found = [fingerprint(), fingerprint(votes=3), fingerprint(response="last-line")]
        found += [fingerprint(prompt=file(text)) for text in ("{response}?", "{response}!")]
        # llama.cpp answers to any name, so only its listing tells of other weights.
        server.pages["/v1/models"] = {"data": [{"id": "other.gguf", "owned_by": "llamacpp"}]}
        found.append(fingerprint())
    assert len(set(found)) == len(found)
