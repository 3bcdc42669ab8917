"""Measure `segment`.

speed [DATA]   against felzenszwalb, on awkward inputs and on DATA/scans
scale          time and peak memory for each pixel, as images grow
quality DATA   wIoU of each set in DATA/corpus/new, DATA/corpus/check and DATA/scans
zoom DATA      wIoU on DATA/corpus/new, enlarged
veri DATA      wIoU and time on DATA/corpus/new, with VERI's links and without them
brains FOLDER  wIoU and the classes' adjusted Rand index on the stripped T1 volumes, FOLDER/*.nii.gz
"""

import argparse
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_multiotsu
from skimage.segmentation import felzenszwalb
from sklearn.metrics import adjusted_rand_score

from imgclust import classify_regions, imread, segment
from imgclust.segmentation.grouping import atoms
from scripts.benchmarks.scoring import weighted_iou
from scripts.training import phantoms
from scripts.training.cases import Case, read_sets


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
    for name, cases in read_sets(folder, "scans").items() if folder else ():
        inputs[name] = cases[1].image.squeeze()
    for name, image in inputs.items():
        peer = partial(felzenszwalb, image / image.max(), 300, 0.9, 100, channel_axis=-1 if image.ndim == 3 else None)
        ours, theirs = seconds(partial(segment, image), 3), seconds(peer)
        each = 1e9 / (image.shape[0] * image.shape[1])
        print(f"{name:15} {ours * each:5.0f} ns/pixel, felzenszwalb {theirs * each:5.0f}: {theirs / ours:4.1f}x")


def scale(_: Path | None) -> None:
    flat, volume = data.coins(), phantoms.make(100_006, volume=True).image[..., 0]
    for tile, shape in ((flat, (1000, 1000)), (flat, (5000, 5000)), (volume, (100,) * 3), (volume, (256,) * 3)):
        image = np.pad(tile, [(0, size - had) for size, had in zip(shape, tile.shape, strict=True)], "symmetric")
        taken = seconds(partial(segment, image), 2 if image.size < 2e6 else 1)
        tracemalloc.start()  # sees numpy's and numba's arrays, but not onnxruntime's
        segment(image)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{shape!s:16} {taken / image.size * 1e9:4.0f} ns/pixel, {peak / image.size:4.0f} bytes/pixel")


def score(cases: list[Case], times: int = 1) -> float:
    scores = []
    for case in cases:
        image = case.image
        if times > 1:
            image = ndimage.zoom(image.astype(np.float32), (times, times, 1), order=1, mode="nearest", grid_mode=True)
        scores.append(weighted_iou(segment(image)[times // 2 :: times, times // 2 :: times], case.truth))
    return float(np.mean(scores))


def quality(folder: Path) -> None:
    for part in ("corpus/new", "corpus/check", "scans"):
        scores = {name: score(cases) for name, cases in read_sets(folder, part).items()}
        print(
            f"{part}: {np.mean(list(scores.values())):.3f}", *(f"{name} {each:.2f}," for name, each in scores.items())
        )


def zoom(folder: Path) -> None:
    sets = read_sets(folder, "corpus/new").values()
    for times in (1, 2, 4, 8):
        print(f"{times} times: {np.mean([score(cases[:3], times) for cases in sets]):.3f}")


def veri(folder: Path) -> None:
    sets = read_sets(folder, "corpus/new").values()
    variants = {
        "VERI": patch.object(atoms, "REACH", atoms.REACH),
        "nearest neighbours only": patch.object(atoms, "REACH", 0),
        "no links": patch.object(atoms, "_link", lambda field, *_: np.arange(len(field.states), dtype=np.int32)),
    }
    for name, variant in variants.items():
        with variant:
            start = time.process_time()
            for case in (case for cases in sets for case in cases):
                segment(case.image)
            taken = time.process_time() - start
            print(f"{name:24} wIoU {np.mean([score(cases) for cases in sets]):.3f}, {taken:.1f} CPU s")


def brains(folder: Path) -> None:
    for path in sorted(folder.glob("*.nii.gz")):
        image = imread(path).astype(np.float32)
        inside = image > 0
        truth = inside * (1 + np.digitize(ndimage.gaussian_filter(image, 0.5), threshold_multiotsu(image[inside])))
        labels = segment(image)
        agreement = adjusted_rand_score(truth[inside], classify_regions(labels, image)[inside])
        print(f"{path.name}: wIoU {weighted_iou(labels, truth):.2f}, classes {agreement:.2f}, {labels.max()} regions")


def main() -> None:
    jobs = {job.__name__: job for job in (speed, scale, quality, zoom, veri, brains)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("data", type=Path, nargs="?", help="laid out as docs/training.md says")
    args = parser.parse_args()
    if not args.data and args.what not in ("speed", "scale"):
        parser.error(f"{args.what} needs a data folder")
    segment(data.coins())  # compile
    jobs[args.what](args.data)


if __name__ == "__main__":
    main()
