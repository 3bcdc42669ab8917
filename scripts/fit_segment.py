"""Fit the correction to the merge rule, or test it on families of scans that it was not fitted on.

    python scripts/fit_segment.py DATA              writes imgclust/segmentation/weights.npz
    python scripts/fit_segment.py DATA --validate   leaves out each family in turn, and writes nothing

DATA holds a folder of NAME.png and NAME.truth.png for each family. Generated scans are always added.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import phantoms
from phantoms import Case
from scipy import ndimage
from scoring import components, read_families, weighted_iou
from training import Examples, train

from imgclust.scan import as_scan
from imgclust.segmentation.blocks import HALO, make_grid, read_box
from imgclust.segmentation.evidence import IMAGE_TERMS, TERMS, Setting
from imgclust.segmentation.graph import PIXELS, Graph
from imgclust.segmentation.merge import Merger
from imgclust.segmentation.network import WEIGHTS_FILE, Network
from imgclust.segmentation.pipeline import Plan, label_pieces, segment_block
from imgclust.segmentation.rule import MAX_RAISE, Rule, leeway
from imgclust.segmentation.statistics import sample_block, summarise

GENERATED = 630
VARIANTS = 60  # altered crops of each real family
PASSES = 4  # each adds the decisions met under the last pass's rule
EXAMPLES_PER_SCAN = 400
STEPS = 6000
KAPPA, GAMMA = 1.0, 0.25
CORRECTION_WIDTHS, PLACEMENT_WIDTHS = (48, 16), (16,)  # of the hidden layers; multiples of 8
JITTER, IMAGE_JITTER = 0.08, 0.6  # in SDs; much noise on the image's terms keeps the network from telling scans apart


class Log(NamedTuple):
    borders: list[Examples]
    faces: list[Examples]


def join(examples: list[Examples]) -> Examples:
    return Examples(*(np.concatenate(each) for each in zip(*examples, strict=True)))


class Watcher(Merger):
    """A merger that notes the right answer for each border that it prices."""

    def __init__(
        self, graph: Graph, setting: Setting, pieces: np.ndarray, rule: Rule, truth: np.ndarray, log: Log
    ) -> None:
        super().__init__(graph, setting, rule)
        known = (pieces.ravel() >= 0) & (truth.ravel() > 0)
        self.base = int(truth.max()) + 1
        keys = pieces.ravel()[known].astype(np.int64) * self.base + truth.ravel()[known]
        self.pairs, self.overlaps = np.unique(keys, return_counts=True)
        self.log = log
        self.sizes = np.bincount(truth.ravel())
        self.find_majorities()
        self.truth = np.pad(truth, [(HALO * (size > 1),) * 2 for size in truth.shape]).ravel()  # as in a block's planes

    def find_majorities(self) -> None:
        piece, true = np.divmod(self.pairs, self.base)
        pairs, which = np.unique(self.owner[piece].astype(np.int64) * self.base + true, return_inverse=True)
        best = np.zeros(len(self), np.int64)
        overlaps = np.bincount(which, self.overlaps).astype(np.int64)
        np.maximum.at(best, pairs // self.base, overlaps * self.base + pairs % self.base)
        self.agreeing, self.majority = np.divmod(best, self.base)

    def update_costs(self) -> None:
        self.find_majorities()
        super().update_costs()

    def price(self, borders: np.ndarray, terms: np.ndarray) -> np.ndarray:
        a, b = self.graph.ends[borders].T
        pixels = self.graph.regions[:, PIXELS]
        small = np.where(pixels[a] <= pixels[b], a, b)
        share = self.agreeing[small] / self.sizes[self.majority[small]]
        weight = np.minimum(self.agreeing[small], 4000) ** 0.6
        self.log.borders.append(Examples(terms.T, np.stack([self.majority[a] != self.majority[b], share], 1), weight))
        return super().price(borders, terms)

    def place(self, pixels: np.ndarray, ends: np.ndarray, terms: np.ndarray) -> np.ndarray:
        if len(self.majority) != len(self):
            self.find_majorities()
        true, regions = self.truth[pixels], self.majority[ends]
        weight = (regions[0] != regions[1]) * true.all(0) * regions.all(0) / (self.agreeing[ends].min(0) + 30) ** 0.4
        self.log.faces.append(Examples(terms.T, (true == regions[::-1]).T, weight))
        return super().place(pixels, ends, terms)


def run(case: Case, rule: Rule, log: Log | None = None, detail: float = 1.0) -> np.ndarray:
    """`segment` under any rule. With a log, every decision is noted in it."""
    scan = as_scan(case.image, None if case.image.ndim == case.truth.ndim else -1, case.spacing)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    boxes = grid.boxes()
    plan = Plan(grid, summarise((sample_block(*read_box(scan, box), grid) for box in boxes), scan.rgb), detail)
    truth = case.truth if log is None else components(case.truth + 1)
    pieces = np.empty(grid.shape, np.int32)

    def merger(box: tuple, graph: Graph, setting: Setting, labels: np.ndarray | None) -> Merger:
        if log is None:
            return Merger(graph, setting, rule)
        return Watcher(graph, setting, pieces if labels is None else labels, rule, truth[box], log)

    parts, start = [], 0
    for box in boxes:
        labels, part = segment_block(*read_box(scan, grid.window(box)), box, plan, partial(merger, box))
        pieces[box] = labels - 1 + start
        start += len(part.graph.regions)
        parts.append(part)
    return np.concatenate([table[1:] for table in label_pieces(parts, plan, partial(merger, ()))])[pieces]


def collect(cases: list[Case], rule: Rule, random: np.random.Generator) -> tuple[Examples, Examples]:
    """An equal sample of each scan's decisions, favouring those that matter and those that the rule finds hard."""
    chosen = Log([], [])
    for case in cases:
        log = Log([], [])
        run(case, rule, log, detail=2 ** random.uniform(-1.5, 0.3))
        if log.borders and (seen := join(log.borders)).weight.any():
            margin = rule.costs(np.ascontiguousarray(seen.terms.T)) * np.where(seen.answers[:, 0], 1, -1)
            chosen.borders.append(pick(seen, np.where(margin < 3, 1, 0.15), random))
        if log.faces and (seen := join(log.faces)).weight.any():
            chosen.faces.append(pick(seen, np.ones(len(seen.terms)), random))
    return join(chosen.borders), join(chosen.faces)


