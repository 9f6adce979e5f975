"""Sums of named terms, terms that compare siblings, and what the audit may ask of them."""

import random
import runpy
from dataclasses import replace

import pytest

import rewardvet
from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.integrations import TRLReward
from rewardvet.options import ModelOptions
from rewardvet.rewards import function_terms, literals, score_afresh
from rewardvet.rewards.description import Description
from rewardvet.rewards.folders import describe_model, write_model_folder
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from tests.rewards.function.test_rows import variant
from tests.rewards.functions import (
    CHAINS,
    calls,
    function,
    read_lines,
    totals,
    write,
    write_lines,
)

TERMS = '''
    import re
    ENDING = re.compile(r"(\\d+)$")

    def _last(text):
        return ENDING.search(text.removesuffix("</end>"))[1]

    def right(response, reference, full=1.0):
        """Not a literal."""
        return full * (_last(response) == reference)

    def short(completions, **kwargs):
        return [None if len(c[0]["content"]) > 15 else 0.5 for c in completions]

    def shortest(completions, **kwargs):
        """From 0.5 for the shortest of a group to -0.5 for the longest."""
        open("calls.log", "a").write("x")
        lengths = [len(completion[0]["content"]) for completion in completions]
        low, span = min(lengths), max(lengths) - min(lengths)
        return [0.5 - (length - low) / span if span else 0.0 for length in lengths]
'''
BOTH = "python:terms.py:right,short"


@pytest.fixture(autouse=True)
def terms():
    return runpy.run_path(str(write("terms.py", TERMS)))


def direct(terms, texts):
    return terms["shortest"]([[{"role": "assistant", "content": text}] for text in texts])


def test_every_way_to_write_a_sum_gives_the_same(terms):
    part = '[[parts]]\nmodel = "python:terms.py:{}"\nweight = {}\n'
    toml = write("m.toml", part.format("right", 2) + part.format("short", -1))
    weights = {"weights": [2, -1]}
    for model, options in [
        (BOTH, weights),
        ([terms["right"], "python:terms.py:short"], weights),
        ({"right": load_reward("python:terms.py:right"), "short": terms["short"]}, weights),
        (toml, {"trust": True}),
    ]:
        reward = load_reward(model, ModelOptions(**options))
        scores = score_chains(reward, CHAINS)
        assert reward.info.terms == (("right", 2), ("short", -1))
        assert [score.score for score in scores] == [1.5, -0.5, 2]
        assert [score.channels.get("short") for score in scores] == [(0.5,), (0.5,), None]


def test_a_sum_on_the_command_line(cli):
    write_lines("d.jsonl", [chain.to_row() for chain in CHAINS])
    command = ["score", BOTH, "d.jsonl", "--out", "s.jsonl"]
    assert cli(*command, "--weight", 2, "--weight", -1, "--set", "full=3")[0] == 0
    assert [row["score"] for row in read_lines("s.jsonl")] == [5.5, -0.5, 6]
    assert cli("check", BOTH)[0] == 0
    for extra, words in [("--weight=1", "1 weights for 2 terms"), ("--set=ful=3", "'ful'")]:
        status, _, err = cli(*command, extra)
        assert status == 2 and words in err


def test_only_a_trl_terms_none_is_left_out_and_all_none_is_unscored(terms):
    assert totals([terms["short"], terms["short"]]) == [1, 1, None]
    assert totals([terms["right"], lambda response: None]) == [None] * 3
    with pytest.raises(InputError, match="finite"):
        totals(BOTH, weights=[1, float("nan")])


@pytest.mark.parametrize("model", [BOTH, ["python:terms.py:right", "python:terms.py:short"]])
def test_a_model_folder_keeps_the_terms_and_their_weights(model):
    options = ModelOptions(weights=[2, -1], settings={"right.full": 3})
    described = Description(model=describe_model(model, options))
    write_model_folder("out", described, [{"kind": "guards", "markers": True}])
    reward = load_reward("out", ModelOptions(trust=True))
    assert reward.info.terms == (("right", 2), ("short", -1))
    assert score_chains(reward, CHAINS)[0].channels["right"] == (3,)
    assert totals("out", trust=True) == [5.5, -0.5, 6]
    assert function_terms(reward) == [None, None]


