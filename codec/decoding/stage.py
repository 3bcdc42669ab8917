"""One stage of a stream, as a view of all that has been decoded."""

from typing import Any, NamedTuple

import numpy as np

from codec.decoding.bands import sample_values
from codec.decoding.decoded import Decoded
from codec.decoding.paths import boundary_paths
from codec.format.container import Header
from codec.format.keys import packed, unpacked
from codec.format.metadata import Metadata
from codec.format.tree import ROOT, Tree
from imgclust.jit import kernel
from imgclust.scan import Scan


class Split(NamedTuple):
    """One colour of the stage before, and the two that it became."""

    index: int  # type: ignore[assignment]  # its row of the palette, which `kept` now has
    new_index: int
    before: tuple[int, ...]
    kept: tuple[int, ...]
    new: tuple[int, ...]


class Stage:
    """The picture or volume in `colors` solid colours, which the first `nbytes` bytes of its stream give.

    Arrays are made on each access and never kept, so a stage is small however large its picture.
    """

    __slots__ = ("_decoded", "_slices", "colors", "nbytes")

    def __init__(self, decoded: Decoded, colors: int, nbytes: int, slices: range | None = None) -> None:
        self._decoded, self.colors, self.nbytes = decoded, colors, nbytes
        self._slices = range(decoded.header.grid[0]) if slices is None else slices

    def __repr__(self) -> str:
        return f"Stage(colors={self.colors}, nbytes={self.nbytes})"

    @property
    def header(self) -> Header:
        return self._decoded.header

    @property
    def metadata(self) -> Metadata:
        """Empty until its block has arrived."""
        return self._decoded.metadata

    @property
    def shape(self) -> tuple[int, ...]:
        """Of `labels`."""
        return (len(self._slices), *self.header.shape[1:]) if self.header.depth else self.header.shape

    @property
    def exact(self) -> bool:
        """Whether this is the very picture that was encoded."""
        return self.header.exact and self.colors == self.header.last_colors

    @property
    def is_finish(self) -> bool:
        """Whether this stage came in one step to exact, and so not from a split."""
        return self.colors > self.header.colors

    def slices(self, slices: slice) -> "Stage":
        """The same stage of a volume, whose arrays hold only these slices, and decode only the slabs with them."""
        if not self.header.depth:
            raise ValueError("only a volume has slices, and this stream holds a picture")
        if not isinstance(slices, slice) or slices.step not in (None, 1):
            raise ValueError(f"slices must be a slice without a step, such as slice(40, 44), not {slices!r}")
        if not self._slices[slices]:
            raise ValueError(f"the slices asked for are not among the {len(self._slices)} of this volume")
        return Stage(self._decoded, self.colors, self.nbytes, self._slices[slices])

    @property
    def palette(self) -> np.ndarray:
        """One row for each colour and one column for each channel, in the picture's dtype."""
        return self._exact_colors()[1] if self.is_finish else self._look_up(self.colors)[1]

    @property
    def labels(self) -> np.ndarray:
        """Each pixel's row of the palette."""
        if self.is_finish:
            return self._exact_colors(labels=True)[0]
        return self._decoded.paint(self._look_up(self._decoded.colors)[0], self._slices)

    @property
    def image(self) -> np.ndarray:
        if self.is_finish:
            return self._decoded.finished(self._values(np.zeros(1, np.uint16)).dtype, self._slices)
        indices, palette = self._look_up(self._decoded.colors)
        return self._decoded.paint(palette.reshape(-1, *self.header.pixel_shape)[indices], self._slices)

    @property
    def scan(self) -> Scan:
        """`image`, with the stream's spacing, affine, profile and so on."""
        header, facts, slices = self.header, self._decoded.metadata, self._slices
        geometry: dict[str, Any] = {"labels": header.categorical}
        if facts.affine:
            affine = np.array(facts.affine)
            affine[:, 3] += slices.start * affine[:, 2]
            geometry |= {"affine": affine, "space": facts.space}
        if facts.plane_spacing:
            geometry |= {"plane_steps": facts.plane_spacing, "plane_unit": facts.unit}
        positions = None
        if facts.positions and len(slices) > 1:
            positions = tuple(facts.positions[z] - facts.positions[slices.start] for z in slices)
        if facts.affine and facts.origins:  # the slices are unevenly spaced, and the affine joins the first to the last
            geometry["origins"] = origins = np.array(facts.origins)[slices.start : slices.stop]
            if len(slices) < header.depth:
                affine[:3, 3] = origins[0]
                affine[:3, 2] = (origins[-1] - origins[0]) / (len(slices) - 1) if len(slices) > 1 else affine[:3, 2]
        return Scan(
            self.image,
            "ZYX"[-len(header.shape) :] + "C" * len(header.pixel_shape),
            facts.spacing,
            None if facts.plane_spacing else facts.unit,
            rgb=header.channels >= 3 and not (header.categorical or header.no_alpha),
            alpha=header.alpha,
            inverted=facts.inverted,
            profile=facts.profile,
            geometry=geometry,
            channel_names=facts.channel_names,
            dpi=facts.dpi,
            positions=positions,
        )

    @property
    def parents(self) -> np.ndarray:
        """For each colour, the one that it was split from, or -1. Colour k is new in stage k + 1."""
        if self.is_finish:
            return np.full(self.colors, -1, np.int32)
        return np.append(np.int32(-1), self._look_up(self.colors)[0][2::2])

    @property
    def split(self) -> Split | None:
        """Which colour became which two. None for the first stage and for a finish."""
        if self.colors == 1 or self.is_finish:
            return None
        tree, kept = self._decoded.tree, 2 * self.colors - 2
        owner = parent = tree.parents[kept]
        while owner % 2 == 0:
            owner = tree.parents[owner]
        colors = self._values(tree.colors[[parent, kept, kept + 1]]).tolist()
        return Split(int(owner) // 2, self.colors - 1, *map(tuple, colors))

    @property
    def paths(self) -> list[tuple[int, int, str]]:
        """The boundary between this stage's two new colours, as (x, y, moves) from pixel corners."""
        if self.header.depth and len(self._slices) > 1:
            raise ValueError("paths lie in one slice; use stage.slices(slice(z, z + 1)).paths")
        if self.colors == 1 or self.is_finish:
            return []
        indices = self._look_up(self._decoded.colors)[0]
        sides = 2 * (indices == indices[2 * self.colors - 2]) + 3 * (indices == self.colors - 1)
        return boundary_paths(self._decoded.paint(sides.astype(np.uint8), self._slices).reshape(self.header.shape[-2:]))

    def to_bytes(self) -> bytes:
        """A complete stream that ends with this stage, with the metadata that has arrived. It holds all slices."""
        return self._decoded.stream(self.colors)

    def _look_up(self, upto: int) -> tuple[np.ndarray, np.ndarray]:
        """This stage's palette index for each node of stage `upto`, and its palette."""
        indices, palette = np.zeros(2 * upto, np.int32), np.empty((self.colors, 4), np.uint16)
        _index_nodes(self._decoded.tree, indices, palette)
        return indices, self._values(palette)

    def _values(self, colors: np.ndarray) -> np.ndarray:
        return sample_values(colors if self.header.categorical else colors[..., : self.header.channels], self.header)

    def _exact_colors(self, labels: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """A finish has no palette of its own, so its pixels give one."""
        header = self.header
        image = Stage(self._decoded, self.colors, self.nbytes).image
        keys = packed(image.astype(header.dtype, copy=False).reshape(*header.shape, -1))
        unique = np.unique(keys)
        rows = unique.searchsorted(keys[self._slices.start : self._slices.stop]) if labels else np.empty(0)
        return rows.astype(np.int32), unpacked(unique, header.dtype, header.channels).astype(image.dtype)


@kernel
def _index_nodes(tree: Tree, indices: np.ndarray, palette: np.ndarray) -> None:
    for node in range(ROOT, indices.size):
        born = node >> 1 < len(palette)
        indices[node] = node >> 1 if born and node & 1 else indices[tree.parents[node]]
        if born:
            for channel in range(4):
                palette[indices[node], channel] = tree.colors[node, channel]
