"""Measure `segment`.

python -m scripts.benchmarks.segment speed [DATA]   against felzenszwalb, on awkward inputs and on DATA's families
python -m scripts.benchmarks.segment scale          time and peak memory for each pixel, as images grow
python -m scripts.benchmarks.segment quality DATA   wIoU of each family in DATA, and of generated scans not fitted on
"""

import argparse
import timeit
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from skimage import data
from skimage.segmentation import felzenszwalb

from imgclust import segment
from scripts.training import phantoms
from scripts.training.scoring import read_families, weighted_iou

UNSEEN_SEEDS = range(100_000, 100_200)


def seconds(work: Callable[[], object], repeats: int = 2) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def speed(folder: Path | None) -> None:
    random = np.random.default_rng(0)
    inputs = {
        "coins": data.coins(),
        "stained tissue": data.immunohistochemistry(),
        "noise": random.integers(256, size=(400, 400)),
        "one colour": np.ones((400, 400)),
        "gradient": np.indices((400, 400)).sum(0),
        "checkerboard": np.indices((400, 400)).sum(0) % 2,
        "strip": random.integers(256, size=(1, 200_000)),
    }
    for name, cases in read_families(folder).items() if folder else ():
        inputs[name] = cases[1].image
    for name, image in inputs.items():
        peer = partial(felzenszwalb, image / image.max(), 300, 0.9, 100, channel_axis=-1 if image.ndim == 3 else None)
        ours, theirs = seconds(partial(segment, image), 3), seconds(peer)
        each = 1e9 / (image.shape[0] * image.shape[1])
        print(f"{name:15} {ours * each:5.0f} ns/pixel, felzenszwalb {theirs * each:5.0f}: {theirs / ours:4.1f}x")


def scale() -> None:
    flat = data.coins()
    volume = next(case for _, case in map(phantoms.make, UNSEEN_SEEDS) if case.truth.ndim == case.image.ndim == 3).image
    for tile, shape in ((flat, (1000, 1000)), (flat, (5000, 5000)), (volume, (100,) * 3), (volume, (256,) * 3)):
        tile = tile[tuple(map(slice, shape))]
        image = np.pad(tile, [(0, size - had) for size, had in zip(shape, tile.shape, strict=True)], "symmetric")
        taken = seconds(partial(segment, image), 3 if image.size < 2e6 else 1)
        tracemalloc.start()  # sees numpy's and numba's arrays
        segment(image)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{shape!s:16} {taken / image.size * 1e9:4.0f} ns/pixel, {peak / image.size:4.0f} bytes/pixel", flush=True
        )


def quality(folder: Path | None) -> None:
    families = defaultdict(list, read_families(folder) if folder else {})
    for kind, case in map(phantoms.make, UNSEEN_SEEDS):
        families[f"generated {kind}"].append(case)
    for name, cases in families.items():
        scores = [
            weighted_iou(segment(image, channel_axis=-1 if image.ndim > truth.ndim else None, spacing=spacing), truth)
            for image, truth, spacing in cases
        ]
        print(f"{name:22} {np.mean(scores):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "scale", "quality"])
    parser.add_argument("data", type=Path, nargs="?", help="a folder of NAME.png and NAME.truth.png for each family")
    args = parser.parse_args()
    segment(data.coins())  # compile
    if args.what == "scale":
        scale()
    else:
        {"speed": speed, "quality": quality}[args.what](args.data)


if __name__ == "__main__":
    main()
