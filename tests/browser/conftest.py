import os

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.lab import Lab, launch_chromium, serve


# Not for the session: Playwright's event loop would stay in the way of later tests that need their own.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright, pytest.fail if os.environ.get("CI") else pytest.skip)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1400, "height": 1000})
    yield context.new_page()
    context.close()


@pytest.fixture
def lab(page, server):
    tab = Lab(page, server)
    yield tab
    tab.end_kernels()
    assert [error for error in tab.errors if "tapemagic" in error or "blob:" in error] == []
