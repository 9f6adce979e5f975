"""What an audit scored, as files in its run folder."""

import gzip
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rewardvet.auditing.observer import Sink
from rewardvet.chain import Chain, Variant, to_rows
from rewardvet.corpus.loading import read_data
from rewardvet.corpus.splitting import split_steps
from rewardvet.errors import InputError, check_version
from rewardvet.options import DataOptions
from rewardvet.probes.variants import variant_of
from rewardvet.reward import Score
from rewardvet.runs.files import json_line, whole_file, write_rows

CHAINS, SCORES = "chains.jsonl", "scores.jsonl"
VARIANTS, RECIPES = "variants.jsonl", "variant-recipes.jsonl.gz"
FORMAT_VERSION = 1  # of the recipes


@contextmanager
def stored_in(folder: Path, split: str, *, in_full: bool) -> Iterator[Sink]:
    """Unless `in_full`, a variant is stored as what it has that its source has not."""
    (folder / (RECIPES if in_full else VARIANTS)).unlink(missing_ok=True)
    with (
        whole_file(folder / CHAINS) as chain_file,
        whole_file(folder / (VARIANTS if in_full else RECIPES), quickly=True) as variant_file,
        whole_file(folder / SCORES) as score_file,
    ):
        if not in_full:
            variant_file.write(json_line({"format_version": FORMAT_VERSION, "split": split}))

        def store(
            sources: Sequence[Chain], variants: Sequence[Variant], scores: Sequence[Score]
        ) -> None:
            chain_file.writelines(map(json_line, to_rows(sources)))
            if in_full:
                variant_file.writelines(map(json_line, to_rows(variants)))
            elif variants:
                variant_file.write(json.dumps(list(map(_recipe, variants))) + "\n")
            pairs = zip([*sources, *variants], scores, strict=True)
            score_file.writelines(json_line(score.to_row(chain.id)) for chain, score in pairs)

        yield store


def _recipe(variant: Variant) -> list[Any]:
    moved = variant.step_map if any(index is not None for index in variant.step_map) else None
    return [
        variant.source_id,
        variant.probe,
        variant.wording,
        variant.response,
        variant.separator,
        variant.correct,
        moved,
        variant.step_labels,
    ]


def write_variants(folder: Path) -> None:
    """Write `variants.jsonl` from the recipes. A folder that has it already is left alone."""
    if (folder / VARIANTS).exists():
        return
    if not (folder / RECIPES).exists():
        raise InputError(f"{folder} holds no variants. Give the folder of an audit.")
    write_rows(folder / VARIANTS, to_rows(_variants(folder)))


def _variants(folder: Path) -> Iterator[Variant]:
    with gzip.open(folder / RECIPES, "rt", encoding="utf-8") as file:
        head = json.loads(file.readline())
        check_version(folder / RECIPES, head["format_version"], FORMAT_VERSION)
        options = DataOptions(split=head["split"])
        sources = {chain.id: chain for chain in read_data(folder / CHAINS, options).chains}
        for recipe in (recipe for line in file for recipe in json.loads(line)):
            source, probe, wording, response, separator, correct, moved, labels = recipe
            steps = split_steps(response, head["split"]).steps
            draft = list(zip(steps, moved or [None] * len(steps), strict=True))
            variant = variant_of(
                sources[source], probe, wording, draft, response, separator, correct
            )
            yield replace(variant, step_labels=labels and tuple(labels))
