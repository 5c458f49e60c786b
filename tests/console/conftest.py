import contextlib
import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.console.support import FOR_A_PERSON, Operator

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_DISABLED_FEATURES = [
    # The address bar's suggestions are pages of their own, which cost each window more than the console does.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    # This list replaces Playwright's. Of that, these keep the browser steady and offline.
    "AimEnabled",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
]
_ARGUMENTS = [*_OFFLINE, "--disable-gpu", f"--disable-features={','.join(_DISABLED_FEATURES)}"]


@pytest.fixture
async def site(start_site):
    return await start_site(commands=FOR_A_PERSON)


@pytest.fixture
async def visit():
    """`await visit(site)`: someone at the console, logged in as `caller` unless that is None."""
    async with contextlib.AsyncExitStack() as exits:

        async def start(site, caller="operator"):
            operator = Operator(site)
            exits.push_async_callback(operator.http.close)
            if caller:
                await operator.log_in(site.tokens[caller])
            return operator

        yield start


@pytest.fixture
async def console(site, visit):
    return await visit(site)


@contextlib.asynccontextmanager
async def launched_browser():
    """A Chromium that reaches only loopback."""
    if (chromium := shutil.which("chromium")) is None:
        if os.getenv("CI"):
            pytest.fail("chromium is not on PATH, and CI may not skip the browser tests")
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_ARGUMENTS)
        yield browser
        await browser.close()


@pytest.fixture
async def open_tab():
    """`await open_tab(site)`: a logged-in browser. A script error, or a request elsewhere, fails the test."""
    faults = []
    async with launched_browser() as browser:

        async def start(site, token=None, **options):
            options = {"locale": "en-GB", "timezone_id": "Asia/Shanghai", "base_url": site.url, **options}
            tab = await (await browser.new_context(**options)).new_page()
            tab.on("pageerror", lambda error: faults.append(error))
            tab.on(
                "console", lambda said: "Content Security Policy" in said.text and faults.append(said.text)
            )
            tab.on(
                "request", lambda asked: asked.url.startswith((site.url, "data:")) or faults.append(asked.url)
            )
            await tab.goto(f"{site.url}/console")
            await tab.locator("[name=token]").fill(token or site.tokens["operator"])
            await tab.keyboard.press("Enter")
            await tab.wait_for_url(f"{site.url}/console")
            return tab

        yield start
    assert not faults
