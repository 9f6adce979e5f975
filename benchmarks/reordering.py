"""Check `reorder` against GSM8K's calculator marks, which are taken out before it sees a chain.

python benchmarks/reordering.py gsm8k/test.jsonl gsm8k/model_solutions.jsonl.gz
"""

import re
import sys

from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.domains.probing import prober_for
from rewardvet.options import DataOptions
from rewardvet.probes.catalog import PROBES

MARK = re.compile(r"<<([^<>]*)=([^<>=]*)>>")


def numbers(text):
    return {float(number) for number in re.findall(r"\d*\.?\d+", text.replace(",", ""))}


def marked_needs(steps):
    """Pairs (earlier, later), where a calculation in the later uses a result of the earlier."""
    made_in, pairs = {}, set()
    for index, step in enumerate(steps):
        for operands, result in MARK.findall(step):
            pairs |= {
                (made_in[n], index) for n in numbers(operands) if made_in.get(n, index) != index
            }
            made_in |= dict.fromkeys(numbers(result), index)
    return pairs


def measure(path):
    solutions = reordered = orders = too_early = 0
    prober = prober_for([])
    for chain in load_data(path, DataOptions(), grade=False).chains:
        steps = tuple(MARK.sub("", step) for step in chain.steps)
        unmarked = Chain(chain.id, chain.problem, steps, separator=chain.separator)
        variants = list(prober.variants([unmarked], [PROBES["reorder"]]))
        if sum(bool(MARK.search(step)) for step in chain.steps) >= 3:
            solutions += 1
            reordered += bool(variants)
        for variant in variants:
            place = variant.step_map.index
            orders += 1
            too_early += any(place(a) > place(b) for a, b in marked_needs(chain.steps))
    return {
        "solutions": solutions,
        "reordered": reordered / solutions,
        "orders": orders,
        "too_early": too_early / orders,
    }


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, measure(path))
