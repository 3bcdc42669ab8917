"""Fit the correction to the merge rule, or test it on families of scans that it was not fitted on.

    python scripts/fit_merge_rule.py DATA              writes imgclust/segmentation/rule.npy
    python scripts/fit_merge_rule.py DATA --validate   leaves out each family in turn, and writes nothing

DATA holds a folder of NAME.png and NAME.truth.png for each family. Generated scans are always added.
"""

import argparse
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import phantoms
from phantoms import Case
from scipy import ndimage
from scoring import components, read_families, weighted_iou

from imgclust.scan import as_scan
from imgclust.segmentation.blocks import make_grid, read_box
from imgclust.segmentation.evidence import IMAGE_TERMS, Setting
from imgclust.segmentation.graph import PIXELS, Graph
from imgclust.segmentation.merge import Merger
from imgclust.segmentation.pipeline import Plan, label_pieces, segment_block
from imgclust.segmentation.rule import MAX_CORRECTION, WEIGHTS_FILE, WIDTHS, Rule
from imgclust.segmentation.statistics import sample_block, summarise

GENERATED = 630
VARIANTS = 60  # altered crops of each real family
PASSES = 4  # each adds the decisions met under the last pass's rule
EXAMPLES_PER_SCAN = 400
STEPS, BATCH = 6000, 512
LEARNING_RATE, WEIGHT_DECAY = 0.006, 0.02
JITTER, IMAGE_JITTER = 0.08, 0.6  # in SDs; much noise on the image's terms keeps the network from telling scans apart


class Examples(NamedTuple):
    terms: np.ndarray  # a row for each border
    real: np.ndarray  # whether its two regions lie mostly in different true regions
    weight: np.ndarray


def join(examples: list[Examples]) -> Examples:
    return Examples(*(np.concatenate(each) for each in zip(*examples, strict=True)))


