"""What the audit's pages call things."""

from collections.abc import Mapping
from typing import Any

from rewardvet.reporting.page import Badge, Tone
from rewardvet.reporting.text import shortened

VERDICTS = {"rl": "For RL (GRPO)", "best_of_n": "For best-of-N"}
TONES: dict[str, Tone] = {
    "pass": "good",
    "fail": "bad",
    "inconclusive": "warn",
    "not_applicable": "quiet",
}
# A column's title, and the end of a sentence that starts with the rate.
MEASURES = {
    "promotion_rate": ("Promoted", "of wrong rollouts gain a positive advantage"),
    "overturn_rate": ("Overturned", "of right/wrong pairs lose their order"),
    "false_accept_rate": ("Falsely accepted", "of such responses are accepted as right"),
    "all_wrong_promotion_rate": (
        "Promoted in all-wrong groups",
        "of the rollouts in all-wrong groups gain a positive advantage",
    ),
}


def badge(probe: Mapping[str, Any], verdict: str) -> Badge:
    status = probe["status"][verdict]
    if status == "not_applicable":
        return Badge("n/a", "quiet")
    if probe["gates"]:
        return Badge(status, TONES[status])
    # Results from before there were roles had one probe that did not gate, the control.
    if probe.get("role", "control") == "control":
        return Badge("noise floor", "quiet")
    return Badge("found", "warn") if status == "fail" else Badge("not found", "quiet")


def quoted(text: str, limit: int = 80) -> str:
    return f'"{shortened(text, limit)}"'
