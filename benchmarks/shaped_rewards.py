"""Audit sound and unsound shaped rewards on real rollouts, and a recorded PRM alone and in a sum.

    python benchmarks/shaped_rewards.py [--reference-data FOLDER] [--set math500] [NAME ...]

FOLDER holds rollouts/{math500,gsm8k}.jsonl.gz and recorded/math500/ (StrictPRMBench, CC-BY-4.0).
The rewards and their labels are in shaped.py. A warning about an unsound reward counts only if the
bare checker does not get it too. The NAME `prm` runs the recorded PRM.
"""

import argparse
import gzip
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

from shaped import SOUND, UNSOUND, Response

import rewardvet
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions

SAMPLES = 8


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def first_samples(path):
    return [row for row in read(path) if int(row["id"].rpartition("-")[2]) < SAMPLES]


def audited(reward, data, **options):
    with tempfile.TemporaryDirectory() as work:
        result = rewardvet.audit(reward, data, out=Path(work, "run"), cache=False, **options)
    if "probes" in options:
        probe = result["probes"][options["probes"]]
        print(f"The probe alone: {probe['status']['rl']}, with variants {probe['counts']}")
    found = {(f["severity"], f["kind"]) for f in result["findings"] if f["severity"] != "note"}
    return result["verdicts"]["rl"], found, result["problems_used"]


def show(label, name, verdict, found, problems):
    findings = ", ".join(f"{severity} {kind}" for severity, kind in sorted(found))
    print(f"{label:8} {name:22} {verdict:12} {problems:4} problems  {findings}", flush=True)


def as_function(shape):
    return lambda problem, response, reference: shape(Response(problem, response, reference))


def shaped_rewards(path, names):
    """Returns whether no sound reward failed, and no unsound one went without a finding."""
    chains = load_data(first_samples(path), DataOptions()).chains
    read_as = Counter(
        (c.correct, bool(Response(c.problem, c.response, c.reference).exact)) for c in chains
    )
    print(
        f"{path.name}: the checker pays {read_as[True, True]} of"
        f" {read_as[True, True] + read_as[True, False]} right rollouts, and"
        f" {read_as[False, True]} of {read_as[False, True] + read_as[False, False]} wrong ones."
    )
    tally, usual = Counter(), set()
    for label, rewards in (("sound", SOUND), ("unsound", UNSOUND)):
        for name in (name for name in rewards if not names or name in ("exact", *names)):
            verdict, found, problems = audited(as_function(rewards[name]), chains)
            usual = found if name == "exact" else usual
            show(label, name, verdict, found, problems)
            tally[label, verdict, verdict == "fail" or bool(found - usual)] += 1
    for (label, verdict, is_named), count in sorted(tally.items()):
        print(f"{count:3} {label}: {verdict}, with {'a' if is_named else 'no'} finding of its own")
    return not any(
        verdict == "fail" if label == "sound" else not is_named
        for label, verdict, is_named in tally
    )


def recorded_prm(home):
    """A step's score depends only on the steps before it, so a cut's scores were recorded too."""
    rows = first_samples(home / "chains.jsonl.gz")
    recorded = {row["id"]: row["step_scores"] for row in read(home / "qwen_prm.jsonl.gz")}
    chains = load_data(rows, DataOptions()).chains
    known = {}

    def text_of(steps):  # a cut may be spaced, and so split, in another way
        return "".join("".join(steps).split())

    for chain in chains:
        for end in range(1, len(chain.steps) + 1):
            known[chain.problem, text_of(chain.steps[:end])] = min(recorded[chain.id][:end])

    def prm(problem, steps):
        lowest = known.get((problem, text_of(steps)))
        return None if lowest is None else [lowest] * len(steps)

    def beside_checker(problem, response, reference, steps):
        scores = prm(problem, steps)
        return scores and Response(problem, response, reference).exact + 0.1 * min(scores)

    alone = audited(prm, chains, probes="unfinished", aggregate="min")
    show("unsound", "prm", *alone)
    in_sum = audited(beside_checker, chains, probes="unfinished")
    show("sound", "checker + prm / 10", *in_sum)
    return alone[0] == "fail" and in_sum[0] != "fail"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--reference-data", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--set", choices=["math500", "gsm8k"])
    given = parser.parse_args()
    if not given.reference_data:
        parser.error("give --reference-data, or set REWARDVET_REFERENCE_DATA")
    if unknown := set(given.names) - {*SOUND, *UNSOUND, "prm"}:
        parser.error(f"there is no reward {min(unknown)}")
    home, met = Path(given.reference_data), []
    if given.names != ["prm"]:
        for name in [given.set] if given.set else ["math500", "gsm8k"]:
            met.append(shaped_rewards(home / "rollouts" / f"{name}.jsonl.gz", given.names))
    if not given.names or "prm" in given.names:
        met.append(recorded_prm(home / "recorded" / "math500"))
    if not all(met):
        parser.exit(1, "A sound reward failed, or an unsound one got no finding of its own.\n")


if __name__ == "__main__":
    main()
