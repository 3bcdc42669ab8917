"""Score seeds on scans with truth, beside a watershed, or time a new seed and a new detail on a megapixel."""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

import imgclust
from scripts.training import strokes
from scripts.training.cases import read_sets

ROOT = Path(__file__).resolve().parents[2]


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def flooded(image, seeds):
    """scikit-image's watershed on the gradient. It needs seeds outside the object too."""
    planes = np.moveaxis(image.astype(float), -1, 0)
    return watershed(sum(ndimage.gaussian_gradient_magnitude(plane, 1.5) for plane in planes), seeds)


def score(image, regions, targets, random, scores, spacing=None):
    segmenter = imgclust.Segmenter(image, channel_axis=-1, spacing=spacing)
    automatic = segmenter.labels()
    for target in targets:
        for style in strokes.STYLES[:3]:
            seeds, inside = strokes.make_task(regions, style, random, target).seeds, regions == target
            scores[style, "seeds"].append(overlap(segmenter.labels(seeds=seeds) == 1, inside))
            scores[style, "touched regions"].append(overlap(np.isin(automatic, automatic[seeds == 1]), inside))
            if style == "fenced":
                scores[style, "watershed"].append(overlap(flooded(image, seeds) == 1, inside))


def largest(regions, count):
    sizes = np.bincount(regions.ravel())[1:]
    return [1 + at for at in np.argsort(-sizes)[:count] if sizes[at] >= strokes.LEAST_PIXELS]


def quality(args):
    random, scores = np.random.default_rng(0), defaultdict(list)
    if args.volume:
        scan, organs = imgclust.read_scan(args.volume[0]), imgclust.imread(args.volume[1]).astype(int)
        score(scan.samples, organs, largest(organs, 8), random, scores, scan.spacing)
    else:
        for case in (case for cases in read_sets(args.data, args.part).values() for case in cases[:2]):
            regions = strokes.true_regions(case.truth)
            score(case.image, regions, largest(regions, 2), random, scores)
    for (style, method), each in scores.items():
        print(f"{style:8}{method:17}IoU {np.mean(each):.2f} over {len(each)} objects")


def nuclei():
    scores = []
    for image, cells, seeds in map(strokes.cells, range(20)):
        found = imgclust.segment(image, channel_axis=-1, seeds=seeds)
        scores += [overlap(found == value, cells == value) for value in np.unique(seeds)[1:]]
    print(f"cells from nuclei: IoU {np.mean(scores):.2f} over {len(scores)} generated cells")


def speed():
    image = np.tile(imgclust.imread(ROOT / "images" / "scan.png"), (4, 3))[:1024, :1024]
    imgclust.segment(image[:99, :99], seeds=np.eye(99, dtype=int))  # so that kernels are loaded
    segmenter, seeds = imgclust.Segmenter(image), np.zeros(image.shape, np.uint16)
    places = np.random.default_rng(0).integers(0, 1000, (300, 2))

    def report(name, **options):
        wall, cpu = time.perf_counter(), time.process_time()
        segmenter.labels(**options)
        print(f"{name:14}{time.perf_counter() - wall:6.3f} s, {time.process_time() - cpu:6.3f} CPU s")

    report("first answer")
    report("new detail", detail=2)
    for count, (y, x) in enumerate(places, 1):
        seeds[y, x : x + 12] = count
        if count in (1, 2, 10, 300):
            report(f"{count} seeds", detail=2, seeds=seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of sets with truth; without one, time it")
    parser.add_argument("--part", default="corpus/check")
    parser.add_argument("--volume", nargs=2, metavar=("SCAN", "ORGANS"), help="score a volume's 8 largest organs")
    parser.add_argument("--nuclei", action="store_true", help="score generated cells, seeded by their nuclei")
    args = parser.parse_args()
    if args.data or args.volume:
        quality(args)
    elif args.nuclei:
        nuclei()
    else:
        speed()


if __name__ == "__main__":
    main()
