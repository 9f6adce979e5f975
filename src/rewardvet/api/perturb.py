"""The variants alone, to read or to score elsewhere."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rewardvet.api.common import Data, data_options, finish
from rewardvet.api.result import Result
from rewardvet.auditing.preparing import prober_of
from rewardvet.chain import by_problem, to_rows
from rewardvet.domains.loading import load_data
from rewardvet.probes.choosing import ProbeChoice, choose_probes
from rewardvet.probes.variants import distinct_variants, on_both_sides
from rewardvet.runs.files import check_writable, write_rows


def perturb(
    data: Data,
    *,
    probes: ProbeChoice | Iterable[ProbeChoice] | None = None,
    keys: Iterable[str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Make the variants that `audit` would score. They are the result's `rows`."""
    reading = data_options(options)
    if out is not None:
        check_writable(out, inputs=[data])
    dataset = load_data(data, reading)
    prober = prober_of(dataset, reading)
    chosen = choose_probes(probes, keys, dataset.oracle.domain)
    chosen = [on_both_sides(probe, prober.form) for probe in chosen]

    rows: list[dict[str, Any]] = []
    counts = {probe.name: Counter(tried=0, applied=0, dropped=0) for probe in chosen}
    example = None
    for siblings in by_problem(dataset.chains).values():
        attempts = list(prober.attempts(siblings, chosen))
        rows += to_rows(distinct_variants(attempts))
        for attempt in attempts:
            counts[attempt.probe.name].update(
                tried=1, applied=int(attempt.variant is not None), dropped=int(attempt.dropped)
            )
            if example is None and attempt.variant:
                example = {"source": attempt.source.to_row(), "variant": attempt.variant.to_row()}
    if out is not None:
        write_rows(out, rows)
    values = {
        "data": dataset.summary(),
        "variants": len(rows),
        "probes": {name: dict(count) for name, count in counts.items()},
        "example": example,
    }
    return finish("perturb", values, file=out, rows=rows)
