from functools import cache

import pytest

from tests.rewards.formats.families import FAMILIES


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """The tiny checkpoint of a family, built once."""
    return cache(lambda name: FAMILIES[name].build(tmp_path_factory.mktemp("checkpoint")))
