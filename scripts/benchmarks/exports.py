"""Time the codec's exports, on an ordinary input and on awkward ones."""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from PIL import Image

import codec
from codec.export.animation import write_apng, write_gif
from codec.export.screen import is_shown
from codec.export.svg import write_svg

IMAGES = Path(__file__).parents[2] / "images"


def milliseconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return f"{1000 * (time.process_time() - start):,.1f}"


def pictures(side):
    yield "flat", np.array(Image.open(IMAGES / "picture.png").resize((side, side), Image.Resampling.NEAREST))
    yield "photo", np.array(Image.open(IMAGES / "photo.png").resize((side, side)))
    yield "noise", np.random.default_rng(0).integers(0, 256, (side, side), np.uint8)


def exports(side):
    for name, image in pictures(side):
        stages = list(codec.stages(codec.encode(image, colors=256)))
        shown = [stage for stage in stages if is_shown(stage.colors) or stage is stages[-1]]
        times = {}
        for kind, write, *arguments in (
            ("SVG", write_svg, shown[-1]),
            ("GIF", write_gif, shown),
            ("APNG", write_apng, shown),
        ):
            times[kind] = f"{milliseconds(write, file := io.BytesIO(), *arguments)} ({file.tell() // 1000:,} kB)"
        yield name, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1000, help="of the square inputs")
    args = parser.parse_args()
    list(exports(32))  # load the kernels
    for name, times in exports(args.side):
        print(f"{name:17}", "  ".join(f"{what} {text}" for what, text in times.items()))
    print(f"milliseconds of CPU time, at {args.side**2:,} pixels")


if __name__ == "__main__":
    main()
