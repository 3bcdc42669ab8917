"""What the page needs to know of all pixels, which it could learn of a volume only by decoding every slab."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from codec.decoding.stage import Stage
from codec.encoding.samples import storable
from codec.export.screen import screen_window
from imgclust.display import Window

VOXELS = 1 << 24  # of a volume, decoded at a time
STRIP = 1 << 20  # pixels compared at a time
WINDOW_SLICES = 16


class Survey(NamedTuple):
    counts: np.ndarray  # the pixels of each colour after the last split
    window: Window | None
    errors: dict[str, Any] | None  # against the original, if there is one or the stream is exact
    exact: bool  # the last stage is the original


class _Errors:
    """The last split's squared error and each colour's summed error, from which the page gets every stage's PSNR."""

    def __init__(self, split: Stage) -> None:
        self.header, self.palette = split.header, _stored(split.palette, split).astype(float)
        self.counts, self.residuals = np.zeros(len(self.palette), np.int64), np.zeros(self.palette.shape)
        self.squared = self.last_squared = 0.0
        self.low, self.high = np.inf, -np.inf

    def add(self, labels: np.ndarray, last: np.ndarray, original: np.ndarray) -> None:
        if self.header.alpha:  # as in `encode`, hidden pixels do not count
            seen = original[:, -1] != np.iinfo(self.header.dtype).min
            labels, last, original = labels[seen], last[seen], original[seen]
        self.counts += np.bincount(labels, minlength=len(self.palette))
        for channel, column in enumerate(original.T.astype(float)):
            difference = column - self.palette[labels, channel]
            self.residuals[:, channel] += np.bincount(labels, difference, len(self.palette))
            self.squared += difference @ difference
            self.last_squared += np.square(column - last[:, channel]).sum()
            self.low, self.high = column.min(initial=self.low), column.max(initial=self.high)

    def facts(self) -> dict[str, Any]:
        return {
            "peak": 255 if self.header.dtype == np.uint8 else max(self.high - self.low, 1),
            "squared": self.squared,
            "lastSquared": self.last_squared,
            "counts": self.counts.tolist(),
            "residuals": self.residuals.astype(np.int64).ravel().tolist(),
        }


def survey(split: Stage, last: Stage, original: np.ndarray | None) -> Survey:
    """`split` is the stage of the last split, and `original` has stored samples, with a last axis of channels."""
    header, counts, some = last.header, np.zeros(split.colors, np.int64), []
    errors = None if header.categorical or (original is None and not last.exact) else _Errors(split)
    for part in _parts(last):
        split_part, last_part = (stage.slices(part) if header.depth else stage for stage in (split, last))
        labels = split_part.labels.ravel()
        for start in range(0, len(labels), STRIP):
            counts += np.bincount(labels[start : start + STRIP], minlength=len(counts))
        if header.categorical:
            continue
        decoded = _stored(last_part.image, last).reshape(*last_part.shape, -1)
        best = decoded if original is None else original[part]
        some.append(best[:: -(-header.depth // WINDOW_SLICES) or 1].copy())
        rows = labels, decoded.reshape(len(labels), -1), best.reshape(len(labels), -1)
        if errors:
            for start in range(0, len(labels), STRIP):
                errors.add(*(each[start : start + STRIP] for each in rows))
    shown = not (header.categorical or last.metadata.profile)
    window = screen_window(np.concatenate(some)[..., : 3 if header.channels > 2 else 1]) if shown else None
    exact = last.exact and not (errors and errors.last_squared)
    return Survey(counts, window, errors.facts() if errors else None, exact)


def _stored(values: np.ndarray, stage: Stage) -> np.ndarray:
    return storable(values, stage.header.dtype)


def _parts(stage: Stage) -> Iterator[slice]:
    """A whole picture, or a volume in whole slabs."""
    header = stage.header
    step = header.band_height * max(1, VOXELS // (header.band_height * header.height * header.width))
    return (slice(z, z + step) for z in range(0, header.depth, step)) if header.depth else iter([slice(None)])
