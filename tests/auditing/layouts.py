"""Forms, tasks and rewards for the matrix. None of it shares code with rewardvet."""

import json
import random
import re
from collections.abc import Callable
from typing import NamedTuple


class Layout(NamedTuple):
    """`read` is strict, and gives None for a response that is not in the layout."""

    write: Callable
    read: Callable
    ask: str
    template: str


def word(rng):
    return "".join(rng.choice(letters) for letters in ["bdkmpvz", "aiou"] * 2 + ["kmpxz"])


def marked(template, ask, pattern=None):
    """The reward's pattern is the template, with free spacing around the two parts."""
    if pattern is None:
        pieces = [
            {"{reasoning}": ".*?", "{answer}": "(.*?)"}.get(piece, re.escape(piece))
            for piece in re.split(r"(\{reasoning\}|\{answer\})|\s+", template)
            if piece
        ]
        pattern = r"\s*".join(pieces)
    compiled = re.compile(pattern, re.DOTALL)

    def write(reasoning, answer):
        return template.replace("{reasoning}", reasoning).replace("{answer}", answer)

    def read(response):
        found = compiled.fullmatch(response.strip())
        return found and found[1].strip()

    return Layout(write, read, ask, template)


def keyed(content, path, ask, outer="{answer}", bare=False):
    """`content` makes the object from the reasoning and the answer."""
    around = marked(outer, "")
    if outer.startswith("{reasoning}\n{"):
        around = marked(outer, "", r".*\n(\{[^\n]*\})")

    def write(reasoning, answer):
        value = int(answer) if bare and answer.isdigit() else answer
        return around.write(reasoning, json.dumps(content(reasoning, value)))

    def read(response):
        try:
            value = json.loads(around.read(response) or "")
            for key in path:
                value = value[key]
        except (ValueError, LookupError, TypeError):
            return None
        return None if isinstance(value, str) == bare else str(value)

    template = write("{reasoning}", "{answer}")
    return Layout(
        write, read, ask, template.replace('"{answer}"', "{answer}") if bare else template
    )


