"""Seeds as people draw them, in many styles, and scans whose cells have nuclei."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric
from skimage.measure import label

STYLES = ("click", "stroke", "fenced", "neighbours")
LEAST_PIXELS = 16


class Task(NamedTuple):
    seeds: np.ndarray
    objects: np.ndarray  # the value that should win each pixel, for those that stand for one object
    fence: int  # the value that stands for whatever its strokes lie in, or 0


def true_regions(truth: np.ndarray) -> np.ndarray:
    """Connected objects from 1. Truth of 0 or less is no object."""
    return label(np.maximum(truth, 0), connectivity=truth.ndim)


def draw(seeds: np.ndarray, allowed: np.ndarray, value: int, length: float, width: int, random) -> None:
    """A line in a plane that bends to stay where it is allowed. With no length, it is a click."""
    places = np.flatnonzero(allowed)
    if not len(places):
        return
    start, reach = np.array(np.unravel_index(random.choice(places), allowed.shape)), int(length / 1.5) + width + 1
    box = tuple(slice(max(at - reach, 0), at + reach + 1) for at in start)
    start, line = start - [span.start for span in box], np.zeros(allowed[box].shape, bool)
    line[tuple(start)] = True
    if length:
        waves = np.tensordot(random.normal(0, 0.12, 2), np.indices(line.shape), 1)
        search = MCP_Geometric(np.where(allowed[box], 1 + 0.6 * np.sin(waves + random.uniform(0, 7)), -1))
        costs = search.find_costs([start])[0].ravel()
        ends = np.flatnonzero(costs <= length)
        ends = ends[costs[ends] >= 0.7 * costs[ends].max()]
        line[tuple(np.transpose(search.traceback(np.unravel_index(random.choice(ends), line.shape))))] = True
    if width > 1:
        line = (ndimage.distance_transform_edt(~line) <= width / 2) & allowed[box]
    seeds[box][line & (seeds[box] == 0)] = value


def mark(seeds: np.ndarray, inside: np.ndarray, value: int, click: bool, width: int, random) -> None:
    """Seed one object in a plane, away from its edge."""
    (box,) = ndimage.find_objects(inside.astype(np.uint8))
    depth = ndimage.distance_transform_edt(np.pad(inside[box], 1))[1:-1, 1:-1]
    margin = depth.max() * random.uniform(0.3, 0.8) if click else min(random.uniform(1, 5), 0.5 * depth.max())
    for _ in range(1 if click else random.choice([1, 1, 1, 2, 3])):
        draw(seeds[box], depth >= margin, value, 0 if click else random.uniform(12, 70), width, random)


def make_task(regions: np.ndarray, style: str, random: np.random.Generator, target: int | None = None) -> Task | None:
    """Value 1 is in the target, which is drawn by size if none is given. A volume is marked on three slices at most."""
    sizes = np.bincount(regions.ravel(), minlength=2)
    odds = np.where(sizes >= LEAST_PIXELS, sizes**0.8, 0)[1:]
    if not odds.any():
        return None
    target = target or 1 + random.choice(len(odds), p=odds / odds.sum())
    seeds, objects = np.zeros(regions.shape, np.uint8), (regions == target).astype(np.uint8)
    width, planes = random.choice([1, 1, 1, 3, 5, 9]), [...]
    if regions.ndim == 3:
        shares = [0.5] if style == "click" else np.array([0.15, 0.5, 0.85]) + random.uniform(-0.1, 0.1, 3)
        planes = np.unique(np.quantile(np.nonzero(objects)[0], shares, method="nearest")).tolist()
    clicks = style == "click" or (style == "neighbours" and random.random() < 0.5)
    others = []
    for plane in planes:
        inside = objects[plane] == 1
        mark(seeds[plane], inside, 1, clicks, width, random)
        if style in ("fenced", "neighbours"):
            away = ndimage.distance_transform_edt(~inside)
        if style == "fenced":
            near = random.uniform(1.5, 8)
            band = (away > near) & (away < near + random.uniform(3, 22))
            for _ in range(random.integers(1, 7)):
                draw(seeds[plane], band, 2, random.uniform(10, 70) * (random.random() < 0.92), width, random)
        elif style == "neighbours":
            near = np.setdiff1d(regions[plane][away < random.uniform(2, 25)], [0, target, *others])
            for other in random.permutation(near[sizes[near] >= LEAST_PIXELS])[: random.choice([1, 2, 12])]:
                others.append(other)
                objects[regions == other] = len(others) + 1
                mark(seeds[plane], regions[plane] == other, len(others) + 1, clicks, width, random)
    return Task(seeds, objects, 2 * (style == "fenced"))


def smooth_noise(shape: tuple[int, ...], width: float, random: np.random.Generator) -> np.ndarray:
    noise = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), width)
    return noise / noise.std()


def cells(seed: int, side: int = 192) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A scan of cells that touch, with or without walls and visible nuclei; the cells; and their nuclei."""
    random, shape = np.random.default_rng([seed, 2]), (side, side)
    radius, centres = random.uniform(12, 30), []
    for centre in random.uniform(0, side, (int(random.uniform(0.2, 1.2) * (side / radius) ** 2) + 3, 2)):
        if all(np.hypot(*(centre - other)) > 1.3 * radius for other in centres):
            centres.append(centre)
    places = np.indices(shape) + [smooth_noise(shape, radius / 2, random) * radius / 8 for _ in shape]
    distances = np.array([np.hypot(*(places - centre[:, None, None])) for centre in centres])
    own = distances / random.uniform(0.85, 1.2, (len(centres), 1, 1))
    truth = np.where(own.min(0) < radius * random.uniform(0.9, 1.6), own.argmin(0) + 1, 0)
    nuclei = np.where(distances.min(0) < radius * random.uniform(0.25, 0.5), truth, 0)
    walls = (ndimage.maximum_filter(truth, 2) != ndimage.minimum_filter(truth, 2)).astype(float)
    planes = []
    for _ in range(random.choice([1, 1, 2, 3])):
        body = np.append(0, random.uniform(0.1, 0.6) * random.lognormal(0, random.uniform(0, 0.3), len(centres)))[truth]
        body *= np.exp(random.uniform(0, 0.25) * smooth_noise(shape, random.uniform(1, 4), random))
        body *= np.exp(-random.uniform(0, 1) * own.min(0) / radius)
        body += (nuclei > 0) * random.choice([0, 0.3, 0.6, 1, -0.7 * body[truth > 0].mean()])
        body += walls * random.choice([0, 0.3, 0.7, -0.7 * body[truth > 0].mean()])
        planes.append(ndimage.gaussian_filter(body, random.uniform(0.6, 1.5)))
    image = np.stack(planes, -1) + random.normal(0, random.uniform(0.005, 0.05), (*shape, len(planes)))
    return image, truth, nuclei
