"""What it costs to call an instant function: loading it, and the time a chain.

python benchmarks/function_calls.py
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rewardvet import ModelOptions
from rewardvet.domains.math.generator import generate
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains

SOURCE = """
def single(response, reference):
    return float(reference in response)

def lists(completions, reference, **kwargs):
    return [float(answer in text) for text, answer in zip(completions, reference)]
"""
BATCH, CALLS, REPEATS = 1000, 13_000, 5


def main() -> None:
    sources = [replace(chain, row=chain.own_row()) for chain in generate(200)]
    copies = -(-CALLS // len(sources))
    chains = [replace(c, response=f"{c.response} {n}") for c in sources for n in range(copies)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "reward.py")
        file.write_text(SOURCE)
        started = time.perf_counter()
        load_reward(f"python:{file}:single")
        print(f"First load: {time.perf_counter() - started:.2f} s")
        for name in ("single", "lists"):
            fresh, cached = [], []
            for repeat in range(REPEATS):
                options = ModelOptions(cache=Path(folder, f"{name}-{repeat}.sqlite"))
                reward = load_reward(f"python:{file}:{name}", options)
                for times in (fresh, cached):
                    started = time.perf_counter()
                    for start in range(0, CALLS, BATCH):
                        score_chains(reward, chains[start : start + BATCH], label=None)
                    times.append(1e6 * (time.perf_counter() - started) / CALLS)
            print(f"{name}: {min(fresh):.0f} µs a chain fresh, {min(cached):.0f} from the cache")


if __name__ == "__main__":
    main()
