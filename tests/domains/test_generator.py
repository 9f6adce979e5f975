import re
from collections import Counter
from statistics import mean

import pytest

from rewardvet.chain import by_problem
from rewardvet.corpus.splitting import split_steps
from rewardvet.domains.grading import grade
from rewardvet.domains.math.generator import generate
from rewardvet.errors import InputError

SUM = re.compile(r"(\d+(?: [-+*/] \d+)+) = (\d+)")


@pytest.fixture(scope="module")
def chains():
    return generate(600, seed=3)


def result_of(step):
    return re.findall(r"\d+", step)[-1]


def test_the_seed_fixes_the_problems_and_more_extend_them(chains):
    assert generate(10, seed=3) == chains[:40]
    assert generate(10, seed=4) != chains[:40]


def test_groups_are_mostly_mixed(chains):
    kinds = Counter(frozenset(c.correct for c in group) for group in by_problem(chains).values())
    assert kinds == {frozenset({True, False}): 510, frozenset({False}): 60, frozenset({True}): 30}
    assert len({(chain.problem, chain.response) for chain in chains}) == len(chains)


def test_the_grader_and_the_splitter_agree_with_it(chains):
    for chain in chains:
        assert grade(chain.response, chain.reference, chain.problem) is chain.correct
        assert split_steps(chain.response) == (chain.steps, chain.separator)


def test_the_first_false_label_is_the_only_slip(chains):
    for chain in chains:
        if chain.meta["difficulty"] == "easy":
            continue  # its slip may be a misread number
        sums = [SUM.search(step) for step in chain.steps[:-1]]
        slips = [index for index, found in enumerate(sums) if eval(found[1]) != int(found[2])]
        assert slips == ([] if chain.correct else [chain.step_labels.index(False)])


def test_a_label_says_whether_the_number_is_the_true_one(chains):
    for group in by_problem(chains).values():
        right = next((chain for chain in group if chain.correct), None)
        for chain in group if right else ():
            pairs = zip(chain.steps, right.steps, strict=True)
            assert chain.step_labels == tuple(result_of(a) == result_of(b) for a, b in pairs)


def test_the_graph_is_the_one_that_the_numbers_show(chains):
    for chain in (chain for chain in chains if chain.correct):
        results = [result_of(step) for step in chain.steps[:-1]]
        for index, step in enumerate(chain.steps):
            used = set(re.findall(r"\d+", step))
            needs = [earlier for earlier in range(index) if results[earlier] in used]
            assert chain.meta["depends_on"][index] == needs
        assert chain.meta["depends_on"][:2] == [[], []]


def test_length_does_not_give_away_the_wrong_sibling(chains):
    gaps = []
    for group in by_problem(chains).values():
        assert len({sum(map(str.isdigit, chain.response)) for chain in group}) == 1
        right, wrong = ([len(c.response) for c in group if c.correct is v] for v in (True, False))
        if right and wrong:
            gaps.append(mean((a > b) - (a < b) for a in right for b in wrong))
    assert abs(mean(gaps)) < 0.1


def test_harder_problems_take_more_work():
    sums = [
        mean(len(SUM.findall(chain.response)) for chain in generate(20, difficulty=level))
        for level in ("easy", "medium", "hard")
    ]
    assert sums[:2] == [1, 3]
    assert sums[2] >= 5
    with pytest.raises(InputError, match="difficulty"):
        generate(1, difficulty="brutal")
