"""Growing a picture's colour tree and its coded streams, one round of splits at a time."""

from typing import NamedTuple

import numpy as np

from codec.encoding.chunks import Splits
from codec.encoding.region import Picture
from codec.encoding.splits import PLAN, Policy, plan_splits
from codec.format.canvas import Layout, new_canvas
from codec.format.rangecoder import WINDOW, with_room, written
from codec.format.tree import ROOT, Colors, code_splits, grown, new_tree, new_tree_coder, with_colors
from codec.format.turtle import Wishes, code_boundaries, new_band_coder, shapes_of
from imgclust.threads import thread_count, thread_map

THREAD_PIXELS = 1 << 18  # fewer are planned on one thread
ROUND = 0.7  # a round takes every split that is worth this share of the best
SORTED_COLORS = 64  # beyond this a round goes in the order of the tree, which names its parents cheaply
SWEEP_COLORS = 256  # beyond this, a stream that is to be exact splits every colour in each round
MARK_SHARE = 16  # under a cap on colours, the last one in this many may go to small marks
MARK_CONTRAST = 1 / 12  # of the peak


class Goal(NamedTuple):
    """Growth stops at the first of these that it meets."""

    colors: float = np.inf
    error: float = 0  # summed and squared
    nbytes: float = np.inf
    passes: float = np.inf  # over the pixels; a split takes time for each pixel of its colour


class Style(NamedTuple):
    strength: float  # of simplification
    thrift: float = 0.45  # a cut is judged by gain / edges ** thrift
    rank: float = 1.0  # and a planned split by gain / bits ** rank
    steps: int = 1  # of Lloyd's method; more drift away from a cheap boundary
    toil: float = 0.0  # bits that a split is charged for each of its pixels, as the price of its time
    alpha: bool = False  # the last channel is opacity, whose extremes get colours of their own
    sweep: bool = False  # the stream is to be exact, so the order of late splits is of no account


def load_picture(layout: Layout, samples: np.ndarray) -> Picture:
    plane = np.zeros((layout.size, 4), np.uint16)
    parts = [slice(None)] if layout.slab else layout.parts

    def fill(band: int) -> None:
        for channel in range(samples.shape[-1]):
            layout.view(plane, band)[..., channel] = samples[parts[band], ..., channel]

    thread_map(fill, range(len(parts)))
    return Picture(plane, plane.view(np.uint64).ravel(), np.zeros(layout.size, np.int32))


