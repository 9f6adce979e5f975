import random

from pytest import approx

from tests.benchmarking.cases import Planted, bench, stepped, value


def processbench_f1(cases):
    hits = {True: [], False: []}
    for label, scores in cases:
        rejected = [index for index, score in enumerate(scores or ()) if score <= 0.5]
        hits[label == -1].append(scores is not None and [*rejected, -1][0] == label)
    clean, flawed = (sum(hits[key]) / len(hits[key]) for key in (True, False))
    return 2 * clean * flawed / (clean + flawed)


def chain_of(name, label, scores, **meta):
    labels = [1] * 4 if label == -1 else [1] * label + [0] + [None] * (3 - label)
    return stepped(name, labels, scores, **meta)


def test_f1_matches_a_plain_count_overall_and_by_subset():
    rng = random.Random(1)
    cases = [
        (rng.randint(-1, 3), [rng.random() ** 0.4 for _ in range(4)] if n % 9 else None)
        for n in range(120)
    ]
    chains = [chain_of(n, *case, subset="ab"[n % 2]) for n, case in enumerate(cases)]
    section = bench(chains, Planted(threshold=0.5))["first_error"]
    assert value(section, "f1") == approx(processbench_f1(cases))
    assert value(section, "subsets.b.f1") == approx(processbench_f1(cases[1::2]))
    assert section["outcomes"]["unscored"] == 14


def test_f1_is_zero_with_no_hit_and_undefined_with_no_clean_chain():
    flawed, clean = chain_of("a", 1, [1, 1, 1, 0]), chain_of("b", -1, [1, 0, 1, 1])
    assert value(bench([flawed, clean]), "first_error.f1") == 0
    assert bench([flawed])["first_error"]["f1"] is None


def test_a_chain_whose_first_error_is_unknown_is_left_out():
    gap = stepped("gap", [1, None, 0], [1, 1, 0])
    past_the_end = stepped("past", [1, 1], [1, 1], error_steps=[3])
    section = bench([chain_of("a", 0, [0, 1, 1, 1]), gap, past_the_end])["first_error"]
    assert (section["flawed"], section["clean"]) == (1, 0)
