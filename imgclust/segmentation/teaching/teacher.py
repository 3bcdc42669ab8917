"""Learning a model from marked images, once or stroke by stroke."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from imgclust.channels import select_channels
from imgclust.scan import ChannelAxis, Scan, as_scan
from imgclust.segmentation.colour.inputs import Tones
from imgclust.segmentation.teaching.classifying import classify_packed
from imgclust.segmentation.teaching.features import Features, describe
from imgclust.segmentation.teaching.lessons import (
    MOST_VALUES,
    Lessons,
    as_marks,
    check_classes,
    classes_in,
    cut_sheets,
    with_ground,
)
from imgclust.segmentation.teaching.model import Model
from imgclust.segmentation.teaching.setting import Setting, settle
from imgclust.segmentation.teaching.splitting import split_by_class
from imgclust.segmentation.tiled.access import unpacked_like
from imgclust.segmentation.tiled.blocks import make_grid
from imgclust.segmentation.tiled.packed import PackedLabels, pack_block

KEPT_PIXELS = 2**23  # whose features a Teacher keeps, at about 80 bytes each
MOST_IMAGES = 96


def learn(
    image: Any, marks: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None, channel: Any = None
) -> Model:
    """Learn classes from an image and its marks, or from a list of images and a list of marks.

    Marks are whole numbers in the image's spatial shape: 0 for not marked, 1 for the background, and 2, 3, ... for
    kinds of object. A few strokes of each are enough. The other options are those of `segment`.
    """
    several = isinstance(marks, list | tuple) and all(len(np.shape(each)) > 1 for each in marks[:1])
    if several and not (isinstance(image, list | tuple) and len(image) == len(marks)):
        raise ValueError(f"a list of {len(marks)} marks needs a list of as many images")
    images, marks = (image, marks) if several else ([image], [marks])
    scans = [select_channels(as_scan(each, channel_axis, spacing), channel) for each in images]
    return Model(gather_lessons(scans, marks))


def gather_lessons(scans: Sequence[Scan], marks: Sequence[Any], settle: Callable[[Scan], Setting] = settle) -> Lessons:
    """The image with the most classes marked sets the tones and the scale for all."""
    marks = [as_marks(each, scan) for scan, each in zip(scans, marks, strict=True)]
    classes = [classes_in(each) for each in marks]
    check_classes(marked := set().union(*classes))
    first, *others = sorted((at for at, own in enumerate(classes) if own), key=lambda at: -len(classes[at]))
    if len(others) >= MOST_IMAGES:
        raise ValueError(f"{len(others) + 1} images are marked, and a model learns from at most {MOST_IMAGES}")
    setting, share = settle(scans[first]), 1 / (1 + len(others))
    sheets = cut_sheets(setting.reading(scans[first]), marks[first], share)
    setting = with_ground(setting, sheets)
    for at in others:
        sheets += cut_sheets(setting.reading(scans[at]), marks[at], share)
    if lost := marked.difference(*(sheet.marks[:, 2].tolist() for sheet in sheets)):
        raise ValueError(f"class {min(lost)} is marked only where the image has no values, or too far from the others")
    if sum(sheet.values.size for sheet in sheets) > MOST_VALUES:
        raise ValueError(f"the marked images hold over {MOST_VALUES:,} values; mark fewer, or choose fewer channels")
    return Lessons(setting, tuple(sheets))


class Teacher:
    """One image, for learning from again and again as its marks change. The network runs only the first time."""

    def __init__(
        self, image: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None, channel: Any = None
    ) -> None:
        self._scan = select_channels(as_scan(image, channel_axis, spacing), channel)
        self._setting = cache(partial(settle, self._scan))
        self._kept: dict[bytes, Features] = {}

    def learn(self, marks: Any) -> Model:
        """`learn(image, marks)`."""
        return Model(gather_lessons([self._scan], [marks], lambda _: self._setting()), self._describe)

    def classify(self, model: Model) -> np.ndarray:
        """`model.classify(image)`."""
        lazy = hasattr(self._scan.pixels, "dask")
        reading = model.rule.setting.reading(self._scan)
        found = classify_packed(model.rule, reading, describe=describe if lazy else self._describe)
        return unpacked_like(found.classes, self._scan)

    def split(self, model: Model, labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """`segment(image, model=model)`, from the labels that `segment` gave without it and the classes."""
        split = split_by_class(_packed(labels), _packed(classes), model.rule.setting.zoom)
        return unpacked_like(split.labels, self._scan)

    def _describe(self, values: np.ndarray, tones: Tones) -> Features:
        digest = hashlib.sha256(repr(values.shape).encode())
        for array in (values, *tones):
            digest.update(np.ascontiguousarray(array).data)
        features = self._kept.get(digest.digest()) or describe(values, tones)
        if sum(each.used.size for each in list(self._kept.values())) < KEPT_PIXELS:
            self._kept[digest.digest()] = features
        return features


def _packed(labels: np.ndarray) -> PackedLabels:
    grid = make_grid(labels.shape)
    blocks = {index: pack_block(np.asarray(labels[box])) for index, box in grid.boxes().items()}
    return PackedLabels(grid.shape, grid.block, blocks)
