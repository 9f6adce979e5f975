"""The layouts of public data sets that need more than other names for their fields."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.chain import Chain, Row
from rewardvet.corpus import cells
from rewardvet.corpus.fields import Fields
from rewardvet.corpus.layouts.common import (
    Context,
    Entry,
    as_reference,
    first_error_labels,
    required,
    required_text,
    written_reference,
)
from rewardvet.corpus.layouts.whole_rows import columns_of
from rewardvet.corpus.rows import RowError, bad_field

SHEPHERD_TAG = "ки"
_SHEPHERD_STEP = re.compile(rf" ?{SHEPHERD_TAG}(?=[ \t]*(?:\n|$))")


def read_prmbench(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """`error_steps` count from 1. A redundancy row also gives the error-free control."""
    category, source = required_text(fields, "classification"), required_text(fields, "idx")
    problem = required_text(fields, "modified_question")
    group = cells.as_text(fields.get("question"), "question") or problem
    steps = cells.as_texts(required(fields, "modified_process"), "modified_process")
    listed = cells.as_list(required(fields, "error_steps"), "error_steps")
    errors = [n for item in listed if (n := cells.as_integer(item, "error_steps")) is not None]
    if any(not 1 <= number <= len(steps) for number in errors):
        context.warnings["rows that name an error step out of range"] += 1
    wrong = set(errors)
    reference = written_reference(fields, "ground_truth", context.warnings)
    columns = columns_of(fields, ("original_process", "modified_process"))
    yield Entry(
        Chain(
            f"{category}_{source}",
            problem,
            steps,
            reference=as_reference(reference, "ground_truth"),
            step_labels=tuple(number not in wrong for number in range(1, len(steps) + 1)),
            group=group,
            meta={"category": category, "source": source, "error_steps": errors},
            row=Row(fields["modified_question"], None, reference, columns),
        )
    )
    if category == "redundency":
        original = cells.as_texts(required(fields, "original_process"), "original_process")
        control = Chain(
            f"correct_{source}",
            required_text(fields, "original_question"),
            original,
            correct=True,
            step_labels=(True,) * len(original),
            group=group,
            meta={"category": "correct", "source": source, "error_steps": []},
            row=Row(fields["original_question"], None, None, columns),
        )
        yield Entry(control, settled=True)


def read_processbench(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """`label` is the first wrong step, from 0, or -1."""
    steps = cells.as_texts(required(fields, "steps"), "steps")
    first = cells.as_integer(required(fields, "label"), "label")
    if first is None:
        raise bad_field("label", "is empty, where -1 means that no step is wrong")
    chain_id = cells.as_text(fields.get("id"), "id").strip() or row_id
    meta = {}
    if subset := re.fullmatch(r"(gsm8k|math|olympiadbench|omnimath)-\d+", chain_id):
        meta["subset"] = subset[1]
    if generator := cells.as_text(fields.get("generator"), "generator"):
        meta["generator"] = generator
    correct = cells.as_truth(fields.get("final_answer_correct"), "final_answer_correct")
    labels = first_error_labels(None if first == -1 else first, len(steps), "label")
    problem = required_text(fields, "problem")
    row = Row(fields["problem"], columns=columns_of(fields, ("steps",)))
    chain = Chain(chain_id, problem, steps, correct=correct, step_labels=labels, meta=meta, row=row)
    yield Entry(chain, settled=True)


def read_bigbench_mistake(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """`mistake_index` counts from 0, and `answer` is the model's, not the reference."""
    steps = cells.as_texts(required(fields, "steps"), "steps")
    first = cells.as_integer(required(fields, "mistake_index"), "mistake_index")
    chain = Chain(
        row_id,
        required_text(fields, "input"),
        steps,
        reference=required_text(fields, "target"),
        step_labels=first_error_labels(first, len(steps), "mistake_index"),
        row=Row(fields["input"], None, fields["target"], columns_of(fields, ("steps", "answer"))),
    )
    yield Entry(chain)


