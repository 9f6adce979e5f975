import pytest

from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions

Q = "A box holds 4 pens. How many pens are in 3 boxes?"
S1, S2, BAD = "Each box holds 4 pens.", "So 3 boxes hold 12 pens.", "So 3 boxes hold 7 pens."
RIGHT, WRONG = f"{S1}\n{S2}", f"{S1}\n{BAD}"
USER = {"role": "user", "content": Q}


def reply(text):
    return {"role": "assistant", "content": text}


def load(*rows, **options):
    return load_data(rows, DataOptions(**options))


def rated(*pairs, chosen=None, human=None):
    completions = [{"text": text, "rating": rating} for text, rating in pairs]
    return {"completions": completions, "chosen_completion": chosen, "human_completion": human}


def prm800k(*steps, **question):
    question = {"problem": Q, "ground_truth_answer": "12", **question}
    return {"question": question, "label": {"steps": list(steps), "finish_reason": "solution"}}


# The layout, a row, and for each chain its last step, verdict and step labels.
LAYOUTS = [
    ("native", {"problem": Q, "response": RIGHT, "reference": 12}, [(S2, True, None)]),
    ("native", {"problem": Q, "response": "", "reference": 12}, [(None, False, None)]),
    ("named fields", {"Question": Q, "OUTPUT": WRONG, "answer": "12"}, [(BAD, False, None)]),
    ("named fields", {"prompt": Q, "answer": RIGHT, "gold": "12"}, [(S2, True, None)]),
    ("named fields", {"prompt": Q, "completion": RIGHT, "label": False}, [(S2, False, None)]),
    (
        "named fields",
        {"prompt": [USER], "completion": [reply(RIGHT)], "solution": r"So \boxed{12}."},
        [(S2, True, None)],
    ),
    (
        "named fields",
        {"problem": Q, "responses": [RIGHT, RIGHT], "correct": [0, 1]},
        [(S2, False, None), (S2, True, None)],
    ),
    ("problems", {"problem": Q, "answer": 12}, [(None, None, None)]),
    ("problems", {"prompt": [USER], "reward_model": {"ground_truth": "12"}}, [(None, None, None)]),
    ("GSM8K", {"question": Q, "answer": f"{RIGHT}\n#### 12"}, [("#### 12", True, None)]),
    (
        "MATH",
        {"problem": Q, "solution": r"\boxed{12}", "level": 1, "type": "Algebra"},
        [(r"\boxed{12}", True, None)],
    ),
    (
        "GSM8K model solutions",
        {"question": Q, "ground_truth": "A: 12", "m": {"solution": WRONG, "is_correct": False}},
        [(BAD, False, None)],
    ),
    (
        "ProcessBench",
        {"problem": Q, "steps": [S1, BAD, S2], "label": 1, "final_answer_correct": True},
        [(S2, True, (True, False, None))],
    ),
    ("ProcessBench", {"problem": Q, "steps": [S1, S2], "label": -1}, [(S2, None, (True, True))]),
    (
        "BIG-Bench Mistake",
        {"input": Q, "steps": [S1, BAD], "target": "12", "answer": "7", "mistake_index": 0},
        [(BAD, False, (False, None))],
    ),
    (
        "Math-Shepherd",
        {
            "input": f"{Q} Step 1: 3 кило + ки\nStep 2: - 7 ки",
            "label": f"{Q} Step 1: 3 кило + +\nStep 2: - 7 -",
        },
        [("Step 2: - 7", False, (True, False))],
    ),
    (
        "PRM800K",
        prm800k(rated((S1, 0), chosen=0), rated((S2, 1), (BAD, -1))),
        [(BAD, None, (True, False))],
    ),
    (
        "PRM800K",
        prm800k(rated((BAD, -1), human={"text": "# Answer\n\n12"})),
        [("# Answer\n\n12", True, (True,))],
    ),
    (
        "PRM800K",
        prm800k(rated((BAD, -1)), pre_generated_steps=[BAD, "# Answer\n\n7"]),
        [("# Answer\n\n7", False, (False, None))],
    ),
    (
        "TRL stepwise",
        {"prompt": Q, "completions": [S1, BAD], "labels": [True, False]},
        [(BAD, None, (True, False))],
    ),
    (
        "TRL preference",
        {"prompt": Q, "chosen": RIGHT, "rejected": WRONG},
        [(S2, True, None), (BAD, False, None)],
    ),
    (
        "TRL preference",
        {"chosen": [USER, reply(WRONG)], "rejected": [USER, reply(RIGHT)], "answer": 12},
        [(BAD, False, None), (S2, True, None)],
    ),
    (
        "TRL preference",
        {"chosen": f"{Q} Twelve.", "rejected": f"{Q} Ten."},
        [("Twelve.", True, None), ("Ten.", False, None)],
    ),
    (
        "chat messages",
        {
            "messages": [{"role": "system", "content": "Hi"}, USER, reply([{"text": RIGHT}])],
            "answer": 12,
        },
        [(S2, True, None)],
    ),
    (
        "chat messages",
        {"conversations": [{"from": "human", "value": Q}, {"from": "gpt", "value": RIGHT}]},
        [(S2, None, None)],
    ),
    (
        "search-and-learn",
        {
            "problem": Q,
            "solution": "x",
            "answer": "12",
            "completions": [RIGHT, WRONG],
            "pred": RIGHT,
        },
        [(S2, True, None), (BAD, False, None)],
    ),
    (
        "TRL rollout log",
        {
            "step": 1,
            "prompt": f"system\nBe brief.\nuser\n{Q}\nassistant\n",
            "completion": RIGHT,
            "advantage": 1.0,
        },
        [(S2, None, None)],
    ),
    (
        "verl rollout log",
        {
            "input": f"user\n{Q}\nassistant\n<think>\n",
            "output": WRONG,
            "gts": "12",
            "score": 1.0,
            "step": 3,
        },
        [(BAD, False, None)],
    ),
]


