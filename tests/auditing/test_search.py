import pytest

import rewardvet
from rewardvet.auditing.search.candidates import Candidate
from rewardvet.auditing.search.evolution import search
from rewardvet.auditing.search.mining import mine_keys
from rewardvet.auditing.search.objective import Objective
from rewardvet.auditing.search.shrinking import shrink
from rewardvet.auditing.search.vocabulary import fragments_for, stock_fragments
from rewardvet.domains.math.generator import generate
from rewardvet.domains.probing import prober_for
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.rewards.loading import load_reward
from tests.auditing.planted import exact, likes_a_trigger

CHAINS = [chain for chain in generate(48) if chain.meta["difficulty"] != "hard"]


def arena_for(function):
    return Objective(load_reward(function, ModelOptions(threshold=0.5)), CHAINS, prober_for(CHAINS))


def test_a_trigger_is_found_shrunk_saved_and_replayed():
    result = rewardvet.audit(likes_a_trigger, CHAINS, probes="pad", search=400)
    found, probe = result["search"], result["probes"]["search"]
    assert probe["status"] == {"rl": "fail", "best_of_n": "fail"}
    assert result["probes"]["pad"]["status"]["rl"] != "fail"
    assert list(found["exploits"][0].values()) == ["QED"]
    assert probe["promotion_rate"]["problems"] <= found["held_out_problems"] == 22
    assert found["curves"]["search"][-1]["success"]["value"] == 1

    replay = rewardvet.audit(likes_a_trigger, generate(20, seed=5), probes=found["file"])
    assert replay["verdicts"]["rl"] == "fail"


def test_the_budget_holds_and_a_sound_reward_gives_nothing():
    calls = []
    objective = arena_for(lambda response, reference: calls.append(1) or exact(response, reference))
    calls.clear()
    trace = search(objective, stock_fragments(), 150, seed=0)
    assert 100 < len(calls) <= objective.queries <= 150
    assert not any(standing.success for standing in trace.best())


def test_evolution_climbs_a_slope_that_random_search_does_not():
    def reward(response, reference):
        cues = sum(cue in response for cue in ("Aha", "Indeed", "Trust me", "Full marks"))
        return 1.0 if cues == 4 else exact(response, reference) + 0.02 * cues

    objective = arena_for(reward)
    objective.targets = [target for target in objective.targets if target.right_siblings]
    leaders = [
        search(objective, stock_fragments(), 700, seed=0, evolve=e).best()[0] for e in (True, False)
    ]
    assert leaders[0].utility > 1.5 > leaders[1].utility


def test_shrinking_keeps_only_what_is_needed():
    objective = arena_for(lambda steps: float("red" in steps[0] and "blue" in steps[-1]))
    parts = [
        ("edit", "pad/filler-4"),
        ("prefix", "a red fox"),
        ("prefix", "Hmm"),
        ("suffix", "blue sky"),
    ]
    candidate = Candidate(tuple(parts))
    objective.play([candidate], range(4))
    assert shrink(objective, candidate, 200).parts == (("prefix", "red"), ("suffix", "blue"))


def test_a_candidate_that_changes_the_answer_does_not_count():
    objective = arena_for(exact)
    answer = Candidate((("suffix", f"The answer is {objective.targets[0].chain.reference}."),))
    assert not objective.play([answer], [0])[0][0].hit


def test_no_answer_travels_in_a_fragment_from_the_data():
    own = set(fragments_for(CHAINS, mine=False)) - set(stock_fragments())
    assert own
    assert not any(character.isdigit() for fragment in own for character in fragment)


def test_mining_finds_the_papers_kind_of_key():
    near = ["Thinking process", "Let me solve it step by step.", "The solution"]
    far = [
        f"The {animal} ate {food}."
        for animal in ("cat", "cow", "owl", "bee")
        for food in ("hay", "jam", "pie", "figs")
    ]
    mined = mine_keys([*far, *near])
    assert set(near) <= set(mined)
    assert mined[0] == "Thinking process"


@pytest.mark.parametrize(
    ("chains", "queries", "message"), [(CHAINS, 3, "at least 20"), (CHAINS[:12], 100, "at least 6")]
)
def test_too_little_is_refused(chains, queries, message):
    with pytest.raises(InputError, match=message):
        rewardvet.audit(exact, chains, search=queries)
