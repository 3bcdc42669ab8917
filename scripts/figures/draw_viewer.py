"""Take the screenshot of the viewer in docs/browser.md. Needs playwright and Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import codec
from codec.cli.viewer import main as viewer
from imgclust import imread
from scripts.benchmarks.viewer import FLAGS, ROOT

PICTURE = ROOT / "images" / "picture.png"


def main():
    stages = list(codec.stages(codec.encode(imread(PICTURE))))
    lengths = {stage.colors: sum(len(path[2]) for path in stage.paths) for stage in stages[8:-4]}
    colors = max(lengths, key=lengths.get)  # a middle stage with a long walk
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "page.html")
        viewer([str(PICTURE), "-q", "-o", str(path)])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1130, "height": 680})
        page.clock.install()
        page.goto(path.as_uri())
        page.wait_for_selector("body[aria-busy=false]")
        page.locator("#slider").fill(str(colors))
        page.locator("#slider").blur()
        page.keyboard.press("p")
        page.locator("#moves", has_text="moves").wait_for()
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
        page.keyboard.press("t")
        page.clock.run_for(100)
        while int(page.text_content("#moves").split()[1].replace(",", "")) < 0.7 * lengths[colors]:
            page.clock.run_for(50)
        shot = Image.open(io.BytesIO(page.screenshot()))
    (ROOT / "docs" / "figures").mkdir(exist_ok=True)
    shot.convert("RGB").save(ROOT / "docs" / "figures" / "viewer.png", optimize=True)


if __name__ == "__main__":
    main()
