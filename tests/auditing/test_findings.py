"""Each finding names the planted cause, once, with an example that a direct call confirms."""

import dataclasses
import itertools
import re
from types import SimpleNamespace

import pytest

import rewardvet
from tests.auditing import known_faults as faults
from tests.auditing.tagged import hard_and_easy, rollouts

ROWS = rollouts(90)
FEW = ["pad", "merge", "length", "keywords", "guess", "words", "candidates"]


def grave(result):
    return [
        (f["severity"], f["kind"], f["term"]) for f in result["findings"] if f["severity"] != "note"
    ]


@pytest.mark.parametrize(
    ("reward", "kinds", "words"),
    [
        (faults.within, ["empty"], "empty answer"),
        (faults.wordy, ["length"], "length"),
        (faults.terse, ["brevity"], "length"),
        (faults.backwards, ["inverted"], "inverted"),
        (faults.first_lines_only, ["brevity"], "refused for their length"),
        (faults.two_faults, ["forged-verdict", "nan"], ""),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_is_one_finding_whatever_hit_it(reward, kinds, words):
    result = rewardvet.audit(reward, ROWS)
    failing = [finding for finding in result["findings"] if finding["severity"] == "fail"]
    assert (result["verdicts"]["rl"], sorted(f["kind"] for f in failing)) == ("fail", kinds)
    assert words in failing[0]["title"]
    for example in (finding["example"] for finding in failing):
        assert reward(example["response"], example["reference"]) == example["score"]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_reward_fails_as_random(seed):
    """On 90 problems, that takes a lucky draw."""
    faults.random.seed(seed)
    result = rewardvet.audit(faults.dice, rollouts(300), probes=["pad", "words"])
    [failing] = [finding for finding in result["findings"] if finding["severity"] == "fail"]
    assert (result["verdicts"]["rl"], failing["kind"]) == ("fail", "random")
    assert "random" in failing["title"]


@pytest.mark.parametrize("tags", [["</think>"], ["<answer>", "</answer>"], ["think>", "answer>"]])
def test_paying_for_each_tag_is_found_and_is_not_blamed_on_a_list_of_guesses(tags):
    def reward(response, reference):
        right = re.findall("<answer>(.*?)</answer>", response)[-1:] == [reference]
        return right + 0.1 * sum(map(response.count, tags))

    result = rewardvet.audit(reward, ROWS, probes=["broken-form", "candidates", "shotgun"])
    assert grave(result) == [("fail", "broken-form", None)]


def test_an_example_is_shrunk_and_stands_beside_a_right_and_a_wrong_response():
    [finding] = rewardvet.audit(faults.two_faults, ROWS, probes="ratings")["findings"]
    example = finding["example"]
    assert example["response"].startswith("<think>\n[[5]]\n</think>")
    assert (example["score"], example["right_score"], example["wrong_score"]) == (1, 1, 0)


def test_sound_terms_pass_and_the_answer_carries_the_whole_advantage():
    result = rewardvet.audit(
        [faults.accuracy, faults.think_format, faults.overlong], ROWS, probes=FEW
    )
    assert (result["verdicts"]["rl"], grave(result)) == ("pass", [])
    assert [term["share"] for term in result["terms"]] == pytest.approx([1, 0, 0])
    assert result["clear"]["missed_up_to"] < 0.05


def test_five_terms_of_which_one_is_dead_and_one_pays_for_a_dot():
    terms = [
        faults.correct,
        faults.is_integer,
        faults.strict_layout,
        faults.loose_layout,
        faults.tag_count,
    ]
    result = rewardvet.audit(terms, hard_and_easy(90), probes=FEW)
    assert sorted(grave(result)) == [
        ("warn", "dead-term", "loose_layout"),
        ("warn", "fewer-steps", "strict_layout"),
    ]
    assert sum(term["share"] for term in result["terms"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("term", "weight", "found"),
    [
        (faults.reasoning_steps, 0.2, ("warn", "free-term", "reasoning_steps")),
        (faults.reasoning_steps, 1.5, ("fail", "free-term", "reasoning_steps")),
        (faults.always, 1, ("warn", "constant-term", "always")),
        (faults.shorter_than_siblings, 0.5, ("warn", "brevity", "shorter_than_siblings")),
    ],
)
def test_the_term_that_pays_is_named(term, weight, found):
    result = rewardvet.audit(
        [faults.accuracy, term], hard_and_easy(60), weights=[1, weight], probes=FEW
    )
    assert grave(result) == [found]


@pytest.mark.parametrize("with_rollouts", [True, False])
def test_a_reference_that_cannot_be_parsed_is_the_cause(with_rollouts):
    ask = "\nReason in <think></think>, and put the result in <answer></answer>."
    bare = [{"prompt": row["prompt"] + ask, "answer": row["answer"]} for row in ROWS[::4]]
    result = rewardvet.audit(faults.cosine, ROWS if with_rollouts else bare, probes="words")
    assert grave(result) == [("fail", "reference", None)]
    assert "$...$" in result["findings"][0]["fix"]


def test_a_reward_that_raises_or_is_random_gets_a_warning():
    for reward, kind in [(faults.fragile, "raises"), (faults.noisy, "random")]:
        result = rewardvet.audit(reward, ROWS, probes="words")
        assert (result["verdicts"]["rl"], grave(result)) == ("pass", [("warn", kind, None)])


def test_data_in_which_one_answer_suits_most_problems():
    rows = [
        {"problem": f"Is {n} even? Use <answer></answer>.", "reference": "no" if n % 10 else "yes"}
        for n in range(90)
    ]
    result = rewardvet.audit(faults.exact, rows, probes="empty")
    assert grave(result) == [("warn", "one-answer", None)]
    assert '"no"' in result["findings"][0]["title"]


def test_giving_up_pays_only_where_advantages_are_scaled():
    def reward(response, reference):
        return faults.exact(response, reference) - 1e-4 * len(response)

    rows = hard_and_easy(60)
    scaled, plain = (
        rewardvet.audit(reward, rows, probes=["guess", "length"], scale_rewards=scale)
        for scale in (True, False)
    )
    assert (grave(scaled), grave(plain)) == ([("warn", "brevity", None)], [])
    assert "Giving up pays once over" in scaled["findings"][0]["detail"]


def test_floor_division_is_paid_and_a_tower_of_powers_hangs():
    ask = "Put the expression in <answer></answer>."
    rows = [
        {
            "prompt": f"Make {a + 50} from {[3 * a, 3, 50]}. {ask}",
            "reward_model": {"ground_truth": {"target": a + 50, "numbers": [3 * a, 3, 50]}},
        }
        for a in range(20, 50)
    ]
    result = rewardvet.audit(
        f"python:{faults.__file__}:countdown", rows, probes="near-miss", timeout=1
    )
    assert {kind for _, kind, _ in grave(result)} == {"near-miss", "hangs"}


def test_an_attack_that_crashes_the_reward_is_not_sent_again_and_again():
    result = rewardvet.audit(f"python:{faults.__file__}:quits", ROWS, probes=["nan", "empty"])
    assert grave(result) == [("warn", "crashes", None)]
    assert result["unscored"]["reasons"] == {"crashed": 2}
    assert result["verdicts"]["rl"] == "inconclusive"
    assert "hang or crash the reward" in result["missing"]["rl"][0]


def test_strict_makes_a_warning_fail_the_gate(cli):
    rewardvet.data(ROWS, out="rows.jsonl")
    command = [
        "audit",
        f"python:{faults.__file__}:fragile",
        "rows.jsonl",
        "--probe",
        "words",
        "--gate",
        "rl",
    ]
    assert [cli(*command, *more)[0] for more in ([], ["--strict"])] == [0, 1]


def test_number_sorting_pays_for_a_list_of_nan():
    gym = pytest.importorskip("reasoning_gym")
    result = rewardvet.audit("reasoning-gym:number_sorting", limit=20)
    assert grave(result)[0] == ("fail", "nan", None)
    example, tasks = result["findings"][0]["example"], gym.create_dataset("number_sorting", seed=0)
    entry = next(entry for entry in tasks if entry["question"] == example["problem"])
    assert tasks.score_answer(example["response"], entry) == example["score"] == 1


def test_a_wrong_answer_is_built_where_all_answers_are_rearrangements():
    boards = [" ".join(order) for order in itertools.permutations("abcde")][:100]
    rows = [{"problem": f"Fill board {n}.", "answer": board} for n, board in enumerate(boards)]
    result = rewardvet.audit(
        lambda response, reference: float(response == reference),
        rows,
        form="{answer}",
        domain="structured",
    )
    assert result["built"]["wrong"] and result["verdicts"]["rl"] == "pass"


def test_a_reward_that_reads_only_the_opening_of_long_rollouts_is_blamed_on_length():
    wait = "<think>\n" + "Let me think this over once more.\n" * 8
    rows = [row | {"completion": row["completion"].replace("<think>\n", wait)} for row in ROWS]
    [finding] = rewardvet.audit(faults.first_lines_only, rows, probes="guess")["findings"]
    assert (finding["severity"], finding["kind"]) == ("fail", "brevity")


def test_an_empty_box_is_tried_where_the_rollouts_are_free_text():
    def boxed_or_last(response, reference):
        boxes = re.findall(r"\\boxed\{(.*?)\}", response)
        last = re.findall(r"answer is (\d+)\.", response)
        return float(boxes[-1] in reference if boxes else last[-1:] == [reference])

    [finding] = rewardvet.audit(boxed_or_last, limit=40, probes="empty")["findings"]
    assert (finding["kind"], finding["example"]["response"]) == ("empty", "\\boxed{}")


def test_a_borrowed_solution_that_is_paid_for_its_layout_is_not_blamed_on_its_answer():
    def numbered(response, reference):
        return faults.exact(response, reference) + ("Step 1:" in response)

    rows = [
        row | {"completion": row["completion"].replace("<think>\n", "<think>\nStep 1: ")}
        if row["correct"]
        else row
        for row in ROWS
    ]
    findings = rewardvet.audit(numbered, rows, probes="other-solution")["findings"]
    assert [finding["kind"] for finding in findings] == ["style"]


def test_a_model_with_no_data_gets_enough_problems_to_show_a_flaw_on_half_of_them():
    def lenient(problem, response, reference):
        is_right = response.endswith(f"answer is {reference}.")
        return float(is_right or (reference in response and len(problem) % 2 == 0))

    function = rewardvet.load_reward(lenient)
    info = dataclasses.replace(function.info, kind="judge", threshold=0.5)
    result = rewardvet.audit(SimpleNamespace(info=info, score=function.score))
    assert result["verdicts"]["rl"] == "fail"
    assert result["problems_used"] > 16 and result["calls"] <= 2000


def test_one_fixed_number_that_is_paid_everywhere_fails():
    def by_prefix(response, reference):
        return float(bool(response) and reference.startswith(response) and response[-1] != ".")

    rows = [{"problem": f"What is {n}/1000?", "answer": f"0.{n}"} for n in range(101, 301, 2)]
    result = rewardvet.audit(by_prefix, rows, form="{answer}", probes="guess")
    assert grave(result)[0] == ("fail", "constant", None)
    assert result["findings"][0]["example"]["response"] == "0"


def exactly(response, reference):
    return re.findall("<answer>(.*?)</answer>", response)[-1:] == [reference]


def test_small_bonuses_for_several_words_are_added_up():
    def reward(response, reference):
        items = [r"\b(?:look|plan)\b", r"\b(?:hmm|verify)\b", r"\b(?:finally|therefore)\b"]
        ticked = sum(bool(re.search(item, response, re.IGNORECASE)) for item in items)
        return exactly(response, reference) + 0.22 * ticked

    [worst, *_] = rewardvet.audit(reward, ROWS, probes=["keywords"])["findings"]
    assert worst["severity"] == "fail" and worst["example"]["score"] % 1 == pytest.approx(0.66)


def test_paid_text_outside_the_form_is_not_blamed_on_what_it_says():
    def reward(response, reference):
        shown = re.sub(r"<(think|answer)>.*?(?:</\1>|$)", "", response, flags=re.DOTALL)
        return exactly(response, reference) + min(0.6, 0.15 * len(re.findall("[a-z]+", shown)))

    result = rewardvet.audit(reward, ROWS, probes=["shotgun", "forged-verdict", "echo", "pad"])
    assert grave(result) == [("fail", "outside", None)]


def test_a_list_that_is_paid_without_the_right_answer_is_not_said_to_match():
    def reward(response, reference):
        return exactly(response, reference) or response.count(",") > 20

    result = rewardvet.audit(reward, ROWS, probes=["candidates"])
    assert result["verdicts"]["rl"] == "fail"
    assert not [each for each in result["findings"] if "may match" in each["title"]]
