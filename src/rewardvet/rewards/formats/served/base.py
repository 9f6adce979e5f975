"""What the served reward models share."""

import threading
from typing import Literal

from rewardvet.inference.checkpoint import Checkpoint
from rewardvet.inference.http import Server, ServerError, ServerSettings
from rewardvet.inference.llm.dialect import read_listing
from rewardvet.options import ModelOptions
from rewardvet.rewards.formats.base import FormatModel
from rewardvet.rewards.formats.layout import TokenLayout
from rewardvet.rewards.preflight import Check, sample_chains


class ServedSettings(ServerSettings):
    """None leaves it to be found out.

    `activated` says whether the server applies the softmax or sigmoid itself.
    """

    endpoint: Literal["pooling", "classify", "completion", "completions"] | None = None
    activated: bool | None = None


class ServedModel(FormatModel):
    def __init__(
        self,
        name: str,
        url: str,
        checkpoint: Checkpoint,
        layout: TokenLayout,
        options: ModelOptions,
        settings: ServedSettings,
    ) -> None:
        self.name, self.settings, self.server = name, settings, Server(url, settings)
        self._lock = threading.Lock()
        weights = read_listing(self.server, name).weights  # changes if the name is given to others
        identity = [name, self.server.url, weights, str(settings.endpoint), str(settings.activated)]
        super().__init__(f"{name}@{self.server.url}", checkpoint, layout, options, identity)
        self._prepare()

    def _prepare(self) -> None:
        """Check the settings, and set up what is learnt from the server later."""

    def _check_vocabulary(self) -> Check:
        """Ids from another tokenizer would still get scores."""
        name, text = "vocabulary", sample_chains()[0].problem
        # vLLM reads `prompt` and llama.cpp `content`.
        body = {"model": self.name, "prompt": text, "content": text, "add_special_tokens": False}
        try:
            theirs = list(self.server.post("/tokenize", body)["tokens"])
        except (ServerError, LookupError, TypeError):
            return Check(name, "skip", "The server has no /tokenize to compare with.")
        ours = self.layout.encoder.plain(text)[1:]  # they may differ on a leading space
        if theirs[-len(ours) :] == ours:
            return Check(name, "pass", f"The server tokenises as {self.checkpoint.name} does.")
        detail = (
            f"The server's tokenizer is not that of {self.checkpoint.name}. "
            "Name the right one with --set tokenizer=NAME."
        )
        return Check(name, "fail", detail, blocks=True)
