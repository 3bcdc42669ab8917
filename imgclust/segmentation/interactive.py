"""Segmenting one image many times over, with all that takes long done once."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from imgclust._limits import MAX_PIXELS
from imgclust.channels import select_channels
from imgclust.scan import ChannelAxis, Scan, as_scan
from imgclust.segmentation.colour.field import Field
from imgclust.segmentation.driver import Pieces, check_options, find_patches, merge_pieces
from imgclust.segmentation.grouping.merge import merge_order
from imgclust.segmentation.pieces import price_of, read_field
from imgclust.segmentation.plan import Plan, make_plan
from imgclust.segmentation.seeds.growth import check_seeds, grow_seeds
from imgclust.segmentation.seeds.mesh import Mesh, Regions, regions_of
from imgclust.segmentation.tiled.access import windows_of
from imgclust.segmentation.tiled.blocks import Box

KEPT_PIXELS = 30_000_000  # working pixels, at 33 bytes each, up to which the network's outputs are kept


class Segmenter:
    """An image that is ready to be segmented again and again. The arguments are those of `segment`.

    The first call of `labels` runs the network, and later ones answer from what it gave. A lazy image is loaded
    whole. Do not change the image meanwhile, or call from two threads at once.
    """

    def __init__(
        self,
        image: Any,
        *,
        channel_axis: ChannelAxis = "auto",
        spacing: Any = None,
        channel: Any = None,
        mask: Any = None,
    ) -> None:
        scan = select_channels(as_scan(image, channel_axis, spacing), channel)
        self.shape = scan.spatial_shape
        check_options(self.shape, mask, 1, None)
        if hasattr(scan.pixels, "dask"):
            if math.prod(self.shape) > MAX_PIXELS:
                raise ValueError(f"the image has over {MAX_PIXELS:,} pixels, too many to load whole; use a part of it")
            scan = replace(scan, pixels=np.asarray(scan.pixels))
        self._windows = windows_of(scan, mask)
        self._plan = make_plan(self._windows, self.shape, scan.spacing)
        self._fields: dict[tuple[int, ...], Field] = {}
        self._pieces: dict[float, Pieces] = {}  # by the blocks' limit of cost
        self._last: tuple[Any, Mesh, Regions] | None = None

    def labels(self, *, detail: float = 1.0, n_regions: int | None = None, seeds: Any = None) -> np.ndarray:
        """What `segment` gives with these options."""
        seeds = np.zeros(self.shape, bool) if seeds is None else check_seeds(seeds, self.shape)
        return grow_seeds(*self.patches(detail, n_regions), seeds)

    def patches(self, detail: float = 1.0, n_regions: int | None = None) -> tuple[Mesh, Regions]:
        """What seeds work on. This serves the fitting scripts, and may change."""
        check_options(self.shape, None, detail, n_regions)
        if self._last is None or self._last[0] != (detail, n_regions):
            labels, pieces = merge_pieces(self._plan, self._find, detail, n_regions)
            assert pieces.mesh is not None
            self._last = (detail, n_regions), pieces.mesh, regions_of(pieces.mesh, labels)
        return self._last[1:]

    def _find(self, limit: float) -> Pieces:
        if limit not in self._pieces:
            if len(self._pieces) > 2:  # each very high detail has pieces of its own; the usual ones are the coarsest
                self._pieces = {(usual := max(self._pieces)): self._pieces[usual]}
            pieces = find_patches(self._windows, self._plan, limit, self._read)
            self._pieces[limit] = pieces._replace(order=merge_order(pieces.graph, price_of(self._plan), math.inf))
        return self._pieces[limit]

    def _read(self, plan: Plan, box: Box, scan: Scan) -> Field:
        corner = tuple(span.start for span in box)
        field = self._fields.get(corner) or read_field(plan, box, scan)
        if math.prod(self.shape) <= KEPT_PIXELS * math.prod(plan.grid.scale):
            self._fields[corner] = field
        return field
