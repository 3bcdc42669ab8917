"""Opening `.turt` streams in napari."""

from collections.abc import Callable
from pathlib import Path

from codec.decoding.decoder import Decoder
from imgclust.napari.layers import LayerData, layers_of


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return read if isinstance(path, str) else None


def read(path: str) -> list[LayerData]:
    decoder = Decoder(lazy=True)
    decoder.feed(Path(path).read_bytes())
    scan = decoder.close().scan
    return layers_of(scan, Path(path).stem, scan.geometry["labels"])
