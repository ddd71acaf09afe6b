"""The report in headless Chromium, with the network off."""

from contextlib import contextmanager
from itertools import pairwise

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from graphtide.connectors import simulation
from graphtide.connectors.report import Report
from graphtide.core.generators.planted import Change, Plan, generate
from graphtide.stream.tracker import Tracker
from support import needs, oracle

MARKUP = ["<script>", "</script><script>document.title='run'</script>", "<img src=x>", "<a href=x>%{y}</a>&amp;"]
STORY = Plan(nodes=240, communities=6, degree=16, windows=30, changes=(Change(10, "merge"), Change(20, "birth")))
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = needs.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@contextmanager
def opened(browser, report, folder):
    """Fails if the page complains, or asks for anything but itself."""
    report.write(file := folder / "report.html")
    with browser.new_context(offline=True, timezone_id="America/Denver") as context:
        page, trouble = context.new_page(), []
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url != file.as_uri() and trouble.append(request.url))
        page.goto(file.as_uri())
        yield page
        assert not trouble


def draw_all(page):
    charts = page.locator("main:visible .chart").all()
    for chart in charts:
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".main-svg").first).to_be_visible()
    return len(charts)


@pytest.fixture(scope="module")
def story():
    """Members of the merge, the seeds, the graph and the title all have names that look like HTML."""
    merged = next(step.transition.members for step in generate(STORY) if step.transition)
    names = dict(zip(simulation.names(merged[[0, 1, -2, -1]]), MARKUP, strict=True))
    edges = pl.concat(simulation.batches(STORY)).with_columns(pl.col("source", "target").replace(names))
    both = pl.concat([edges.with_columns(graph=pl.lit(graph)) for graph in MARKUP[1:3]]).sort("time", "graph")
    tracker, report = Tracker("1h", seeds=MARKUP), Report(MARKUP[1])
    for outcome in tracker.feed(both).outcomes + tracker.finish().outcomes:
        report.add(outcome)
    return report


def test_every_chart_is_drawn_and_names_stay_text(browser, story, tmp_path):
    with opened(browser, story, tmp_path) as page:
        assert draw_all(page) == 6
        expect(page.locator("h1")).to_have_text(MARKUP[1])
        legend = page.locator("main:visible [data-figure=seeds] .legendtext").all_text_contents()
        assert {MARKUP[0], MARKUP[2], MARKUP[3]} < set(legend)
        for name in MARKUP:
            page.locator("main:visible input").fill(name)
            expect(page.locator("main:visible .found")).to_contain_text(f"{name} was in c")
            expect(page.locator("main:visible").get_by_text(f"History of {name}", exact=True)).to_be_visible()
        page.locator("#graph").select_option(MARKUP[2])
        assert draw_all(page) == 6
        assert page.title() == f"{MARKUP[1]} · graphtide"
        assert (page.locator("script").count(), page.locator("img, svg a").count()) == (3, 0)


def test_a_reader_can_go_from_the_chart_to_a_change_and_follow_a_node(browser, story, tmp_path):
    with opened(browser, story, tmp_path) as page:
        view = page.locator("main:visible")
        alluvial, strength = (view.locator(f"[data-figure={name}]") for name in ("alluvial", "strength"))
        alluvial.locator(".textpoint").first.hover(force=True)
        expect(alluvial.locator(".hovertext")).to_contain_text("merged with")
        alluvial.locator(".textpoint").first.click(force=True)
        expect(page.locator("article:target h3")).to_contain_text("merged")
        expect(page.locator("article:target time")).to_have_text("2024-01-01 10:00")

        view.locator("input").fill("n24")
        expect(view.locator(".found")).to_contain_text("n24 was in")
        view.locator("input").fill("N25")
        view.locator(".found button", has_text="n250").click()
        expect(view.locator(".found")).to_contain_text("from 2024-01-01 20:00")
        page.wait_for_function(
            "chart => chart.data.at(-1).x[0].startsWith('2024-01-01 20')", arg=alluvial.element_handle()
        )
        view.locator("input").fill("nobody")
        expect(view.locator(".found")).to_contain_text("No node of that name")

        zoom = ["2024-01-01 08:00", "2024-01-01 12:00"]
        alluvial.evaluate("(chart, range) => void Plotly.relayout(chart, {'xaxis.range': range})", zoom)
        page.wait_for_function(
            "chart => chart.layout?.xaxis.range[1] == '2024-01-01 12:00'", arg=strength.element_handle()
        )


def test_five_hundred_communities_over_a_thousand_windows_stay_readable(browser, tmp_path):
    report = Report()
    for outcome in oracle.outcomes(Plan(nodes=5000, communities=500, degree=0.5, windows=1000, change_every=20)):
        report.add(outcome)
    with opened(browser, report, tmp_path) as page:
        chart = page.locator("[data-figure=alluvial]")
        expect(chart.locator(".ytick").last).to_contain_text("others")
        tops = sorted(tick.bounding_box()["y"] for tick in chart.locator(".ytick").all())
        assert min(lower - upper for upper, lower in pairwise(tops)) >= 13
        assert chart.bounding_box()["height"] < 1100
        page.locator("article").last.scroll_into_view_if_needed()
        expect(page.locator("article").last.locator(".point").first).to_be_visible()
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
