"""Running `segment` under any rule, and noting the right answer to each decision that it meets."""

from functools import partial
from typing import NamedTuple

import numpy as np

from imgclust.scan import as_scan
from imgclust.segmentation.evidence import Setting
from imgclust.segmentation.graph import PIXELS, Graph
from imgclust.segmentation.merge import Merger
from imgclust.segmentation.pipeline import Plan, label_pieces, segment_block
from imgclust.segmentation.rule import Rule
from imgclust.segmentation.statistics import sample_block, summarise
from imgclust.segmentation.tiled.blocks import HALO, make_grid, read_box
from scripts.training.perceptron import Examples
from scripts.training.phantoms import Case
from scripts.training.scoring import components

EXAMPLES_PER_SCAN = 600
EASY_MARGIN, EASY_SHARE = 3, 0.15  # decisions that the rule gets right by this margin are sampled this much less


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
        size, real = self.agreeing[small], self.majority[a] != self.majority[b]
        # A wrong merge matters less if it takes only a scrap of its true region, and more if it joins two large ones.
        harm = 0.8 * (size / self.sizes[self.majority[small]]) ** 0.25 * (1 + 2 * np.minimum(size / 3000, 1))
        weight = np.minimum(size, 4000) ** 0.6 * np.where(real, harm, 1)
        self.log.borders.append(Examples(terms.T, real[:, None], weight))
        return super().price(borders, terms)

    def place(self, pixels: np.ndarray, ends: np.ndarray, terms: np.ndarray) -> np.ndarray:
        if len(self.majority) != len(self):
            self.find_majorities()
        true, regions = self.truth[pixels], self.majority[ends]
        weight = (regions[0] != regions[1]) * true.all(0) * regions.all(0) / (self.agreeing[ends].min(0) + 30) ** 0.4
        self.log.faces.append(Examples(terms.T, (true == regions[::-1]).T, weight))
        return super().place(pixels, ends, terms)


def run(case: Case, rule: Rule, log: Log | None = None, detail: float = 1.0, gain: float = 1.0) -> np.ndarray:
    """`segment` under any rule. With a log, every decision is noted in it. `gain` divides the estimate of noise."""
    scan = as_scan(case.image, None if case.image.ndim == case.truth.ndim else -1, case.spacing)
    grid = make_grid(scan.spatial_shape, scan.spacing)
    boxes = grid.boxes()
    found = summarise((sample_block(*read_box(scan, box), grid) for box in boxes), scan.rgb)
    scaled = {name: getattr(found, name) * gain for name in ("mixing", "centre", "summary")}
    plan = Plan(grid, found._replace(**scaled), detail)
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


def collect(cases: list[Case], rule: Rule, random: np.random.Generator) -> Log:
    """An equal sample of each scan's decisions, favouring those that matter and those that the rule finds hard."""
    chosen = Log([], [])
    for case in cases:
        log = Log([], [])
        # Merging too far, or with the noise misjudged, shows the network the states that its own mistakes lead to.
        run(case, rule, log, detail=2 ** random.uniform(-1.2, 0.3), gain=float(np.exp(random.normal(0, 0.3))))
        if log.borders and (seen := join(log.borders)).weight.any():
            margin = rule.costs(np.ascontiguousarray(seen.terms.T)) * np.where(seen.answers[:, 0], 1, -1)
            chosen.borders.append(pick(seen, np.where(margin < EASY_MARGIN, 1, EASY_SHARE), random))
        if log.faces and (seen := join(log.faces)).weight.any():
            chosen.faces.append(pick(seen, np.ones(len(seen.terms)), random))
    return chosen


def pick(seen: Examples, interest: np.ndarray, random: np.random.Generator) -> Examples:
    odds = seen.weight * interest
    picks = random.choice(odds.size, min(EXAMPLES_PER_SCAN, np.count_nonzero(odds)), p=odds / odds.sum())
    return Examples(seen.terms[picks], seen.answers[picks], 1 / interest[picks])
