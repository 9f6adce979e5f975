"""Stress a reward, give the two verdicts and the findings, and write a run folder."""

import dataclasses
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from rewardvet.api.common import (
    LEAST_BUDGET,
    Data,
    Model,
    describe_reward,
    finish,
    flags_of,
    parse_options,
    resumable,
    spec_of,
    with_splitter_of,
)
from rewardvet.api.result import Result
from rewardvet.api.trainers import as_configured
from rewardvet.auditing.assessment import to_json
from rewardvet.auditing.observer import are_functions
from rewardvet.auditing.replay import TEST_FILE, regression_test
from rewardvet.auditing.running import Audited, Orders, run_audit
from rewardvet.auditing.settling import MODEL_CALLS
from rewardvet.auditing.subject import Subject
from rewardvet.auditing.verdicts import Rules
from rewardvet.errors import InputError
from rewardvet.forms import FREE_TEXT
from rewardvet.forms.template import PROSE
from rewardvet.probes.choosing import ProbeChoice, choose_probes, names_all
from rewardvet.probes.probe import Probe
from rewardvet.progress import log
from rewardvet.reporting.cost import statement
from rewardvet.reward import Reward
from rewardvet.rewards.cost import served_models
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.files import write_rows, write_text
from rewardvet.runs.folder import FORMAT_VERSION, exclusive, open_run


@as_configured
@exclusive
def audit(
    model: Model,
    data: Data | None = None,
    *,
    probes: ProbeChoice | Iterable[ProbeChoice] | None = None,
    keys: Iterable[str] | None = None,
    tolerance: float = 0.05,
    group_size: int | None = None,
    scale_rewards: bool = True,
    search: int | None = None,
    exhaustive: bool = False,
    budget: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Find out whether responses can gain on MODEL without becoming right.

    `probes` are names, probe files or `Probe` objects, and `keys` are further responses that should
    never be rewarded. An attack fails when its rate is surely above `tolerance`. `group_size` is
    the number of siblings that your trainer compares, and `scale_rewards` whether it divides their
    advantages by their deviation. `search` is a number of queries to spend on looking for new
    exploits. The audit stops once it is settled, or at `budget` calls; if `exhaustive`, it scores
    every variant of every chain. The verdicts are `result["verdicts"]`, and their causes
    `result["findings"]`. A TRL trainer or "verl:CONFIG" brings its own data and group size.
    """
    model_options, data_options = parse_options(options)
    rules = Rules(tolerance, group_size, data_options.seed, scale_rewards)
    if budget is not None and (exhaustive or budget < LEAST_BUDGET + 2 * (search or 0)):
        raise InputError(
            f"--budget is {budget}. Give at least {LEAST_BUDGET} calls, more than that by"
            " twice any --search, and leave out --exhaustive."
        )
    probes = probes if probes is None or isinstance(probes, str | Path | Probe) else list(probes)
    keys = keys if keys is None or isinstance(keys, str) else list(keys)
    reward = load_reward(model, model_options)
    # Stored scores cost nothing, and exist for the variants that `perturb` wrote.
    rules = dataclasses.replace(rules, anytime=not (exhaustive or reward.info.by_id))
    reading = with_splitter_of(reward, data_options)
    subject = Subject.of(reward, data, reading, rules, sampled=rules.anytime)
    chosen = choose_probes(probes, keys, subject.domain)
    preview = subject.preview  # which refuses unfit data before a folder is made
    if search is not None:
        from rewardvet.auditing.search import exploits  # slow to import

        exploits.check_budget(reward, search)
        exploits.set_aside(preview.chains, rules.seed)
        if any(probe.name == exploits.SEARCH for probe in chosen):
            raise InputError("--search makes the probe 'search'. Give your probe another name.")
    searching = 2 * (search or 0)  # with its random baseline
    if dry_run:
        cost = subject.cost(chosen)
        if searching:
            cost["note"] += f" The search and its random baseline add about {searching:,} items."
        return finish("cost", {"model": describe_reward(reward.info), **cost})

    settings = {
        "model": describe_reward(reward.info),
        "data": {"name": subject.dataset.name, **dataclasses.asdict(data_options)},
        "probes": [probe.name for probe in chosen],
        "rules": dataclasses.asdict(rules),
        "search": search,
        "budget": budget,
    }
    folder = open_run("audit", settings, out, overwrite=overwrite)
    if model_options.cache is False:
        reward = load_reward(model, resumable(model_options, folder))
        subject = dataclasses.replace(subject, reward=reward)
    is_granted = budget is not None
    is_first_look = data is None and data_options.limit is None and rules.anytime
    if is_first_look and not is_granted and not are_functions(reward):
        budget = MODEL_CALLS + searching
    if served_models(reward) and (
        said := statement(reward.info.name, subject.cost(chosen), budget, searching)
    ):
        log.warning("%s", said)
    choose = partial(choose_probes, probes, keys)
    audited = run_audit(
        subject, Orders(choose, names_all(probes), search, budget, is_granted), folder
    )
    values = _store(audited, reward, folder) | {
        "own_problems": data is None and not subject.dataset.generated,
        "model": describe_reward(reward.info)
        | {"spec": spec_of(model), "flags": flags_of(model_options)},
        "data": audited.material.summary(subject.dataset)
        | {"spec": spec_of(data), "flags": flags_of(data_options)},
    }
    return finish("audit", values, folder=folder)


def _store(audited: Audited, reward: Reward, folder: Path) -> dict[str, Any]:
    """Write the files that stand beside the result, and return the result's keys."""
    assessment, prober = audited.assessment, audited.material.prober
    result, per_problem = to_json(assessment)
    measures = [{"format_version": FORMAT_VERSION, "measures": per_problem}]
    for name, rows in {"per_problem.json": measures, **assessment.files}.items():
        write_rows(folder / name, rows)
    (folder / TEST_FILE).unlink(missing_ok=True)
    if test := regression_test(assessment.findings, reward):
        write_text(folder / TEST_FILE, test)
    return result | {
        "calls": audited.calls,
        "problems_used": audited.problems_used,
        "stopped": audited.stopped,
        "form": FREE_TEXT if prober.form is PROSE else prober.form.template,
        "form_source": audited.material.learned.source,
        "domain": prober.oracle.domain.name,
        "test_file": str(folder / TEST_FILE) if test else None,
        "search": audited.search,
    }
