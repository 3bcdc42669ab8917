"""Fit the networks of `segment`, and test the fit on each family of scans with that family left out.

    python -m scripts.training.fit_segment DATA --brain T1.nii.gz [--validate]

DATA holds a folder of NAME.png and NAME.truth.png for each family. Generated scans are always added.
The result replaces imgclust/segmentation/weights.npz.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from imgclust.segmentation.evidence import IMAGE_TERMS, TERMS
from imgclust.segmentation.network import WEIGHTS_FILE
from imgclust.segmentation.rule import Rule, base_and_bounds
from scripts.training import phantoms
from scripts.training.perceptron import train
from scripts.training.phantoms import Case
from scripts.training.scoring import brain_family, read_families, weighted_iou
from scripts.training.watching import Log, collect, join, run

GENERATED = 1200
VARIANTS = 100  # altered crops of each real family
STEPS = 30_000
CORRECTION_WIDTHS, PLACEMENT_WIDTHS = (64, 16), (32, 16)  # wider ones only learnt the training scans better
JITTER, IMAGE_JITTER = 0.08, 0.6  # in SDs; much noise on the image's terms keeps the network from telling scans apart


def vary(case: Case, random: np.random.Generator) -> Case:
    """A crop of a real scan, perhaps at another size, gamma, sharpness or noise."""
    if case.truth.ndim == 3:
        return case
    zoom = np.exp(random.uniform(-0.45, 0.35)) if random.random() < 0.5 else 1.0
    side = int(random.uniform(230, 340) / zoom)
    corner = [random.integers(max(size - side, 0) + 1) for size in case.truth.shape]
    box = tuple(slice(start, start + side) for start in corner)
    image, truth = case.image[box].astype(np.float32), case.truth[box]
    if image.ndim == 3 and random.random() < 0.4:
        image = image.mean(2)
    if zoom != 1:
        image = ndimage.zoom(image, (zoom, zoom, 1)[: image.ndim], order=3, mode="nearest")
        truth = ndimage.zoom(truth, zoom, order=0, mode="nearest")
    step = np.median(np.abs(np.diff(image, axis=0))) + 0.3
    if random.random() < 0.2:
        image = ndimage.gaussian_filter(image, random.uniform(0.4, 0.9), axes=(0, 1))
    if random.random() < 0.35:
        image = image + random.normal(0, step * random.uniform(0.3, 1.5), image.shape)
    if random.random() < 0.3 and np.ptp(image):
        image = np.ptp(image) * ((image - image.min()) / np.ptp(image) + 0.05) ** random.uniform(0.7, 1.4)
    return Case(np.rint(image), truth)


def fit(logs: list[Log], seed: int, steps: int = STEPS) -> Rule:
    random = np.random.default_rng(seed)
    borders = join([each for log in logs for each in log.borders])
    faces = join([each for log in logs for each in log.faces])
    jitter = np.full(len(TERMS), JITTER)
    jitter[-len(IMAGE_TERMS) : -1] = IMAGE_JITTER
    base, low, high = base_and_bounds(np.ascontiguousarray(borders.terms.T))
    return Rule(
        train(borders, base, CORRECTION_WIDTHS, jitter, (low, high), random, steps),
        train(faces, 0.0, PLACEMENT_WIDTHS, JITTER, (-np.inf, np.inf), random, steps // 2),
    )


def watch(
    generated: list[Case], families: dict[str, list[Case]], rule: Rule, random: np.random.Generator
) -> dict[str, Log]:
    """The decisions that a rule meets in the generated scans, and in each family."""
    logs = {"generated": collect(generated, rule, random)}
    for name, cases in families.items():
        logs[name] = collect([vary(cases[i % len(cases)], random) for i in range(VARIANTS)], rule, random)
    return logs


def leave_out(name: str, logs: dict[str, Log], seed: int) -> Rule:
    return fit([log for other, log in logs.items() if other != name], seed)


def score(cases: list[Case], rule: Rule) -> float:
    return float(np.mean([weighted_iou(run(case, rule), case.truth) for case in cases]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--brain", type=Path, help="a skull-stripped T1 volume, which becomes one more family")
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    families = ({"brain": brain_family(args.brain)} if args.brain else {}) | read_families(args.data)
    generated = [phantoms.make(seed)[1] for seed in range(GENERATED)]
    random = np.random.default_rng(args.seed)
    # The first passes run under drafts that know no real scan, so that a family left out has had no influence.
    first = collect(generated[: GENERATED // 5], Rule(), random)
    logs = {"first": first} | watch(generated, families, fit([first], args.seed, STEPS // 5), random)
    more = watch(generated[: GENERATED // 2], families, fit(list(logs.values()), args.seed, STEPS // 2), random)
    rule = fit([*logs.values(), *more.values()], args.seed, STEPS * 3 // 2)
    layers = {f"{name}{i}": layer for name, network in rule._asdict().items() for i, layer in enumerate(network)}
    np.savez(WEIGHTS_FILE, **layers)
    if args.validate:
        print("family     analytic  left out  fitted on")
        for name, cases in families.items():
            without = leave_out(name, logs, args.seed)
            print(f"{name:10}", *(f"{score(cases, each):8.3f} " for each in (Rule(), without, rule)), flush=True)


if __name__ == "__main__":
    main()
