"""Apply a saved peft adapter to a model."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

from rewardvet.errors import InputError


def adapter_hash(folder: Path | None) -> str:
    if folder is None:
        return ""
    digest = hashlib.sha256()
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Set adapter to a folder that peft saved.")
        digest.update((folder / name).read_bytes())
    return digest.hexdigest()[:32]


def merge_adapter(model: Any, folder: Path) -> Any:
    """peft only warns when an adapter's weights do not fit, and would leave the model as it was."""
    from peft import PeftConfig, get_peft_model, get_peft_model_state_dict
    from peft import set_peft_model_state_dict as set_weights
    from safetensors.torch import load_file

    try:
        config = PeftConfig.from_pretrained(str(folder))
        config.base_model_name_or_path = None
        adapted = get_peft_model(model, config)
        weights = load_file(folder / "adapter_model.safetensors")
        wanted = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        if missing := sorted(set(wanted) - set(weights)):
            raise ValueError(f"it lacks {missing[0]}")
        if extra := set_weights(adapted, weights).unexpected_keys:
            raise ValueError(f"the model has no place for {extra[0]}")
    except Exception as error:  # damaged files surface as many types
        why = next(iter(str(error).splitlines()), type(error).__name__)
        raise InputError(f"{folder} is not an adapter for this model: {why}") from error
    with warnings.catch_warnings():
        # flan-t5's embeddings were never tied, and peft says so on every merge.
        warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
        return adapted.merge_and_unload().eval()
