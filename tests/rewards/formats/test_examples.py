import shutil

import pytest

from rewardvet.chain import Chain
from rewardvet.rewards.formats.examples import input_hash
from rewardvet.rewards.preflight import preflight
from tests.rewards.formats.families import CHAINS, FAMILIES, S1, S2, Q, load

LABELLED = [f"Step 1: {S1}", f"Step 2: {S2}"]
CARDS = {
    "qwen-prm": ("data = " + repr({"query": Q, "response": [S1, S2]}), [S1, S2]),
    "math-shepherd": (f"q = {Q!r}\nout = '{LABELLED[0]} ки\\n{LABELLED[1]} ки'", LABELLED),
}


def statuses(model, chains=()):
    return [f.status for f in preflight(model, chains) if f.check == "published example"]


@pytest.mark.parametrize("name", CARDS)
def test_an_input_is_found_in_the_card_whose_code_is_not_run(name, folder_of, tmp_path):
    folder = shutil.copytree(folder_of(name), tmp_path / "model")
    code, steps = CARDS[name]
    card = f"```python\nnot python!\n```\n\n```python\nraise SystemExit\n{code}\n```\n"
    (folder / "README.md").write_text(card, encoding="utf-8")
    scores = FAMILIES[name].expected(folder, CHAINS[0])
    examples = [
        {"sha256": input_hash(Q, steps), "scores": scores},
        {"sha256": input_hash(Q, steps), "scores": [scores[0], scores[1] + 0.03]},
        {"sha256": input_hash(Q + " ", steps), "scores": scores},
    ]
    assert statuses(load(folder, name, examples=examples)) == ["pass", "fail", "skip"]


def test_an_input_is_found_among_the_users_chains(folder_of):
    scores = FAMILIES["trl"].expected(folder_of("trl"), CHAINS[0])
    examples = [{"sha256": input_hash(Q, [S1, S2]), "scores": scores}]
    model = load(folder_of("trl"), "trl", examples=examples)
    assert statuses(model, [Chain("other", Q, (S1,))]) == ["skip"]
    assert statuses(model, CHAINS) == ["pass"]


def test_an_example_shows_up_a_wrong_separator(folder_of):
    scores = FAMILIES["trl"].expected(folder_of("trl"), CHAINS[0])
    examples = [{"problem": Q, "steps": [S1, S2], "scores": scores}]
    assert statuses(load(folder_of("trl"), "trl", examples=examples)) == ["pass"]
    assert statuses(load(folder_of("trl"), "trl", examples=examples, separator="\n\n")) == ["fail"]
