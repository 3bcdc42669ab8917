"""Kinds of scene, each drawn with its labels, before any imaging."""

import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.spatial import cKDTree

from scripts.training.canvas import Canvas


class Scene(NamedTuple):
    values: np.ndarray  # channels last
    truth: np.ndarray
    contrast: float  # the faintest that should be found; noise is set against it
    softest: float  # the most blur that leaves it readable
    blank: np.ndarray | None = None  # set to zero after imaging, as by skull stripping
    window: tuple[float, float] | None = None


def nuclei(c: Canvas) -> Scene:
    """Round or rod-like objects, often touching: glowing on black, or stained in tissue."""
    radius = c.scale(3.5, 22 if c.ndim == 2 else 9)
    stretch = c.even(1.8, 3) if c.chance(0.12) else c.even(1.05, 1.45)
    count = int(np.clip((c.scale(0.03, 2) * c.extent.prod()) / (1.7 * radius) ** c.ndim, 2, 400))
    points, clumping = c.warped(radius * 0.7, radius * c.even(0, 0.09)), c.even(0, 0.7)
    truth, distance = np.zeros(c.shape, int), np.ones(c.shape)
    placed = np.empty((0, 1 + c.ndim))  # size and centre
    for _ in range(count):
        size, centre = radius * c.scale(0.7, 1.3), c.place()
        if len(placed) and c.chance(clumping):
            other_size, *other = placed[c.random.integers(len(placed))]
            heading = c.random.normal(size=c.ndim)
            centre = other + heading / np.linalg.norm(heading) * (size + other_size) * c.even(0.78, 1.05)
        if (np.linalg.norm(placed[:, 1:] - centre, axis=1) > 0.75 * (size + placed[:, 0])).all():
            placed = np.vstack([placed, [size, *centre]])
            box, here = c.ellipse(points, centre, size, c.even((1 + stretch) / 2, stretch))
            truth[box][here < distance[box]] = len(placed)
            distance[box] = np.minimum(distance[box], here)
    brightness = np.exp(c.random.normal(0, c.even(0.03, 0.65), len(placed) + 1))
    brightness[0] = 0
    values = brightness[truth] * (1 - c.even(-0.3, 0.6) * distance ** c.even(2, 4))
    values *= np.exp(c.scale(0.04, 0.35) * c.field(c.scale(0.8, max(radius / 3, 1))))
    if c.chance(0.35):  # nucleoli or foci
        values *= 1 + c.even(-0.6, 1.2) * (c.field(max(radius / 7, 0.8)) > c.even(1.4, 2.2))
    if c.chance(0.35):  # a few far brighter, as in mitosis
        values *= np.where(c.random.random(brightness.size) < 0.06, c.even(2, 4), 1)[truth]
    faintest = float(np.quantile(brightness[1:], 0.1))
    values += c.even(0, 0.5) * c.blur(values, radius * c.even(0.3, 1))
    stroma = c.field(c.scale(1, 5)) + c.field(c.scale(4, 20))
    if c.chance(0.3):
        stroma = np.clip(stroma + c.even(0, 2.5), 0, 3) / 3
        stains = np.array([[0.65, 0.7, 0.29], [0.07, 0.99, 0.11]]) + c.random.uniform(0, 0.3, (2, 3))
        amounts = np.stack([values**0.6 + 0.15 * stroma, stroma * c.even(0.1, 0.7)], -1)
        return Scene(np.exp(-c.even(0.6, 1.4) * amounts @ stains), truth, 0.15, min(radius / 5, 2))
    if c.chance(0.3):  # cytoplasm, or other planes out of focus
        values += faintest * c.even(0.2, 1.5) * c.blur(c.field(radius * c.even(1.5, 8)) > c.even(-0.5, 1), radius)
    values += faintest * c.scale(0.003, 0.09) * stroma + c.even(0, 0.3)
    return Scene(values[..., None], truth, faintest * 0.7, min(radius / 3.5, 3.5))


