import pytest

from rewardvet.reporting import html


@pytest.fixture(autouse=True)
def plain_plots(request, monkeypatch):
    """Drawing plots is most of a small run's time, so only the tests of pages do it."""
    if "test_pages" not in request.node.nodeid:
        monkeypatch.setattr(html, "_svg", lambda plot: "")
