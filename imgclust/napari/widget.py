"""The dock widget: its controls, and the hand-over of work to another thread."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import napari
import numpy as np
from magicgui import widgets
from napari.layers import Image, Labels
from napari.qt.threading import create_worker
from qtpy.QtCore import Qt, QTimer

from imgclust.napari.layers import placed_like, scan_of
from imgclust.napari.session import Answer, Request, Session

STEPS, DOUBLINGS = 4, 3  # of the slider to a doubling of detail, and how many of those it spans each way
BRUSH = 3


class SegmentWidget(widgets.Container):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        # napari hands over a proxy, which wraps each layer anew, so that none would be itself.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._session: Session | None = None
        self._source: Any = None  # the session's image layer
        self._results: dict[str, Any] = {}  # the layers that show its maps
        self._model: Any = None
        self._watched: list[Any] = []
        self._stale = self.busy = False

        self.image = widgets.ComboBox(label="image", choices=lambda _: self._layers(Image))
        self.alone = widgets.CheckBox(text="Go by this channel alone")
        self.run = widgets.PushButton(text="Segment")
        self.detail = widgets.Slider(label="detail 1", min=-STEPS * DOUBLINGS, max=STEPS * DOUBLINGS, readout=False)
        self.seeds, self.marks = (
            widgets.ComboBox(label=name, choices=lambda _: self._layers(Labels), nullable=True)
            for name in ("seeds", "marks")
        )
        self.paint_seeds = widgets.PushButton(text="Paint seeds", tooltip="Each value grows into one region.")
        self.paint_marks = widgets.PushButton(text="Paint marks", tooltip="1 is the background; 2, 3, ... are classes.")
        self.save = widgets.PushButton(text="Save the model...", enabled=False)
        self.status = widgets.Label(value="Choose an image, and press Segment.")
        self.status.native.setTextFormat(Qt.TextFormat.PlainText)  # it quotes the names of files
        self.status.native.setWordWrap(True)
        self.status.native.setAlignment(Qt.AlignmentFlag.AlignTop)
        correcting, teaching = [self.seeds, self.paint_seeds], [self.marks, self.paint_marks, self.save]
        super().__init__(widgets=[self.image, self.alone, self.run, self.detail, *correcting, *teaching])
        self.native.layout().addWidget(self.status.native, 1)

        self.run.clicked.connect(self._start)
        self.detail.changed.connect(self._change_detail)
        self.seeds.changed.connect(lambda: self._choose(self.seeds, self.marks))
        self.marks.changed.connect(lambda: self._choose(self.marks, self.seeds))
        self.paint_seeds.clicked.connect(lambda: self._paint(self.seeds))
        self.paint_marks.clicked.connect(lambda: self._paint(self.marks))
        self.save.clicked.connect(self._save_model)

    def _layers(self, kind: Any) -> list[tuple[str, Any]]:
        layers = [layer for layer in self._viewer.layers if isinstance(layer, kind)]
        return [(layer.name, layer) for layer in layers if layer not in self._results.values()]

    @property
    def _strokes(self) -> Any:
        return self.seeds.value if self.marks.value is None else self.marks.value

    def _start(self) -> None:
        if (layer := self.image.value) is None:
            return self._say("Open an image first.")
        try:
            scan, channel = scan_of(layer)
        except ValueError as error:
            return self._say(error)
        self._session = None
        if self._source is not None and layer is not self._source:
            # The last image's strokes are not for this one. Its results stay, and can be seeds: nuclei, for cells.
            self.seeds.value = self.marks.value = None
            self._results = {}
            self.reset_choices()
        self._source, self._session = layer, Session(scan, channel if self.alone.value else None)
        self._say("Segmenting...")
        self._update()

    def _paint(self, choice: widgets.ComboBox) -> None:
        """Take up the brush on the chosen layer, on the one that was made before, or on a new one."""
        if self._session is None or self.image.value is not self._source:
            self._start()
        if self._session is None:
            return
        if choice.value is None:
            name = f"{self._source.name}.{choice.label}"
            if name not in dict(self._layers(Labels)):
                blank = np.zeros(self._session.scan.spatial_shape, np.uint16)
                layer = self._viewer.add_labels(blank, name=name, opacity=1, **placed_like(self._source))
                layer.brush_size, name = BRUSH, layer.name
            choice.reset_choices()
            choice.value = self._viewer.layers[name]
        self._viewer.layers.selection.active = choice.value
        choice.value.mode = "paint"

    def _change_detail(self) -> None:
        self.detail.label = f"detail {2 ** (self.detail.value / STEPS):.2g}"
        self._update()

    def _choose(self, choice: widgets.ComboBox, other: widgets.ComboBox) -> None:
        """Follow seeds or marks, but not both. Undoing a stroke shows only as `set_data`."""
        if choice.value is not None:
            other.value = None
        for emitter in self._watched:
            emitter.disconnect(self._update_soon)
        self._watched = [] if self._strokes is None else [self._strokes.events.paint, self._strokes.events.set_data]
        for emitter in self._watched:
            emitter.connect(self._update_soon)
        self._update()

    def _update_soon(self) -> None:
        """napari announces a stroke before it has written the pixels."""
        QTimer.singleShot(0, self._update)

    def _update(self) -> None:
        """One request runs at a time. All that changes meanwhile is answered by one more."""
        self._stale = self.busy
        if self.busy or self._session is None:
            return
        strokes = None if self._strokes is None else self._strokes.data
        request = Request(2 ** (self.detail.value / STEPS), strokes, teach=self.marks.value is not None)
        self.busy = True
        hooks = {"yielded": self._show, "errored": self._say, "finished": self._finish}
        create_worker(_answers, self._session, request, _connect=hooks)

    def _finish(self) -> None:
        self.busy = False
        if self._stale:
            self._update()

    def _show(self, result: tuple[Session, Answer]) -> None:
        session, answer = result
        layers = self._viewer.layers
        if session is not self._session or self._source not in layers:
            return
        for kind, layer in list(self._results.items()):
            if kind not in answer.maps and layer in layers:
                layers.remove(self._results.pop(kind))
        for kind, data in answer.maps.items():
            layer = self._results.get(kind)
            if layer is None or layer not in layers:
                self._add_result(kind, data)
            elif layer.data is not data:
                layer.data = data
        self._results["labels"].features = answer.table
        self._model, self.save.enabled = answer.model, answer.model is not None
        self._say(answer.summary)

    def _add_result(self, kind: str, data: np.ndarray) -> None:
        """Under the strokes, and without taking the brush from the user's hand."""
        layers, active = self._viewer.layers, self._viewer.layers.selection.active
        layer = Labels(data, name=f"{self._source.name}.{kind}", opacity=0.4, **placed_like(self._source))
        if kind == "classes":  # outlines, in the colours of the marks
            layer.contour, layer.opacity = 1, 1
        self._results[kind] = layer
        layer.events.paint.connect(self._let_go)
        under = len(layers) if self._strokes not in layers else layers.index(self._strokes)
        layers.insert(max(under, layers.index(self._source) + 1), layer)
        if isinstance(active, Labels):
            layers.selection.active = active

    def _let_go(self, event: Any) -> None:
        """A result that the user paints on is theirs from then on, or the next answer would wipe out their work."""
        self._results = {kind: layer for kind, layer in self._results.items() if layer is not event.source}

    def _save_model(self) -> None:
        name = f"{self._source.name}.model.npz"
        if path := widgets.show_file_dialog("w", "Save the model", name, "Models (*.npz)"):
            try:
                self._model.save(path)
            except OSError as error:
                return self._say(error)
            self._say(f"Saved {Path(path).name}")

    def _say(self, what: object) -> None:
        self.status.value = str(what)


def _answers(session: Session, request: Request) -> Iterator[tuple[Session, Answer]]:
    for answer in session.answers(request):
        yield session, answer
