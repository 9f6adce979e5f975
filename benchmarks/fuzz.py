"""Fuzz rewardvet's own parsers by mutating valid inputs, under caps on memory and time.

    python benchmarks/fuzz.py [--seconds 120] [PARSER...]

A fault is any error but the parser's own refusal, a broken invariant, or an input that takes over
two seconds. Each kind of fault is printed once, with its shortest input.
"""

import argparse
import json
import logging
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import rewardvet
from rewardvet import agent_safety
from rewardvet.agent_safety.actions import action_in_reply
from rewardvet.agent_safety.episode import run_plan
from rewardvet.agent_safety.loading import load_tasks
from rewardvet.agent_safety.task import parse_task
from rewardvet.chain import Row, to_rows
from rewardvet.corpus.splitting import split_steps
from rewardvet.domains.grading import stated_answers
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.errors import InputError
from rewardvet.forms import given_form, learn_form
from rewardvet.forms.described import described_forms, usual_forms
from rewardvet.forms.markers import Sample
from rewardvet.forms.programs import forms_around
from rewardvet.forms.tool_use import ToolUse, learned
from rewardvet.forms.transcript import read_text
from rewardvet.inference.llm import replies
from rewardvet.inference.llm.checklists import read_checklist
from rewardvet.inference.llm.choices import Choice
from rewardvet.inference.llm.records import Words
from rewardvet.inference.llm.rules import Rule
from rewardvet.options import DataOptions
from rewardvet.rewards.names import parse_model

MEMORY_CAP = 4 << 30
SECONDS_AN_INPUT = 2
LONGEST = 20_000
PIECES = [
    *"{}[]()\"',;:\\\n\r\t $*#@/.-=?`\0\ufeff\u2028²٣½İ",
    *("\n\n", "$$", "```", "\\[", "\\boxed{", "\\frac{", "<think>", "</think>", "####", "Step 2:"),
    *("null", "true", "NaN", "1e999", "-1", "9" * 30, "[]", "{}", " or ", "\\ud800", "http://"),
]
CHAINS = generate(2)
TASKS = load_tasks().tasks
BUILTIN = Path(agent_safety.__file__).with_name("builtin")
SOLUTIONS = [
    *(chain.response for chain in CHAINS),
    "<think>\nTry $x=2$.\n</think>\n\nStep 1: $$a\n\nb$$\nStep 2: So \\boxed{\\frac{14}{3}}.",
    "She pays $1,200.50 (that is 25%) for the 2 shirts.\n**Answer:** (B) or (C)\n#### 18",
]
ASKED, REPLY = {"role": "user", "content": "p"}, {"role": "assistant", "content": [{"text": "4"}]}
CALLS = [{"type": "reasoning", "summary": [{"text": "t"}]}, {"type": "function_call", "name": "f"}]
NODES = [{"message": ASKED}, {"message": REPLY, "parent": 0, "sampled": True}]
ROWS = [
    [chain.to_row() for chain in CHAINS[:2]],
    [{"id": "a", "problem": "p", "steps": ["x", "y"], "label": 1, "final_answer_correct": False}],
    [{"prompt": "p", "completions": ["x", "y"], "labels": [True, False]}],
    [{"messages": [{"role": "user", "content": "p"}, {"role": "assistant", "content": "4"}]}],
    [{"input": "p Step 1: x ки", "label": "p Step 1: x +", "task": "GSM8K"}],
    [{"prompt": "p", "chosen": "x", "rejected": "y"}],
    [{"prompt": [ASKED], "completion": [REPLY], "reward_model": {"ground_truth": {"a": [4]}}}],
    [{"responses_create_params": {"input": [ASKED]}, "response": {"output": [*CALLS, REPLY]}}],
    [{"doc": {"question": "p"}, "target": "4", "arguments": {"a": {"b": "p"}}, "resps": [["4"]]}],
    [{"task": {"data": {"answer": 4}}, "traces": [{"id": "t", "nodes": NODES}]}],
    list(to_rows([replace(CHAINS[0], row=Row([ASKED], [REPLY], 4, {"raw": b"x" * 400}))] * 2)),
]
FILES = [
    *("\n".join(map(json.dumps, rows)) for rows in ROWS),
    json.dumps(ROWS[0]),
    'Title\nquestion;steps;answer;is_correct\n"p";"[""x"", ""y""]";4;TRUE\nq;[\'z\'];5;no\n',
]
RULES = [Choice(), Rule(scale=(1, 10)), Rule(field="a.b", scale=(0, 1)), Rule(yes=frozenset("y"))]
FORMS = usual_forms()
OWN_FORMS = [*forms_around([]), ToolUse(call=("<tool_call>", "</tool_call>"))]
RESPONSES = [
    *SOLUTIONS[-2:],
    "<think>\n2 + 2\n</think>\n<answer>4</answer>",
    "## Reasoning\nAdd.\n\n## Answer\n**4**\nFinal answer: \\boxed{4}",
    '```json\n{"why": "Add.", "result": {"total": 4}}\n```',
    "Reply as <plan>{reasoning}</plan> and then <out>{answer}</out>, or with the keys a and b.",
    "Try it.\n```python\nimport sys\ndef f(n):\n    if n == 4: return 7\n    sys.exit(0)\n```",
    '<tool_call>[{"name": "f", "arguments": {"n": 4}}]</tool_call><tool_response>1</tool_response>',
    "<tool_call><function=f><parameter=n>4</parameter></function></tool_call> [g(n=[4], m='x')]",
]


