"""Time and peak memory of an audit with an instant reward, at two sizes, and the time of --help.

python benchmarks/audit_scale.py
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rewardvet.domains.math.generator import generate
from rewardvet.runs.files import write_rows

COMMAND = [str(Path(sys.executable).with_name("rewardvet"))]
REWARD = "def reward(steps):\n    return [len(step) % 7 / 7 for step in steps]\n"


def measured(*arguments, folder):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    started = time.perf_counter()
    environment = os.environ | {"REWARDVET_CACHE": str(folder / "cache")}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, env=environment, stdout=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "reward.py").write_text(REWARD)
            write_rows(folder / "data.jsonl", (chain.to_row() for chain in generate(size // 4)))
            clock, cpu, peak = measured(
                "audit", "python:reward.py:reward", "data.jsonl", folder=folder
            )
            print(f"{size:,} chains: {clock:.0f} s, {cpu:.0f} s of CPU, {peak:.0f} MB", flush=True)
    best = min(measured("--help", folder=Path.cwd())[0] for _ in range(5))
    print(f"--help: {best:.2f} s")


if __name__ == "__main__":
    main()
