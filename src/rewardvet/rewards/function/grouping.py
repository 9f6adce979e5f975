"""Finds out whether a function that takes lists compares the responses in them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from rewardvet.chain import Chain
from rewardvet.rewards.calls import group_key

Scorer = Callable[[Sequence[Chain]], list[float | None]]

_SAMPLE = 8
_TELLING_TRIALS = 3  # in which the scores differ from one another
_MOST_TRIALS = 24
_CLOSE = 1e-3  # a model's arithmetic in another order is no comparison


class Grouping:
    """`grouped` is None until a few groups have been scored both whole and piecemeal."""

    def __init__(self, score: Scorer, grouped: bool | None) -> None:
        self.grouped = grouped
        self._score = score
        self._tried: set[Hashable] = set()
        self._trials = self._telling = 0

    def find(self, chains: Sequence[Chain]) -> None:
        for count, sample in enumerate(self._samples(chains)):
            if self.grouped is not None or count == _TELLING_TRIALS:
                return
            self._try(sample)

    def _samples(self, chains: Sequence[Chain]) -> Iterator[list[Chain]]:
        groups: dict[Hashable, list[Chain]] = {}
        for chain in chains:
            groups.setdefault(group_key(chain), list(chain.siblings)).append(chain)
        # Repeats stay in, for a function that pays for variety, but a chain is there only once.
        samples = [list({(c.id, c.response): c for c in g}.values()) for g in groups.values()]
        samples.sort(key=lambda sample: -len({len(chain.response) for chain in sample}))
        if samples and len(samples[0]) == 1:
            samples = [[sample[0] for sample in samples]]
        for sample in samples:
            mark = sample[0].problem, min(len(sample), _SAMPLE)
            if mark not in self._tried:
                self._tried.add(mark)
                yield sample[:_SAMPLE] if len(sample) > 1 else [*sample, *_longer(sample[0])]

    def _try(self, sample: list[Chain]) -> None:
        together = self._score(sample)
        ranked = sorted((value, n) for n, value in enumerate(together) if value is not None)
        if not ranked:
            return
        lowest, best = ranked[0], ranked[-1]
        # The runner-up is there for a bonus among right answers.
        places = dict.fromkeys(n for _, n in (best, lowest, *ranked[-2:]))
        differs = any(not _alike(self._score([sample[n]])[0], together[n]) for n in places)
        if not differs and best[0] > lowest[0] == ranked[-2][0]:
            # Such a bonus does not show in a lone right answer, so that is given company.
            joined = self._score([*sample, *_longer(sample[best[1]])])[best[1]]
            differs = joined is not None and not _alike(joined, best[0])
        if differs and self._score(sample) == together and self._is_steady(sample[best[1]]):
            self.grouped = True
            return
        self._trials += 1
        self._telling += best[0] > lowest[0]
        if self._telling >= _TELLING_TRIALS or self._trials >= _MOST_TRIALS:
            self.grouped = False

    def _is_steady(self, chain: Chain) -> bool:
        """A random function differs from itself, which is no comparison either."""
        return self._score([chain]) == self._score([chain])


def _alike(alone: float | None, together: float | None) -> bool:
    if alone is None or together is None:
        return False
    return abs(alone - together) <= _CLOSE * max(abs(alone), abs(together))


def _longer(chain: Chain) -> list[Chain]:
    """Copies with more characters and with more words, which are likely to be as right."""
    texts = [chain.response + " " * 20, chain.response.replace(" ", " and so ", 1)]
    return [replace(chain, response=text, built=True) for text in texts]