class Growth:
    """For a picture in bands of `band_height` rows, or for one slab."""

    def __init__(self, samples: np.ndarray, band_height: int, style: Style, goal: Goal) -> None:
        *shape, self.channels = samples.shape
        self.style, self.goal = style, goal
        self.layout = layout = (
            Layout.of_band(tuple(shape)) if len(shape) == 3 else Layout(shape[0], shape[1], band_height)
        )
        pixels = layout.height * layout.width
        mean = [round(samples[..., channel].sum(dtype=np.int64) / pixels) for channel in range(self.channels)]
        self.picture, self.canvas, self.tree = load_picture(layout, samples), new_canvas(layout), new_tree(tuple(mean))
        self.tree_coder, self.shapes = new_tree_coder(writing=True), shapes_of(layout, False)
        self.coders = [new_band_coder(layout, self.shapes, writing=True) for _ in self.canvas.heads.T]
        alpha, peak = self.channels - 1 if style.alpha else -1, int(np.iinfo(samples.dtype).max)
        self.policy = Policy(style.strength, style.thrift, style.steps, peak, alpha)
        self.rounds: list[np.ndarray] = []  # the plans that each carried out, if this is a slab
        self.colors, self.passes = 1, 0.0
        self.least_colors = 1  # that keep transparent and opaque pixels so
        root = self._plan(np.array([ROOT]), np.array([pixels]))
        self.plans = root[root["gain"] > 0]
        # For each stage, in one array a round: its error, and how much of each stream it needs.
        self.errors = [root["error"]]
        self.ends = [np.zeros((1 + len(self.coders), 1), np.int64)]

    def grow(self) -> bool:
        """Split until the goal is met. False if the splits run out first."""
        goal, cap = self.goal, self.goal.colors
        marks_from = cap - cap // MARK_SHARE if cap < np.inf and self.style.strength else cap
        if marks_from < cap:
            self.policy = self.policy._replace(least_mark=(self.policy.peak * MARK_CONTRAST) ** 2)
        while self.colors < cap and self.ends[-1][:, -1].sum() <= goal.nbytes and self.passes < goal.passes:
            forced = bool(np.isinf(self.plans["gain"]).any())
            if self.errors[-1][-1] <= goal.error and not forced:
                break
            if not len(self.plans):
                return False
            if self.colors >= marks_from:
                self.policy, marks_from = self.policy._replace(marks=True), cap
                marked = self.plans["mark"] > 0
                self.plans[marked] = self._plan(self.plans["node"][marked], self.plans["pixels"][marked])
            self._split(self._choose(int(min(marks_from - self.colors, len(self.plans)))))
            if forced:
                self.least_colors = self.colors
        return True

    def splits(self) -> Splits:
        streams = [written(coder) for coder in (self.tree_coder, *self.coders)]
        first_color = tuple(self.tree.colors[ROOT, : self.channels].tolist())
        return Splits(first_color, streams, np.hstack(self.ends), np.concatenate(self.errors), self.least_colors)

    def _choose(self, most: int) -> np.ndarray:
        """Which plans make the next round, and so what a bit is worth for the plans that follow from them."""
        gain, bits = self.plans["gain"], self.plans["bits"]
        if self.colors >= SWEEP_COLORS and self.style.sweep:
            self.policy = self.policy._replace(thrift=0.0, own_colors=True)
            return np.arange(most)
        worth = gain / (bits + np.float32(self.style.toil) * self.plans["pixels"].astype(np.float32)) ** self.style.rank
        if self.policy.marks and self.plans["mark"].any():
            worth = self.plans["mark"]
        best = int(worth.argmax())
        if np.isfinite(gain[best]) and not self.policy.marks:
            self.policy = self.policy._replace(price=float(gain[best] / bits[best]))
        chosen = np.flatnonzero(worth >= ROUND * worth[best])
        if self.colors < SORTED_COLORS or len(chosen) > most:
            chosen = chosen[np.argsort(-worth[chosen], kind="stable")]
        return chosen[:most]

    def _plan(self, nodes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        plans = np.zeros(len(nodes), PLAN)
        plans["node"], plans["pixels"] = nodes, sizes
        parts = max(1, min(len(plans), 4 * thread_count())) if sizes.sum() > THREAD_PIXELS else 1
        thread_map(
            lambda part: plan_splits(self.picture, self.canvas, self.tree, part, self.policy),
            np.array_split(plans, parts),
        )
        return plans

    def _split(self, chosen: np.ndarray) -> None:
        plans, first, count = self.plans[chosen], self.colors, len(chosen)
        self.colors += count
        self.passes += plans["pixels"].sum() / (self.layout.height * self.layout.width)
        halves = slice(2 * first, 2 * self.colors)
        self.tree = tree = with_colors(self.tree, self.colors)
        self.canvas = canvas = self.canvas._replace(heads=grown(self.canvas.heads, halves.stop))
        tree.parents[halves], tree.colors[halves] = plans["node"].repeat(2), plans["colors"].reshape(-1, 4)

        ends = np.empty((1 + len(self.coders), count), np.int64)
        wishes = Wishes(self.picture.wishes, np.zeros(count, np.int32), plans["scale"].copy())
        self.rounds += [plans] * self.layout.slab
        self.tree_coder = with_room(self.tree_coder, 64 * count + 1024)
        if not code_splits(self.tree_coder, tree, first, ends[0], Colors(self.channels, self.policy.peak, False)):
            raise AssertionError("planned a split that the format forbids")

        def write_band(band: int) -> None:
            room = 2 * self.layout.size // len(self.coders) + 1024  # 16 bits a pixel is the coder's worst
            coder = self.coders[band] = with_room(self.coders[band], room)
            code_boundaries(coder, canvas, tree, band, first, ends[1 + band], wishes, self.shapes)

        thread_map(write_band, range(len(self.coders)))
        new = self._plan(np.arange(halves.start, halves.stop), plans["pixels"].repeat(2))
        self.errors.append(self.errors[-1][-1] + np.cumsum(new["error"].reshape(-1, 2).sum(1) - plans["error"]))
        self.ends.append(ends + WINDOW)
        self.plans = np.concatenate([np.delete(self.plans, chosen), new[new["gain"] > 0]])
