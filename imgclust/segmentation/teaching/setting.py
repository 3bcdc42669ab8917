"""What `segment` settles for each image, and a model keeps fixed: channels, polarity, tones and working scale."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgclust.channels import select_channels
from imgclust.scan import Scan
from imgclust.segmentation.colour.inputs import Tones
from imgclust.segmentation.colour.lattice import Lattice
from imgclust.segmentation.plan import Plan, make_plan
from imgclust.segmentation.teaching.exposure import MIDDLE, Levels, levels_of, match, sample_patches
from imgclust.segmentation.teaching.planes import Planes, pixel_size, plane_of, planes_of
from imgclust.segmentation.tiled.access import windows_of
from imgclust.segmentation.tiled.blocks import make_grid
from imgclust.segmentation.tiled.windows import Progress


class Reading(NamedTuple):
    """How a model reads one image."""

    scan: Scan  # with the model's channels
    planes: Planes
    lattice: Lattice


class Setting(NamedTuple):
    """Taken from one of the marked images."""

    lattice: Lattice
    tones: Tones
    levels: Levels
    ground: np.ndarray  # for each channel, the level that is the background's
    zoom: int  # the pixels that make a working pixel
    pixel: float  # their size in mm, or 0 if it is not known
    names: tuple[str, ...]  # of the channels, or none

    def chosen(self, scan: Scan) -> Scan:
        """The scan with the model's channels, in its order. ValueError if it has others."""
        count, wanted = scan.samples.shape[-1] - scan.alpha, len(self.ground)
        names = (scan.channel_names or ())[:count]
        if self.names and names and names != self.names:
            if any(names.count(name) != 1 for name in self.names):
                raise ValueError(f"the model is for channels {', '.join(self.names)}, not {', '.join(names)}")
            order = [names.index(name) for name in self.names] + [count] * scan.alpha
            axes = scan.axes.removesuffix("C") + "C"
            return replace(scan, pixels=scan.samples[..., order], axes=axes, rgb=False, channel_names=None)
        if wanted == 1 and _is_grey(scan):
            return select_channels(scan, 0)
        if count != wanted:
            raise ValueError(f"the model is for {wanted} channel{'s' * (wanted > 1)}, and this image has {count}")
        return scan

    def reading(self, scan: Scan, progress: Progress | None = None) -> Reading:
        scan = self.chosen(scan)
        own = pixel_size(scan)
        planes = planes_of(scan, self.zoom * (self.pixel / own if self.pixel and own else 1))
        return Reading(scan, planes, match(self.lattice, self.levels, self.ground, _levels(scan, progress)))

    def steer(self, plan: Plan, reading: Reading) -> Plan:
        """An image's own plan for finding regions, with the model's tones and scale. A crowded well's would flip."""
        if plan.drawn:
            return plan
        scan, planes, lattice = reading
        grid = make_grid(scan.spatial_shape, scan.spacing, max(planes.scale))
        return plan._replace(grid=grid, lattice=lattice, tones=self.tones)


def settle(scan: Scan, progress: Progress | None = None) -> Setting:
    scan = select_channels(scan, 0) if _is_grey(scan) else scan
    plan = make_plan(windows_of(scan, progress=progress), scan.spatial_shape, scan.spacing)
    count = scan.samples.shape[-1] - scan.alpha
    if not plan.lattice.gain.any():
        raise ValueError("the marked image is blank, so there is nothing to learn from")
    zoom = max(plan.grid.scale[axis] for axis in plane_of(scan))
    names = (scan.channel_names or ())[:count]
    levels = _levels(scan, progress)
    return Setting(plan.lattice, plan.tones, levels, np.full(count, MIDDLE), zoom, pixel_size(scan), names)


def _levels(scan: Scan, progress: Progress | None) -> Levels:
    return levels_of(sample_patches(windows_of(scan, progress=progress), scan.spatial_shape, plane_of(scan)))


def _is_grey(scan: Scan) -> bool:
    """Whether it is grey saved as RGB."""
    if not scan.rgb:
        return False
    return bool(((scan.samples[..., 1:3] == scan.samples[..., :1]) | (scan.samples != scan.samples)[..., :1]).all())
