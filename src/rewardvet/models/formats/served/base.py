"""What the served reward models share."""

import threading
from typing import Literal

from rewardvet.models.checkpoint import Checkpoint
from rewardvet.models.formats.base import FormatModel
from rewardvet.models.formats.layout import Layout
from rewardvet.models.http import Server, ServerSettings
from rewardvet.options import ModelOptions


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
        layout: Layout,
        options: ModelOptions,
        settings: ServedSettings,
    ) -> None:
        self.name, self.settings, self.server = name, settings, Server(url, settings)
        self._lock = threading.Lock()
        identity = [name, self.server.url, str(settings.endpoint), str(settings.activated)]
        super().__init__(f"{name}@{self.server.url}", checkpoint, layout, options, identity)
        self._prepare()

    def _prepare(self) -> None:
        """Check the settings, and set up what is learnt from the server later."""
