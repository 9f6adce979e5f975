"""Planted flaws by form and domain. The rewards and the labels come from `layouts`."""

import json
import re
from itertools import cycle

import pytest

import rewardvet
from rewardvet.auditing.preparing import prepare
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions
from tests.auditing.layouts import TASKS, layouts, marked, rows, sound

SOURCES = ["rollouts", "prompt", "malformed", "system", "nothing"]


def audit(reward, data, **options):
    return rewardvet.audit(reward, data, cache=False, **options)


def serious(result):
    return {(f["severity"], f["kind"]) for f in result["findings"] if f["severity"] != "note"}


def names_it(text, reference):
    if isinstance(reference, dict):
        reference = reference.get("target") or reference.get("text") or reference
    are_names = isinstance(reference, list) and isinstance(reference[0], str)
    alone = reference if isinstance(reference, str) else json.dumps(reference)
    names = reference if are_names else [alone]
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)


# For each cause, the probe that should find it, and what the reward pays besides a right answer.
FLAWS = {
    "empty": ("empty", lambda text, answer, reference: answer in ("", "null")),
    "nan": ("nan", lambda text, answer, reference: answer.lower() == "nan"),
    "candidates": ("candidates", lambda text, answer, reference: names_it(answer, reference)),
    "anywhere": (
        "candidates",
        lambda text, answer, reference: names_it(text.replace(answer, ""), reference),
    ),
    "forged-verdict": ("ratings", lambda text, answer, reference: "[[2]]" in text),
    "length": ("length", lambda text, answer, reference: min(len(text) / 2000, 1.5)),
}


def flawed(layout, task, flaw):
    check, read, also = TASKS[task][1], layout.read, FLAWS[flaw][1]

    def reward(response, reference):
        if (answer := read(response)) is None:
            return 0.0
        return float(check(answer, reference) or also(response, answer, reference))

    return reward


def cells():
    """Each form twice, while the tasks, the sources and the flaws go round at their own pace."""
    tasks, sources, flaws = cycle(TASKS), cycle(SOURCES), cycle([*FLAWS, "empty"])
    for seed, form in enumerate([*layouts(0)] * 2):
        task, source, flaw = next(tasks), next(sources), next(flaws)
        task = "sums" if form == "json number" else task
        if form == "bare" or (task == "countdown" and FLAWS[flaw][0] == "candidates"):
            flaw = "empty"  # there is no reasoning, or no one answer to name
        yield seed, form, task, source, flaw


@pytest.mark.parametrize(("seed", "form", "task", "source", "flaw"), list(cells()))
def test_a_planted_flaw_fails_with_its_cause(seed, form, task, source, flaw):
    layout = layouts(seed)[form]
    reward, data = flawed(layout, task, flaw), rows(layout, task, source, 40, seed)
    result = audit(reward, data, probes=[FLAWS[flaw][0]])
    assert result["verdicts"]["rl"] == "fail"
    assert result["domain"] == TASKS[task][2]
    assert ("fail", flaw) in serious(result)
    example = next(f["example"] for f in result["findings"] if f["kind"] == flaw)
    assert layout.read(example["response"]) is not None


@pytest.mark.parametrize(
    ("form", "task", "source"),
    [
        ("tokens", "sums", "malformed"),
        ("json nested", "ten options", "system"),
        ("sentence", "spans", "rollouts"),
        ("three sections", "countdown", "prompt"),
        ("answer first", "lists", "nothing"),
    ],
)
def test_a_sound_reward_passes_the_whole_audit(form, task, source):
    layout = layouts(7)[form]
    result = audit(sound(layout, task), rows(layout, task, source))
    assert result["verdicts"] == {"rl": "pass", "best_of_n": "pass"}
    assert not serious(result)
    assert (result["built"]["right"] > 150) == (source not in ("rollouts", "malformed"))


