"""`rewardvet serve` under load, against `rewardvet score` on the same chains.

Each client sends one rollout a request to /get_reward, as OpenRLHF does. Neither side's time
includes loading the model, and the cache is off. It takes about a minute on two cores.

    python benchmarks/serving.py
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from rewardvet.api.score import score
from rewardvet.domains.math.generator import generate
from rewardvet.options import ModelOptions
from rewardvet.rewards.loading import load_reward

TARGET = 0.8
TOLERANCE = 1e-4


def offline(model, chains):
    reward = load_reward(model, ModelOptions(cache=False, trust=True))
    reward.score(generate(1, seed=1))
    started = time.perf_counter()
    rows = list(score(reward, chains, cache=False).rows)
    return [row["score"] for row in rows], time.perf_counter() - started


def served(address, chains, clients):
    own = threading.local()

    def ask(chain):
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(address, timeout=180)
        prompt = f"<|im_start|>user\n{chain.problem}<|im_end|>\n<|im_start|>assistant\n"
        query = f"{prompt}{chain.response}<|im_end|>"
        body = json.dumps({"query": [query], "prompts": [prompt], "labels": [chain.reference]})
        try:
            own.connection.request(
                "POST", "/get_reward", body, {"Content-Type": "application/json"}
            )
            return json.load(own.connection.getresponse())["rewards"][0]
        except (OSError, http.client.HTTPException, KeyError, ValueError):
            del own.connection
            return None

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(ask, chains)), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="likelihood:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--problems", type=int, default=48)
    parser.add_argument("--clients", type=int, default=32)
    arguments = parser.parse_args()
    chains = generate(arguments.problems, difficulty="easy")

    expected, offline_seconds = offline(arguments.model, chains)
    command = [sys.executable, "-c", "from rewardvet.cli.app import main; main()", "serve"]
    command += [arguments.model, "--port", "0", "--trust", "--json"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as server:
        try:
            lines = (re.search(r"Serving .* at http://(\S+)", line) for line in server.stderr)
            found, seconds = served(next(filter(None, lines))[1], chains, arguments.clients)
        finally:
            server.terminate()
        batches = json.loads(server.communicate()[0])["batches"]

    lost = found.count(None)
    gap = max(abs(a - b) for a, b in zip(found, expected, strict=True) if a is not None)
    share = offline_seconds / seconds
    print("| Requests | Lost | Batches | Largest difference | score | serve | Share |")
    print("|---|---|---|---|---|---|---|")
    print(
        f"| {len(chains)} | {lost} | {batches} | {gap:.1e} | {len(chains) / offline_seconds:.1f}/s "
        f"| {len(chains) / seconds:.1f}/s | {share:.0%} |"
    )
    return 0 if lost == 0 and gap <= TOLERANCE and share >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
