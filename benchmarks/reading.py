"""Time and memory of reading large files: python benchmarks/reading.py [--rows N].

Each reading runs in a process of its own. Times are CPU seconds, so load barely moves them.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.options import DataOptions

SIBLINGS = 4


def write(path: Path, rows: int) -> None:
    """Generated solutions as a trainer would log them: unsplit and ungraded."""
    chains = generate(500, siblings=SIBLINGS)
    with path.open("w", encoding="utf-8") as file:
        for number in range(rows):
            chain = chains[number % len(chains)]
            row = {
                "id": f"rollout-{number}",
                "question": f"Problem {number // SIBLINGS}. {chain.problem}",
                "completion": chain.response,
                "ground_truth": chain.reference,
            }
            file.write(json.dumps(row) + "\n")


def measure(path: str, limit: int | None, grade: bool) -> None:
    started = time.process_time()
    dataset = load_data(path, DataOptions(limit=limit), grade=grade)
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"| {dataset.rows:,} | {limit or 'none'} | {'yes' if grade else 'no'} "
        f"| {len(dataset.chains):,} | {seconds:.1f} | {1e6 * seconds / dataset.rows:.0f} "
        f"| {megabytes:,.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep-all", action="store_true", help="also hold the largest file whole")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*json.loads(arguments.measure))
        return
    print("| Rows | `--limit` | Graded | Chains kept | CPU s | µs a row | Peak MB |")
    print("|---|---|---|---|---|---|---|", flush=True)
    most = arguments.rows
    plan = {
        most // 100: [(None, False), (None, True), (200, True)],
        most // 10: [(None, False), (200, True)],
        most: [(None, False), (200, True)] if arguments.keep_all else [(200, True)],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rollouts.jsonl"
        for rows, readings in plan.items():
            write(path, rows)
            for reading in readings:
                job = json.dumps([str(path), *reading])
                subprocess.run([sys.executable, __file__, "--measure", job], check=True)


if __name__ == "__main__":
    main()