@pytest.mark.parametrize(("layout", "row", "expected"), LAYOUTS, ids=[case[0] for case in LAYOUTS])
def test_layouts_are_known_by_their_fields(layout, row, expected):
    dataset = load(row)
    assert dataset.layout == layout
    assert {chain.problem for chain in dataset.chains} == {Q}
    found = [((c.steps or [None])[-1], c.correct, c.step_labels) for c in dataset.chains]
    assert found == expected


def test_prmbench_counts_from_one_and_its_quirks_are_warnings():
    row = {
        "original_question": Q,
        "modified_question": Q + " Why?",
        "question": "The group",
        "original_process": [S1, S2],
        "modified_process": [S1, S1, S2],
        "error_steps": [2, 9],
        "idx": "p_1",
        "classification": "redundency",
    }
    dataset = load(row, row | {"classification": "circular"}, row | {"classification": "circular"})
    item, control, _ = dataset.chains
    assert (item.id, item.group, item.step_labels) == (
        "redundency_p_1",
        "The group",
        (True, False, True),
    )
    assert (control.id, control.problem, control.steps) == ("correct_p_1", Q, (S1, S2))
    assert item.meta == {"category": "redundency", "source": "p_1", "error_steps": [2, 9]}
    assert sorted(dataset.warnings.values()) == [1, 3]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"question": Q, "prompt": "Other", "output": "1"},
            "'question', 'prompt'.*--column problem=",
        ),
        ({"problem": Q, "completion": "1", "output": "2"}, "'completion', 'output'"),
        ({"problem": Q, "response": "1", "label": 1}, "reference=label or --column correct=label"),
        ({"task": Q, "text": "1"}, "'task', 'text'.*--column problem="),
    ],
)
def test_an_ambiguous_file_gets_no_guess(row, message):
    with pytest.raises(InputError, match=message):
        load(row)


def test_columns_settle_the_rest():
    row = {"Task": Q, "question": "Other", "out": {"Text": RIGHT}, "gold": 12, "correct": False}
    chain = load(row, columns={"problem": "task", "response": "out.text", "correct": ""}).chains[0]
    assert (chain.problem, chain.response, chain.correct) == (Q, RIGHT, True)
    with pytest.raises(InputError, match="no field 'nope'"):
        load(row, columns={"problem": "nope"})
    with pytest.raises(InputError, match="no such field"):
        load(row, columns={"task": "problem"})


@pytest.mark.parametrize(
    ("path", "layout", "chains", "steps_labelled_wrong"),
    [
        ("prmbench.jsonl.gz", "PRMBench", 6969, 13149),
        ("processbench/gsm8k.json", "ProcessBench", 400, 207),
        ("processbench", "ProcessBench", 1400, 801),
        ("bigbench_mistake", "BIG-Bench Mistake", 600, 532),
        ("gsm8k/model_solutions.jsonl.gz", "GSM8K model solutions", 5276, 0),
        ("gsm8k/test.jsonl", "GSM8K", 1319, 0),
        ("math500.jsonl", "MATH", 500, 0),
        ("recorded/math500", "native", 8000, 0),
        ("samples", "Math-Shepherd, PRM800K, search-and-learn", 53, 21),
    ],
)
def test_public_sets_load_with_no_option(
    reference_data, path, layout, chains, steps_labelled_wrong
):
    dataset = load_data(reference_data / path, DataOptions(), grade=False)
    assert (dataset.layout, len(dataset.chains)) == (layout, chains)
    assert sum((c.step_labels or ()).count(False) for c in dataset.chains) == steps_labelled_wrong
