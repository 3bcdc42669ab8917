"""A label map kept as compressed blocks, so that its size follows its borders and not its area."""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import imagecodecs
import numpy as np

from imgclust.regions.labelmap import dense_labels
from imgclust.segmentation.tiled.blocks import Box, Index, cell_box, cells_in, extent, whole, within
from imgclust.threads import thread_map

TILE_PIXELS = 2_000_000


def pack(pieces: np.ndarray) -> bytes:
    return bytes(imagecodecs.zstd_encode(pieces.astype(np.int32, copy=False).tobytes(), level=1))


def unpack(data: bytes, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(imagecodecs.zstd_decode(data), np.int32).reshape(shape)


def pack_block(labels: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Any labels, as one of `PackedLabels.blocks`."""
    index, names = dense_labels(labels)
    used = np.bincount(index.ravel()) > 0  # a name that the block lacks would seem to cross into its tile
    return pack((used.cumsum() - 1)[index]), names[: len(used)][used].astype(np.int32)


@dataclass(frozen=True)
class PackedLabels:
    shape: tuple[int, ...]
    block: tuple[int, ...]
    blocks: dict[Index, tuple[bytes, np.ndarray]]  # packed pieces, and the label of each piece

    @property
    def tile(self) -> tuple[int, ...]:
        """The shape of a group of blocks that is worth one task."""
        sides = list(self.block)
        while math.prod(sides) < TILE_PIXELS and (short := [a for a, n in enumerate(self.shape) if sides[a] < n]):
            axis = min(short, key=sides.__getitem__)
            sides[axis] += self.block[axis]
        return tuple(sides)

    def tiles(self) -> list[Box]:
        return [cell_box(index, self.tile, self.shape) for index in cells_in(whole(self.shape), self.tile)]

    def around(self, box: Box) -> "PackedLabels":
        """Only what `read(box)` needs, to send to a worker."""
        return replace(self, blocks={index: self.blocks[index] for index in cells_in(box, self.block)})

    def renamed(self, rename: Callable[[np.ndarray], np.ndarray]) -> "PackedLabels":
        """The map `rename(labels)`, for a function that treats each label by itself."""
        tables = [table for _, table in self.blocks.values()]
        renamed = np.split(rename(np.concatenate(tables)), np.cumsum([len(table) for table in tables[:-1]], dtype=int))
        rows = zip(self.blocks.items(), renamed, strict=True)
        return replace(self, blocks={index: (data, table) for (index, (data, _)), table in rows})

    def read(self, box: Box, dtype: Any = np.int32) -> np.ndarray:
        labels = np.empty(extent(box), dtype)

        def paint(index: Index) -> None:
            data, table = self.blocks[index]
            own = cell_box(index, self.block, self.shape)
            labels[within(own, box)] = table[unpack(data, extent(own))[within(box, own)]]

        thread_map(paint, cells_in(box, self.block))
        return labels

    def to_dask(self, chunks: tuple[int, ...], dtype: Any = np.int32) -> Any:
        import dask.array

        name = f"labels-{uuid.uuid4().hex}"
        boxes = {index: cell_box(index, chunks, self.shape) for index in cells_in(whole(self.shape), chunks)}
        graph = {(name, *index): (partial(self.around(box).read, box, dtype),) for index, box in boxes.items()}
        return dask.array.Array(graph, name, dask.array.core.normalize_chunks(chunks, self.shape), dtype)
