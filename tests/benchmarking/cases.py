"""Chains whose steps carry their own scores, so that a test can plant any decisions."""

import json

import rewardvet
from rewardvet import Chain, RewardInfo, Score
from rewardvet.reward import step_score, unscored, whole_score


class Planted:
    """Reads `meta["scores"]`: a list of step scores, one number, or None for a failure."""

    def __init__(self, name="planted", **info):
        self.info = RewardInfo(name, **{"aggregate": "min", **info})

    def score(self, chains):
        return [self._score(chain) for chain in chains]

    def _score(self, chain) -> Score:
        scores = chain.meta["scores"]
        if scores is None:
            return unscored("cut short: the reply ran out")
        if not isinstance(scores, list):
            return whole_score(scores)
        return step_score(chain, scores, "min", chain.meta.get("channels"))


def stepped(name, labels, scores, problem=None, **meta):
    steps = [f"step {index} of {name}" for index in range(len(labels))]
    return Chain(
        str(name),
        problem or f"problem {name}",
        steps,
        step_labels=tuple(None if label is None else bool(label) for label in labels),
        meta={"scores": scores, **meta},
    )


def sample(name, problem, correct, scores, text=None):
    count = len(scores) if isinstance(scores, list) else 1
    steps = [*["Working."] * (count - 1), text or f"Sample {name}."]
    return Chain(str(name), f"problem {problem}", steps, correct=correct, meta={"scores": scores})


def bench(chains, model=None, **options):
    return rewardvet.bench(model or Planted(), chains, **options)


def value(result, key):
    for part in key.split("."):
        result = result[part]
    return None if result is None else result["value"]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
