"""Growing a picture's colour tree and its coded streams, one round of splits at a time."""

from typing import NamedTuple

import numpy as np

from codec.canvas import Layout, new_canvas
from codec.container import MAX_BANDS
from codec.model import new_band_coder
from codec.rangecoder import WINDOW, with_room
from codec.simplify import TUNE
from codec.region import Picture
from codec.splits import PLAN, Policy, plan_splits
from codec.tree import ROOT, code_splits, grown, new_tree, new_tree_coder, with_colors
from codec.turtle import code_boundaries
from imgclust._threads import thread_count, thread_map

BAND_PIXELS = 1 << 20


class Goal(NamedTuple):
    """Growth stops at the first of these that it meets."""

    colors: float = np.inf
    error: float = 0  # summed and squared
    nbytes: float = np.inf


class Growth:
    def __init__(self, samples: np.ndarray, strength: float, skip_hidden: bool = False) -> None:
        height, width, self.channels = samples.shape
        bands = min(MAX_BANDS, max(1, height * width // BAND_PIXELS))
        self.layout = layout = Layout(height, width, -(-height // bands))
        plane = np.zeros((layout.size, 4), np.uint16)
        for band, rows in enumerate(layout.bands):
            layout.view(plane, band)[..., : self.channels] = samples[rows]
        alpha = self.channels - 1 if self.channels in (2, 4) else -1
        self.picture = Picture(plane, plane.view(np.uint64).ravel(), np.zeros(layout.size, np.int16))
        self.alpha, self.peak = alpha, int(np.iinfo(samples.dtype).max)
        self.canvas = new_canvas(layout)
        self.tree = new_tree(tuple(round(plane[:, c].sum(dtype=np.int64) / (height * width)) for c in range(4)))
        self.tree_coder = new_tree_coder(True)
        self.coders = [new_band_coder(layout.stride, True) for _ in layout.bands]
        self.strength, self.skip_hidden = strength, skip_hidden and alpha >= 0
        self.colors = self.least_colors = 1
        root = self._plan(np.array([ROOT]), height * width, 0.0)
        self.plans = root[root["gain"] > 0]
        # For each stage, in one array a round: its error, and how much of each stream it needs.
        self.errors = [root["error"]]
        self.ends = [np.zeros((1 + len(self.coders), 1), np.int64)]

    def grow(self, goal: Goal) -> bool:
        """Split until the goal is met. False if the splits run out first."""
        while self.colors < goal.colors and self.ends[-1][:, -1].sum() <= goal.nbytes:
            worth = self.plans["gain"] / self.plans["bits"] ** TUNE[30]
            top = float(worth.max(initial=0))
            if self.errors[-1][-1] <= goal.error and top < np.inf:
                break
            if top == 0:
                return False
            if self.strength == 0 and self.colors >= TUNE[19]:
                chosen = np.flatnonzero(worth >= top * TUNE[20])
            else:
                chosen = np.flatnonzero(worth >= top * TUNE[17])
                if self.colors < 64:
                    chosen = chosen[np.argsort(-worth[chosen], kind="stable")]
            self.split(chosen[: int(min(goal.colors - self.colors, len(chosen)))], top if top < np.inf else 0.0)
            if top == np.inf:
                self.least_colors = self.colors
        return True

    def _plan(self, nodes: np.ndarray, sizes, slope: float) -> np.ndarray:
        plans = np.zeros(len(nodes), PLAN)
        plans["node"], plans["size"] = nodes, sizes
        late = bool(self.strength == 0 and self.colors >= TUNE[18])
        policy = Policy(
            self.strength,
            slope,
            TUNE[29] if late else TUNE[22],
            int(TUNE[28] if late else TUNE[12]),
            late,
            False,
            self.alpha,
            self.peak,
            self.skip_hidden,
            TUNE,
        )
        parts = min(len(plans), 4 * thread_count()) if self.layout.size > BAND_PIXELS else 1
        thread_map(
            lambda part: plan_splits(
                self.picture, self.canvas, self.tree._replace(colors=self.tree.colors[: 2 * self.colors]), part, policy
            ),
            np.array_split(plans, parts),
        )
        return plans

    def split(self, chosen: np.ndarray, slope: float) -> None:
        plans, first, count = self.plans[chosen], self.colors, len(chosen)
        self.colors += count
        self.tree = tree = with_colors(self.tree, self.colors)
        self.canvas = self.canvas._replace(heads=grown(self.canvas.heads, 2 * self.colors))
        tree.parents[2 * first : 2 * self.colors : 2] = plans["node"]
        tree.colors[2 * first : 2 * self.colors] = plans["colors"].reshape(-1, 4)
        ends = np.empty((1 + len(self.coders), count), np.int64)
        self.tree_coder = with_room(self.tree_coder, 512 * count)
        if not code_splits(self.tree_coder, tree, first, ends[0], self.channels, self.peak):
            raise AssertionError("planned a split that the format forbids")
        self.coders = [
            with_room(coder, 2 * self.layout.band_height * self.layout.width + 1024) for coder in self.coders
        ]
        thread_map(
            lambda band: code_boundaries(
                self.coders[band],
                self.canvas,
                tree,
                band,
                first,
                ends[1 + band],
                self.picture.wishes,
                plans["scale"].copy(),
            ),
            range(len(self.coders)),
        )
        halves = self._plan(np.arange(2 * first, 2 * self.colors), plans["size"].repeat(2), slope)
        self.errors.append(self.errors[-1][-1] + np.cumsum(halves["error"].reshape(-1, 2).sum(1) - plans["error"]))
        self.ends.append(ends + WINDOW)
        self.plans = np.concatenate([np.delete(self.plans, chosen), halves[halves["gain"] > 0]])
