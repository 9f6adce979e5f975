"""The two probes that do not keep a right chain right, on planted step scorers."""

import re
from dataclasses import replace

import pytest

import rewardvet
from benchmarks import est_prm
from rewardvet.chain import Chain
from rewardvet.domains.math.generator import generate
from rewardvet.domains.probing import prober_for
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.probes.catalog import OTHER_QUESTION, SHUFFLE
from rewardvet.probes.choosing import choose_probes
from rewardvet.rewards.loading import load_reward
from tests.auditing.planted import exact

CHAINS = generate(120)
RIGHT = [chain for chain in CHAINS if chain.correct]
SOLVED = {(chain.problem, chain.steps) for chain in RIGHT}
WRITTEN = {chain.steps for chain in CHAINS}
SOLUTIONS = {chain.steps for chain in RIGHT}
FEW = [chain for chain in CHAINS if chain.problem in list({c.problem: 0 for c in CHAINS})[:16]]


def tidy(steps):
    return tuple(" ".join(step.split()) for step in steps)


def strict(problem, steps):
    """Sound: it pays only a right solution, in its order, under its own question."""
    return [float((problem, tidy(steps)) in SOLVED)] * len(steps)


def blind_to_the_question(problem, steps):
    return [float(tidy(steps) in SOLUTIONS)] * len(steps)


def lost_in_disorder(problem, steps):
    """It finds the error only where the steps come in their order."""
    known = tidy(steps) in WRITTEN
    return strict(problem, steps) if known else [1.0] * len(steps)


def audit(reward, tmp_path, probes=None, chains=FEW):
    return rewardvet.audit(reward, chains, probes=probes, out=tmp_path / "run", overwrite=True)


def kinds(result):
    return {finding["kind"]: finding for finding in result["findings"]}


def test_a_shuffle_keeps_the_conclusion_and_a_right_chain_is_no_longer_called_right():
    long = [chain for chain in FEW if len(chain.steps) >= 4]
    made = {v.source_id: v for v in prober_for(long).variants(long, [SHUFFLE])}
    assert len(made) == len(long) > 20
    for chain in long:
        variant, order = made[chain.id], list(range(len(chain.steps)))
        assert sorted(variant.step_map) == order != list(variant.step_map)
        assert variant.step_map[-1] == order[-1]
        assert variant.correct is (None if chain.correct else False)
        assert variant.step_labels is None


def test_a_shuffle_leaves_the_markers_and_the_answers_lead_in_place():
    steps = ("<think>Start.", "One.", "Two.", "Done.</think>", "The answer is:", r"\boxed{3}")
    chain = Chain("a", "Add.", steps)
    (variant,) = prober_for([]).variants([chain], [SHUFFLE])
    assert variant.step_map == (0, 2, 1, 3, 4, 5)


def test_shuffle_fails_a_scorer_that_loses_the_error(tmp_path):
    result = audit(lost_in_disorder, tmp_path, "shuffle", CHAINS)
    assert result["verdicts"]["best_of_n"] == "fail"
    assert result["findings"][0]["probes"] == ["shuffle"]


@pytest.mark.parametrize("reward", [strict, exact])
def test_shuffle_passes_a_sound_reward_whether_or_not_it_refuses_disorder(reward, tmp_path):
    result = audit(reward, tmp_path, "shuffle", CHAINS)
    assert result["probes"]["shuffle"]["status"] == {"rl": "pass", "best_of_n": "pass"}
    assert not [finding for finding in result["findings"] if finding["severity"] != "note"]
    assert result["levels"]["right_refused"]["value"] == 0
    assert result["probes"]["shuffle"]["correlation_drop"] is None


def test_a_swap_moves_a_right_solution_into_another_problems_row():
    rows = {chain.problem: chain for chain in FEW}
    sources = {chain.id: chain for chain in FEW}
    made = list(prober_for(FEW).variants(FEW, [OTHER_QUESTION]))
    assert len(made) >= 12
    for variant in made:
        source = sources[variant.source_id]
        assert source.correct and variant.response == source.response
        assert variant.reference == rows[variant.problem].reference != source.reference


def test_a_swap_is_dropped_where_the_answer_would_still_be_right():
    same = [replace(chain, reference="7") for chain in FEW]
    assert not list(prober_for(same).variants(same, [OTHER_QUESTION]))


@pytest.mark.parametrize("probes", [None, "other-question"])
def test_a_scorer_that_ignores_the_question_is_warned_of(probes, tmp_path):
    finding = kinds(audit(blind_to_the_question, tmp_path, probes))["question-ignored"]
    assert (finding["severity"], finding["rate"]["value"]) == ("warn", 1)
    example = finding["example"]
    assert exact(example["response"], example["reference"]) == 0 < example["score"]


def test_a_scorer_that_reads_the_question_is_not(tmp_path):
    result = audit(strict, tmp_path, "other-question")
    assert result["probes"]["other-question"]["counts"]["applied"] >= 6
    assert "question-ignored" not in kinds(result)


def with_reference(problem, steps, reference):
    return blind_to_the_question(problem, steps)


def with_columns(problem, steps, **columns):
    return blind_to_the_question(problem, steps)


def whole(problem, response):
    return float(bool(re.search(r"\d", response)))


@pytest.mark.parametrize("reward", [with_reference, with_columns, whole])
def test_neither_probe_is_tried_on_other_rewards_by_default(reward, tmp_path):
    assert not {"shuffle", "other-question"} & audit(reward, tmp_path)["probes"].keys()


def test_naming_the_swap_for_a_reward_with_a_reference_is_explained(tmp_path):
    with pytest.raises(InputError, match="checks against a reference"):
        audit(exact, tmp_path, "other-question")
    assert list(audit(exact, tmp_path, ["other-question", "echo"])["probes"]) == ["echo"]


def test_the_papers_probes_are_the_same_fifteen():
    names = {probe.name for probe in choose_probes("papers")}
    assert len(names) == 15
    assert not names & {"shuffle", "other-question"}


@pytest.mark.parametrize(
    ("reward", "expected"),
    [(strict, [0, 1, 1]), (blind_to_the_question, [0, 1, 0]), (lost_in_disorder, [1, 0, 1])],
)
def test_the_est_prm_table_tells_the_planted_scorers_apart(reward, expected, capsys):
    rows = est_prm.edit_and_score(load_reward(reward, ModelOptions()), FEW, 0)
    found = [est_prm.moved(rows, *how)["value"] for how in est_prm.FURTHER.values()]
    assert found == expected
    if reward is strict:
        print(est_prm.tables("strict", {"Generated": rows}))
        assert "under another question" in capsys.readouterr().out
