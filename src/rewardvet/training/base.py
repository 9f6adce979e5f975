"""From BASE to something that can be trained."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rewardvet.errors import InputError
from rewardvet.inference.checkpoint import Checkpoint, open_checkpoint
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo
from rewardvet.rewards.cached import Cached
from rewardvet.rewards.configured import Configured
from rewardvet.rewards.description import Description
from rewardvet.rewards.folders import describe_model
from rewardvet.rewards.formats.catalog import get_format, known_model, recognize
from rewardvet.rewards.formats.local import LocalModel
from rewardvet.rewards.formats.schema import Format
from rewardvet.rewards.judge import Judge
from rewardvet.rewards.loading import Model, load_reward
from rewardvet.rewards.names import parse_model
from rewardvet.rewards.scoring import layers
from rewardvet.training.judge import JudgeLearner
from rewardvet.training.prm import PrmLearner, write_new_head

NEW_FORMAT = "trl"  # a stock token classifier's, so that the result can be exported


@dataclass(frozen=True, slots=True)
class Base:
    """A scorer opened for one run of training. `is_new` says that its head is untrained."""

    learner: JudgeLearner | PrmLearner
    info: RewardInfo
    description: Description
    is_new: bool


def open_base(model: Model, options: ModelOptions, *, seed: int = 0) -> Base:
    """Open a local judge or reward model, or give a language model a head. Loads no weights."""
    if not isinstance(model, str | Path):
        raise InputError("A Python object cannot be trained. Name a checkpoint or a MODEL folder.")
    options = replace(options, cache=False, workers=None, ray=None)
    new = _headless(str(model), options)
    with TemporaryDirectory() as scratch:
        if new:
            head = Path(scratch, "head.safetensors")
            write_new_head(head, *new, seed)
            settings = {**options.settings, "head": str(head)}
            options = replace(options, format=options.format or NEW_FORMAT, settings=settings)
        reward = load_reward(model, options)
        description = describe_model(model, options, reward=reward)
    own = [layer for layer in layers(reward) if not isinstance(layer, Configured | Cached)]
    match own:
        case [Judge() as judge]:
            return Base(JudgeLearner(judge), reward.info, description, False)
        case [LocalModel() as local]:
            return Base(PrmLearner(local), reward.info, description, new is not None)
        case [_]:
            raise InputError(
                f"{model} cannot be trained. Name a local checkpoint, judge:NAME or their folder."
            )
    raise InputError(
        f"{model} wraps or combines models. Train the model inside it, and wrap that again."
    )


def _headless(model: str, options: ModelOptions) -> tuple[Format, Checkpoint] | None:
    """The format of the head to make, if `model` is a checkpoint that has none."""
    name = parse_model(model)
    if name.kind or name.url or name.description_file() or known_model(name.name):
        return None
    if "head" in options.settings:
        return None
    checkpoint = open_checkpoint(name.name, options)
    try:
        format = recognize(checkpoint)
    except InputError:
        format = get_format(NEW_FORMAT)
    if options.format:
        format = get_format(options.format)
    stock = any(each.endswith(f"For{format.stock_class}") for each in checkpoint.architectures)
    if format.kind != "linear" or stock or f"{format.layers[0]}.weight" in checkpoint.weight_names:
        return None
    return format, checkpoint
