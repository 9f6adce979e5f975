"""What every command returns."""

import html
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rewardvet.reporting import markdown
from rewardvet.reporting.page import page_of

if TYPE_CHECKING:
    import pandas as pd


class Result(Mapping[str, Any]):
    """A command's result: a mapping with the keys that `--json` prints.

    `path` is the folder or file that was written, if any. `rows` holds the output of the commands
    that give one row a chain. In a notebook, a result shows itself as its report.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        path: Path | None = None,
        rows: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        self._values = values
        self.path = path
        self.rows = rows

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<Result of {self['command']}{f' in {self.path}' if self.path else ''}>"

    def to_json(self) -> str:
        return json.dumps(self._values, indent=2, allow_nan=False)

    def to_markdown(self) -> str:
        """The summary, as for a pull request."""
        return markdown.render(page_of(self))

    def to_html(self) -> str:
        """The whole report, as one self-contained page."""
        from rewardvet.reporting.html import render

        return render(page_of(self))

    def to_frame(self) -> "pd.DataFrame":
        """The rows if there are any, and otherwise one row for each estimate."""
        import pandas as pd

        return pd.DataFrame(list(_estimates(self._values) if self.rows is None else self.rows))

    def _repr_html_(self) -> str:
        # A frame keeps the report's style sheet away from the notebook's.
        style = "width: 100%; height: 640px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'


def _estimates(node: object, *path: str) -> Iterator[dict[str, Any]]:
    if isinstance(node, Mapping):
        if {"value", "low", "high", "problems"} <= node.keys():
            yield {"measure": ".".join(path), **node}
        else:
            for key, child in node.items():
                yield from _estimates(child, *path, str(key))
    elif isinstance(node, list):
        for position, child in enumerate(node):
            yield from _estimates(child, *path, str(position))
