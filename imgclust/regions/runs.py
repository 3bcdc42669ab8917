"""Regions as runs of pixels along x. Shapes and holes are found from these, so their cost follows the borders."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from imgclust.jit import inline

Z, Y, START, STOP = range(4)  # the columns of `Runs.spans`
SCAN_PIXELS = 1 << 20  # searched for runs at a time
BATCH_RUNS = 1 << 14


class Runs(NamedTuple):
    """Region i has `label[i]`, which rises with i, and the runs `spans[bounds[i] : bounds[i + 1]]`, in raster order."""

    label: np.ndarray
    bounds: np.ndarray
    spans: np.ndarray  # int32; z is 0 in a 2-D image

    @property
    def pixels(self) -> np.ndarray:
        return np.add.reduceat(self.spans[:, STOP] - self.spans[:, START], self.bounds[:-1], dtype=np.int64)

    @property
    def owners(self) -> np.ndarray:
        """Each run's label."""
        return np.repeat(self.label, np.diff(self.bounds))

    @property
    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each region's start and stop along z, y and x."""
        start = np.minimum.reduceat(self.spans, self.bounds[:-1])[:, [Z, Y, START]]
        return start, np.maximum.reduceat(self.spans, self.bounds[:-1])[:, [Z, Y, STOP]] + [1, 1, 0]

    def only(self, chosen: np.ndarray) -> "Runs":
        """The regions for which `chosen` is true."""
        counts = np.diff(self.bounds)
        return Runs(self.label[chosen], np.r_[0, counts[chosen].cumsum()], self.spans[np.repeat(chosen, counts)])

    def moved(self, origin: Sequence[int]) -> "Runs":
        """The runs of a tile, counted from the corner of the image in which its first pixel is at `origin`."""
        return self._replace(spans=self.spans + np.array([0, *origin, origin[-1]][-4:], np.int32))

    def batches(self) -> list["Runs"]:
        """The regions in groups of like cost, to share among threads. There is at least one."""
        cuts = np.unique(self.bounds.searchsorted(np.arange(BATCH_RUNS, len(self.spans), BATCH_RUNS), "right") - 1)
        return [
            Runs(self.label[a:b], self.bounds[a : b + 1] - self.bounds[a], self.spans[self.bounds[a] : self.bounds[b]])
            for a, b in pairwise([0, *cuts[cuts > 0], len(self.label)])
        ]


def find_runs(labels: np.ndarray) -> Runs:
    """The runs of every non-zero label."""
    height, width = labels.shape[-2:]
    rows, step = labels.reshape(-1, width), max(1, SCAN_PIXELS // width)
    owners, spans = [], []
    for top in range(0, len(rows), step):
        flat = rows[top : top + step].ravel()
        is_first = np.ones(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=is_first[1:-1])
        is_first[::width] = True
        firsts = np.flatnonzero(is_first)
        used = np.flatnonzero(flat[firsts[:-1]])
        row, x = np.divmod(firsts[used], width)
        owners.append(flat[firsts[used]])
        spans.append(np.stack([*np.divmod(row + top, height), x, firsts[used + 1] - row * width], 1, dtype=np.int32))
    return group_runs(np.concatenate(owners), np.concatenate(spans))


def group_runs(owners: np.ndarray, spans: np.ndarray) -> Runs:
    """Sort runs by label. Each label's keep their order."""
    narrow = owners.astype(np.uint16) if owners.max(initial=0) < 2**16 else owners  # which NumPy sorts by radix
    order = np.argsort(narrow, kind="stable")
    owners = owners[order]
    firsts = np.flatnonzero(np.r_[True, owners[1:] != owners[:-1]][: len(owners)])
    return Runs(owners[firsts], np.r_[firsts, len(owners)], spans.take(order, axis=0))


def join_runs(parts: Sequence[Runs]) -> Runs:
    """The runs of several tiles as one, mended where a tile's edge cut them."""
    owners, spans = np.concatenate([part.owners for part in parts]), np.concatenate([part.spans for part in parts])
    order = np.lexsort([spans[:, START], spans[:, Y], spans[:, Z], owners])
    owners, spans = owners[order], spans[order]
    same_row = (owners[1:] == owners[:-1]) & (spans[1:, :START] == spans[:-1, :START]).all(axis=1)
    parted = ~same_row | (spans[1:, START] != spans[:-1, STOP])
    firsts, lasts = np.r_[True, parted][: len(spans)], np.r_[parted, True][: len(spans)]
    spans[firsts, STOP] = spans[lasts, STOP]
    return group_runs(owners[firsts], spans[firsts])


@inline
def place_of(spans: np.ndarray, run: int, dz: int, dy: int) -> int:
    """A number that rises with a run's row, after a move by `dz` and `dy`."""
    return ((np.int64(spans[run, Z]) + dz) << 32) + spans[run, Y] + dy
