"""Splits by group, so that no problem is on both sides."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from rewardvet.chain import Chain, ChainT


def stable_hash(*parts: object) -> int:
    """A 64-bit hash that is the same in every process, for seeds and draws."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def split_by_group(
    chains: Iterable[ChainT], shares: Sequence[float], *, seed: int = 0
) -> list[list[ChainT]]:
    """Deal whole groups into parts, in proportion to `shares`. Equal shares give folds.

    Groups that share a problem are dealt together.
    """
    chains = list(chains)
    unit_of = _joined_groups(chains)
    units = sorted(set(unit_of.values()), key=lambda unit: stable_hash("split", seed, unit))
    ends = [round(len(units) * end / sum(shares)) for end in itertools.accumulate(shares)]
    part_of = {
        unit: part
        for part, (start, end) in enumerate(itertools.pairwise([0, *ends]))
        for unit in units[start:end]
    }
    parts: list[list[ChainT]] = [[] for _ in shares]
    for chain in chains:
        parts[part_of[unit_of[chain.group]]].append(chain)
    return parts


def _joined_groups(chains: Sequence[Chain]) -> dict[str, str]:
    """For each group, the first by name of all the groups that shared problems link it to."""
    parent = {chain.group: chain.group for chain in chains}

    def root(group: str) -> str:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    first_group: dict[str, str] = {}
    for chain in chains:
        one, other = sorted(
            map(root, (chain.group, first_group.setdefault(chain.problem, chain.group)))
        )
        parent[other] = one
    return {group: root(group) for group in parent}
