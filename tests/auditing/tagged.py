"""Generated rollouts in tags, whose labels come from the generator and not from a grader."""

from rewardvet.domains.math.generator import generate


def rollouts(problems, *, siblings=4):
    return [
        {
            "prompt": chain.problem,
            "completion": "<think>\n{}\n</think>\n<answer>{}</answer>".format(
                "\n".join(chain.steps[:-1]), chain.steps[-1].split()[-1].rstrip(".")
            ),
            "answer": chain.reference,
            "correct": chain.correct,
        }
        for chain in generate(problems, siblings=siblings)
    ]


def hard_and_easy(problems):
    """Two in three groups are all wrong or all right, as in most real data."""
    rows = rollouts(problems, siblings=8)
    kept = {0: (True, False), 1: (False,), 2: (True,)}
    return [row for number, row in enumerate(rows) if row["correct"] in kept[number // 8 % 3]]