def _writing(c: Canvas, height: float, printed: bool) -> np.ndarray:
    page = Image.new("L", c.shape[::-1])
    draw, height = ImageDraw.Draw(page), height * c.zoom
    font, pen = ImageFont.load_default(height), max(2, round(height * c.even(0.05, 0.14)))
    bold = int(height * c.even(0, 0.045))
    for y in np.arange(c.even(0, 0.4) * c.shape[0], c.even(0.6, 1) * c.shape[0], height * c.even(1.1, 2.2)):
        x = c.even(0, 2) * height
        if printed:
            text = "".join(c.random.choice(list(string.ascii_lowercase * 2 + "ABEHMRSW,.;" + " " * 10), 80))
            draw.text((x, y), text, 255, font, stroke_width=bold)
        while not printed and x < c.shape[1]:
            steps = int(c.even(30, 200))
            wiggle = ndimage.gaussian_filter1d(c.random.normal(size=(steps, 2)), 3, axis=0) * height
            path = wiggle * (0.6, 0.9) + np.stack([x + np.arange(steps) * height / 40, np.full(steps, y)], 1)
            draw.line(path.ravel().tolist(), 255, pen, "curve")
            x += height * (steps / 40 + c.even(0.5, 1.2))
    return np.array(page) > 127


def page(c: Canvas) -> Scene:
    """Print or handwriting, with fading, stains and show-through."""
    height, printed = c.scale(13, 60), c.chance(0.55)
    ink = _writing(c, height, printed)
    density = ink * np.exp(c.even(0, 0.4) * c.field(c.scale(2, 40)) + c.even(0, 0.3) * c.field(1.2))
    dirt = c.scale(0.003, 0.05) * c.field(c.scale(0.6, 3)) + c.scale(0.005, 0.1) * c.field(c.scale(8, 40))
    if c.chance(0.4):  # fibres and foxing
        dirt += c.even(0.1, 0.45) * (c.field(c.scale(0.7, 1.5)) > c.even(2, 3))
    if c.chance(0.4):
        dirt += c.even(0.08, 0.35) * c.blur(_writing(c, height, printed)[:, ::-1], c.even(0.8, 2.5))
    if c.chance(0.3):
        dirt += c.even(0.1, 0.4) * c.blur(c.field(c.scale(8, 40)) > c.even(0.5, 2), c.even(1.5, 6))
    tints = c.random.uniform(0.7, 1.3, (2, 3)) if c.chance(0.3) else np.ones((2, 1))
    strength = c.scale(0.3, 2)
    values = np.exp(-strength * np.stack([density, dirt], -1) @ tints)
    return Scene(values, ink.astype(int), 0.4 * (1 - np.exp(-strength)), height / 25)


def _folds(c: Canvas, depth: np.ndarray, radius: float, cortex: float) -> np.ndarray:
    """1 for fluid, 2 for grey matter and 3 for white, as sulci cut across or as gyri cut at any angle."""
    reach = radius * c.even(0.3, 0.8) * np.exp(0.3 * c.field(12))
    if c.chance(0.5):
        folds = c.field(cortex * c.even(1.3, 2.4), ring=True) + c.even(0, 0.3) * c.field(2)
        height = folds + c.even(1.5, 2.5) * np.minimum(depth / reach, 1.5) ** 2 - 2.5 * np.exp(-np.abs(depth) / cortex)
        return 1 + (height > c.even(-2.2, -0.9)) + 1 * (height > c.even(0.2, 1.0))
    folds = c.field(cortex * c.even(2, 3.2), ring=True)
    sulci = (np.abs(folds) < c.even(0.08, 0.35)) & (depth < reach) & (c.field(8) > -0.9)
    tissue = 2 + (c.depth(~(sulci | (depth < 0))) > cortex * np.exp(0.35 * c.field(c.even(2, 5))))
    tissue[sulci & (c.field(5) > c.even(-1.5, 0.7)) | (depth < c.even(0, 2.5))] = 1
    return tissue


