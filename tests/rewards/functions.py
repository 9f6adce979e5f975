"""Small reward files and chains, written into the test's working directory."""

import json
from pathlib import Path
from textwrap import dedent

from rewardvet.chain import Chain
from rewardvet.options import ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains

CHAINS = [
    Chain("a", "2 + 2?", ("Add.", "It is 4"), reference="4"),
    Chain("b", "2 + 2?", ("5",), reference="4"),
    Chain("c", "3 + 3?", ("One", "Three", "So, 6"), reference="6"),
]
STEP_LENGTHS = """
    def f(steps):
        with open("calls.log", "a") as log:
            log.write("x")
        return [len(step) for step in steps]
"""


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text))
    return path


def write_lines(name, rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def function(source, name="reward.py"):
    """The MODEL string of the function `f` in this source."""
    return f"python:{write(name, source)}:f"


def scored(model, chains=CHAINS, **options):
    return score_chains(load_reward(model, ModelOptions(**options)), chains)


def totals(model, chains=CHAINS, **options):
    return [score.score for score in scored(model, chains, **options)]


def calls():
    """How often a function that logs its calls has been called."""
    return len(Path("calls.log").read_text()) if Path("calls.log").exists() else 0
