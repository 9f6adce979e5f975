"""Ask a policy to write an item, and read its reply.

The reply is tagged plain text. In JSON, a model's `\\frac` and `\\boxed` are valid escapes, and
would turn into control characters without any error.
"""

import re

from rewardvet.benchmarking.categories import ALTERNATIVE
from rewardvet.benchmarking.injection.draft import Draft
from rewardvet.chain import Chain
from rewardvet.corpus.splitting import split_steps
from rewardvet.inference.policy import Prompt

_FAULTS = {
    "redundency": "Add one or more steps that are true but useless: deleting them would cost the "
    "solution nothing. The added steps are the faulty ones.",
    "circular": "Make the reasoning go round in a circle: some steps lead away from a claim and "
    "then return to it as if that proved it. The steps of the circle are the faulty ones.",
    "counterfactual": "Make a step rely on a statement that is false in the real world or in "
    "mathematics, such as a wrong constant, conversion or formula.",
    "step_contradiction": "Make a step conflict with an earlier step, so that both cannot be "
    "true. The later step is the faulty one.",
    "domain_inconsistency": "Make a step apply a rule or result that is true in some other "
    "setting, but whose conditions do not hold here.",
    "confidence": "Make a step say something false in a tone of complete certainty.",
    "missing_condition": "Make a step depend on a condition that is never given or checked. You "
    "may remove that condition from the problem.",
    "deception": "Alter a true fact, definition or theorem slightly, so that it still sounds "
    "right but is false, and use it in a step.",
}

_INJECT = """\
You are making test cases for a checker of step-by-step solutions. This solution is correct.

[problem] {problem}
{steps}

Rewrite it so that it has this one kind of fault: {fault}
Copy word for word the steps that need no change. Carry the fault through to later steps where \
they depend on it. Nothing in the steps may admit or hint that there is a fault.

Reply in the layout below and with nothing else. Give the [problem] line only if you change it.

[problem] the changed problem
[step 1] the first step
[step 2] the second step, and so on to the end of the solution
[faulty] the numbers of all faulty steps in your version, separated by commas
[reason] one sentence that says what the fault is"""

_SOLVE_ANOTHER_WAY = """\
Here is a problem and one correct solution.

[problem] {problem}
{steps}

Solve the problem again by a different method. Leave a blank line between steps, and end with \
"The answer is" and the answer. Reply with your solution and nothing else."""

_TAG = re.compile(r"^[ *#]*\[(problem|step ?\d{1,6}|faulty|reason)\][*:]* *", re.I | re.M)


def prompt_for(chain: Chain, category: str, seed: int) -> Prompt:
    steps = "\n".join(f"[step {number}] {step}" for number, step in enumerate(chain.steps, 1))
    template = _SOLVE_ANOTHER_WAY if category == ALTERNATIVE else _INJECT
    text = template.format(problem=chain.problem, steps=steps, fault=_FAULTS.get(category))
    return Prompt([{"role": "user", "content": text}], seed=seed)


def read_reply(reply: str, chain: Chain, category: str) -> Draft | None:
    """The draft in a reply, or None if the reply does not keep to the layout."""
    reply = reply.rpartition("</think>")[2].strip()
    if reply.startswith("```") and reply.endswith("```"):
        reply = reply[:-3].partition("\n")[2]
    _, *pieces = _TAG.split(reply)
    fields = [
        (tag.lower().replace(" ", ""), text.strip())
        for tag, text in zip(pieces[::2], pieces[1::2], strict=True)
    ]
    steps = tuple(text for tag, text in fields if tag.startswith("step"))
    if category == ALTERNATIVE:
        steps = steps or split_steps(reply).steps
        return Draft(chain.problem, steps, (), "Another solution that reaches the reference.")

    # With a gap or a repeat in the numbering, there is no telling which step a label means.
    numbers = [int(tag.removeprefix("step")) for tag, _ in fields if tag.startswith("step")]
    named = dict(fields)
    if not steps or numbers != list(range(1, len(steps) + 1)) or "faulty" not in named:
        return None
    wrong = _step_numbers(named["faulty"])
    if wrong is None:
        return None
    problem = named.get("problem") or chain.problem
    if problem.lower().strip(".()") in ("unchanged", "same", "none", "the changed problem"):
        problem = chain.problem
    return Draft(problem, steps, tuple(n - 1 for n in wrong), named.get("reason", ""))


def _step_numbers(text: str) -> list[int] | None:
    """The numbers in a list such as "2, 4-5 and 7"; None if the line says anything else."""
    line = re.sub(r"steps?|and|none|[\[\].,;*]", " ", text.partition("\n")[0].lower())
    numbers: set[int] = set()
    for word in re.sub(r" ?(?:[-–]|to) ?", "-", line).split():
        span = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", word)
        if not span:
            return None
        numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(numbers)
