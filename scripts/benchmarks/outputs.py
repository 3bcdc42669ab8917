"""Time the table, the overlay, GeoJSON and the codec's exports, on an ordinary input and on awkward ones."""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import label2rgb
from skimage.measure import regionprops_table

import codec
from codec.export.animation import write_apng, write_gif
from codec.export.screen import is_shown
from codec.export.svg import write_svg
from codec.format.container import Metadata
from imgclust import measure, overlay
from imgclust.regions.geojson import write_geojson

IMAGES = Path(__file__).parents[2] / "images"
PROPERTIES = ["label", "area", "centroid", "bbox", "intensity_mean", "intensity_std", "intensity_min", "intensity_max"]


def milliseconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return f"{1000 * (time.process_time() - start):,.1f}"


def label_maps(side):
    y, x = np.indices((side, side), np.int32)
    yield "discs", np.where(np.hypot(y % 32 - 16, x % 32 - 16) < 11, y // 32 * (side // 32 + 1) + x // 32 + 1, 0)
    yield "one region", np.ones_like(y)
    yield "checkerboard", (y + x) % 2
    yield "strip", np.arange(side * side, dtype=np.int32)[None] // 100
    yield "a region a pixel", y * side + x + 1


def regions(side):
    for name, labels in label_maps(side):
        image = np.random.default_rng(0).integers(0, 4096, labels.shape, np.uint16)
        times = {"measure": milliseconds(measure, labels, image), "overlay": milliseconds(overlay, labels, image)}
        if labels.max() < 100_000:
            times["GeoJSON"] = milliseconds(write_geojson, io.BytesIO(), labels, measure(labels, image))
        if name == "discs":
            times["regionprops_table"] = milliseconds(regionprops_table, labels, image, PROPERTIES)
            times["label2rgb"] = milliseconds(label2rgb, labels, image)
        yield name, times


def pictures(side):
    yield "flat", np.array(Image.open(IMAGES / "picture.png").resize((side, side), Image.Resampling.NEAREST))
    yield "photo", np.array(Image.open(IMAGES / "photo.png").resize((side, side)))
    yield "noise", np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)


def exports(side):
    for name, image in pictures(side):
        stages = list(codec.stages(codec.encode(image)))
        shown = [stage for stage in stages if is_shown(stage.colors) or stage is stages[-1]]
        times = {}
        for kind, write, *arguments in (
            ("SVG", write_svg, shown[-1]),
            ("GIF", write_gif, shown, Metadata()),
            ("APNG", write_apng, shown, Metadata()),
        ):
            times[kind] = f"{milliseconds(write, file := io.BytesIO(), *arguments)} ({file.tell() // 1000:,} kB)"
        yield name, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["regions", "exports"])
    parser.add_argument("--side", type=int, default=1000, help="of the square inputs")
    args = parser.parse_args()
    part = regions if args.part == "regions" else exports
    list(part(32))  # load the kernels
    for name, times in part(args.side):
        print(f"{name:17}", "  ".join(f"{what} {text}" for what, text in times.items()))
    print(f"milliseconds of CPU time, at {args.side**2:,} pixels")


if __name__ == "__main__":
    main()
