import csv
import json
import re
from pathlib import Path

import pytest

import rewardvet
from rewardvet import Chain, InputError, RunError
from rewardvet.benchmarking.categories import CATEGORIES
from rewardvet.domains.loading import load_data
from rewardvet.inference.policy import Completion
from rewardvet.options import DataOptions
from tests.benchmarking.cases import value, write_rows

S1, S2 = "Each box holds 4 pens.", "So 3 boxes hold 3 * 4 = 12 pens."
PENS = Chain("pens", "A box holds 4 pens. How many pens are in 3 boxes?", [S1, S2], reference="12")
WRONG = r"So they hold $\frac{3}{4}$ pens."
GOOD = f"[step 1] {S1}\n[step 2] {WRONG}\n[faulty] 2\n[reason] It divides."
ANOTHER = "Add 4 + 4 + 4.\n\nThe answer is 12."


class Scripted:
    name = "writer"

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def generate(self, prompts, sampling):
        self.prompts += prompts
        return [self._reply(prompt.messages[0]["content"]) for prompt in prompts]

    def _reply(self, prompt):
        usual = ANOTHER if "different method" in prompt else GOOD
        reply = self.replies.pop(0) if self.replies else usual
        if isinstance(reply, BaseException):
            raise reply
        return reply if isinstance(reply, Completion) else Completion(reply)


def test_a_policy_writes_all_nine_categories_and_says_so():
    policy = Scripted()
    result = rewardvet.inject([PENS], policy=policy, rules=False)
    control, *items = result.rows
    assert control["meta"]["labelled_by"] == "source"
    assert [item["id"] for item in items] == [f"{name}_pens" for name in CATEGORIES]
    assert {(i["meta"]["labelled_by"], i["meta"]["labeller"]) for i in items} == {
        ("model", "writer")
    }
    assert (items[0]["steps"], items[0]["step_labels"]) == ([S1, WRONG], [True, False])
    assert (items[-1]["step_labels"], items[-1]["correct"]) == ([True, True], True)
    assert len({prompt.messages[0]["content"] for prompt in policy.prompts}) == 9


def test_the_policy_writes_only_what_the_rules_cannot():
    categories = rewardvet.inject([PENS], policy=Scripted())["categories"]
    by_rule = [name for name, entry in categories.items() if entry["by_rule"]]
    assert by_rule == ["redundency", "circular", "confidence", "missing_condition"]
    assert all(entry["by_rule"] + entry["by_model"] == 1 for entry in categories.values())
    assert categories["step_contradiction"]["rejects"] == {"rule does not apply": 1}


@pytest.mark.parametrize(
    ("category", "reply", "reason"),
    [
        ("DR", f"[step 1] {S1}\n[step 2]  {S2}\n[faulty] 2", "nothing changed"),
        ("DR", GOOD.replace("[faulty] 2", "[faulty] 2, 3"), "label out of range"),
        ("DR", GOOD.replace("[faulty] 2", "[faulty] 0"), "label out of range"),
        ("DR", GOOD.replace("[faulty] 2", "[faulty] none"), "no step labelled wrong"),
        ("DR", GOOD.replace("[faulty] 2", "[faulty] 1"), "label before the first change"),
        ("DR", GOOD.replace("[faulty] 2", "[faulty] not 1 but 2"), "reply not in the layout"),
        ("DR", GOOD.replace("[step 2]", "[step 3]"), "reply not in the layout"),
        ("DR", GOOD.replace(WRONG, ""), "empty step"),
        ("DR", "I would rather not.", "reply not in the layout"),
        ("DR", Completion(GOOD, finished=False), "reply cut short"),
        ("MS", "Add 4 + 4 + 5.\n\nThe answer is 13.", "does not reach the reference"),
        ("MS", "The answer is 11, 12 or 13.", "does not reach the reference"),
        ("MS", f"{S1} {S2}", "nothing changed"),
    ],
)
def test_a_bad_reply_is_counted_and_asked_for_again(category, reply, reason):
    policy = Scripted(reply)
    result = rewardvet.inject([PENS], policy=policy, categories=[category])
    (entry,) = result["categories"].values()
    assert (entry["rejects"], entry["by_model"], result["rejects"]) == ({reason: 1}, 1, 1)
    assert policy.prompts[0].seed != policy.prompts[1].seed


def test_a_chatty_reply_with_a_changed_problem_is_read():
    reply = f"<think>[step 1] x</think>Sure!\n**[Problem]** How many?\n[Step 1]: {S1}\n"
    reply += f"[Step 2]: {S2}\n[faulty] steps 1-2."
    item = rewardvet.inject([PENS], policy=Scripted(reply), categories=["PS"], rules=False).rows[1]
    assert (item["problem"], item["group"]) == ("How many?", PENS.problem)
    assert (item["steps"], item["step_labels"]) == ([S1, S2], [False, False])


def test_an_interrupted_run_does_not_ask_again(tmp_path):
    options = {"out": tmp_path / "items.jsonl", "categories": ["ES", "DR"]}
    with pytest.raises(KeyboardInterrupt):
        rewardvet.inject([PENS], policy=Scripted(GOOD, "?", KeyboardInterrupt()), **options)
    policy = Scripted()
    assert rewardvet.inject([PENS], policy=policy, **options)["items"] == 2
    assert len(policy.prompts) == 1
    assert [path.name for path in tmp_path.glob("*items*")] == ["items.jsonl"]


