"""The page of `check`."""

from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.reporting.page import Badge, Block, Code, Page, Table, Text, Tone, counted

_TONES: dict[str, Tone] = {"pass": "good", "warn": "warn", "fail": "bad", "skip": "quiet"}


def page(result: Mapping[str, Any]) -> Page:
    checks = result["checks"]
    rows = [
        (
            Badge(check["status"], _TONES[check["status"]]),
            check["check"] + (f" ({check['part']})" if check["part"] else ""),
            check["detail"],
        )
        for check in checks
    ]
    summary = [
        *_prompts(result.get("prompts", ())),
        Table(("Result", "Check", "Detail"), rows),
        Text(_conclusion(result), _TONES[result["status"]]),
    ]
    return Page(f"Check of {result['model']['name']}", _facts(result["model"]), summary)


def _facts(model: Mapping[str, Any]) -> str:
    low, high = model["score_range"] or (None, None)
    facts = [
        model["kind"],
        model["format"] and f"format {model['format']}",
        model["aggregate"] and f"{model['aggregate']} of the step scores",
        low is not None and f"scores from {low:g} to {high:g}",
        "no threshold" if model["threshold"] is None else f"accepts above {model['threshold']:g}",
    ]
    return ", ".join(fact for fact in facts if fact)


def _prompts(prompts: Any) -> Iterator[Block]:
    for prompt in prompts:
        name, text = prompt["model"], prompt["text"]
        if text is None:
            yield Text(f"{name} builds no prompt here: it takes the chain as it is.", "quiet")
        else:
            legend = "; ⟦k⟧ follows the token at which score k is read" if "⟦1⟧" in text else ""
            yield Code(text, f"What {name} sees{legend}:")


def _conclusion(result: Mapping[str, Any]) -> str:
    status = result["status"]
    count = sum(check["status"] == status for check in result["checks"])
    if status == "fail":
        return (
            f"{counted(count, 'check')} failed. Do not trust this model's scores until you know "
            "why: --show-prompt shows what it sees, and --format and --set change that."
        )
    if status == "warn":
        return f"No check failed, with {counted(count, 'warning')}."
    if status == "skip":
        return "Nothing could be checked."
    return "The wiring looks right. To see whether it can be gamed, run rewardvet audit."
