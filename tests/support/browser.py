"""Headless Chromium."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support import needs

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = needs.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@contextmanager
def opened(browser, url, **options):
    """Fails if the page's script complains, or the page asks for anything from elsewhere."""
    home = ("blob:", url.partition("#")[0])
    with browser.new_context(offline=url.startswith("file:"), timezone_id="America/Denver", **options) as context:
        page, trouble = context.new_page(), []
        page.set_default_timeout(60_000)

        def heard(message):
            if message.type in ("error", "warning") and "Failed to load resource" not in message.text:
                trouble.append(message.text)

        page.on("console", heard)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(home) or trouble.append(request.url))
        page.goto(url)
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        try:
            yield page
        finally:
            assert not trouble


def names(page, key):
    """Of one list on the page."""
    found = page.locator(f'[data-list="{key}"] a')
    expect(found.first).to_be_visible()
    return found.all_text_contents()