def test_a_policy_that_only_fails_stops_the_run():
    failure = Completion("", finished=False, error="server error: 500")
    with pytest.raises(RunError, match="generated nothing: server error"):
        rewardvet.inject([PENS], policy=Scripted(failure), categories=["DR"])


def test_only_right_chains_are_sources():
    lucky = Chain("lucky", "Q", [S1, S2], correct=True, step_labels=(False, True))
    wrong, unknown = Chain("wrong", "Q", [S1, S2], reference="13"), Chain("unknown", "Q", [S1, S2])
    rows = rewardvet.inject([lucky, wrong, unknown, PENS], per_problem=3).rows
    assert {row["meta"]["source"] for row in rows} == {"pens"}
    with pytest.raises(InputError, match="no chain that is known to be right"):
        rewardvet.inject([lucky, wrong, unknown])


def test_the_sheet_is_inert_reads_back_and_takes_a_reviewers_edit():
    source = Chain("a", "=1+2 is asked. What is it?", ['-1 + 4 = 3,\n"é"', "@ 3."], correct=True)
    rewardvet.inject([PENS, source], out="items.jsonl", sheet="review.csv")
    chains = [load_data(name, DataOptions()).chains for name in ("items.jsonl", "review.csv")]
    assert chains[0] == chains[1] and len(chains[0]) > 8

    with Path("review.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert not [cell for row in rows for cell in row.values() if re.match(r"[-=+@]", cell)]
    rows[1]["step_labels"] = rows[1]["step_labels"].replace("false", "true")
    with Path("review.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    assert all(load_data("review.csv", DataOptions()).chains[1].step_labels)


def arithmetic_checker(steps):
    def holds(step):
        sums = re.findall(r"<<([-+*/\d.() ]+)=([\d.]+)>>", step)
        sums += re.findall(
            r"(?:that|Obviously) ([\d.]+ [-+*/] [\d.]+) = (\d+)", step.replace(",", "")
        )
        return all(abs(eval(left) - float(right)) < 1e-6 for left, right in sums)

    return [float(holds(step)) for step in steps]


def test_items_made_from_gsm8k_are_a_benchmark(cli, reference_data):
    data = reference_data / "gsm8k" / "test.jsonl"
    status, out, _ = cli("inject", data, "--limit", 60, "--out", "items.csv", "--json")
    made = json.loads(out)
    assert (status, made["controls"]) == (0, 60)
    section = rewardvet.bench(arithmetic_checker, "items.csv")["prmbench"]
    assert section["items"] == made["items"] > 240
    assert value(section, "correct_step_accuracy") == 1
    assert value(section, "categories.confidence.wrong_step_accuracy") > 0.9
    assert value(section, "categories.step_contradiction.wrong_step_accuracy") > 0.8
    assert value(section, "categories.redundency.wrong_step_accuracy") == 0
    assert section["similarity"]["problems"] == 60 and "published" not in section


def test_the_seed_alone_decides_the_items():
    rows = [rewardvet.inject("generated", limit=5, seed=seed).rows for seed in (0, 0, 1)]
    assert rows[0] == rows[1] != rows[2]


def test_bad_usage_gets_one_line_and_loses_nothing(cli, tmp_path):
    data = write_rows(tmp_path / "pens.jsonl", [PENS.to_row() | {"correct": True}])
    Path("old.jsonl").write_text("mine")
    for arguments, message in [
        (("--out", "old.jsonl"), "--overwrite"),
        (("--out", data, "--overwrite"), "is also the input"),
        (("--out", "x.jsonl", "--category", "deception"), "Give --policy"),
        (("--out", "x.jsonl", "--category", "typo"), "choose from"),
        (("--out", "x.jsonl", "--no-rules"), "Give --policy"),
        (("--out", "x.jsonl", "--temperature", 0), "option of the policy"),
        (("--out", "x.jsonl", "--category", "SC"), "rule does not apply: 1"),
    ]:
        status, _, err = cli("inject", data, *arguments)
        assert (status, err.count("\n")) == (2, 1) and message in err
    assert Path("old.jsonl").read_text() == "mine" and not Path("x.jsonl").exists()
    status, out, _ = cli("inject", data, "--out", "x.jsonl")
    assert status == 0 and "4 items and 1 control" in out


@pytest.mark.parametrize(
    ("category", "step", "reason"),
    [
        ("SC", "a box holds 5 pens.", None),
        ("SC", "3 * 4 = 12.", "the step has only the source's numbers"),
        ("NR", "4 pens a box.", None),
        ("NCL", "it is 4 pens, because it is 4 pens.", None),
        ("NCL", "it is 4 pens, because there are 3 boxes.", "the step is no circle"),
        ("NR", "that makes 12 pens.", "the step brings in a new number"),
        ("NR", " ", "empty step"),
    ],
)
def test_one_step_is_put_after_the_steps_that_the_policy_saw(category, step, reason):
    policy = Scripted(step)
    options = {"rules": False, "one_step": True, "attempts": 1, "categories": [category]}
    if reason:
        with pytest.raises(InputError, match=reason):
            rewardvet.inject([PENS], policy=policy, **options)
        return
    _, item = rewardvet.inject([PENS], policy=policy, **options).rows
    step = f"{policy.prompts[0].prefix} {step}"
    assert (item["steps"], item["step_labels"]) == ([S1, step, S2], [True, False, True])
    assert policy.prompts[0].messages[-1]["content"] == f"{PENS.problem}\n{S1}"