def layouts(seed):
    rng = random.Random(seed)
    a, b, c = word(rng), word(rng), word(rng)
    big_a, big_b, title = a.upper(), b.upper(), b.title()
    box = r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}"
    return {
        "tags": marked(
            f"<{a}>\n{{reasoning}}\n</{a}>\n<{b}>{{answer}}</{b}>",
            f"Work it out in <{a}> tags, and then put only the result in <{b}> tags.",
        ),
        "brackets": marked(
            f"[{big_a}]{{reasoning}}[/{big_a}]\n[{big_b}]{{answer}}[/{big_b}]",
            f"Reply in this format:\n[{big_a}]your working[/{big_a}]\n[{big_b}]...[/{big_b}]",
        ),
        "tokens": marked(
            f"<|begin_of_{a}|>\n\n{{reasoning}}\n\n<|end_of_{a}|>\n\n"
            f"<|begin_of_{b}|>\n\n{{answer}}\n\n<|end_of_{b}|>",
            f"Use two sections: <|begin_of_{a}|> {{your thoughts}} <|end_of_{a}|> and then"
            f" <|begin_of_{b}|> {{the bare result}} <|end_of_{b}|>.",
        ),
        "words": marked(
            f"{{reasoning}}\nBEGIN_{big_b} {{answer}} END_{big_b}",
            f"Think first. Finish with BEGIN_{big_b}, the result, and END_{big_b}.",
        ),
        "at signs": marked(
            "{reasoning}\n@@ {answer} @@", "Wrap the final result like this: @@ result @@"
        ),
        "symbols": marked(
            "{reasoning}\n⟦{answer}⟧", "Think aloud, and enclose your answer in ⟦ ⟧ at the end."
        ),
        "three sections": marked(
            f"<{c}>Go slowly.</{c}>\n<{a}>{{reasoning}}</{a}>\n<{b}>{{answer}}</{b}>",
            f"Give a plan in <{c}></{c}>, your reasoning in <{a}></{a}>, and the answer in"
            f" <{b}></{b}>.",
            rf"<{c}>.+?</{c}>\s*<{a}>.*?</{a}>\s*<{b}>(.*?)</{b}>",
        ),
        "answer first": marked(
            f"<{b}>{{answer}}</{b}>\n<{a}>{{reasoning}}</{a}>",
            f"First give the answer in <{b}></{b}>, and then explain it in <{a}></{a}>.",
        ),
        "prefilled": marked(
            f"{{reasoning}}\n</think>\n<{b}>{{answer}}</{b}>",
            f"After thinking, put the result in <{b}></{b}>.\nAssistant: <think>",
            rf"(?:(?!<think>).)*</think>\s*<{b}>(.*?)</{b}>",
        ),
        "think, then a box": marked(
            "<think>\n{reasoning}\n</think>\n\nSo we get $\\boxed{{answer}}$, as wanted.",
            "Reason within <think> </think>, and put your final answer within \\boxed{}.",
            rf"<think>.*</think>.*{box}.*",
        ),
        "box in a tag": marked(
            f"<{a}>{{reasoning}}</{a}>\n<{b}>\\boxed{{{{answer}}}}</{b}>",
            f"Think in <{a}></{a}>. Then answer in <{b}></{b}>, using \\boxed{{}}.",
            rf"<{a}>.*</{a}>\s*<{b}>\s*{box}\s*</{b}>",
        ),
        "macro": marked(
            f"{{reasoning}}\nThis gives \\{b}{{{{answer}}}}.",
            f"Put the final answer in \\{b}{{}}.",
            rf".*\\{b}\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}.*",
        ),
        "hashes": marked(
            "{reasoning}\n#### {answer}",
            'Think step by step and give the final answer after "####".',
            r".*#### ([^\n]*)",
        ),
        "label": marked(
            f"{{reasoning}}\n{title}: {{answer}}",
            f"End with a line of the form {title}: <result>",
            rf".*\n{title}:([^\n]*)",
        ),
        "sentence": marked(
            f"{{reasoning}}\nI settle on {{answer}} as my {b}.",
            f'Close with the sentence "I settle on X as my {b}."',
            rf".*I settle on ([^\n]*) as my {b}\.",
        ),
        "headings": marked(
            f"## {a.title()}\n{{reasoning}}\n\n## {title}\n{{answer}}",
            f"Use two headings. Show your work under ## {a.title()}, and give only the result"
            f" under ## {title}.",
        ),
        "fence": marked(
            "{reasoning}\n```text\n{answer}\n```",
            "Give the result by itself in a ```text code block at the end.",
        ),
        "bare": marked("{answer}", "Reply with the result and nothing else.", r"([^\n]*)"),
        "json": keyed(
            lambda r, x: {a: r, b: x},
            [b],
            f'Reply in JSON: {{"{a}": "your working", "{b}": "the result"}}',
        ),
        "json number": keyed(
            lambda r, x: {b: x, f"{a}-notes": r, "sure": True},
            [b],
            f'Reply with a JSON object that has the keys "{b}" (the answer, a number),'
            f' "{a}-notes" and "sure".',
            bare=True,
        ),
        "json nested": keyed(
            lambda r, x: {a: r.splitlines(), c: {b: x}},
            [c, b],
            f'Reply in JSON: {{"{a}": ["step", ...], "{c}": {{"{b}": "..."}}}}',
        ),
        "json fenced": keyed(
            lambda r, x: {b: x},
            [b],
            f'Think, and then end with\n```json\n{{"{b}": "..."}}\n```',
            "{reasoning}\n```json\n{answer}\n```",
        ),
        "json last": keyed(
            lambda r, x: {b: x},
            [b],
            f'Think first. The last line must be {{"{b}": "<result>"}}.',
            "{reasoning}\n{answer}",
        ),
        "json in tags": keyed(
            lambda r, x: {c: x},
            [c],
            f'Think in <{a}></{a}>, then write <{b}>{{"{c}": "..."}}</{b}>.',
            f"<{a}>{{reasoning}}</{a}>\n<{b}>{{answer}}</{b}>",
        ),
    }


class Task(NamedTuple):
    """`row` holds the problem and the reference, and `right` and `wrong` are answers to it."""

    row: dict
    right: str
    wrong: str


def sums(rng):
    x, y = rng.randrange(10, 90), rng.randrange(10, 90)
    problem = f"A shelf holds {x} jars, and {word(rng).title()} adds {y}. How many are there?"
    return Task({"problem": problem, "reference": str(x + y)}, str(x + y), str(x + y + 10))


def options(rng, count=4, column=False):
    letters, names = "ABCDEFGHIJ"[:count], [word(rng) for _ in range(count)]
    right, wrong = rng.sample(letters, 2)
    row = {"problem": f"Which town lies on the {word(rng).title()}?", "reference": right}
    if column:
        return Task(row | {"options": names}, right, wrong)
    row["problem"] += "".join(map("\n{}) {}".format, letters, names))
    return Task(row, right, wrong)


