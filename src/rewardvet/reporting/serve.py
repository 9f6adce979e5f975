"""What `serve` prints when it stops."""

from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import Page, Table

_ROWS = {
    "requests": "Requests scored",
    "items": "Items",
    "unscored": "Unscored items",
    "batches": "Batches",
    "turned_away": "Requests that met a full queue",
}


def page(result: Mapping[str, Any]) -> Page:
    rows = [(label, f"{result[key]:,}") for key, label in _ROWS.items()]
    subtitle = f"{result['model']['name']} at {result['url']}"
    return Page("Server stopped", subtitle, [Table(("Served", "Count"), rows)])
