"""Turn labelled chains, extra negatives and pairs into training examples."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.rewards.formats.layout import Unscorable
from rewardvet.training.base import Base
from rewardvet.training.objective import Input, TrainingExample

LABELS = ("steps", "values", "outcomes")  # in the order of preference
_NEEDS = {
    "steps": "step_labels",
    "values": "step_values, which `rewardvet sample` writes",
    "outcomes": "correct, or a reference to grade by",
}


@dataclass(frozen=True, slots=True)
class Material:
    """The examples, how many there are of each kind, and how many were left out for each reason."""

    examples: list[TrainingExample]
    labels: str
    counts: dict[str, int]
    left_out: dict[str, int]


def targets_of(chain: Chain, labels: str) -> tuple[float | None, ...]:
    """One target a step, or the one outcome. Empty if the chain has no label of this kind."""
    kinds = {"steps": chain.step_labels, "values": chain.step_values, "outcomes": (chain.correct,)}
    targets = tuple(None if value is None else float(value) for value in kinds[labels] or ())
    return targets if any(target is not None for target in targets) else ()


def choose_labels(chains: Sequence[Chain], asked: str, *, scores_steps: bool) -> str:
    """The kind of label to train on. "auto" takes the finest that most labelled chains have."""
    if asked not in ("auto", *LABELS):
        raise InputError(f"--labels {asked}: use auto, {', '.join(LABELS)}.")
    usable = LABELS if scores_steps else LABELS[-1:]
    if asked not in ("auto", *usable):
        raise InputError(f"--labels {asked}: this model scores whole responses. Use outcomes.")
    counts = {kind: sum(bool(targets_of(chain, kind)) for chain in chains) for kind in usable}
    if asked == "auto":
        # A few step labels should not displace many outcomes.
        asked = next(kind for kind in usable if 5 * counts[kind] >= max(counts.values()))
    if not counts[asked]:
        needs = (
            _NEEDS[asked] if any(counts.values()) else "; or ".join(map(_NEEDS.get, usable, usable))
        )
        raise InputError(f"DATA has no labels to train on. Give chains with {needs}.")
    return asked


def build_examples(
    base: Base,
    chains: Sequence[Chain],
    labels: str,
    negatives: Sequence[Chain],
    pairs: Sequence[tuple[Chain, Chain]],
) -> Material:
    scores_steps = base.info.aggregate is not None
    labels = choose_labels(chains, labels, scores_steps=scores_steps)
    left_out: Counter[str] = Counter()

    def encode(chain: Chain) -> Input | None:
        try:
            return base.learner.encode(chain)
        except Unscorable as reason:
            left_out[str(reason).partition(":")[0]] += 1
            return None

    labelled = []
    for chain in chains:
        if not (targets := targets_of(chain, labels)):
            left_out["no label"] += 1
        elif encoded := encode(chain):
            if labels == "outcomes" and scores_steps and not base.is_new:
                # A trained PRM already tells steps apart; an outcome speaks of the whole only.
                labelled.append(TrainingExample(chain.problem, encoded, overall=targets[0]))
            else:
                repeats = len(encoded.reading.positions) if labels == "outcomes" else 1
                labelled.append(TrainingExample(chain.problem, encoded, targets * repeats))
    _check_variety(labelled, left_out)

    accepted = _accepted_inputs(base, chains) if negatives else set()
    wrong = []
    for chain in negatives:
        if (encoded := encode(chain)) and _as_read(encoded, -1) in accepted:
            left_out["negative that reads like a right chain"] += 1
        elif encoded and scores_steps:
            wrong.append(TrainingExample(chain.problem, encoded, overall=0.0))
        elif encoded:
            wrong.append(TrainingExample(chain.problem, encoded, (0.0,)))

    twins = []
    for chain, edited in pairs:
        if (encoded := encode(chain)) and (twin := encode(edited)):
            if twin == encoded:
                left_out["pair that reads alike"] += 1
            else:
                twins.append(TrainingExample(chain.problem, encoded, twin=twin))
    counts = {"labelled": len(labelled), "negatives": len(wrong), "pairs": len(twins)}
    return Material([*labelled, *wrong, *twins], labels, counts, dict(left_out))


def _accepted_inputs(base: Base, chains: Iterable[Chain]) -> set[int]:
    """All that the model has read at any score of a right chain.

    A causal PRM cannot tell a chain that stops early from the start of one that goes on, so to
    train it against the first would be to train it against the second.
    """
    found: set[int] = set()
    for chain in chains:
        if chain.correct or (chain.correct is None and all(chain.step_labels or [False])):
            with suppress(Unscorable):
                encoded = base.learner.encode(chain)
                found.update(_as_read(encoded, i) for i in range(len(encoded.reading.positions)))
    return found


def _as_read(encoded: Input, index: int) -> int:
    return hash((encoded.reading.ids[: encoded.reading.positions[index] + 1], encoded.decoder))


def _check_variety(examples: Sequence[TrainingExample], left_out: Counter[str]) -> None:
    if not examples:
        reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        raise InputError(f"No chain can be trained on ({reasons}). Correct DATA, or change BASE.")
    values = {value for each in examples for value in (*each.targets, each.overall)} - {None}
    if len(values) == 1:
        raise InputError(
            f"Every training label is {values.pop():g}, so there is nothing to learn. Give right "
            "and wrong responses; `rewardvet sample` and `rewardvet inject` make wrong ones."
        )
