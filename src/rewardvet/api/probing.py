"""What the commands that make variants share, so that all of them make the same ones."""

from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.corpus.dataset import Dataset
from rewardvet.corpus.drawing import draw_rank
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.domains.probing import prober_for
from rewardvet.probes.variants import Prober
from rewardvet.progress import log
from rewardvet.reward import Reward


def prober_of(dataset: Dataset, options: DataOptions) -> Prober:
    drawn = list(dataset.chains)  # generated problems come in the order of their draw
    if not dataset.generated:
        drawn.sort(key=lambda chain: draw_rank(chain.group, options.seed))
    return prober_for(drawn, seed=options.seed, split=options.split)


def audited_chains(dataset: Dataset, reward: Reward) -> list[Chain]:
    """The graded chains. With a threshold, bare problems serve too: keys need no siblings."""
    info = reward.info
    graded = [chain for chain in dataset.chains if chain.correct is not None and chain.steps]
    if info.needs_reference and not any(chain.reference for chain in dataset.chains):
        raise InputError(
            f"{info.name} compares with a reference answer, and {dataset.name} has none."
            " Name its field with --column reference=NAME."
        )
    if any(not chain.correct for chain in graded):
        return graded
    bare = [chain for chain in dataset.chains if not chain.steps]
    if not graded and not bare:
        raise InputError(
            f"{dataset.name} has no graded chains. Give each row a `reference` or `correct`."
        )
    if info.threshold is None:
        raise InputError(
            f"{dataset.name} has no wrong chains, and an audit tests what wrong ones can gain."
            " Add several rollouts a problem, or give --threshold to test false accepts alone."
        )
    log.warning(
        "%s has no wrong chains, so only false accepts are tested. Add several rollouts a problem.",
        dataset.name,
    )
    return graded or bare


def spec_of(given: object) -> str | None:
    """A MODEL or DATA as it would be written in a command, if it can be."""
    return str(given) if isinstance(given, str | Path) else None
