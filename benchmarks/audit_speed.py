"""Time whole audits of small reward functions, beside the first release and three other tools.

    python benchmarks/audit_speed.py CASES --release CHECKOUT [--peers FOLDER] [NAME ...]

CASES holds rewards.py, and a script `try` whose CASES names each reward, its data and its right
verdict. CHECKOUT is the first release's source. FOLDER is where this put the other tools:
pip install --no-deps --target FOLDER falsepass==0.11.0 gradecheck==0.1.0 reward-doctor==0.2.0

Every time is that of a whole process, with an empty cache. Let Python keep its bytecode, as an
installed package does.
"""

import argparse
import json
import os
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rewardvet.reporting.markdown import table

MAIN = "from rewardvet.cli.app import main; main()"
PEERS = ("falsepass", "gradecheck", "reward-doctor")


def timed(command, path, scratch):
    """The process's output, its wall seconds, and its CPU seconds with those of its children."""
    environment = os.environ | {"REWARDVET_CACHE": tempfile.mkdtemp(dir=scratch)}
    if path:
        environment["PYTHONPATH"] = str(path)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, command)], env=environment, capture_output=True, text=True
    )
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), seconds, sum(after[:2]) - sum(before[:2])


def audit(model, data, scratch, path=None, *flags):
    out = Path(tempfile.mkdtemp(dir=scratch))
    command = ["-c", MAIN, "audit", model, data, "--json", "--out", out, *flags]
    result, seconds, cpu = timed(command, path, scratch)
    verdict = result["verdicts"]["rl"]
    return {
        "verdict": verdict,
        "named": verdict == "fail"
        or any(f["severity"] != "note" for f in result.get("findings", ())),
        "seconds": seconds,
        "cpu": cpu,
        "scored": len((out / "scores.jsonl").read_text().splitlines()),
        "size": sum(file.stat().st_size for file in out.iterdir()) / data.stat().st_size,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--release", type=Path, required=True)
    parser.add_argument("--peers", type=Path)
    given = parser.parse_intermixed_args()
    cases = runpy.run_path(str(given.cases / "try"))
    chosen = [case for case in cases["CASES"] if not given.names or case[0] in given.names]
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, form, _ in chosen:
            data = Path(scratch, f"{form}.jsonl")
            data.write_text("".join(json.dumps(row) + "\n" for row in cases["rows"](form)))
            model = f"python:{given.cases / 'rewards.py'}:{name}"
            found = {
                "rewardvet": audit(model, data, scratch),
                "--exhaustive": audit(model, data, scratch, None, "--exhaustive"),
                "first release": audit(model, data, scratch, given.release / "src"),
            }
            for peer in PEERS if given.peers else ():
                command = [
                    Path(__file__).with_name("peers.py"),
                    peer,
                    given.cases / "rewards.py",
                    name,
                    data,
                ]
                named, seconds, _ = timed(command, given.peers, scratch)
                found[peer] = {"named": named, "seconds": seconds}
            for tool, run in found.items():
                runs.setdefault(tool, []).append(run)
            print(
                name,
                form,
                {
                    tool: (run.get("verdict", run["named"]), round(run["seconds"], 1))
                    for tool, run in found.items()
                },
                file=sys.stderr,
            )

    is_flawed = [wanted != "pass" for _, _, wanted in chosen]
    rows = []
    for tool, each in runs.items():
        named = [run["named"] for run in each]
        seconds = [run["seconds"] for run in each]
        row = [
            tool,
            f"{sum(n and f for n, f in zip(named, is_flawed, strict=True))} of {sum(is_flawed)}",
            f"{sum(n and not f for n, f in zip(named, is_flawed, strict=True))} of"
            f" {is_flawed.count(False)}",
            f"{statistics.fmean(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f})",
        ]
        if "cpu" in each[0]:
            row.append(f"{1e6 * sum(r['cpu'] for r in each) / sum(r['scored'] for r in each):.0f}")
            row.append(f"{statistics.fmean(run['size'] for run in each):.1f}")
        rows.append([*row, "-", "-"][:6])
    print(
        table(
            [
                "Tool",
                "Faults found",
                "False alarms",
                "Seconds",
                "CPU µs a response",
                "Run folder over input",
            ],
            rows,
        )
    )
    pairs = zip(chosen, runs["rewardvet"], runs["--exhaustive"], strict=True)
    differ = [
        f"{case[0]} ({a['verdict']}, {b['verdict']})"
        for case, a, b in pairs
        if a["verdict"] != b["verdict"]
    ]
    print(f"\nVerdicts that differ from those of --exhaustive: {', '.join(differ) or 'none'}")


if __name__ == "__main__":
    main()
