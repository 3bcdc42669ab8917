"""What the merge rule is fitted on: the atoms of altered scans, each with its truth."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from skimage.measure import label

from imgclust.scan import as_scan
from imgclust.segmentation.colour.inputs import fit_tones
from imgclust.segmentation.colour.lattice import fit_lattice, spread
from imgclust.segmentation.grouping.atoms import find_atoms
from imgclust.segmentation.grouping.graph import Graph, describe
from imgclust.segmentation.pieces import layout_of, read_field
from imgclust.segmentation.plan import Plan
from imgclust.segmentation.tiled.blocks import Grid, whole
from scripts.training import crops, library, painting, shapes, volumes
from scripts.training.canvas import Canvas
from scripts.training.cases import DARK_TISSUE, OTHER, TISSUE, UNKNOWN

ROUGH = (OTHER, TISSUE, DARK_TISSUE, 0)  # the truths that are not outlined regions
SIDES = (192, 256, 256, 384)


class Lesson(NamedTuple):
    graph: Graph  # of atoms
    truth: csr_array  # each atom's pixels in each true region; the first columns are those of ROUGH
    ndim: int
    folded: bool = False  # like a brain, whose tissues each join up through narrow necks


def make_lesson(image: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...] | None = None) -> Lesson:
    """The scan is one block, at the scale that it has."""
    rows, box, ones = image.reshape(truth.size, -1), whole(truth.shape), (1,) * truth.ndim
    sample = rows[spread(len(rows), 6000)]
    lattice = fit_lattice(sample, sample)
    grid = Grid(truth.shape, truth.shape, ones, spacing or ones)
    plan = Plan(grid, box, lattice, fit_tones(lattice.snap(sample), lattice.gain), drawn=False)
    field = read_field(plan, box, as_scan(image, -1))
    atoms, count = find_atoms(field, drawn=False)
    known = truth != UNKNOWN
    pieces = label(truth, background=UNKNOWN, connectivity=truth.ndim) + len(ROUGH)
    for column, value in enumerate(ROUGH):
        own = truth == value
        if value == 0 and own.any() and truth.min() >= UNKNOWN:  # a pocket, such as that of an "o", is a region too
            own = pieces == np.bincount(pieces[own]).argmax()
        pieces[own] = column
    places = layout_of(plan, box).crop(atoms)[known], pieces[known]
    table = csr_array((np.ones(known.sum(), np.float32), places), (count, pieces.max() + 1))
    return Lesson(describe(field, atoms, count), table, truth.ndim)


def plane_lesson(scans: library.Library, seed: int) -> Lesson:
    random, turn = np.random.default_rng(seed), seed % 20
    if turn == 0:
        return make_lesson(*_plain(Canvas(seed, tuple(random.integers(90, 260, 2)))))
    if turn == 10:
        return _blank_lesson(Canvas(seed, tuple(random.integers(40, 140, 2))))
    # The network has seen these scans, so they are altered more than it is used to, to show how it errs on others.
    case, real = scans.draw(random)
    zoom = crops.usual_zoom(case, real, random) * crops.between(random, 0.75, 1.4) ** (random.random() < 0.5)
    image, truth = crops.cut(case, zoom, int(random.choice(SIDES)), random)
    for _ in range(random.integers(1, 3) if real else 0):
        image = crops.retone(image, truth, random)
    return make_lesson(image, truth)


def volume_lesson(scans: library.Library, seed: int) -> Lesson:
    random, turn = np.random.default_rng(seed), seed % 12
    if turn == 0:
        return make_lesson(*painting.packed(Canvas(seed, (48,) * 3)))
    if turn == 1:
        return _blank_lesson(Canvas(seed, tuple(random.integers(20, 50, 3))))
    if turn in (2, 3):
        case = volumes.generated(random)
    else:
        case = volumes.from_slice(scans, volumes.BRAINS if turn < 7 else volumes.BODIES if turn < 9 else ("",), random)
    return make_lesson(case.image, case.truth, case.spacing)._replace(folded=case.kind.startswith(volumes.BRAINS))


def _blank_lesson(c: Canvas) -> Lesson:
    """A small empty field. The network errs on those, and is never shown one."""
    return make_lesson(painting.blank(c), np.zeros(c.shape, int))


def _plain(c: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """Flat shapes with a little blur and noise. The network has seen few, and its colours wander over them."""
    labels = (shapes.mosaic, shapes.masses, shapes.crowd)[c.random.integers(3)](c)[0]
    if c.chance(0.5):
        labels = np.where(c.oval(c.even(0.6, 1)) < 1, labels + 2, c.oval(c.even(0.8, 1.1)) < 1)
    levels = c.random.permutation(labels.max() + 1) / (labels.max() + 1)
    return (c.blur(levels[labels], c.even(0.4, 1.3)) + c.scale(0.002, 0.04) * c.field(0.2))[..., None], labels