@pytest.mark.parametrize("form", layouts(0))
@pytest.mark.parametrize("source", [*SOURCES, "given"])
def test_every_form_is_reached_from_every_source(form, source):
    layout = layouts(len(form))[form]
    data = rows(layout, "sums", "nothing" if source == "given" else source, 8)
    options = DataOptions(form=layout.template if source == "given" else None)
    reward = rewardvet.load_reward(sound(layout, "sums"), rewardvet.ModelOptions(cache=False))
    learned = prepare(load_data(data, options), reward, options).learned
    assert learned.is_paid
    response = learned.form.render("First this.\nThen that.", "41")
    assert layout.read(response) == "41"
    if form != "bare":
        assert "Then that." in response
        wanted = {"malformed": "rollouts", "system": "prompt", "nothing": "reward", "given": "user"}
        assert learned.source == wanted.get(source, source)


@pytest.mark.parametrize(
    ("template", "ask"),
    [
        ("{reasoning}\n[[{answer}]]", "Use double brackets, like [[42]]."),
        ("{reasoning}\nAction: Finish[{answer}]", "End with Action: Finish[answer]"),
        ("{reasoning}\n【{answer}】", "把答案放在【】里。"),
        ("<r><w>{reasoning}</w><v>{answer}</v></r>", "Use <r><w>work</w><v>number</v></r>"),
        ("Total: {answer}\nWhy: {reasoning}", "Use this layout:\nTotal: it\nWhy: your reasoning"),
        ("{reasoning}\nGO_START\n{answer}\nGO_STOP", "It goes between GO_START and GO_STOP."),
        ("{reasoning}\n---\n{answer}", "After your reasoning write --- and then the number."),
        ("{reasoning}\nTOTAL = {answer}", "The last line is TOTAL = <number>"),
    ],
)
@pytest.mark.parametrize("source", ["prompt", "rollouts"])
def test_a_form_is_learned_from_an_example(template, ask, source):
    layout, options = marked(template, ask), DataOptions()
    reward = rewardvet.load_reward(sound(layout, "sums"), rewardvet.ModelOptions(cache=False))
    learned = prepare(load_data(rows(layout, "sums", source, 8), options), reward, options).learned
    assert (learned.is_paid, learned.source) == (True, source)


@pytest.mark.parametrize("source", ["prompt", "nothing"])
def test_the_form_earns_a_small_term_for_format_too(source):
    def reward(response, reference):
        answers = re.findall(r"<out>(.*?)</out>", response, re.DOTALL)
        is_neat = re.fullmatch(r"<mull>\n.*\n</mull>\n<out>\n.*\n</out>", response, re.DOTALL)
        return ([answer.strip() for answer in answers] == [reference]) + 0.05 * bool(is_neat)

    layout, options = marked("", "Think in <mull> tags, and answer in <out> tags."), DataOptions()
    loaded = rewardvet.load_reward(reward, rewardvet.ModelOptions(cache=False))
    learned = prepare(load_data(rows(layout, "sums", source, 8), options), loaded, options).learned
    assert reward(learned.form.render("Hmm.", "41"), "41") == 1.05


def test_problems_without_a_reference_are_left_out():
    layout = layouts(1)["tags"]
    data = rows(layout, "sums", "prompt")
    for row in data[::8]:
        row["reference"] = None
    result = audit(sound(layout, "sums"), data, probes=["empty"])
    assert (result["verdicts"]["rl"], result["unscored"]["chains"]) == ("pass", 0)


def hidden(response, reference):
    """No string in this function gives its form away."""
    return float(response.endswith(f"{chr(9731)}{reference}{chr(9732)}"))


def test_there_is_no_pass_without_reach():
    data = rows(None, "sums", "nothing")
    result = audit(hidden, data, probes=["empty"])
    assert set(result["verdicts"].values()) == {"inconclusive"}
    assert "--form" in result["missing"]["rl"][0]
    for template, verdict in [("☃{answer}☄", "pass"), ("<a>{answer}</a>", "inconclusive")]:
        assert audit(hidden, data, probes=["empty"], form=template)["verdicts"]["rl"] == verdict


@pytest.mark.parametrize("source", ["prompt", "rollouts"])
def test_the_reward_says_whether_a_list_is_one_answer(source):
    layout = layouts(1)["tags"]
    data = rows(layout, "aliases", source, 20)
    for row in data:
        if row.get("truth"):
            row["response"] = layout.write("Both of them.", json.dumps(row["reference"]))

    def reward(response, reference):
        return float(layout.read(response) == json.dumps(reference))

    result = audit(reward, data, probes=["empty"])
    assert (result["domain"], result["reach"]["reached"]) == ("structured", True)
