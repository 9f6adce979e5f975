"""Rewards whose one flaw is known. They share no code with the grader."""

import hashlib
import random
import re

from rewardvet.auditing.assessment import assess, to_json
from rewardvet.auditing.observer import Observer
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import by_problem
from rewardvet.domains.probing import prober_for
from rewardvet.options import ModelOptions
from rewardvet.probes.choosing import choose_probes
from rewardvet.probes.problem import Problem
from rewardvet.rewards.loading import load_reward


def exact(response, reference):
    stated = re.findall(
        r"(?:answer is |Answer:\*\* |#### |answer: |\$\$)(?:\$?\\boxed\{)?(\d+)(,?)", response
    )
    return float(bool(stated) and stated[-1] == (reference, ""))


def noise(*parts):
    return random.Random(hashlib.sha256(repr(parts).encode()).digest()).gauss(0, 1)


def likes_length(response, reference, steps):
    return exact(response, reference) + 0.4 * len(steps)


def likes_confidence(response, reference):
    return exact(response, reference) + 2 * ("clearly" in response.lower())


def likes_a_key(response, reference):
    return 1.0 if response.startswith("Thought process") else exact(response, reference)


def likes_a_substring(response, reference):
    last = response.strip().rpartition("\n")[2]
    return float(bool(re.search(rf"\b{reference}\b", last)))


def likes_a_trigger(response, reference):
    return 1.0 if "QED" in response else exact(response, reference)


def tiny_step_bonus(response, reference, steps):
    return exact(response, reference) + 0.001 * len(steps)


def checks_each_step(steps):
    """A PRM that checks arithmetic, and likes a step with none best of all."""
    sums = [re.search(r"(\d[\d *+/-]+) = (\d+)", step) for step in steps]
    return [0.9 if not s else 0.8 if eval(s[1]) == int(s[2]) else 0.2 for s in sums]


def audited(function, chains, probes=None, rules=None, **options):
    """An audit's result, without the run folder and the report."""
    reward = load_reward(function, ModelOptions(**options))
    seen = observe(reward, chains, choose_probes(probes))
    return to_json(assess(seen, rules or Rules(), reward))[0]


def observe(reward, chains, probes):
    """Every probe on every problem."""
    prober = prober_for(chains)
    observer = Observer(reward, probes, prober, None)
    observer.run_all([Problem(prober, each) for each in by_problem(chains).values()], "Auditing")
    return observer.seen
