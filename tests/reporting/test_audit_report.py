"""The report in a real browser, with hostile text in every field that a user or model fills."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import rewardvet
from rewardvet.domains.math.generator import generate
from rewardvet.reporting.page import page_of
from rewardvet.reporting.terminal import show
from tests.auditing.planted import checks_each_step

HOSTILE = "<script>document.title='hacked'</script><img src=x>[bold]\x1b[2J $\\frac{$ @all"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    chains = [
        replace(
            c,
            problem=f"{c.problem} {HOSTILE}",
            steps=(f"{HOSTILE} {'w' * 200}", *c.steps),
            response="",
            step_labels=None,
        )
        for c in generate(30)
    ]

    def reward(steps):
        return [1.0] if list(steps) == [HOSTILE] else checks_each_step(steps)

    probes = ["pad", "reorder", "confidence", "unfinished"]
    out = tmp_path_factory.mktemp("run")
    return rewardvet.audit(reward, chains, probes=probes, keys=[HOSTILE], aggregate="mean", out=out)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, result, **options):
    page = browser.new_page(**options)
    page.requested = []
    page.on("request", lambda request: page.requested.append(request.url))
    page.goto((result.path / "report.html").as_uri())
    return page


def test_the_report_is_whole_offline_and_text_stays_text(browser, result):
    page = opened(browser, result)
    assert len(page.requested) == 1
    assert page.locator("script, img").count() == 0
    assert page.locator(".card strong").all_inner_texts() == ["FAIL", "FAIL"]
    text = page.locator("main").inner_text()
    for expected in ("<script>document.title", "Reliability", "Aggregations side by side"):
        assert expected in text
    assert page.locator(".steps:visible .step.warn").count() > 0
    assert page.locator(".intervals:visible circle").count() >= 10


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_spills_sideways(browser, result, width):
    page = opened(browser, result, viewport={"width": width, "height": 800})
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_plots_follow_the_theme(browser, result):
    colours = [
        opened(browser, result, color_scheme=scheme).evaluate(
            "[getComputedStyle(document.body).backgroundColor,"
            " getComputedStyle(document.querySelector('figure > svg text')).fill]"
        )
        for scheme in ("light", "dark")
    ]
    assert all(light != dark for light, dark in zip(*colours, strict=True))


def test_the_terminal_and_markdown_keep_text_inert(result, capsys):
    show(page_of(result))
    out = capsys.readouterr().out
    assert "[bold]" in out
    assert "\x1b" not in out
    markdown = result.to_markdown()
    assert "\\<script\\>" in markdown
    assert "<script>" not in markdown


def test_a_report_with_no_rates_has_no_section_for_them(result):
    lone = rewardvet.audit(lambda response: len(response), generate(6)[::4], probes="pad")
    pages = [(each.path / "report.html").read_text() for each in (result, lone)]
    assert ["Every changed decision" in page for page in pages] == [True, False]


def test_a_result_suits_a_notebook(result):
    frame = result.to_frame().set_index("measure")
    assert (
        frame.loc["probes.pad.promotion_rate", "value"]
        == result["probes"]["pad"]["promotion_rate"]["value"]
    )
    assert result._repr_html_().startswith("<iframe sandbox")