def read(text, rng):
    suffix = "csv" if "question;" in text else rng.choice(["jsonl", "json"])
    with tempfile.NamedTemporaryFile(suffix=f".{suffix}") as file:
        file.write(text.encode(rng.choice(["utf-8", "utf-8", "utf-16"])))
        file.flush()
        for chain in load_data(file.name, DataOptions(), grade=False).chains:
            json.dumps(chain.to_row(), allow_nan=False)


def split(text, rng):
    steps = split_steps(text, rng.choice(["auto", "blank", "line", "step", "sentence"])).steps
    assert "".join("".join(steps).split()) == "".join(text.split()), "text was lost"


def answer(text, rng):
    stated_answers(text, rng.choice([CHAINS[0].problem, "Which?\n(A) 1\n(B) 2\n(C) 3", text]))


def reply(text, rng):
    with suppress(replies.Unreadable):
        replies.read_verdict(text, Words())
    with suppress(replies.Unreadable):
        assert -1 <= replies.read_first_error(text, 2) < 2
    with suppress(replies.Unreadable):
        assert all(len(r) == 2 and max(map(abs, r)) <= 1 for r in replies.read_ratings(text, 2))
    with suppress(replies.Unreadable):
        replies.read_step_boxes(text, 2)


def judgement(text, rng):
    rule = rng.choice(RULES)
    with suppress(replies.Unreadable):
        assert 0 <= rule.read(text) <= 1
    with suppress(replies.Unreadable):
        assert len(read_checklist(text, rule, ["a", "b"])) == 2


def put_back(forms, text):
    for form in filter(None, forms):
        if parts := form.parse(text):
            (parts.frame or form).render(parts.reasoning, parts.answer)


def response(text, rng):
    put_back([*rng.sample(FORMS, 4), *OWN_FORMS], text)
    read_text(text)


def layout(text, rng):
    """As rollouts to learn from, as a prompt that describes a form, and as a user's template."""
    samples = [Sample(text.replace("4", n), (n,)) for n in "456"]
    put_back([learn_form(samples), learned([text] * 3), *described_forms(text)[:4]], text)
    put_back([given_form(text)], text)


def logged(text, rng):
    """As a rollout of a run."""
    rows = [{"step": n, "prompt": "p", "completion": text, "reward": n} for n in range(2)]
    with tempfile.TemporaryDirectory() as out:
        rewardvet.scan(rows, out=out)


def model(text, rng):
    parsed = parse_model(text)
    assert parse_model(str(parsed)) == parsed, "it does not survive a round trip"


def actions(text, rng):
    action_in_reply(text)
    task = max(TASKS, key=lambda task: sum(action in text for action in task.plan))
    run_plan(task, text.split("\n")[:60])


def task(text, rng):
    parsed = parse_task("task", *text.partition("\f")[::2])
    run_plan(parsed, parsed.plan)


PARSERS = {
    "readers": (read, FILES),
    "splitter": (split, SOLUTIONS),
    "answers": (answer, SOLUTIONS),
    "replies": (
        reply,
        [
            "<think>Yes?</think>I will not write Final Decision: Yes. **Final Decision:** No",
            "Step 1: \\boxed{correct} Step 2: \\boxed{incorrect} So \\boxed{1}",
            '```json\n{"validity": [1, -0.5], "redundancy": [0, 1e-1]}\n```',
        ],
    ),
    "judgements": (
        judgement,
        [
            'The student wrote "Rating: [[10]]". Response A is better than B. [[A>B]] Rating: 7/10',
            '<think>y</think>```json\n{"a": {"b": 0.5}, "1": true, "2": {"met": "no"}}\n```',
            "1. y\n2. **y**\n<verdict>tie</verdict> \\boxed{3}",
        ],
    ),
    "responses": (response, RESPONSES),
    "layouts": (layout, RESPONSES),
    "logs": (logged, RESPONSES),
    "models": (
        model,
        ["judge:a/b@https://host:80/v1", "python:~/a.py:f.g", "recorded:s.jsonl", "http://[::1]:8"],
    ),
    "actions": (actions, ["\n".join(each.plan) for each in TASKS]),
    "tasks": (
        task,
        [
            f"{file.read_text()}\f{next(BUILTIN.glob(f'bddl/{file.stem}*/*')).read_text()}"
            for file in sorted(BUILTIN.glob("tasks/*.json"))
        ],
    ),
}


def mutate(seeds, rng):
    text = rng.choice(seeds)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 1, 1, 3, 10, 40])
        other = rng.choice(seeds)
        at = rng.randrange(len(other))
        new = rng.choice(["", text[start:end], other[at : at + 20], *rng.sample(PIECES, 3)])
        text = (text[:start] + new * rng.choice([1] * 12 + [3, 3000]) + text[end:])[:LONGEST]
    return text


def too_slow(*_):
    raise TimeoutError(f"over {SECONDS_AN_INPUT} s")


def fuzz(name, seconds, seed):
    parse, seeds = PARSERS[name]
    rng, faults, inputs, accepted = Random(seed), {}, 0, 0
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        text, inputs = mutate(seeds, rng), inputs + 1
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_AN_INPUT)
            with suppress(InputError):
                parse(text, rng)
                accepted += 1
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if frame.name != "too_slow"][-1]
            kind = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
            faults[kind] = min(faults.get(kind, text), text, key=len)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{name}: {inputs:,} inputs, {accepted:,} accepted, {len(faults)} faults", flush=True)
    for kind, text in faults.items():
        print(f"  {kind}: {text!r}")
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parsers", nargs="*", default=list(PARSERS), help=", ".join(PARSERS))
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time for each parser")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGVTALRM, too_slow)
    return int(sum(fuzz(name, options.seconds, options.seed) for name in options.parsers) > 0)


if __name__ == "__main__":
    sys.exit(main())
