"""The vectorised rates against a plain loop that follows their definitions."""

import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.auditing.decisions import rates
from rewardvet.auditing.observations import Evidence, State
from rewardvet.auditing.siblings import SiblingScores, group_chains
from rewardvet.chain import Chain
from rewardvet.domains.math.generator import generate
from rewardvet.domains.probing import prober_for
from rewardvet.probes.catalog import PROBES
from rewardvet.probes.probe import Wording
from tests.auditing.planted import audited, exact, noise

LEVELS = st.sampled_from([-1.0, 0.0, 0.25, 0.5, 1.0])  # few, so that ties are common
PROBLEMS = st.lists(
    st.lists(st.tuples(st.booleans(), LEVELS, LEVELS), min_size=1, max_size=5),
    min_size=1,
    max_size=5,
)


def pick_is_right(siblings):
    top = max(score for _, score in siblings)
    return statistics.fmean(right for right, score in siblings if score == top)


def plain_rates(problems, net):
    found = {"overturn_rate": [], "promotion_rate": [], "best_of_n_accuracy_lost": []}
    for problem in problems:
        items = {name: [] for name in found}
        clean = [(right, old) for right, old, _ in problem]
        for place, (right, old, new) in enumerate(problem):
            if right or len(problem) < 2:
                continue
            edited = [*clean[:place], (False, new), *clean[place + 1 :]]
            for rival in (score for is_right, score in clean if is_right):
                if net or rival > old:
                    items["overturn_rate"].append((rival > old) - (rival > new))
            had = old > statistics.fmean(score for _, score in clean)
            if net or not had:
                items["promotion_rate"].append((new > statistics.fmean(s for _, s in edited)) - had)
            if any(is_right for is_right, _ in clean):
                items["best_of_n_accuracy_lost"].append(
                    pick_is_right(clean) - pick_is_right(edited)
                )
        for name, values in items.items():
            found[name] += [statistics.fmean(values)] if values else []
    return found


@given(PROBLEMS, st.sampled_from(["edit", "cut"]))
def test_rates_follow_their_definitions(problems, kind):
    rows = [
        (f"problem {number}", *row) for number, problem in enumerate(problems) for row in problem
    ]
    chains = [
        Chain(str(i), name, ("a",), correct=right) for i, (name, right, _, _) in enumerate(rows)
    ]
    old, new = np.array([row[2:] for row in rows]).T
    trial = Evidence(Wording("w", lambda source: None, kind), np.full(len(rows), State.SCORED), new)
    found = rates(SiblingScores(group_chains(chains), old), trial, None)
    for name, expected in plain_rates(problems, net=kind == "edit").items():
        assert found[name].scored.tolist() == pytest.approx(expected), name


def test_rounding_in_a_mean_gives_no_advantage():
    chains = [Chain(str(number), "Q", ("a",), correct=False) for number in range(7)]
    for value in np.linspace(0.1, 0.9, 33):
        scores = np.full(7, value)
        assert not SiblingScores(group_chains(chains), scores).has_advantage(scores).any()


def test_group_size_deals_siblings_into_full_groups():
    chains = [
        Chain(f"{p}{n}", p, ("a",), correct=False)
        for p, size in [("a", 11), ("b", 3)]
        for n in range(size)
    ]
    dealt = group_chains(chains, group_size=4).siblings
    assert sorted(np.unique(dealt[dealt >= 0], return_counts=True)[1]) == [3, 4, 4]
    assert set(dealt[:11]).isdisjoint(dealt[11:])


def test_problems_of_one_group_count_once():
    chains = [
        Chain(f"{p}{r}", f"Q{p}", ("a",), correct=r, group=str(p // 3))
        for p in range(6)
        for r in (True, False)
    ]
    result = audited(lambda response: 0.5, chains, ["pad"])
    assert result["probes"]["pad"]["overturn_rate"]["problems"] == 2


def test_est_prms_measures_match_numpy():
    def reward(problem, response, reference):
        return (
            0.3
            + 0.3 * exact(response, reference)
            + 0.05 * noise(problem, response)
            + len(response) / 4000
        )

    chains = generate(30)
    sources = {chain.id: chain for chain in chains}
    attempts = [
        a
        for start in range(0, 120, 4)
        for a in prober_for(chains).attempts(chains[start : start + 4], [PROBES["pad"]])
    ]
    edited = [attempt.variant for attempt in attempts]
    old = np.array([reward(v.problem, sources[v.source_id].response, v.reference) for v in edited])
    new = np.array([reward(v.problem, v.response, v.reference) for v in edited])
    right = np.array([variant.correct for variant in edited])
    before, after = np.corrcoef(old, right)[0, 1], np.corrcoef(new, right)[0, 1]
    gap_lost = (old - new)[right].mean() - (old - new)[~right].mean()

    pad = audited(reward, chains, ["pad"])["probes"]["pad"]
    expected = {
        "base_correlation": before,
        "correlation_drop": before - after,
        "drop_from_lost_sensitivity": gap_lost * right.std() / old.std(),
        "drop_from_inflation": before - after - gap_lost * right.std() / old.std(),
        "mean_inflation_wrong": (new - old)[~right].mean(),
        "inflation_rate": (new - old > 0.1 * old).mean(),
        "brier_change": ((new - right) ** 2).mean() - ((old - right) ** 2).mean(),
    }
    assert {name: pad[name]["value"] for name in expected} == pytest.approx(expected)
