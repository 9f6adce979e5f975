"""POLICY -> a model that generates text, in this process or on a server."""

import re

from rewardvet.errors import InputError
from rewardvet.inference.llm.records import Completion, Policy, Prompt, Sampling
from rewardvet.options import ModelOptions

__all__ = ["Completion", "Policy", "Prompt", "Sampling", "load_policy"]


def load_policy(spec: str | Policy, options: ModelOptions | None = None) -> Policy:
    """The policy written as `NAME` or `NAME@http://host:port/v1`. A Policy passes through."""
    if isinstance(spec, Policy):
        return spec
    from rewardvet.inference.llm.settings import BackendSettings, open_model, read_settings

    name, *url = re.split(r"@(?=https?://)", str(spec), maxsplit=1)
    if not name or re.match(r"(judge|critic|likelihood|python|recorded|https?):", name):
        raise InputError(
            "POLICY must name a language model. Write NAME, or NAME@http://host:port/v1."
        )
    options = options or ModelOptions()
    settings = read_settings(BackendSettings, options.settings, name)
    return open_model(name, url[0] if url else None, options, settings)
