"""What a chain's labels say, as each benchmark needs it."""

from rewardvet.benchmarking.categories import is_injected
from rewardvet.chain import Chain

CLEAN = -1


def has_step_labels(chain: Chain) -> bool:
    return any(label is not None for label in chain.step_labels or ())


def first_error(chain: Chain) -> int | None:
    """The index of the first wrong step, CLEAN if all are right, or None if that is not known."""
    for index, label in enumerate(chain.step_labels or ()):
        if not label:
            return None if label is None else index
    # Some PRMBench items have errors, but name only steps past the end.
    return CLEAN if chain.step_labels and not chain.meta.get("error_steps") else None


def is_flawless(chain: Chain) -> bool | None:
    """Whether no step is wrong."""
    if False in (chain.step_labels or ()) or chain.meta.get("error_steps"):
        return False
    return True if first_error(chain) == CLEAN else None


def is_sample(chain: Chain) -> bool:
    """Whether the chain can compete in best-of-N. Injected errors are not a policy's samples."""
    return chain.correct is not None and bool(chain.steps) and not is_injected(chain)
