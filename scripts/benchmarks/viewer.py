"""How long the viewer's page and <turt-image> keep Chromium from drawing, on large streams. Needs playwright."""

import shutil
import time
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import codec
from codec.web.viewer.page import write_page
from scripts.benchmarks.web import scan_volume

ROOT = Path(__file__).parents[2]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The times between frames, which is what a user feels. 17 ms is the least.
WATCH = """window.gaps = [];
requestAnimationFrame(function tick(now, last = now) {
    gaps.push(now - last);
    requestAnimationFrame((next) => tick(next, now));
});"""
ELEMENT = """([source, stream]) => import(`data:text/javascript;base64,${source}`).then(() => new Promise((loaded) => {
    const image = document.body.appendChild(document.createElement("turt-image"));
    image.addEventListener("load", loaded);
    image.style.width = "1000px";
    image.src = `data:;base64,${stream}`;
}))"""
ACTIONS = {
    "step": ["ArrowLeft"] * 10,
    "light colours": ["c", *["ArrowDown", "ArrowRight"] * 4, "Escape"],
    "zoom and pan": ["+", "+", *["Shift+ArrowRight", "Shift+ArrowDown"] * 3, "0"],
    "paths": ["Home", "p", *["PageUp"] * 4, "t", "t", "p"],
    "wipe": ["o", *"[]" * 6, "o"],
    "slices": ["ArrowUp"] * 12,
    "play": ["Home", " ", *["Shift"] * 15, " "],
}


def pictures():
    photo = Image.open(ROOT / "images" / "photo.png")
    large = np.asarray(photo.resize((4242, 2828), Image.LANCZOS))
    yield "12 Mpixel", large, codec.encode(large, colors=256)
    yield "exact photo", np.asarray(photo), codec.encode(np.asarray(photo), lossless=True)
    volume = scan_volume(64)
    yield "exact volume", volume, codec.encode(volume)


def report(page, name, start):
    gaps, seconds = page.evaluate("gaps.splice(0)"), time.perf_counter() - start
    print(f"  {name:14} {seconds:5.1f} s, frames: median {np.median(gaps):3.0f} ms, longest {max(gaps):4.0f} ms")


def measure(browser, path, data):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(WATCH)
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("body[aria-busy=false]", timeout=0)
    report(page, "load", start)
    for name, keys in ACTIONS.items():
        start = time.perf_counter()
        for key in keys:
            page.keyboard.press(key)
            page.wait_for_timeout(100)
        report(page, name, start)
    page.goto("about:blank")
    start = time.perf_counter()
    page.evaluate(ELEMENT, [b64encode(each).decode() for each in ((ROOT / "codec/web/turt.js").read_bytes(), data)])
    report(page, "<turt-image>", start)
    page.close()


def main():
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for name, image, data in pictures():
            start = time.perf_counter()
            with (path := Path(folder, "page.html")).open("wb") as file:
                last = write_page(file, name, data, image).last
            made = f"a page of {path.stat().st_size:,} bytes in {time.perf_counter() - start:.1f} s"
            print(f"{name}: {last.colors:,} colours, {len(data):,} bytes, {made}")
            measure(browser, path, data)


if __name__ == "__main__":
    main()
