"""Browsers for the tests of pages. A test that takes `page` runs in each of them."""

import os
import shutil

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FLAGS += ["--enable-unsafe-swiftshader", "--force-color-profile=srgb"]  # WebGL with no GPU; screenshots in sRGB


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request, downloads):
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which(request.param)):
        pytest.skip(f"there is no {request.param} on PATH")
    with api.sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=path, downloads_path=downloads, args=FLAGS)
        else:  # this channel drives an unpatched Firefox, by WebDriver BiDi
            # With no display, as otherwise it would depend on whether napari's tests, which start one, came first.
            env = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
            browser = playwright.firefox.launch(
                executable_path=path, downloads_path=downloads, channel="moz-firefox", env=env
            )
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A browser tab. An error that its scripts do not catch fails the test."""
    page, errors = browser.new_page(viewport={"width": 900, "height": 700}), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
