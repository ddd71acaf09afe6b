"""The report, with the network off, and the live page, in Chromium."""

import csv
from collections import Counter
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from graphtide.connectors.report import Report
from support.browser import browser, names, opened  # noqa: F401
from support.story import HOSTILE, OTHER_GRAPH, first, listed, story, tracked, window_of

HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    story().result.write_report(path := tmp_path_factory.mktemp("report") / "report.html", HOSTILE[0])
    return path.as_uri()


@pytest.fixture(params=["report", "live"])
def url(request, report, served):
    return report if request.param == "report" else f"{served(tracked()).url}/"


@pytest.fixture
def visit(request):
    return lambda url, **options: opened(request.getfixturevalue("browser"), url, **options)


def place(**parts):
    return "#" + urlencode({"graph": "default"} | parts)


def clock(time):
    return f"{time + 9 * HOUR:%Y-%m-%d %H:%M}"


def test_every_figure_and_date_is_that_of_the_events(visit, url):
    result, merge = story().result, first("community.merge")
    events = {each.id: each for each in result.event_objects if each.graph == "default"}
    counts = Counter(each.type for each in events.values())
    with visit(url + place()) as page:
        expect(page.locator(".lead")).to_have_text(
            f"{story().edges.filter(graph='default').height:,} edge events in 30 windows of 1h, from 2024-01-01 09:00"
            f" to 2024-01-02 15:00 (Asia/Tokyo). Found: {counts['phase.change']} phase changes,"
            f" {counts['community.birth']} births, 1 merge and 1 ring."
        )
        last = result.communities.filter(step=29)
        expect(page.locator(".now")).to_contain_text(f"{last.height} communities hold {last['size'].sum()} nodes")
        cards = page.locator(".card").evaluate_all("all => all.map(a => [a.hash.split('=').pop(), a.innerText])")
        assert {events[id].type for id, _ in cards} >= {"phase.change", "community.merge", "community.birth"}
        assert events[cards[-1][0]].type.startswith("ring.")
        for id, text in cards:
            assert f"window of {clock(events[id].window_start)}" in text
            assert not hasattr(events[id], "score") or abs(float(text.split()[1]) - events[id].score) < 0.06
        rows = [text.split("\t") for text in page.locator("[data-list=communities] tbody tr").all_inner_texts()]
        assert {row[0]: int(row[1]) for row in rows} == dict(last[:, 3:5].rows())

        page.get_by_text("Spectral density").click()
        expect(page.locator("details .legend a")).to_have_count(last.height)

        page.locator(f".card[href$='{merge.id}']").click()
        for community in merge.community, *merge.absorbed:
            assert set(names(page, f"before {community}")) == listed(community, merge.changed_at - HOUR)
        after = names(page, f"after {merge.community}")
        assert set(after) == listed(merge.community, merge.window_start) and len(after) == merge.size
        expect(page.locator("[data-side=after] h2")).to_contain_text(clock(merge.time))
        assert page.locator(".tie[marker-end]").count() == 300
        with page.expect_download() as download:
            page.get_by_text("Download as CSV").click()
        saved = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert {row["node"] for row in saved if row["after"] == merge.community} == set(after) - {"=1+1"} | {"'=1+1"}


def test_names_stay_text_and_every_case_has_an_address(visit, url):
    with visit(url + place()) as page:
        for name in HOSTILE:
            page.get_by_label("Find a node").fill(f" {name} ")
            page.keyboard.press("Enter")
            expect(page.locator("main h2").first).to_have_text(name)
        page.locator(".lead a").first.click()
        expect(page.locator("main h2").first).to_contain_text("Community c")
        page.get_by_label("Find a node").fill("N")
        page.keyboard.press("Enter")
        matches = {name for name in story().edges.unpivot(["source", "target"])["value"] if "n" in name}
        expect(page.locator("[data-list=found]")).to_contain_text(f"100 of {len(matches)}")

        page.locator("#graphs select").select_option(OTHER_GRAPH)
        expect(page.locator(".lead")).to_contain_text("in 8 windows")
        page.reload()
        expect(page.locator(".lead")).to_contain_text("in 8 windows")
        expect(page.locator("#graphs select")).to_have_value(OTHER_GRAPH)
        page.go_back()
        expect(page.locator("main h2").first).to_contain_text("nodes match")
        expect(page.locator("#graphs select")).to_have_value("default")
        page.goto(url + place(community=f"seed:{HOSTILE[1]}"))
        expect(page.locator("main h2").first).to_have_text(f"The community around {HOSTILE[1]}")
        assert (
            page.title().endswith(f"{HOSTILE[0]} · graphtide") and not page.locator("img, main i, main script").count()
        )
        page.goto(url + place(node="nobody"))
        expect(page.locator(".problem")).to_contain_text("nobody")


def test_a_phone_in_the_dark_and_a_keyboard(visit, url):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "color_scheme": "dark"}
    with visit(url + place(), **phone) as page:
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
        chart = page.locator(".chart")
        whole = chart.locator(".tick").all_text_contents()
        chart.press("+")
        assert chart.locator(".tick").all_text_contents() != whole
        chart.press("0")
        chart.evaluate("chart => chart.scrollIntoView()")
        top = page.evaluate("scrollY")
        finger = page.context.new_cdp_session(page)
        for kind, heights in [
            ("touchStart", [40]),
            *(("touchMove", [y]) for y in range(60, 200, 20)),
            ("touchEnd", []),
        ]:
            finger.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y} for y in heights]}
            )
        for _ in range(600):
            if page.evaluate("() => new Promise(done => requestAnimationFrame(() => done(scrollY)))") < top:
                break
        assert page.evaluate("scrollY") < top and chart.locator(".tick").all_text_contents() == whole

        views = [
            ({}, "Through time"),
            ({"event": first("phase.change").id}, "Who moved"),
            ({"node": HOSTILE[0]}, "Latest moves"),
        ]
        for parts, heading in [*views, ({"community": "ring:r1"}, "hold it together")]:
            page.goto(url + place(**parts))
            expect(page.locator("h2", has_text=heading)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_live_page_asks_for_the_token_and_follows_the_stream(visit, served):
    server = served(tracker := tracked(until=8), token="a-token-of-enough-length")
    with visit(f"{server.url}/{place()}") as page:
        page.get_by_label("Token").fill("a-token-of-enough-length")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Nothing has changed.")).to_be_visible()
        tracker.update(story().edges.filter(window_of() > 8))
        expect(page.locator(".card", has_text="merged with")).to_be_visible()
        server.close()
        expect(page.locator("#status")).to_contain_text("Not connected")


def test_an_empty_report_says_so(visit, tmp_path):
    Report("Nothing").write(tmp_path / "empty.html")
    with visit((tmp_path / "empty.html").as_uri()) as page:
        expect(page.locator("main")).to_contain_text("No window closed")