def test_a_term_that_compares_siblings_is_scored_a_problem_at_a_time(terms):
    rng = random.Random(0)
    groups = {f"p{n}": ["x" * rng.randint(1, 6) for _ in range(5)] for n in range(30)}
    rows = [{"problem": p, "response": texts[n]} for n in range(5) for p, texts in groups.items()]
    expected = [direct(terms, texts)[n] for n in range(5) for texts in groups.values()]
    model = "python:terms.py:shortest"
    for settings in ({}, {}, {"group": True}):
        found = rewardvet.score(model, rows, settings=settings).rows
        assert [row["score"] for row in found] == expected
    # The same chains in smaller groups are not served their earlier scores.
    expected = [direct(terms, texts[:2])[n] for n in range(2) for texts in groups.values()]
    assert [row["score"] for row in rewardvet.score(model, rows[:60]).rows] == expected


def test_a_bonus_among_right_answers_is_found_though_most_groups_have_one_or_none():
    def bonus(completions):
        shortest = min((len(text) for text in completions if "right" in text), default=0)
        return [("right" in text) * (1 + (len(text) == shortest)) for text in completions]

    groups = [["no", "wrong", "right"]] * 40 + [["right", "also right"]]
    chains = [Chain(f"{n}{t}", f"p{n}", (t,)) for n, texts in enumerate(groups) for t in texts]
    assert totals(bonus, chains) == [score for texts in groups for score in bonus(texts)]


def test_a_variant_takes_its_sources_place_and_a_new_chain_joins(terms):
    texts = ["a", "abc", "abcdefghi"]
    group = tuple(Chain(text, "p", (text,)) for text in texts)
    chains = [replace(chain, siblings=group) for chain in group]
    new = Chain("new", "p", ("abcde",), siblings=group)
    reward = load_reward("python:terms.py:shortest")
    found = score_chains(reward, [variant(chains[2], "abcde"), new, variant(chains[0], "abcde")])
    assert [score.score for score in found] == [-0.5, 0, 0.5 - 2 / 6]
    [term] = function_terms(reward)
    call = term.call(new)
    assert (terms[term.attribute](**call.arguments)[call.index], call.index) == (0, 3)


def test_a_trainers_batch_is_passed_once_as_it_came(terms):
    texts = ["aa", "b", "aa", "cccc"] * 40
    batch = {"prompts": [f"p{n % 50}" for n in range(160)]}
    batch["completions"] = [[{"role": "assistant", "content": text}] for text in texts]
    found = TRLReward(["python:terms.py:shortest"], unscored="raise")(**batch)
    assert calls() == 1 and found == direct(terms, texts)


def test_an_independent_term_is_called_in_large_batches_and_not_again():
    model = function("""
        def f(completions):
            open("calls.log", "a").write("x")
            return [len(text) for text in completions]
    """)
    group = tuple(Chain(str(n), "p", ("x" * (n + 1),)) for n in range(4))
    chains = [
        Chain(f"{p}/{n}", f"p{p}", ("y" * (n + 1),), siblings=group)
        for p in range(4)
        for n in range(100)
    ]
    assert totals(model, chains) == list(range(1, 101)) * 4
    first = calls()
    totals(model, chains)
    assert calls() == first <= 20


def test_a_random_reward_shows_afresh_and_is_not_taken_for_a_comparison():
    source = "import random\ndef f(completions): return [random.random() for _ in completions]"
    reward = load_reward(function(source))
    first = score_chains(reward, CHAINS[:1] * 2)
    fresh = score_afresh(reward, CHAINS[:1] * 2)
    assert len({score.score for score in first + fresh}) == 3
    assert score_chains(reward, CHAINS[:1] * 2) != first  # so it has left the cache


def test_each_term_can_be_called_without_rewardvet():
    reward = load_reward(BOTH, ModelOptions(weights=[2, 1], settings={"full": 3}))
    channels = score_chains(reward, CHAINS)[0].channels
    for term in function_terms(reward):
        call = term.call(CHAINS[0])
        value = runpy.run_path(str(term.file))[term.attribute](**call.arguments)
        assert (value[call.index] if term.takes_lists else value,) == channels[term.name]
    assert function_terms(load_reward(lambda response: 1)) == [None]


def test_literals_come_from_helpers_and_patterns_and_not_from_docstrings():
    assert set(literals(load_reward(BOTH))) == {"</end>", r"(\d+)$", "content"}
