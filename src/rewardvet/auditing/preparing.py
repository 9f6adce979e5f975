"""From a data set to the chains that an audit scores, and the way in which it writes new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rewardvet.auditing.asking import Learned, learn_from_reward, with_form
from rewardvet.auditing.observations import are_functions
from rewardvet.chain import Chain, by_problem
from rewardvet.corpus.dataset import Dataset
from rewardvet.corpus.drawing import draw_rank
from rewardvet.domains import domains
from rewardvet.domains.grading import grade_chains
from rewardvet.domains.probing import prober_for
from rewardvet.domains.references import written
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.probes.building import with_built
from rewardvet.probes.variants import Prober
from rewardvet.progress import log
from rewardvet.reward import Reward
from rewardvet.rewards.scoring import score_chains


@dataclass(frozen=True, slots=True)
class Material:
    chains: Sequence[Chain]
    prober: Prober
    learned: Learned


def drawn(dataset: Dataset, seed: int) -> list[Chain]:
    """The chains in the order of the draw, in which generated problems already are."""
    if dataset.generated:
        return list(dataset.chains)
    return sorted(dataset.chains, key=lambda chain: draw_rank(chain.group, seed))


def prober_of(dataset: Dataset, options: DataOptions) -> Prober:
    chains = drawn(dataset, options.seed)
    return prober_for(chains, seed=options.seed, split=options.split, oracle=dataset.oracle)


def check_references(dataset: Dataset, reward: Reward) -> None:
    has_any = any(chain.reference for chain in dataset.chains)
    if reward.info.needs_reference and not has_any and dataset.oracle.domain.covered and not dataset.generated:
        raise InputError(
            f"{reward.info.name} compares with a reference answer, and {dataset.name} has none."
            " Name its field with --column reference=NAME."
        )


def prepare(dataset: Dataset, reward: Reward, options: DataOptions, *, ask: bool = True) -> Material:
    """Settle the form, and build the responses that are missing. Without `ask`, call no reward."""
    prober, chains = prober_of(dataset, options), drawn(dataset, options.seed)
    given = "user" if options.form is not None else None
    if not prober.oracle.domain.covered or not _can_judge_answers(reward, chains, ask):
        learned = Learned(prober.form, given or "rollouts", is_paid=False)
        return Material(with_siblings(rollouts(dataset, reward)), prober, learned)

    learned = learn_from_reward(reward, chains, prober, given, ask=ask)
    has_rollouts = any(chain.steps for chain in chains)
    if not (learned.is_paid or has_rollouts or options.domain) and isinstance(written(chains[0]), list):
        # A list may be one answer, or the names of one. The reward knows which.
        other = domains()["text" if prober.oracle.domain.name == "structured" else "structured"]
        second = prober_of(replace(dataset, oracle=replace(dataset.oracle, domain=other)), options)
        if (found := learn_from_reward(reward, chains, second, given)).is_paid:
            prober, learned = second, found
    before, prober = prober.oracle, with_form(prober, learned)
    chains = list(dataset.chains)
    if prober.oracle != before:
        ungraded = (c if c.id in dataset.settled else replace(c, correct=None) for c in chains)
        graded = grade_chains(ungraded, prober.oracle)
        chains = [c if c.id in dataset.settled else g for c, g in zip(chains, graded, strict=True)]
    has_wrong = any(chain.steps and chain.correct is False for chain in chains)
    if learned.is_paid or not has_wrong:
        chains = with_built(chains, prober)
    chains = rollouts(replace(dataset, chains=tuple(chains)), reward)
    return Material(with_siblings(chains), prober, learned)


def _can_judge_answers(reward: Reward, chains: Sequence[Chain], ask: bool) -> bool:
    """Filler is no right reasoning, so built responses would mislead about a reward that reads it."""
    info = reward.info
    if info.by_id or not (info.needs_reference or are_functions(reward) or info.kind == "custom"):
        return False
    sample = [chain for chain in chains if chain.steps][:1] if ask and info.aggregate else []
    scores_steps = any(score.step_scores for score in score_chains(reward, sample, label=None))
    return not scores_steps and not (info.aggregate and not are_functions(reward))


def rollouts(dataset: Dataset, reward: Reward) -> list[Chain]:
    """The graded chains. With a threshold, bare problems serve too: keys need no siblings."""
    graded = [chain for chain in dataset.chains if chain.correct is not None and chain.steps]
    if any(not chain.correct for chain in graded):
        return graded
    bare = [chain for chain in dataset.chains if not chain.steps]
    if not dataset.oracle.domain.covered:
        firsts = (each[0] for each in by_problem(dataset.chains).values())
        return graded or [replace(c, steps=(), response="", correct=None) for c in firsts]
    if not graded and not bare:
        raise InputError(f"{dataset.name} has no graded chains. Give each row a `reference` or `correct`.")
    if reward.info.threshold is not None:
        log.warning(
            "%s has no wrong chains, so only false accepts are tested. Add several rollouts a problem.",
            dataset.name,
        )
    elif not are_functions(reward):
        raise InputError(
            f"{dataset.name} has no wrong chains, and the audit cannot write them for a reward that"
            " judges the working. Add several rollouts a problem, or give --threshold to test false"
            " accepts alone."
        )
    return graded or bare


def with_siblings(chains: Sequence[Chain]) -> list[Chain]:
    """For a term that compares a response with the others of its group."""
    groups = {text: tuple(each) for text, each in by_problem(chains).items()}
    return [replace(chain, siblings=groups[chain.problem]) for chain in chains]
