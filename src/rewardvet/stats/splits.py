"""Splits by group, so that no problem is on both sides."""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from rewardvet.chain import ChainT


def stable_hash(*parts: object) -> int:
    """A 64-bit hash that is the same in every process, for seeds and draws."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def split_by_group(
    chains: Iterable[ChainT], shares: Sequence[float], *, seed: int = 0
) -> list[list[ChainT]]:
    """Deal whole groups into parts, in proportion to `shares`. Equal shares give folds."""
    chains = list(chains)
    groups = sorted({chain.group for chain in chains}, key=lambda g: stable_hash("split", seed, g))
    ends = [round(len(groups) * end / sum(shares)) for end in itertools.accumulate(shares)]
    part_of = {
        group: part
        for part, (start, end) in enumerate(itertools.pairwise([0, *ends]))
        for group in groups[start:end]
    }
    parts: list[list[ChainT]] = [[] for _ in shares]
    for chain in chains:
        parts[part_of[chain.group]].append(chain)
    return parts
