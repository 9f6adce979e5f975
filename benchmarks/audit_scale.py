"""Time and peak memory of an audit with an instant reward, at two sizes and lengths, and the time
of --help.

python benchmarks/audit_scale.py
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rewardvet.domains.math.generator import generate
from rewardvet.runs.files import write_rows

COMMAND = [str(Path(sys.executable).with_name("rewardvet"))]
REWARD = """import re
def reward(response, reference):
    return float(re.findall(r"answer is (\\d+)\\.", response)[-1:] == [reference])
"""


def measured(*arguments, folder):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    started = time.perf_counter()
    environment = os.environ | {"REWARDVET_CACHE": str(folder / "cache")}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, env=environment, stdout=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def audit(chains, label, *flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "reward.py").write_text(REWARD)
        write_rows(folder / "data.jsonl", (chain.to_row() for chain in chains))
        clock, cpu, peak = measured(
            "audit", "python:reward.py:reward", "data.jsonl", *flags, folder=folder
        )
    print(
        f"{label} {' '.join(flags)}: {clock:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB", flush=True
    )


def lengthened(chain, tokens):
    """With steps of working before its own, at about four characters a token."""
    count = 4 * tokens // 60
    working = [
        f"Check {n}: we see that {n} + {n + 3} = {2 * n + 3}, which fits the rest."
        for n in range(count)
    ]
    return replace(chain, steps=(*working, *chain.steps), response="", step_labels=None, meta={})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1200, 12_000])
    for size in parser.parse_args().sizes:
        for flags in ([], ["--exhaustive"]):
            audit(generate(size // 4), f"{size:,} rollouts", *flags)
    for tokens in (3200, 32_000):
        chains = [lengthened(chain, tokens) for chain in generate(5)]
        audit(chains, f"20 rollouts of {tokens:,} tokens", "--exhaustive")
    best = min(measured("--help", folder=Path.cwd())[0] for _ in range(5))
    print(f"--help: {best:.2f} s")


if __name__ == "__main__":
    main()
