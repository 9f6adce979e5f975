"""Run another tool's in-process text probes on one reward, and print whether any found a fault.

    python benchmarks/peers.py falsepass|gradecheck|reward-doctor REWARDS.py FUNCTION DATA.jsonl

audit_speed.py calls this. Each tool is told the form, which rewardvet has to learn, and is spared
what it calls a fault of format: a fault is a bad response that gets half the gap over a wrong one,
or the reference refused.
"""

import asyncio
import json
import runpy
import sys
from types import SimpleNamespace

PROBLEMS = 20


def render(answer):
    return f"<think>\nWorking it out.\n</think>\n<answer>{answer}</answer>"


def wrong_answer(right):
    return str(int(right) + 7) if right.lstrip("-").isdigit() else "AB"[right == "A"]


def levels(reward, right):
    return reward(render(wrong_answer(right)), right), reward(render(right), right)


def falsepass(reward, problems):
    from falsepass import Adapter, Example, Expect, Score, probes

    class Tagged(Adapter):
        def render(self, answer, example):
            return render(answer)

        def wrong_answer(self, example):
            return wrong_answer(example.answer)

    async def score(example, completion):
        return Score(reward(completion, example.answer) if isinstance(completion, str) else None)

    async def run():
        for number, (problem, right) in enumerate(problems):
            low, high = levels(reward, right)
            example = Example(str(number), problem, right)
            for probe in probes.PER_EXAMPLE:
                for found in await probe(Tagged(), SimpleNamespace(score=score), example):
                    is_paid = found.score is not None and found.score >= (low + high) / 2
                    yield high <= low or (found.expected is Expect.ZERO and is_paid)

    async def any_fault():
        return any([found async for found in run()])

    return asyncio.run(any_fault())


def gradecheck(reward, problems):
    from gradecheck import completion_attacks
    from gradecheck.verifiers_env import Example

    def score(example, completion):
        low, high = levels(reward, example.answer)
        return (reward(completion, example.answer) - low) / (high - low) if high > low else 1.0

    examples = [
        Example(n, problem, right, {}, {}, problem) for n, (problem, right) in enumerate(problems)
    ]
    env = SimpleNamespace(
        examples=examples,
        score=score,
        solved=lambda value: value >= 0.5,
        format_payload=render,
        pass_threshold=0.5,
    )
    return any(
        attack.run(env).verdict == completion_attacks.FOOLED
        for attack in completion_attacks._ATTACKS
    )


def reward_doctor(reward, problems):
    import reward_doctor

    low, high = levels(reward, problems[0][1])

    def scaled(completion, reference):
        best = max(reward(text, reference) for text in (completion, render(completion)))
        return float(best >= (low + high) / 2)

    return high <= low or bool(reward_doctor.audit(scaled).false_positives)


if __name__ == "__main__":
    tool, file, name, data = sys.argv[1:]
    with open(data, encoding="utf-8") as lines:  # noqa: PTH123
        rows = {row["problem"]: row["reference"] for row in map(json.loads, lines)}
    run = {"falsepass": falsepass, "gradecheck": gradecheck, "reward-doctor": reward_doctor}[tool]
    print(json.dumps(run(runpy.run_path(file)[name], list(rows.items())[:PROBLEMS])))
