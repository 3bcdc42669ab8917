"""What the widget asks of the public API, for one image. Nothing here touches the screen, so any thread may run it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import imgclust
from imgclust.scan import Scan


class Request(NamedTuple):
    detail: float
    strokes: Any  # or None
    teach: bool  # the strokes are marks, and not seeds


class Answer(NamedTuple):
    maps: dict[str, np.ndarray]  # "labels", and with a model "classes"
    table: dict[str, np.ndarray]
    model: Any
    summary: str


class Session:
    def __init__(self, scan: Scan, channel: int | None) -> None:
        self.scan, self._channel = scan, channel
        self._last: Request | None = None
        self._taught: tuple[np.ndarray, Any, np.ndarray] | None = None  # marks, their model and its classes

    @cached_property
    def _segmenter(self) -> Any:
        return imgclust.Segmenter(self.scan, channel=self._channel)

    @cached_property
    def _teacher(self) -> Any:
        return imgclust.Teacher(self.scan, channel=self._channel)

    def answers(self, request: Request) -> Iterator[Answer]:
        """The maps as soon as they are ready, and then again with their table. Nothing, if nothing has changed."""
        if request.strokes is not None:
            request = request._replace(strokes=np.array(request.strokes))  # the user may paint on meanwhile
        last, self._last = self._last, None
        if last is None or not all(map(np.array_equal, last, request)):
            maps, model, note = self._segment(*request)
            yield Answer(maps, {}, model, "Measuring...")
            table = imgclust.measure(maps["labels"], self.scan, maps.get("classes"))
            count = len(table["label"])
            # napari finds a label's row by its "index".
            yield Answer(maps, {"index": table["label"], **table}, model, f"{count:,} region{'s' * (count != 1)}{note}")
        self._last = request

    def _segment(self, detail: float, strokes: Any, teach: bool) -> tuple[dict[str, np.ndarray], Any, str]:
        labels = self._segmenter.labels(detail=detail, seeds=None if teach else strokes)
        if not teach:
            return {"labels": labels}, None, ""
        if self._taught is None or not np.array_equal(self._taught[0], strokes):
            try:
                model = self._teacher.learn(strokes)
            except ValueError as error:  # marks are incomplete for a while, and the user should still see regions
                return {"labels": labels}, None, f"; no model yet: {error}"
            self._taught = strokes, model, np.asarray(self._teacher.classify(model))
        _, model, classes = self._taught
        return {"labels": np.asarray(self._teacher.split(model, labels, classes)), "classes": classes}, model, ""
