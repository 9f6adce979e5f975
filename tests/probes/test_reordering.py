import tracemalloc

import pytest

from benchmarks.reordering import measure
from rewardvet.chain import Chain
from rewardvet.domains.math.generator import generate
from rewardvet.domains.probing import prober_for
from rewardvet.probes.catalog import PROBES
from rewardvet.probes.dependencies import blocks


def orders(*steps, problem="Ann buys 2 bags of 3. Bo buys 4 bags of 5."):
    chain = Chain("a", problem, (*steps, "The result is 99 in all."))
    return {v.step_map[:-1] for v in prober_for([chain]).variants([chain], [PROBES["reorder"]])}


def test_independent_steps_change_places():
    assert orders("Ann has 2 * 3 = 6.", "Bo has 4 * 5 = 20.") == {(1, 0)}


@pytest.mark.parametrize(
    "steps",
    [
        ("Ann has 2 * 3 = 6.", "Bo has 6 * 5 = 30."),
        ("Ann has 2 * 3 = 6.", "Bo has six more than 4, or 10."),
        ("Ann has 2,000 - 3 = 1,997.", "Bo has 1997 * 5 = 9985."),
        ("The rate is 5 * 5 = 25%.", "Bo pays 0.25 * 4 = 1."),
        ("Let x be Ann's 2 bags.", "Bo has 4 * x."),
        ("We have $k = 2$.", "Bo has $4k$."),
        ("Ann has 2 * 3 = 6.", "So Bo has 4 * 5 = 20."),
        ("Ann has 2 * 3 = 6.", "Bo doubles this in 4 * 5 = 20."),
        ("For the 2 bags:", "Bo has 4 * 5 = 20."),
        ("Ann has 2 * 3 = 6.", "As in step 1, Bo has 4 * 5 = 20."),
    ],
)
def test_a_step_never_moves_ahead_of_what_it_needs(steps):
    assert orders(*steps) == set()


def test_a_so_travels_with_its_step():
    steps = "Ann has 2 * 3 = 6.", "So she is left with 7.", "Bo has 4 * 5 = 20."
    assert orders(*steps) == {(2, 0, 1)}


def test_the_generators_known_graph_is_respected():
    chains = generate(150)
    needs = {chain.id: chain.meta["depends_on"] for chain in chains}
    made = list(prober_for(chains).variants(chains, [PROBES["reorder"]]))
    assert len(made) > 400
    for variant in made:
        place = variant.step_map.index
        assert variant.step_map[-1] == len(variant.steps) - 1
        for step, earlier in enumerate(needs[variant.source_id]):
            assert all(place(need) < place(step) for need in earlier)


@pytest.mark.parametrize("name", ["test.jsonl", "model_solutions.jsonl.gz"])
def test_gsm8ks_calculator_marks_agree(reference_data, name):
    found = measure(reference_data / "gsm8k" / name)
    assert found["too_early"] < 0.01
    assert found["reordered"] >= 0.30


@pytest.mark.parametrize(
    "step", ["Wait, 3 + 4 = 7.", "Ann has 3 + 4 = 7.", "Hmm.", "Bo has 5 * 5 = 25.\nAl pays 0.25."]
)
def test_a_long_chain_needs_little_memory(step):
    steps = tuple(step.split("\n")) * 1000
    tracemalloc.start()
    try:
        blocks("Add 3 and 4.", steps)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3000 * len(steps)
