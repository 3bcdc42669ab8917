import shutil

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """A browser tab. An error that its scripts do not catch fails the test."""
    page, errors = browser.new_page(viewport={"width": 900, "height": 700}), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
