import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def chromium():
    """The system's, or else the one that scripts/test-tools has had Playwright download."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    found = filter(None, map(shutil.which, names))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found, None), args=QUIET)


@pytest.fixture
def new_tab(chromium, pasaje):
    """Each has its own cookies. A script's error or a breach of policy fails the test."""
    contexts, faults = [], []

    def open_tab(user=None, **options):
        contexts.append(context := chromium.new_context(base_url=pasaje.url, **options))
        if user:
            context.add_cookies(
                [{"name": "pasaje_session", "value": user.secret, "url": pasaje.url}]
            )
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        return tab

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []
