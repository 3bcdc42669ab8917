"""Putting together the regions that cross from tile to tile."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from imgclust.regions.runs import Runs, find_runs, join_runs
from imgclust.segmentation.tiled.packed import PackedLabels


class Crossings:
    """Holds each such region's runs only until its last tile has come."""

    def __init__(self, labels: PackedLabels) -> None:
        self.tiles = labels.tiles()
        held = [np.unique(np.concatenate([t for _, t in labels.around(tile).blocks.values()])) for tile in self.tiles]
        numbers = np.repeat(np.arange(len(held)), [len(each) for each in held])
        self._names, lasts, counts = np.unique(np.concatenate(held)[::-1], return_index=True, return_counts=True)
        self._last_tile = numbers[::-1][lasts]
        self._waiting: dict[int, list[Runs]] = defaultdict(list)
        self.shared = [each[counts[self._names.searchsorted(each)] > 1] for each in held]  # each tile's such labels

    def add(self, number: int, runs: Runs) -> Runs:
        """Take a tile's runs of shared labels, and return those of the regions that are now whole. Go in order."""
        ends = self._last_tile[self._names.searchsorted(runs.label)]
        for end in {number, *ends.tolist()}:
            self._waiting[end].append(runs.only(ends == end))
        return join_runs(self._waiting.pop(number))


def whole_runs(labels: PackedLabels) -> Iterator[Runs]:
    """The runs of all regions, in groups that hold each region whole."""
    crossings = Crossings(labels)
    for number, (tile, shared) in enumerate(zip(crossings.tiles, crossings.shared, strict=True)):
        runs = find_runs(labels.read(tile)).moved([span.start for span in tile])
        crosses = np.isin(runs.label, shared)
        yield runs.only(~crosses)
        yield crossings.add(number, runs.only(crosses))
