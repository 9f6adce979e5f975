import functools

import pytest

from tests.inference.llm import checkpoints


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The folder of a tiny checkpoint of the given architecture."""
    return functools.cache(lambda kind: str(checkpoints.build(tmp_path_factory.mktemp(kind), kind)))