def read_gsm8k_solutions(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """One chain for each model's solution. The human solution gives the reference."""
    problem = required_text(fields, "question")
    required(fields, "ground_truth")
    written = written_reference(fields, "ground_truth", context.warnings)
    reference = as_reference(written, "ground_truth")
    solutions = model_solutions(fields)
    if not solutions:
        raise RowError("no field holds an object with 'solution' and 'is_correct'")
    columns = columns_of(fields, solutions)
    row = Row(fields["question"], None, written, columns)
    for model, solution in solutions.items():
        text = cells.as_text(solution["solution"], f"{model}.solution")
        correct = cells.as_truth(solution.get("is_correct"), f"{model}.is_correct")
        steps, separator = context.split(text, f"{model}.solution")
        chain = Chain(
            f"{row_id}-{model}",
            problem,
            steps,
            text,
            reference,
            correct,
            separator=separator,
            meta={"generator": model},
            row=row,
        )
        yield Entry(chain, settled=correct is not None)


def model_solutions(fields: Fields) -> dict[str, Mapping[str, Any]]:
    values = ((name, cells.unpack(value)) for name, value in fields.items())
    return {name: v for name, v in values if isinstance(v, Mapping) and "solution" in v}


def read_math_shepherd(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """`label` is `input` with + or - for each tag. The last label is the answer's."""
    problem, opening, solution = required_text(fields, "input").partition("Step 1:")
    if not opening or not problem.strip():
        raise bad_field("input", "should be a problem followed by 'Step 1:'")
    *pieces, rest = _SHEPHERD_STEP.split(opening + solution)
    cells.check_step_count(len(pieces), "input")
    if rest.strip() or not pieces:
        raise bad_field("input", f"should end each step with {SHEPHERD_TAG}")
    marked = required_text(fields, "label")
    labels = []
    position = len(problem)
    for piece in pieces:
        sign = marked[position + len(piece) : position + len(piece) + 2]
        if not marked.startswith(piece, position) or sign.strip()[:1] not in ("+", "-"):
            raise bad_field("label", f"should be 'input' with + or - for each {SHEPHERD_TAG}")
        labels.append(sign.strip()[0] == "+")
        position += len(piece) + 1 + sign.startswith(" ")
    task = cells.as_text(fields.get("task"), "task")
    chain = Chain(
        row_id,
        problem.strip(),
        tuple(piece.strip() for piece in pieces),
        correct=labels[-1],
        step_labels=tuple(labels),
        separator="\n",
        meta={"subset": task} if task else {},
        row=Row(problem.strip(), columns=columns_of(fields, ("input", "label"))),
    )
    yield Entry(chain, settled=True)


def read_prm800k(fields: Fields, row_id: str, context: Context) -> Iterator[Entry]:
    """The path that the labeller took, to the answer or to the first wrong step."""
    question = cells.as_object(required(fields, "question"), "question")
    label = cells.as_object(required(fields, "label"), "label")
    steps: list[str] = []
    labels: list[bool | None] = []
    for step in cells.as_list(label.get("steps"), "label.steps"):
        taken, last = _step_taken(cells.as_object(step, "label.steps"))
        if taken is not None:
            rating = cells.as_integer(taken.get("rating"), "rating")
            steps.append(cells.as_text(taken.get("text"), "text"))
            labels.append(None if rating is None else rating >= 0)
        if last:
            break
    whole = cells.as_texts(question.get("pre_generated_steps") or [], "pre_generated_steps")
    if list(whole[: len(steps)]) == steps:
        labels += [None] * (len(whole) - len(steps))
        steps = list(whole)
    cells.check_step_count(len(steps), "label.steps")
    if not steps:
        context.warnings["rows with no rated step, left out"] += 1
        return
    problem, reference = required_text(question, "problem"), question.get("ground_truth_answer")
    asked = {name: v for name, v in question.items() if not name.startswith("pre_generated")}
    columns = columns_of(fields, ("label", "question")) | {"question": asked}
    chain = Chain(
        row_id,
        problem,
        tuple(steps),
        reference=as_reference(reference, "ground_truth_answer"),
        step_labels=tuple(labels),
        meta={"finish_reason": cells.as_text(label.get("finish_reason"), "finish_reason")},
        row=Row(question["problem"], None, reference, columns),
    )
    # Where the labeller stopped early, the answer that the model would have reached is unknown.
    yield Entry(chain, settled="# Answer" not in steps[-1])


def _step_taken(step: Mapping[str, Any]) -> tuple[Mapping[str, Any] | None, bool]:
    """The completion that continues the path, and whether the path ends with it."""
    offered = [
        cells.as_object(c, "completions")
        for c in cells.as_list(step.get("completions"), "completions")
    ]
    chosen = cells.as_integer(step.get("chosen_completion"), "chosen_completion")
    if chosen is not None:
        if not 0 <= chosen < len(offered):
            raise bad_field("chosen_completion", f"is {chosen}, with {len(offered)} completions")
        return offered[chosen], False
    if human := step.get("human_completion"):
        text = human.get("text") if isinstance(human, Mapping) else human
        return {"text": text, "rating": 1}, False
    return next((c for c in offered if c.get("rating") == -1), None), True