def pick(seen: Examples, interest: np.ndarray, random: np.random.Generator) -> Examples:
    odds = seen.weight * interest
    picks = random.choice(odds.size, min(EXAMPLES_PER_SCAN, np.count_nonzero(odds)), p=odds / odds.sum())
    return Examples(seen.terms[picks], seen.answers[picks], 1 / interest[picks])


def vary(case: Case, random: np.random.Generator) -> Case:
    """A crop of a real scan, perhaps at another size, gamma, sharpness or noise."""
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


def fit_correction(examples: Examples, random: np.random.Generator, steps: int) -> Network:
    jitter = np.full(len(TERMS), JITTER)
    jitter[-len(IMAGE_TERMS) : -1] = IMAGE_JITTER
    analytic = Rule().costs(np.ascontiguousarray(examples.terms.T))
    real, share = examples.answers.T
    weight = examples.weight * np.where(real, KAPPA * share**GAMMA, 1)
    examples = Examples(examples.terms, real[:, None], weight)
    return train(examples, analytic, CORRECTION_WIDTHS, jitter, (-leeway(examples.terms.T), MAX_RAISE), random, steps)


def fit_placement(examples: Examples, random: np.random.Generator, steps: int) -> Network:
    return train(examples, 0.0, PLACEMENT_WIDTHS, JITTER, (-np.inf, np.inf), random, steps)


def fit(generated: list[Case], families: dict[str, list[Case]], seed: int) -> Rule:
    random = np.random.default_rng(seed)
    rule, borders, faces = Rule(), [], []
    for done in range(PASSES):
        last = done == PASSES - 1
        cases = [vary(each[i % len(each)], random) for each in families.values() for i in range(VARIANTS)] + generated
        new_borders, new_faces = collect(cases if last else cases[done::3], rule, random)
        borders.append(new_borders)
        faces.append(new_faces)
        steps = STEPS * 3 if last else STEPS // 2
        rule = Rule(fit_correction(join(borders), random, steps), fit_placement(join(faces), random, steps // 3))
    return rule


def save(rule: Rule) -> None:
    layers = {f"{name}{i}": layer for name, network in rule._asdict().items() for i, layer in enumerate(network)}
    np.savez(WEIGHTS_FILE, **layers)


def score(cases: list[Case], rule: Rule) -> float:
    return float(np.mean([weighted_iou(run(case, rule), case.truth) for case in cases]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    families = read_families(args.data)
    generated = [phantoms.make(seed)[1] for seed in range(GENERATED)]
    if not args.validate:
        save(fit(generated, families, args.seed))
        return
    for name, cases in families.items():
        rule = fit(generated, {other: each for other, each in families.items() if other != name}, args.seed)
        print(f"{name:10} analytic {score(cases, Rule()):.3f}  fitted without it {score(cases, rule):.3f}", flush=True)


if __name__ == "__main__":
    main()