def brain(c: Canvas) -> Scene:
    """Folded grey and white matter with fluid, nuclei and lesions, under any MR weighting, stripped or in a head."""
    fill = c.even(0.6, 0.95) if c.ndim == 2 else c.even(0.9, 2)
    radius, cortex = c.size / 2 * fill, c.even(2.2, 5.5)
    depth = (1 - c.oval(fill)) * radius
    tissue, points = _folds(c, depth, radius, cortex).astype(np.float32), c.warped(6, c.even(0.5, 2))
    for kind, count, size, stretch in ((2, 5, 0.14, 1.5), (1, 3, 0.11, 2.2)):
        for _ in range(c.random.integers(count + 1)):
            box, here = c.ellipse(points, c.place(0.36), radius * size * c.scale(0.5, 1.4), c.even(1, stretch))
            tissue[box][here < 1] = kind + c.even(0, 0.35) * (kind == 2)  # deep grey matter is part white
    tissue = c.blur(tissue, c.scale(0.4, cortex / 2.6))
    tissue += c.even(0, 0.7) * (c.blur(tissue, cortex * c.even(0.4, 1)) - tissue)  # thick slices, or an average
    tissue += c.even(0.02, 0.16) * c.field(c.scale(1.5, 8))
    truth = np.clip(np.rint(tissue), 1, 3).astype(int)  # as people label it: by the tissue that a voxel has most of
    for _ in range(c.random.integers(4) * c.chance(0.3)):
        box, here = c.ellipse(points, c.place(0.3), radius * c.scale(0.04, 0.25), 1.2)
        truth[box][here < 1] = 4
    truth[depth < 0] = 0
    stripped = c.chance(0.55)
    if not stripped:
        bone, scalp = c.even(3, 7), c.even(3, 8)
        truth[(depth < 0) & (depth > -bone - scalp)] = 6
        truth[(depth < 0) & (depth > -bone + 0.7 * c.field(6))] = 5
    weightings = np.array(
        [[c.even(0.2, 0.5), c.even(0.62, 0.84), 1, 0.5], [1.7, 1, 0.72, 1.4], [0.2, 1, 0.75, 1.5], [1.25, 1, 0.8, 1.4]]
    )
    chosen = c.random.choice(4, 1 + 2 * c.chance(0.1), replace=False, p=[0.64, 0.2, 0.08, 0.08])
    levels = np.array([[0, *row, 0.12, c.even(0.7, 1.5)] for row in weightings[chosen]]).T
    levels *= c.random.uniform(0.96, 1.04, levels.shape)
    contrast = float(np.abs(levels[2] - levels[3]).max())
    mixed = np.stack([np.interp(tissue, [1, 2, 3, 4], [*row, 2 * row[2] - row[1]]) for row in levels[1:4].T], -1)
    fat = (truth == 6) * contrast * c.even(0, 0.8) * c.field(1.5)
    values = np.where(((truth > 0) & (truth < 4))[..., None], mixed, levels[truth] + fat[..., None])
    return Scene(values, truth, contrast * 0.65, 0.7, truth == 0 if stripped and c.chance(0.7) else None)


def organs(c: Canvas) -> Scene:
    """Crowded soft tissues of any brightness, each with its own texture and shading, as in MRI of the body."""
    body, size = c.oval(c.even(0.8, 1.8)) < 1, c.size * c.scale(0.06, 0.2)
    truth, points = body.astype(int), c.warped(size / 1.5, size * c.even(0.05, 0.2))
    for _ in range(int(c.scale(8, 60))):
        box, here = c.ellipse(points, c.place(0.1), max(size * c.scale(0.2, 1.8), 2.5), c.scale(1, 3))
        if c.chance(0.3):
            truth[box][(here < c.even(1.1, 1.3)) & body[box]] = 1
        truth[box][(here < 1) & body[box]] = c.random.integers(1, 7)
    ladder = np.cumsum([c.scale(1, 2.5) for _ in range(6)])
    channels = 1 + 2 * c.chance(0.25)
    levels = np.stack([[0, *c.random.permutation(ladder)] for _ in range(channels)], 1)
    levels += c.even(0.3, 1) * (levels[:, :1] - levels)  # channels mostly agree
    grain = sum(
        c.random.uniform(0, c.scale(0.1, 0.6), 7)[truth] * c.field(c.scale(*each)) for each in ((0.7, 2), (2, 6))
    )
    shading = np.exp(c.even(0.02, 0.22) * c.field(c.size / 5))
    return Scene((levels[truth] + (grain * body)[..., None]) * shading[..., None], truth, 1.2, 2.0)


