"""Merging regions in rounds, cheapest borders first."""

from collections.abc import Iterable

import numpy as np

from imgclust._jit import kernel
from imgclust._unionfind import number_sets, union
from imgclust.segmentation.evidence import Setting, gather_terms, profile_regions
from imgclust.segmentation.graph import LENGTH, ON_SEAM, PIXELS, SEAM, STEP, Graph, contract
from imgclust.segmentation.network import evaluate
from imgclust.segmentation.rule import Rule

MUCH_LARGER = 3  # a region need not wait to be chosen by a neighbour this many times its size
BATCH = 512  # borders whose terms are held at once
SPECK, SPECK_DISCOUNT = 2, 10  # in a noisy image, so few pixels are no object
DRAWN_COST = 100.0  # lifts a drawing's borders above any cost that detail reaches


class Merger:
    """A graph as it shrinks, and the region that each of its first regions now belongs to."""

    def __init__(self, graph: Graph, setting: Setting, rule: Rule) -> None:
        self.graph, self.setting, self.rule = graph, setting, rule
        self.owner = np.arange(len(graph.regions), dtype=np.int32)

    def __len__(self) -> int:
        return len(self.graph.regions)

    def run(self, limits: Iterable[float], fewest: int = 1) -> None:
        """A round at each limit, and more at the last until nothing merges or only `fewest` regions are left."""
        merged = False
        for limit in limits:
            merged = self.round(limit, fewest)
        while merged:
            merged = self.round(limit, fewest)

    def round(self, limit: float, fewest: int) -> bool:
        """Each region picks its cheapest border, and crosses it if the neighbour agrees or is much larger."""
        if self.setting.drawn and limit < DRAWN_COST / 2:  # only seams go, which have one colour on both sides
            chosen = np.flatnonzero(self.graph.borders[:, STEP] == 0)
        else:
            self.update_costs()
            chosen, room = _choose(self.graph, limit), max(len(self) - fewest, 0)
            if chosen.size > room:
                chosen = chosen[np.argsort(self.graph.costs[chosen], kind="stable")[:room]]
        if not chosen.size:
            return False
        new = _join(self.graph.ends, chosen, len(self))
        self.graph = contract(self.graph, new, number_sets(new))
        self.owner = new[self.owner]
        return True

    def update_costs(self) -> None:
        graph = self.graph
        stale = np.isnan(graph.costs).nonzero()[0]
        if not stale.size:
            return
        colours, profiles = profile_regions(graph, self.setting)
        for start in range(0, stale.size, BATCH):
            batch = stale[start : start + BATCH]
            graph.costs[batch] = self.price(batch, gather_terms(graph, colours, profiles, batch, self.setting))
        if self.setting.drawn:
            graph.costs[stale] += DRAWN_COST
        else:
            graph.costs[stale] -= SPECK_DISCOUNT * (graph.regions[graph.ends[stale], PIXELS] <= SPECK).any(1)

    def price(self, borders: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The costs of these borders. Fitting overrides this to watch the decisions."""
        sums = self.graph.borders
        return self.rule.costs(terms, sums[borders, ON_SEAM] == sums[borders, LENGTH])

    def place(self, pixels: np.ndarray, ends: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The log odds that each pixel at these faces belongs across it. Fitting overrides this too."""
        return evaluate(self.rule.placement, terms) if self.rule.placement else np.zeros(pixels.shape, np.float32)


@kernel
def _choose(graph: Graph, limit: float) -> np.ndarray:
    """The borders to remove in this round. They form no cycle."""
    regions, ends, costs = graph.regions, graph.ends, graph.costs
    best = np.empty(len(regions), np.int64)
    least = np.empty(len(regions), np.float32)
    for region in range(len(regions)):
        best[region], least[region] = -1, limit
    for border in range(len(ends)):
        if costs[border] < limit:
            a, b = ends[border, 0], ends[border, 1]
            if regions[a if regions[a, PIXELS] <= regions[b, PIXELS] else b, SEAM]:
                continue  # the smaller may be the tip of something in the next block
            for side in range(2):
                if costs[border] < least[ends[border, side]]:
                    best[ends[border, side]], least[ends[border, side]] = border, costs[border]
    chosen = np.empty(len(regions), np.int64)
    count = 0
    for region in range(len(regions)):
        border = best[region]
        if border >= 0:
            other = np.int64(ends[border, 0]) + np.int64(ends[border, 1]) - region
            if (
                region < other
                if best[other] == border
                else regions[other, PIXELS] > MUCH_LARGER * regions[region, PIXELS]
            ):
                chosen[count] = border
                count += 1
    return chosen[:count]


@kernel
def _join(ends: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
    parent = np.empty(count, np.int32)
    for region in range(count):
        parent[region] = region
    for border in chosen:
        union(parent, np.int32(ends[border, 0]), np.int32(ends[border, 1]))
    return parent
