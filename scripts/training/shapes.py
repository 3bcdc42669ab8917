"""Label maps to paint. Each function gives the labels, and the radius of a typical object."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scripts.training.canvas import Canvas
from scripts.training.scenes import voronoi

Shapes = tuple[np.ndarray, float]


def crowd(c: Canvas, most_overlap: float = 0.4) -> Shapes:
    """Round, angular or rod-like objects, pressed together or lying on each other."""
    rods, angular, piled = c.chance(0.25), c.chance(0.2), c.chance(0.3)
    radius = c.scale(3, 12) if rods else c.scale(3.5, 60)
    stretch, variety, overlap = (
        c.scale(1.5, 2.8) if rods else c.scale(1, 1.4),
        c.even(0.05, 0.45),
        c.even(0.02, most_overlap),
    )
    colony = c.field(c.scale(20, 80)) > (c.even(-0.5, 0.8) if c.chance(0.5) else -9)
    labels, nearest, count = np.zeros(c.shape, int), np.ones(c.shape, np.float32), 0
    for _ in range(int(min(2 + c.scale(0.03, 1) * c.size**2 / radius**2, 600))):
        centre, size = c.place(), max(radius * np.exp(variety * c.random.normal()), 2)
        if labels[at := tuple(centre.astype(int))] or (count and not colony[at]):
            continue
        box, here = c.ellipse(c.points, centre, size, c.even((1 + stretch) / 2, stretch))
        for turn in c.random.uniform(0, 2 * np.pi, 6 * angular):
            here = np.maximum(here, (c.points[box] - centre) @ [np.sin(turn), np.cos(turn)] / size / c.even(0.55, 0.9))
        if (labels[box][here < 1] > 0).mean() <= overlap:
            won, count = here < (1 if piled else nearest[box]), count + 1
            labels[box][won], nearest[box][won] = count, here[won]
    return c.bent(labels, radius * c.even(0.6, 2) + 2, radius * c.even(0, 0.2)), radius / stretch


def mosaic(c: Canvas) -> Shapes:
    """Cells or grains that fill the field, or a part of it."""
    size = c.scale(10, 100)
    labels = voronoi(c, size)[0]
    if c.chance(0.3):
        keep = np.bincount(labels.ravel(), c.field(50).ravel() - c.even(-0.8, 0.3))[1:] > 0
        labels *= np.r_[False, keep][labels]
    return labels, size / 2


def masses(c: Canvas) -> Shapes:
    """A few large bodies with ragged outlines, such as lesions, glands or colonies."""
    radius, labels = c.scale(22, 85), np.zeros(c.shape, int)
    for label in range(1, 2 + int(c.scale(0.3, 1.5) * (70 / radius) ** 2 * c.chance(0.5))):
        centre = c.place(0.35 if label == 1 else 0)
        box, here = c.ellipse(c.points, centre, radius * c.scale(0.7, 1.2), c.scale(1, 1.4))
        if not labels[box][here < 1.15].any():
            labels[box][here < 1] = label
    return c.bent(c.bent(labels, radius / 2, radius * c.even(0, 0.16)), c.scale(2, 8), c.scale(0.2, 2)), radius


def branches(c: Canvas) -> Shapes:
    """Thin things that fork: vessels, cracks, neurites, roots or leaves."""
    labels = np.zeros(c.shape, np.uint8)
    width, reach, wiggle, forks = c.scale(1.5, 10), c.scale(25, 250), c.scale(0.05, 0.5), c.scale(0.02, 0.25)
    swell, growing = c.even(0, 1) * c.chance(0.4), []
    for _ in range(int(c.scale(1, 2 + 400 / reach))):
        root = c.place(0.05)
        growing += [(root, c.even(0, 7), width * c.scale(0.7, 1.3), reach) for _ in range(c.random.integers(2, 5))]
    for number, (at, heading, own, length) in enumerate(growing):
        steps = int(length * c.even(0.5, 1) / 4) + 1
        for step in range(steps):
            heading += wiggle * c.random.normal()
            to = at + 4 * np.array([np.sin(heading), np.cos(heading)])
            thick = max(round(own * (1 - 0.4 * step / steps + swell * np.sin(np.pi * step / steps))), 1)
            cv2.line(labels, at.astype(int).tolist(), to.astype(int).tolist(), 1, thick)
            if c.chance(forks) and len(growing) < 150 > number and own > 1.3:
                growing.append((to, heading + c.even(0.4, 1.2) * c.random.choice([-1, 1]), own * 0.75, length / 2))
            at = to
    return labels.astype(int), width


def lettering(c: Canvas) -> np.ndarray:
    """The share of each pixel that is ink, on a page with much print or little."""
    height, page = c.scale(12, 56), np.zeros(c.shape, np.uint8)
    font, gap, indent = int(c.random.choice([0, 2, 3, 4, -1, -1, -1])), " " * c.random.choice([0, 0, 1]), c.even(0, 60)
    for y in np.arange(c.even(0, 90), c.even(130, 256), height * c.even(1.15, 2)):
        letters = c.random.choice(
            list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20), 50
        )
        text = gap.join(letters[: c.random.integers(6, 50)])
        if font < 0:
            sheet = Image.fromarray(page)
            ImageDraw.Draw(sheet).text((indent, y), text, 255, ImageFont.load_default(height))
            page = np.array(sheet)
        else:
            cv2.putText(
                page, text, (int(indent), int(y + height)), font, height / 32, 255, 1 + (height > 24), cv2.LINE_AA
            )
    return page / 255
