"""Save the state of a training run, so that it can be resumed."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from rewardvet.errors import InputError, check_version

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.pt"


def run_identity(*parts: object) -> str:
    """A digest of all that decides a run. The parts need a `repr` that is stable across runs."""
    digest = hashlib.sha256()
    for part in parts:
        for item in part if isinstance(part, list) else [part]:
            digest.update(repr(item).encode(errors="backslashreplace") + b"\0")
    return digest.hexdigest()


@dataclass(frozen=True, slots=True)
class Checkpoints:
    """One file, replaced every `every` updates. Only a run of the same `identity` resumes it."""

    path: Path
    identity: str
    every: int = 25

    def save(
        self,
        parameters: Mapping[str, torch.nn.Parameter],
        optimizer: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler,
        losses: list[float],
    ) -> None:
        state = {
            "format_version": FORMAT_VERSION,
            "identity": self.identity,
            "parameters": {name: weight.detach() for name, weight in parameters.items()},
            "optimizer": optimizer.state_dict(),
            "scaler": scaler.state_dict(),
            "losses": losses,
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.path)

    def restore(
        self,
        parameters: Mapping[str, torch.nn.Parameter],
        optimizer: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler,
    ) -> list[float]:
        """Load the saved state, if there is one. Returns the losses of the updates made so far."""
        if not self.path.exists():
            return []
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version, identity = state["format_version"], state["identity"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
            raise InputError(f"{self.path} is damaged: delete it to start again") from error
        check_version(self.path, version, FORMAT_VERSION, otherwise="delete it")
        if identity != self.identity:
            raise InputError(
                f"{self.path} is from a run with another model, data or settings: repeat that "
                "command to resume it, or delete the file to start again"
            )
        with torch.no_grad():
            for name, weight in parameters.items():
                weight.copy_(state["parameters"][name])
        optimizer.load_state_dict(state["optimizer"])
        scaler.load_state_dict(state["scaler"])
        return list(state["losses"])