def radiograph(c: Canvas) -> Scene:
    """Shadows of rounded bodies that add up: a limb or trunk, with bones in it."""
    points = c.warped(c.size / 6, c.size * c.even(0.005, 0.04))
    thickness, truth = np.zeros(c.shape), np.zeros(c.shape, int)
    for part in range(1, c.random.integers(3, 9)):
        size = c.size * (c.even(0.35, 0.6) if part == 1 else c.scale(0.05, 0.2))
        box, here = c.ellipse(points, c.place(0.4 if part == 1 else 0.25), size, c.even(1, 1.7 if part == 1 else 2.6))
        chord = np.maximum(1 - here**2, 0) ** c.even(0.35, 0.8)
        if part > 1:
            marrow = c.even(0, 0.7) * np.sqrt(np.maximum(0.6 - here**2, 0))
            chord = (chord - marrow) * c.even(0.2, 0.7) * (1 + c.even(0, 0.15) * c.field(c.scale(0.8, 3))[box])
        thickness[box] += chord
        truth[box][here < 0.98] += 2 ** (part - 1)
    values = np.exp(-c.scale(0.2, 1.5) * thickness)
    return Scene(values[..., None], truth, 0.1 * np.ptp(values), 1.5)


def trunk(c: Canvas) -> Scene:
    """CT in Hounsfield units: fat, muscle, organs, lesions, lungs, vessels and bone, raw or windowed."""
    oval, points = c.oval(c.even(0.8, 1.15)), c.warped(c.size / 14, c.size * c.even(0.004, 0.02))
    levels, grain = [-1000.0, -100.0, 45.0, c.even(500, 1400)], [0.0, c.even(0, 8), c.even(0, 6), c.even(0, 150)]
    head = c.chance(0.45)
    truth = np.where(oval < 1, 2 if head else 1, 0)
    inner = c.even(0.78, 0.93)
    truth[oval < inner + (0 if head else 0.03 * c.field(5))] = 3 if head else 2
    cavity = oval < inner - c.even(0.05, 0.14)
    truth[cavity] = 2 if head else 1

    def add(size: float, stretch: float, level: Callable[[float], float], texture: float) -> tuple[tuple, np.ndarray]:
        centre = c.place(0.22)
        box, here = c.ellipse(points, centre, max(size * c.size, 2), c.even(1, stretch))
        levels.append(level(levels[truth[tuple((centre * c.zoom).astype(int))]]))
        grain.append(texture)
        truth[box][(here < 1) & cavity[box]] = len(levels) - 1
        return box, (here < 0.75) & cavity[box]

    for _ in range(0 if head else c.random.integers(3, 9)):
        add(c.scale(0.05, 0.2), 1.5, lambda under: c.random.choice([10, 50, 90, 130, 180]), c.even(0, 6))
    for _ in range(0 if head else c.random.integers(3)):
        box, core = add(c.scale(0.04, 0.2), 1.4, lambda under: -850, c.even(5, 40))
        truth[box][core & (c.field(1.5)[box] > 2)] = 2
    for _ in range(c.random.integers(3, 12)):
        add(
            c.scale(0.015, 0.07),
            2.2,
            lambda under: under + c.random.choice([-1, 1]) * c.scale(14, 50 if head else 120),
            2,
        )
    if head and c.chance(0.7):  # sulci, or a ragged infarct
        levels.append(45 - c.even(14, 40))
        grain.append(2)
        truth[cavity & (truth == 2) & (c.field(c.scale(3, 14)) + 0.3 * c.field(2) > c.even(0.7, 1.6))] = len(levels) - 1
    for _ in range(0 if head else c.random.integers(5)):
        box, core = add(c.scale(0.02, 0.07), 1.6, lambda under: c.even(400, 900), c.even(10, 100))
        if core.sum() > 100 * c.zoom**2:
            truth[box][core] = len(levels)
            levels.append(c.even(150, 250))
            grain.append(c.even(10, 40))
    classes = np.unique(levels, return_inverse=True)[1]
    values = np.array(levels)[truth] + np.array(grain)[truth] * c.field(c.scale(0.8, 4))
    if head:  # grey and white matter, and the glow of bone that beam hardening leaves
        values += cavity * (c.even(0, 4) * c.field(c.scale(3, 10)) + c.even(0, 120) * c.blur(truth == 3, c.even(2, 6)))
    window = (c.even(-200, -20), c.even(100, 400)) if c.chance(0.3) else None
    return Scene(values[..., None], classes[truth], 30, 1.2, window=window)


