"""The model that users hold."""

import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from imgclust.channels import select_channels
from imgclust.scan import ChannelAxis, as_scan
from imgclust.segmentation.teaching.classifying import classify_packed
from imgclust.segmentation.teaching.familiar import unfamiliar_share
from imgclust.segmentation.teaching.features import Describe, describe
from imgclust.segmentation.teaching.lessons import Lessons
from imgclust.segmentation.teaching.rule import fit_rule
from imgclust.segmentation.teaching.storage import read_lessons, write_lessons
from imgclust.segmentation.tiled.access import unpacked_like


class Model:
    """Classes learned from marks. `learn` and `load_model` make one, and `segment(image, model=)` takes it."""

    def __init__(self, lessons: Lessons, describe: Describe = describe) -> None:
        self.lessons = lessons
        self.rule = fit_rule(lessons, describe)

    @property
    def classes(self) -> tuple[int, ...]:
        """The values that were marked."""
        return tuple(self.rule.classes.tolist())

    def classify(
        self, image: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None, channel: Any = None
    ) -> np.ndarray:
        """Each pixel's class, as int32. It is 0 only where the image has no value: NaN, padding or no opacity."""
        scan = select_channels(as_scan(image, channel_axis, spacing), channel)
        return unpacked_like(classify_packed(self.rule, self.rule.setting.reading(scan)).classes, scan)

    def unfamiliar(
        self, image: Any, *, channel_axis: ChannelAxis = "auto", spacing: Any = None, channel: Any = None
    ) -> float:
        """The share of the image, from 0 to 1, whose colour and texture are like nothing that was marked."""
        scan = select_channels(as_scan(image, channel_axis, spacing), channel)
        return unfamiliar_share(self.rule.looks, classify_packed(self.rule, self.rule.setting.reading(scan)).looks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model under exactly this name. The file holds the pixels of the marked images."""
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.part")  # a failed write leaves an older model whole
        try:
            with draft.open("wb") as file:
                write_lessons(file, self.lessons)
            draft.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def __repr__(self) -> str:
        return f"<imgclust.Model of classes {', '.join(map(str, self.classes))}>"


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that this or an earlier release saved. ValueError if the file is damaged or newer."""
    with open(path, "rb") as file:
        try:
            lessons = read_lessons(file)
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__
    return Model(lessons)
