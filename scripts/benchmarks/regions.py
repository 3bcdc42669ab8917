"""Time the table, filters, overlay and outlines beside scikit-image, or the report in Chromium."""

import argparse
import io
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from skimage.color import label2rgb
from skimage.measure import regionprops_table

from imgclust import filter_regions, measure, overlay
from imgclust.cli.segment import main as segment
from imgclust.io import write_image
from imgclust.regions.geojson import write_geojson

# What regionprops has of our columns. It has no perimeter in 3-D.
PROPERTIES = ["label", "area", "centroid", "bbox", "equivalent_diameter_area", "feret_diameter_max", "solidity"]
PROPERTIES += [f"intensity_{name}" for name in ("mean", "std", "min", "max", "median")]
PROPERTIES += ["axis_major_length", "axis_minor_length"]
FRAMES = """async () => {
    const stage = document.querySelector("#stage"), box = stage.getBoundingClientRect(), start = performance.now();
    for (let step = 0; step < 60; step++) {
        const point = { clientX: box.left + box.width / 2 + 3 * step, clientY: box.top + box.height / 2 + step };
        stage.dispatchEvent(new PointerEvent("pointermove", point));
        await new Promise(requestAnimationFrame);
    }
    const moved = performance.now();
    document.querySelectorAll("th")[4].click();
    return [(moved - start) / 60, performance.now() - moved];
}"""


def milliseconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return 1000 * (time.process_time() - start)


def balls(side, ndim, pitch):
    places = np.indices((side,) * ndim, np.int32)
    cells = np.ravel_multi_index(tuple(places // pitch), (side // pitch + 1,) * ndim)
    return np.where(((places % pitch - pitch // 2) ** 2).sum(axis=0) < (pitch / 3) ** 2, cells + 1, 0).astype(np.int32)


def label_maps(side):
    """Each with whether scikit-image takes it in a reasonable time."""
    y, x = np.indices((side, side), np.int32)
    yield "discs", balls(side // 32 * 32, 2, 32), True
    yield "balls", balls(max(1, round(side ** (2 / 3) / 20)) * 20, 3, 20), True
    yield "one region", np.ones_like(y), True
    yield "checkerboard", (y + x) % 2, True
    yield "strip", np.arange(side * side, dtype=np.int32)[None] // 100, False
    yield "a region a pixel", y * side + x + 1, False


def functions(side):
    for name, labels, with_peer in label_maps(side):
        image = np.random.default_rng(0).integers(0, 4096, labels.shape, np.uint16)
        times = {"measure": milliseconds(measure, labels, image)}
        if with_peer:
            properties = PROPERTIES + ["perimeter_crofton"] * (labels.ndim == 2)
            times["regionprops_table"] = milliseconds(regionprops_table, labels, image, properties)
        times["filters"] = milliseconds(filter_regions, labels, min_size=5, drop_border=True, fill_holes=True)
        times["overlay"] = milliseconds(overlay, labels, image)
        if name == "discs":
            times["label2rgb"] = milliseconds(label2rgb, labels, image)
        if labels.max() < 100_000:
            times["GeoJSON"] = milliseconds(write_geojson, io.BytesIO(), labels, measure(labels, image))
        yield f"{name} ({len(np.unique(labels[labels > 0])):,})", times


def report():
    from playwright.sync_api import sync_playwright

    labels = balls(224 * 12, 2, 12)
    image = (np.random.default_rng(0).normal(40, 5, labels.shape) + 100 * (labels > 0)).astype(np.uint8)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        write_image(folder / "a.tif", image)
        write_image(folder / "map.tif", labels)
        segment([f"{folder}/a.tif", "--labels", f"{folder}/map.tif", "--report"])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page, path = browser.new_page(viewport={"width": 1600, "height": 900}), folder / "a.report.html"
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#stage[data-slice]")
        opened, (frame, sort) = time.perf_counter() - start, page.evaluate(FRAMES)
        size = path.stat().st_size / 1e6
        print(f"{size:.1f} MB; opens in {opened:.2f} s; {frame:.0f} ms a frame while pointing; {sort:.0f} ms to sort")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["functions", "report"])
    parser.add_argument("--side", type=int, default=1024, help="of the square inputs")
    args = parser.parse_args()
    if args.part == "report":
        return report()
    list(functions(32))  # load the kernels
    for name, times in functions(args.side):
        print(f"{name:29}", "  ".join(f"{what} {each:,.1f}" for what, each in times.items()))
    print(f"milliseconds of CPU time, at about {args.side**2:,} pixels; the count of regions is in brackets")


if __name__ == "__main__":
    main()
