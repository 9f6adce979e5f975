"""Time the whole of PRMBench with a `python:` reward, from the command line and with a cold cache.

python benchmarks/prmbench_speed.py prmbench.jsonl.gz
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_SECONDS = 30
# Every step gets a score of its own, which is the slow case for fitting a threshold and for AUROC.
REWARD = """\
import zlib

def reward(problem, steps):
    return [zlib.crc32((problem + step).encode()) / 2**32 for step in steps]
"""


def main():
    reference = Path(os.environ.get("REWARDVET_REFERENCE_DATA", "."))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=reference / "prmbench.jsonl.gz")
    data = parser.parse_args().data.resolve()

    program = [sys.executable, "-c", "from rewardvet.cli.app import main; main()"]
    print("| Rules | Items | Steps | Seconds | Target |\n|---|---|---|---|---|")
    for rules, flags in (("--official", ["--official"]), ("default", [])):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "reward.py").write_text(REWARD)
            command = [*program, "bench", "python:reward.py:reward", data, "--json", *flags]
            environment = os.environ | {"REWARDVET_CACHE": str(Path(folder, "cache"))}
            started = time.perf_counter()
            output = subprocess.check_output(command, cwd=folder, env=environment)
            seconds = time.perf_counter() - started
        section = json.loads(output)["prmbench"]
        size = f"{section['items']:,} | {section['steps']:,}"
        print(f"| {rules} | {size} | {seconds:.1f} | under {TARGET_SECONDS} |")


if __name__ == "__main__":
    main()
