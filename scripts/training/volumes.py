"""Volumes with truth. The data has only slices, so those are drawn out into cubes."""

import numpy as np
from scipy import ndimage

from scripts.training import crops, library, phantoms
from scripts.training.canvas import Canvas
from scripts.training.cases import Case
from scripts.training.heads import FLUID, WHITE

BRAINS, BODIES = ("mr_tissues", "mrisim", "mr_dressed", "head", "brain"), ("ct", "mr_")  # how their kinds start
FLAT = ("doc", "cxr", "retina")  # no volume looks like these
SIDES = (56, 64, 72, 96)
MOST_DRAWS = 200  # a small data folder may lack some kinds


def generated(random: np.random.Generator) -> Case:
    while (case := phantoms.make(int(random.integers(10**6, 10**7)), volume=True)).truth.ndim == 2:
        pass
    return case


def from_slice(scans: library.Library, kinds: tuple[str, ...], random: np.random.Generator) -> Case:
    """From a scan whose kind starts with one of `kinds`. It is a real one, unless it is of a brain."""
    for _ in range(MOST_DRAWS):
        case, real = scans.draw(random)
        if case.kind.startswith(kinds) and (real or kinds == BRAINS) and not case.kind.startswith(FLAT):
            break
    c = Canvas(int(random.integers(2**32)), (int(random.choice(SIDES)),) * 3)
    if kinds == BRAINS:
        zoom = c.scale(0.9, 1.7)
    else:  # a body may be in coarse voxels, or in finer ones than its sharpness needs
        zooms = (0.5, 2.2) if case.kind.startswith(BODIES) else (0.8, 1.3)
        zoom = crops.usual_zoom(case, real, random) * c.scale(*zooms)
    image, truth = crops.cut(case, zoom, 3 * c.size, random)
    image, truth = _drawn_out(crops.retone(image, truth, random), truth, c)
    if kinds == BRAINS and c.chance(0.4):  # stripped by a rough mask, which leaves scraps of fluid on the cortex
        kept = c.blur((truth >= FLUID) & (truth <= WHITE), 1) + c.even(0, 0.15) * c.field(2) > c.even(0.3, 0.8)
        image, truth = (image - image.min()) * kept[..., None], truth.clip(FLUID, WHITE) * kept
    if c.chance(0.3):
        step = int(random.integers(2, 6))
        image = ndimage.uniform_filter1d(image, step // 2 * 2 + 1, 0)
        return Case(case.kind, image[::step], truth[::step], spacing=(step, 1, 1))
    return Case(case.kind, image, truth)


def _drawn_out(image: np.ndarray, truth: np.ndarray, c: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """A slice drawn out along a bent diagonal, so that the planes on all three axes look like it.

    The network is far surer of generated volumes than of real ones, and the rule would take faint borders for false.
    """
    across = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]]) * c.even(1.2, 1.8)
    places = np.moveaxis((c.warped(14, c.even(1, 4)) - c.size / 2) @ across.T + len(truth) / 2, -1, 0)
    planes = [ndimage.map_coordinates(each, places, order=1, mode="mirror") for each in np.moveaxis(image, -1, 0)]
    noise = c.field(0.3)[..., None] * c.scale(0.01, 0.15) * image.std()
    return np.stack(planes, -1) + noise, ndimage.map_coordinates(truth, places, order=0, mode="mirror")
