"""The demo as a user starts it, and a real Chromium that can reach only this machine."""

import shutil
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.processes import run_demo

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
]
PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`handsell demo`, with settings around it that it must not use. Any origin may call it."""
    folder = tmp_path_factory.mktemp("demo")
    own_store = f"sqlite:///{folder / 'own.db'}"
    with (
        run_demo(folder, database_url=own_store, browser__origins='["*"]') as (url, printed),
        httpx.Client(base_url=url, headers={"X-API-Key": "demo"}, timeout=60) as http,
    ):
        yield SimpleNamespace(folder=folder, url=url, printed=printed, http=http)


@pytest.fixture(scope="module")  # Playwright holds an event loop, which other modules must not meet
def browser():
    if not CHROMIUM:
        pytest.skip("there is no `chromium` on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A fresh profile. A script error, a dialog or a breach of the page's policy fails the test."""
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        faults = []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield context.new_page()
    assert not faults