def voronoi(c: Canvas, size: float) -> tuple[np.ndarray, np.ndarray]:
    """A warped Voronoi diagram with tiles of mixed sizes, and the distance from its walls."""
    seeds = np.array([c.place() for _ in range(int(np.clip(3 * c.extent.prod() / size**c.ndim, 8, 600)))])
    crowding = c.field(size * 1.5)[tuple((seeds * c.zoom).astype(int).T)] * c.even(0, 2)
    seeds = seeds[np.argsort(crowding + c.random.normal(size=len(seeds)))[: max(len(seeds) // 3, 3)]]
    tiles = cKDTree(seeds).query(c.warped(size / 3, size * c.even(0.01, 0.12)))[1] + 1
    return tiles, c.depth(ndimage.maximum_filter(tiles, 2) == ndimage.minimum_filter(tiles, 2))


def cells(c: Canvas) -> Scene:
    """Cells that fill the field, told apart only by their walls, and often crowded inside."""
    tiles, depth = voronoi(c, c.scale(18, 70) if c.ndim == 2 else c.scale(16, 28))
    width = c.even(0.6, 3.5 if c.ndim == 2 else 1.5) * np.exp(c.even(0, 0.45) * c.field(c.scale(4, 15)))
    walls = np.exp(-((depth / width) ** c.even(2, 4)) / 2) * (1 + c.even(0.05, 0.25) * c.field(c.scale(2, 10)))
    clutter = c.even(0, 1) ** 0.5
    inside = c.random.normal(0, c.even(0, 0.15), tiles.max() + 1)[tiles]
    inside += clutter * (c.even(0.1, 0.3) * c.field(c.scale(0.7, 1.8)) + c.even(0, 0.1) * c.field(c.scale(2, 6)))
    organelles = (c.field(c.scale(3, 9)) > c.even(1.2, 2.2)) & (depth > 2 * width + 1)
    granules = (c.field(c.scale(1, 2.5), ring=c.chance(0.5)) > c.even(0.8, 2)) & (c.field(20) > c.even(-1.5, 0.5))
    inside += clutter * (c.even(0.2, 0.8) * organelles + c.even(0.2, 0.6) * granules)
    values = walls + inside * (1 - 0.5 * walls)
    if c.chance(0.5):
        values = np.tanh(values - 0.3)
    return Scene((values + 0.6)[..., None], np.where(depth < 1.1 * width + 0.3, -1, tiles), 0.6, 1.3)


def specimens(c: Canvas) -> Scene:
    """A few discs on a plain ground, some in touching pairs: of very unequal brightness, or deeply patterned."""
    radius, patterned = c.scale(4, 32 if c.ndim == 2 else 12), c.chance(0.35)
    truth, values, distance = np.zeros(c.shape, int), np.zeros(c.shape), np.ones(c.shape)
    spread = c.scale(1.5, 2) if patterned else c.scale(1.5, 200)
    for first in range(1, 2 * int(c.scale(2, 20)), 2):
        centre, size, level = c.place(0.05), radius * c.scale(0.75, 1.25), c.scale(1, spread)
        heading = c.random.normal(size=c.ndim)
        if truth[c.ellipse(c.points, centre, size, 1)[0]].any():
            continue
        for label in range(first, first + 1 + c.chance(0.45)):
            box, here = c.ellipse(c.points, centre, size, c.even(1, 1.15))
            inside = here < distance[box]
            truth[box][inside], values[box][inside], distance[box][inside] = label, level, here[inside]
            centre = centre + heading / np.linalg.norm(heading) * size * c.even(1.45, 1.95)
    if patterned:
        relief = np.tanh(c.even(0.5, 2) * c.field(c.scale(0.7, 2.5))) * (c.field(radius / 3) > c.even(-2, 0.3))
        values *= 1 + c.even(0.3, 0.8) * relief + c.even(-0.3, 0.4) * (distance > c.even(0.8, 0.92))
    ground = c.scale(0.002, 0.3) * c.field(c.size / 4) + c.chance(0.3) * c.even(0, 0.08) * c.field(c.scale(2, 6))
    return Scene((1 + values + ground)[..., None], truth, 0.9, min(radius / 5, 3))


def patches(c: Canvas) -> Scene:
    """Grains, pores or overlaid shapes of a few materials, in any number of channels."""
    count = int(c.random.integers(2, 6))
    if c.chance(0.3):
        tiles = voronoi(c, c.scale(12, 70 if c.ndim == 2 else 30))[0]
        truth = c.random.integers(count, size=tiles.max() + 1)[tiles]
    elif c.chance(0.5):
        size = c.scale(2.5, 16)
        truth = np.zeros(c.shape, int)
        for material in range(1, count):
            truth[c.field(size) + 0.2 * c.field(size / 2.5) > c.even(0, 1.3)] = material
    else:
        truth, points = np.zeros(c.shape, int), c.warped(10, c.even(0, 3))
        for _ in range(int(c.scale(1, 25))):
            centre, size = c.place(0.1), c.scale(3, c.size / 3)
            box, here = c.ellipse(points, centre, size, c.even(1, 2))
            if c.chance(0.35):
                here = (np.abs(c.points[box] - centre) / (size * c.random.uniform(0.4, 1, c.ndim))).max(-1)
            if (material := c.random.integers(1, count)) not in truth[box][here < 1.1]:
                truth[box][here < 1] = material
    channels = c.random.choice([1, 2, 3, 4], p=[0.7, 0.05, 0.2, 0.05])
    ladder = np.cumsum([c.scale(1, 5) for _ in range(count)])
    levels = np.stack([c.random.permutation(ladder) for _ in range(channels)], 1)
    grain = c.random.uniform(0, c.scale(0.005, 0.25), count)[truth] * c.field(c.scale(0.7, 3))
    return Scene(levels[truth] + (grain + c.scale(0.005, 0.2) * c.field(c.scale(10, 40)))[..., None], truth, 1.0, 2.0)


def vessels(c: Canvas) -> Scene:
    """Thin winding tubes or cracks."""
    size = c.scale(8, 30 if c.ndim == 2 else 12)
    near = sum((c.field(size) * size) ** 2 for _ in range(c.ndim - 1)) ** 0.5
    truth = (near < c.even(0.8, 3) * np.exp(0.3 * c.field(size))) & (c.field(size) > c.even(-1.5, 0.3))
    values = truth * np.exp(0.25 * c.field(size)) + c.scale(0.01, 0.3) * c.field(25) + c.scale(0.005, 0.08) * c.field(2)
    return Scene(1 + values[..., None], truth.astype(int), 0.6, 1.3)


def empty(c: Canvas) -> Scene:
    """Uneven light and nothing else."""
    offsets = (c.points - c.place()) / c.size
    light = [offsets @ c.random.normal(size=c.ndim), np.exp(-(offsets**2).sum(-1) * c.scale(1, 12)), c.field(50)]
    values = light[c.random.integers(3)] * c.scale(0.02, 40)
    return Scene(
        np.repeat((values - values.min() + 1)[..., None], 1 + 2 * c.chance(0.2), -1), np.zeros(c.shape, int), 1, 1
    )
