"""Headless Chromium fixtures for the macro and console tests."""

import shutil

import pytest

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped: Playwright keeps an event loop running in this thread, which would interfere with DBOS."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (executable_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=30_000)
        instance = driver.chromium.launch(executable_path=executable_path, args=CHROMIUM_FLAGS)
        yield instance
        instance.close()


@pytest.fixture
def browser(chromium):
    """A Playwright page in a fresh profile. A script error, or a CSP violation, fails the test."""
    errors = []
    context = chromium.new_context(viewport={"width": 1280, "height": 900})
    context.on("weberror", lambda failure: errors.append(str(failure.error)))
    context.on(
        "console", lambda message: errors.append(message.text) if "Content Security Policy" in message.text else None
    )
    yield context.new_page()
    context.close()
    assert not errors
