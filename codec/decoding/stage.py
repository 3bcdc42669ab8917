"""One stage of a stream, as a view of all that has been decoded."""

import numpy as np

from codec.decoding.paths import boundary_paths
from codec.format.canvas import Layout, paint
from codec.format.container import Header
from codec.format.tree import ROOT, Tree, new_tree
from imgclust._jit import kernel


class Decoded:
    """The latest tree and plane of nodes. Splits are nested, so these hold every earlier stage too."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.layout = Layout(header.height, header.width, header.band_height)
        self.tree = new_tree(header.first_color)
        self.colors = 1
        self.nodes: np.ndarray | None = None  # until the first split

    def paint(self, table: np.ndarray) -> np.ndarray:
        if self.nodes is None:
            return table[None, [ROOT]].repeat(self.header.width, axis=1).repeat(self.header.height, axis=0)
        return paint(self.layout, self.nodes, table)


class Stage:
    """The picture in `colors` solid colours, which the first `nbytes` bytes of its stream give.

    Arrays are made on each access and never kept, so a stage is small however large its picture.
    """

    __slots__ = ("_decoded", "colors", "nbytes")

    def __init__(self, decoded: Decoded, colors: int, nbytes: int) -> None:
        self._decoded, self.colors, self.nbytes = decoded, colors, nbytes

    def __repr__(self) -> str:
        return f"Stage(colors={self.colors}, nbytes={self.nbytes})"

    @property
    def exact(self) -> bool:
        """Whether this is the very picture that was encoded."""
        return self._decoded.header.exact and self.colors == self._decoded.header.colors

    @property
    def palette(self) -> np.ndarray:
        """One row for each colour and one column for each channel, in the picture's dtype."""
        return self._look_up(self.colors)[1]

    @property
    def parents(self) -> np.ndarray:
        """For each colour, the one that it was split from; -1 for the first. Colour k is new in stage k + 1."""
        indices = self._look_up(self.colors)[0]
        return np.append(np.int32(-1), indices[2::2])

    @property
    def labels(self) -> np.ndarray:
        """Each pixel's row of the palette."""
        return self._decoded.paint(self._look_up(self._decoded.colors)[0])

    @property
    def image(self) -> np.ndarray:
        indices, palette = self._look_up(self._decoded.colors)
        return self._decoded.paint(palette.reshape(-1, *self._decoded.header.pixel_shape)[indices])

    @property
    def paths(self) -> list[tuple[int, int, str]]:
        """The boundary between this stage's two new colours, as (x, y, moves) from pixel corners."""
        if self.colors == 1:
            return []
        indices = self._look_up(self._decoded.colors)[0]
        sides = 2 * (indices == indices[2 * self.colors - 2]) + 3 * (indices == self.colors - 1)
        return boundary_paths(self._decoded.paint(sides.astype(np.uint8)))

    def _look_up(self, upto: int) -> tuple[np.ndarray, np.ndarray]:
        """This stage's palette index for each node of stage `upto`, and its palette."""
        header = self._decoded.header
        indices, palette = np.zeros(2 * upto, np.int32), np.empty((self.colors, 4), np.uint16)
        _index_nodes(self._decoded.tree, indices, palette)
        palette = palette[:, : header.channels]
        return indices, (palette ^ 0x8000).view(np.int16) if header.dtype == np.int16 else palette.astype(header.dtype)


@kernel
def _index_nodes(tree: Tree, indices: np.ndarray, palette: np.ndarray) -> None:
    for node in range(ROOT, indices.size):
        born = node >> 1 < len(palette)
        indices[node] = node >> 1 if born and node & 1 else indices[tree.parents[node]]
        if born:
            for channel in range(4):
                palette[indices[node], channel] = tree.colors[node, channel]
