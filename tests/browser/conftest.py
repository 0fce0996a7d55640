"""Chromium against one real `sixlayer serve`. Any script error or CSP violation fails a test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import Site, program

expect.set_options(timeout=30_000)
# Without a GPU, Chromium would emulate one to draw every frame.
OPTIONS = ["--disable-quic", "--disable-gpu", "--disable-software-rasterizer"]


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    with site.serving():
        yield site


# Not for the whole session: while Playwright's event loop runs, Django refuses database calls.
@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium-headless-shell", "chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OPTIONS)


@pytest.fixture(scope="package")
def session(site, browser):
    page = browser.new_page()
    page.goto(site.link_for("alice", "gpu-ops"))
    page.get_by_role("button", name="Sign in as alice").click()
    page.wait_for_url(f"{site.url}/")
    return page.context.storage_state()


@pytest.fixture
def new_page(site, browser, session):
    pages, problems = [], []

    def note(message):
        if message.type == "error" and "Content Security Policy" in message.text:
            problems.append(message.text)

    def open_page(**options):
        page = browser.new_page(**{"base_url": site.url, "storage_state": session, **options})
        page.on("console", note)
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(site.url) or problems.append(sent.url))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page(permissions=["clipboard-read", "clipboard-write"])