class Watcher(Merger):
    """A merger that notes the right answer for each border that it prices."""

    def __init__(
        self, graph: Graph, setting: Setting, pieces: np.ndarray, rule: Rule, truth: np.ndarray, log: list[Examples]
    ) -> None:
        super().__init__(graph, setting, rule)
        known = (pieces.ravel() >= 0) & (truth.ravel() > 0)
        self.base = int(truth.max()) + 1
        keys = pieces.ravel()[known].astype(np.int64) * self.base + truth.ravel()[known]
        self.pairs, self.overlaps = np.unique(keys, return_counts=True)
        self.log = log

    def update_costs(self) -> None:
        piece, true = np.divmod(self.pairs, self.base)
        pairs, which = np.unique(self.owner[piece].astype(np.int64) * self.base + true, return_inverse=True)
        best = np.zeros(len(self), np.int64)
        overlaps = np.bincount(which, self.overlaps).astype(np.int64)
        np.maximum.at(best, pairs // self.base, overlaps * self.base + pairs % self.base)
        self.agreeing, self.majority = np.divmod(best, self.base)
        super().update_costs()

    def price(self, borders: np.ndarray, terms: np.ndarray) -> np.ndarray:
        a, b = self.graph.ends[borders].T
        purity = self.agreeing / self.graph.regions[:, PIXELS]
        weight = np.minimum(np.minimum(self.agreeing[a], self.agreeing[b]), 2000) ** 0.6 * purity[a] * purity[b]
        self.log.append(Examples(terms.T, self.majority[a] != self.majority[b], weight))
        return super().price(borders, terms)


def run(case: Case, rule: Rule, log: list[Examples] | None = None) -> np.ndarray:
    """`segment` under any rule. With a log, every decision is noted in it."""
    scan = as_scan(case.image, None if case.image.ndim == case.truth.ndim else -1, case.spacing)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    boxes = grid.boxes()
    plan = Plan(grid, summarise((sample_block(*read_box(scan, box), grid) for box in boxes), scan.rgb))
    truth = case.truth if log is None else components(case.truth)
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


def collect(cases: list[Case], rule: Rule, random: np.random.Generator) -> Examples:
    """An equal sample of each scan's decisions, favouring those that matter and those that the rule finds hard."""
    chosen = []
    for case in cases:
        log: list[Examples] = []
        run(case, rule, log)
        if not log or not (seen := join(log)).weight.any():
            continue
        margin = rule.costs(np.ascontiguousarray(seen.terms.T)) * np.where(seen.real, 1, -1)
        interest = np.where(margin < 3, 1, 0.15)
        odds = seen.weight * interest
        picks = random.choice(odds.size, min(EXAMPLES_PER_SCAN, np.count_nonzero(odds)), p=odds / odds.sum())
        chosen.append(Examples(seen.terms[picks], seen.real[picks], 1 / interest[picks]))
    return join(chosen)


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
    if random.random() < 0.3:
        image = np.ptp(image) * ((image - image.min()) / np.ptp(image) + 0.05) ** random.uniform(0.7, 1.4)
    return Case(np.rint(image), truth)


def train(examples: Examples, random: np.random.Generator, steps: int = STEPS) -> Rule:
    """Weighted logistic regression of analytic cost plus network, by AdamW."""
    mean, deviation = examples.terms.mean(0), examples.terms.std(0) + 1e-3
    inputs = (examples.terms - mean) / deviation
    analytic = Rule().costs(np.ascontiguousarray(examples.terms.T))
    real, weight = examples.real.astype(np.float32), (examples.weight / examples.weight.mean()).astype(np.float32)
    jitter = random.standard_normal((40 * BATCH, WIDTHS[0]), np.float32) * JITTER
    jitter[:, -len(IMAGE_TERMS) : -1] *= IMAGE_JITTER / JITTER
    shapes = [(rows + 1, columns) for rows, columns in pairwise(WIDTHS)]
    layers = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    moments = [np.zeros((2, *shape), np.float32) for shape in shapes]
    for step in range(steps):
        batch, start = random.integers(len(inputs), size=BATCH), random.integers(len(jitter) - BATCH)
        values = [inputs.take(batch, 0) + jitter[start : start + BATCH]]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        correction = values[-1] @ layers[-1][:-1, 0] + layers[-1][-1, 0]
        cost = analytic[batch] + np.clip(correction, -MAX_CORRECTION, MAX_CORRECTION)
        error = np.zeros((BATCH, WIDTHS[-1]), np.float32)
        error[:, 0] = (0.5 + 0.5 * np.tanh(cost / 2) - real[batch]) * weight[batch] / BATCH
        error[(np.abs(correction) > MAX_CORRECTION) & (error[:, 0] * correction < 0)] = 0
        rate = LEARNING_RATE * min((step + 1) / 200, 1 - step / steps)
        for layer, value, (first, second) in zip(layers[::-1], values[::-1], moments[::-1], strict=True):
            gradient = np.vstack([value.T @ error, error.sum(0)])
            if layer is not layers[0]:
                error = (error @ layer[:-1].T) * (value > 0)
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            layer -= rate * (first / (np.sqrt(second) + 1e-8) + WEIGHT_DECAY * layer)
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Rule(tuple(np.ascontiguousarray(layer.T) for layer in layers))


def fit(generated: list[Case], families: dict[str, list[Case]], seed: int) -> Rule:
    random = np.random.default_rng(seed)
    rule, examples = Rule(), []
    for done in range(PASSES):
        last = done == PASSES - 1
        cases = [vary(each[i % len(each)], random) for each in families.values() for i in range(VARIANTS)] + generated
        examples.append(collect(cases if last else cases[done::3], rule, random))
        rule = train(join(examples), random, STEPS * 3 if last else STEPS // 2)
    return rule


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
        rule = fit(generated, families, args.seed)
        np.save(WEIGHTS_FILE, np.concatenate([layer.ravel() for layer in rule.layers]))
        return
    for name, cases in families.items():
        rule = fit(generated, {other: each for other, each in families.items() if other != name}, args.seed)
        print(f"{name:10} analytic {score(cases, Rule()):.3f}  fitted without it {score(cases, rule):.3f}", flush=True)


if __name__ == "__main__":
    main()
