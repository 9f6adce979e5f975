"""How responses are laid out. A module here that has `from_rollouts` is asked to learn a form."""

import pkgutil
import re
from collections.abc import Sequence
from importlib import import_module

from rewardvet.errors import InputError
from rewardvet.form import Form
from rewardvet.forms import keyed
from rewardvet.forms.markers import Sample
from rewardvet.forms.template import ANSWER, REASONING, Template

FREE_TEXT = "prose"


def learn_form(samples: Sequence[Sample]) -> Form | None:
    """The form that the rollouts share, or None if they are free text."""
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    learners = [module for module in modules if hasattr(module, "from_rollouts")]
    for module in sorted(learners, key=lambda module: -module.RANK) if samples else ():
        if form := module.from_rollouts(samples):
            return form
    return None


def given_form(form: str | Form) -> Form | None:
    """The form that the user wrote after --form, or passed as an object."""
    if not isinstance(form, str):
        if not isinstance(form, Form):
            raise InputError("form needs to be a template, or have template, parse and render.")
        return form
    if form == FREE_TEXT:
        return None
    text = re.sub(r"\\n(?![a-z]+\{+answer)", "\n", form)
    text = re.sub(r"(\\[A-Za-z]+)(?:\{answer\}|\{{3}answer\}{3})", r"\1{{answer}}", text)
    template = Template.of(text)
    if template.slots.count(ANSWER) != 1 or template.slots.count(REASONING) > 1:
        raise InputError(
            f"--form {form!r}: write {{answer}} once, and {{reasoning}} at most once, as in"
            f" '<think>{{reasoning}}</think><answer>{{answer}}</answer>'. For no form,"
            f" write {FREE_TEXT}."
        )
    if found := keyed.from_template(text):
        return found
    if template.slots == (ANSWER,) and template.markers[0].strip() and "<" not in text:
        return Template.of("{reasoning}\n" + text)  # a box or a closing line follows any text
    return template
