"""What the commands that make variants share, so that all of them make the same ones."""

from rewardvet.corpus.dataset import Dataset
from rewardvet.corpus.drawing import draw_rank
from rewardvet.options import DataOptions
from rewardvet.probes.variants import Prober, prober_for


def prober_of(dataset: Dataset, options: DataOptions) -> Prober:
    drawn = list(dataset.chains)  # generated problems come in the order of their draw
    if not dataset.generated:
        drawn.sort(key=lambda chain: draw_rank(chain.group, options.seed))
    return prober_for(drawn, seed=options.seed, split=options.split)
