import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import require
from tests.support.network import PATIENCE_S

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    require(chromium := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        policy = "--autoplay-policy=document-user-activation-required"
        yield playwright.chromium.launch(executable_path=chromium, args=[policy, "--disable-gpu"])


@pytest.fixture
def page(browser):
    """No script may fail, break the security policy or ask another host for anything."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB")
    context.set_default_timeout(1000 * PATIENCE_S)
    page, wrongs = context.new_page(), []
    page.on("pageerror", lambda error: wrongs.append(error.stack))
    page.on("console", lambda said: "Content Security" in said.text and wrongs.append(said.text))
    page.on("request", lambda asked: "//127.0.0.1:" in asked.url or wrongs.append(asked.url))
    page.on("dialog", lambda d: d.accept() if d.type == "confirm" else wrongs.append(d.message))
    yield page
    context.close()
    assert wrongs == []
