"""Prompt templates: text with {slots}, built in or read from the user's file."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path

from rewardvet.errors import InputError
from rewardvet.inference.llm.records import Message, Prompt
from rewardvet.inference.llm.trained import Family

# The names that model cards give the same slots.
ALIASES = {
    "question": "problem",
    "solution": "response",
    "ground_truth": "reference",
    "reference_answer": "reference",
    "student_answer": "answer",
    "tagged_response": "response",
    "student_solution": "response",
}
_SLOT = re.compile(r"\{([a-z_]+)\}")
# \boxed{correct} and \frac{a}{b} are LaTeX, not slots.
_LATEX = re.compile(r"\\[a-zA-Z]+(?:\{+[^{}]*\}+)+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Template:
    """A user message, an optional system message, and an optional start of the reply."""

    user: str
    system: str = ""
    prefix: str = ""

    @property
    def slots(self) -> frozenset[str]:
        names = (name for text in astuple(self) for name in _SLOT.findall(text))
        return frozenset(ALIASES.get(name, name) for name in names)

    def prompt(self, values: Mapping[str, str], earlier: tuple[Message, ...] = ()) -> Prompt:
        """The filled prompt. `earlier` turns go between the system message and the user's."""
        system = [{"role": "system", "content": fill(self.system, values)}] if self.system else []
        user = {"role": "user", "content": fill(self.user, values)}
        return Prompt((*system, *earlier, user), prefix=fill(self.prefix, values))


def fill(text: str, values: Mapping[str, str]) -> str:
    """One pass, so a response that spells a slot stays text. Other braces are left alone."""
    return _SLOT.sub(lambda slot: values.get(ALIASES.get(slot[1], slot[1]), slot[0]), text)


def choose_template(
    prompt: str,
    built_in: Mapping[str, Template],
    slots: Collection[str],
    family: Family | None,
    system: str | None,
) -> Template:
    """A built-in prompt or the user's file, with the system line and a trained model's opening."""
    template = built_in.get(prompt) or read_template(prompt, slots, built_in)
    if family and prompt not in built_in:
        if missing := [slot for slot in family.slots if slot not in template.slots]:
            raise InputError(f"{prompt} lacks {{{missing[0]}}}, which {family.name} needs. Add it.")
        template = Template(
            template.user, template.system or family.system, template.prefix or family.prefix
        )
    return template if system is None else replace(template, system=system)


def read_template(path: str, slots: Collection[str], built_in: Collection[str]) -> Template:
    """A text file is the user message, exactly. A TOML file has user, system and prefix."""
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        why = "is not UTF-8 text" if isinstance(error, UnicodeError) else "cannot be read as a file"
        raise InputError(
            f"prompt {path[:80]!r} {why}. Give a template file, or one of: {', '.join(built_in)}."
        ) from None
    template = _from_toml(path, text) if path.endswith(".toml") else Template(text)
    for part in astuple(template):
        if control := _CONTROL.search(part):
            raise InputError(
                f"{path} holds the control character {control[0]!r}, as when \\boxed loses its "
                "backslash to an escape. Write it again; in TOML, inside ''' quotes."
            )
        for name in _SLOT.findall(_LATEX.sub("", part)):
            if ALIASES.get(name, name) not in slots:
                known = ", ".join(f"{{{slot}}}" for slot in slots)
                raise InputError(f"{path}: {{{name}}} is not a slot. Use {known}.")
    return template


def _from_toml(path: str, text: str) -> Template:
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}. Put prompts inside ''' quotes.") from None
    known = {field.name for field in fields(Template)}
    if "user" not in table or not all(k in known and isinstance(v, str) for k, v in table.items()):
        raise InputError(f"{path}: give the string user, and at most system and prefix beside it.")
    return Template(**table)
