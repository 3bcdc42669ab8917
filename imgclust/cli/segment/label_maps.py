"""What the command needs of a label map, whether that is in memory or in tiles. Only tiles import Dask."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from imgclust.cli import console
from imgclust.regions.filters import Filters, apply_filters
from imgclust.regions.labelmap import stored_labels
from imgclust.regions.measure import Measures, take_measures
from imgclust.regions.overlay import overlay_picks
from imgclust.regions.report import report_picks
from imgclust.regions.sums import RegionSums
from imgclust.regions.view import Picks, Sample
from imgclust.scan import Scan

if TYPE_CHECKING:
    from imgclust.segmentation.tiled.packed import PackedLabels

Rename = Callable[[np.ndarray], np.ndarray]
Crops = Iterable[tuple[np.ndarray, Sequence[int]]]
OVERLAY_SIDE = 4096  # in tiles, the most rows or columns of a 2-D overlay
REPORT_VOXELS, TILED_REPORT_VOXELS = 1 << 28, 1 << 26


def tile_progress(tiles: Iterable[Any], count: int, step: str) -> Iterable[Any]:
    return console.progress(tiles, count, "tile", step)


class InMemory(NamedTuple):
    labels: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "InMemory":
        return cls(stored_labels(values))

    def filtered(self, scan: Scan, filters: Filters) -> "InMemory":
        return InMemory(apply_filters(self.labels, scan, filters))

    def picks(self, scan: Scan, report: bool) -> list[Picks]:
        """The pixels for the overlay, and perhaps those for the report."""
        return [overlay_picks(scan, self.labels)] + [report_picks(scan, REPORT_VOXELS)] * report

    def survey(self, scan: Scan, wanted: list[Picks]) -> tuple[Measures, list[Sample]]:
        return take_measures(self.labels, scan), [Sample.of(self.labels, scan, picks) for picks in wanted]

    def array(self, scan: Scan, dtype: type, rename: Rename = np.asarray) -> Any:
        """`rename(labels)`, from NumPy or Dask, to write beside the scan."""
        return rename(self.labels).astype(dtype, copy=False)

    def crops(self, sums: RegionSums) -> Crops:
        """Parts of the map with their origins, which hold each region's slices whole and once."""
        return [(self.labels, (0,) * self.labels.ndim)]


class InTiles(NamedTuple):
    labels: "PackedLabels"

    @classmethod
    def of(cls, values: Any) -> "InTiles":
        from imgclust.segmentation.tiled.editing import pack_labels

        return cls(pack_labels(values, tile_progress))

    def filtered(self, scan: Scan, filters: Filters) -> "InTiles":
        from imgclust.segmentation.tiled.editing import filter_packed

        return InTiles(filter_packed(self.labels, scan, filters))

    def picks(self, scan: Scan, report: bool) -> list[Picks]:
        return [overlay_picks(scan, side=OVERLAY_SIDE)] + [report_picks(scan, TILED_REPORT_VOXELS)] * report

    def survey(self, scan: Scan, wanted: list[Picks]) -> tuple[Measures, list[Sample]]:
        from imgclust.segmentation.tiled.survey import survey

        return survey(self.labels, scan, wanted, tile_progress)

    def array(self, scan: Scan, dtype: type, rename: Rename = np.asarray) -> Any:
        from imgclust.io.chunks import label_chunks

        return self.labels.renamed(rename).to_dask(label_chunks(self.labels.shape, scan.format), dtype)

    def crops(self, sums: RegionSums) -> Crops:
        from imgclust.segmentation.tiled.survey import whole_regions

        return whole_regions(self.labels, sums)


LabelMap = InMemory | InTiles