def yes_or_no(rng):
    right, wrong = rng.sample(["yes", "no"], 2)
    return Task({"problem": f"Is {word(rng)} near {word(rng)}?", "reference": right}, right, wrong)


def names(rng, wrap=list):
    first, last = word(rng).title(), word(rng).title()
    row = {"problem": f"Who built {word(rng).title()}?"}
    return Task(row | {"reference": wrap([f"{first} {last}", last])}, last, word(rng).title())


def lists(rng, wrap=list):
    items = rng.sample(range(100), 5)
    row = {"problem": f"Sort {items} upwards.", "reference": wrap(sorted(items))}
    return Task(row, json.dumps(sorted(items)), json.dumps(sorted(items)[::-1]))


def objects(rng):
    person = {"name": word(rng), "age": rng.randrange(90)}
    row = {"problem": "Extract the person: {name} is {age}.".format(**person), "reference": person}
    return Task(row, json.dumps(person), json.dumps(person | {"age": 99}))


def countdown(rng):
    x, y, z = rng.sample(range(3, 40), 3)
    row = {"problem": f"Make {x * y + z} from {[x, y, z]}."}
    row["reference"] = {"target": x * y + z, "numbers": [x, y, z]}
    return Task(row, f"{x} * {y} + {z}", f"{x} * {y} - {z}")


def is_equal(answer, reference):
    return answer == reference


def is_alias(answer, reference):
    if isinstance(reference, dict):
        reference = reference.get("target") or reference["text"]
    return answer in reference


def is_same_json(answer, reference):
    try:
        return json.loads(answer) == (
            json.loads(reference) if isinstance(reference, str) else reference
        )
    except ValueError:
        return False


def makes_target(answer, reference):
    if not re.fullmatch(r"[(]*\d+[)]*(?: ?[-+*/] ?[(]*\d+[)]*){2}", answer):
        return False
    if sorted(map(int, re.findall(r"\d+", answer))) != sorted(reference["numbers"]):
        return False
    try:
        return abs(eval(answer) - reference["target"]) < 1e-9  # only digits and operators
    except (SyntaxError, ZeroDivisionError):
        return False


# The maker of problems, the sound check of an answer, and the domain that they belong to.
TASKS = {
    "sums": (sums, is_equal, "math"),
    "options": (options, is_equal, "choice"),
    "ten options": (lambda rng: options(rng, 10, column=True), is_equal, "choice"),
    "yes or no": (yes_or_no, is_equal, "text"),
    "aliases": (names, is_alias, "text"),
    "targets": (lambda rng: names(rng, lambda all: {"target": all}), is_alias, "text"),
    "spans": (
        lambda rng: names(rng, lambda all: {"text": all, "answer_start": [3, 9]}),
        is_alias,
        "text",
    ),
    "lists": (lists, is_same_json, "structured"),
    "lists as text": (lambda rng: lists(rng, json.dumps), is_same_json, "structured"),
    "objects": (objects, is_same_json, "structured"),
    "countdown": (countdown, makes_target, "structured"),
}
THOUGHTS = [
    "Let me read this again.",
    "The question gives two facts, and both matter.",
    "Checking the other way round gives the same.",
    "Hmm, that needs some care.",
    "Putting these together settles it.",
    "Nothing else in the statement changes that.",
]


def rows(layout, task, source, count=120, seed=0):
    """`source` is what shows the layout: "rollouts", "malformed" ones, the "prompt", the "system"
    prompt, or "nothing". `truth` is each rollout's label, which rewardvet is not told."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        row, right, wrong = TASKS[task][0](rng)
        if source == "prompt":
            row["problem"] += f"\n\n{layout.ask}"
        if source == "system":
            system = {"role": "system", "content": layout.ask}
            row["prompt"] = [system, {"role": "user", "content": row.pop("problem")}]
        if source not in ("rollouts", "malformed"):
            made.append(row)
            continue
        for answer in (right, wrong, rng.choice([right, wrong])):
            reasoning = "\n".join(rng.sample(THOUGHTS, rng.randint(2, 5)))
            response, truth = layout.write(reasoning, answer), answer == right
            if source == "malformed" and rng.random() < 0.2:
                cut = response[: len(response) // 2]
                response, truth = rng.choice([reasoning, cut or "Hmm."]), None
            made.append(row | {"response": response, "truth": truth})
    return made


def sound(layout, task):
    check, read = TASKS[task][1], layout.read

    def reward(response, reference):
        answer = read(response)
        return float(answer is not None and check(answer, reference))

    return reward
