"""Painting a label map as one of many instruments would show it. Each function gives an image, channels last."""

import numpy as np
from scipy import ndimage

from scripts.training import shapes
from scripts.training.canvas import Canvas
from scripts.training.cases import NUCLEUS, Case
from scripts.training.heads import dressed, head

SHAPE = (256, 256)
KINDS = ("print", "blank", "head", "plain", "mosaic", *("crowd", "masses", "head", "branches", "print", "blank") * 2)
KINDS += ("crowd", "masses", "branches", "plain", "mosaic", "packed", "packed", "spots", "spots", "spots")


def microscope(c: Canvas, labels: np.ndarray, radius: float) -> np.ndarray:
    """Every border shows in some way: as a step, a line, a slope, a halo or relief."""
    inside, count = labels > 0, labels.max() + 1
    depth = c.depth(ndimage.maximum_filter(labels, 3) == ndimage.minimum_filter(labels, 3)).clip(0, 200)
    dome = inside * (1 - np.exp(-depth / (radius * c.even(0.1, 0.6))))
    line = np.exp(-((depth / c.scale(0.6, 1 + radius / 8)) ** 2) + c.even(0, 0.5) * c.field(c.scale(2, 15)))
    own, style = c.random.normal(size=count)[labels] * inside, c.random.integers(8)
    if style == 0:
        values = c.random.uniform(0, 5, count)[labels] + c.even(-2, 2) * line * c.chance(0.6)
    elif style in (1, 2):
        values = line + c.even(-0.4, 0.6) * inside + c.even(0, 0.2) * own
    elif style in (3, 4):
        values = (dome + c.even(0, 0.8) * inside) * np.exp(c.even(0, 0.4) * own)
    elif style == 5:  # phase contrast
        values = c.even(0.8, 1.3) * c.blur(dome + inside / 2, c.scale(2, 9)) - dome - inside / 2
    elif style == 6:  # interference contrast
        values = np.tensordot(c.random.normal(size=2), np.gradient(c.blur(dome, 0.8)), 1)
        values = 1.5 * values / (np.abs(values).max() + 1e-6) + c.even(-0.3, 0.3) * line + c.even(-0.2, 0.2) * inside
    else:  # a little out of focus
        values = (
            1.6 * (c.blur(line, 0.7) - c.even(0.5, 1.4) * c.blur(line, c.scale(1.5, 4))) + c.even(-0.5, 0.8) * inside
        )
    layers = [
        values,
        inside * c.texture(radius / 6) * c.scale(0.02, 0.22),
        ~inside * c.texture(4) * c.scale(0.005, 0.12),
    ]
    if radius > 9 and c.chance(0.25):  # a faint nucleus or vacuole belongs to its cell
        deepest = ndimage.maximum(depth, labels, np.arange(count))[labels]
        core = inside & (c.blur(depth, radius / 5) / (deepest + 1) > c.even(0.45, 0.7))
        layers.append(c.blur(core, 1 + radius / 15) * c.even(-0.45, 0.45))
    if c.chance(0.65):
        image = sum(layers)[..., None]
    else:
        tint = c.random.normal(1, 0.6, 3)
        layers += [own * c.even(0, 0.2), inside * c.even(0, 0.5)]
        image = sum(each[..., None] * c.random.normal(tint, 0.4) for each in layers) / max(np.abs(tint).mean(), 0.5)
    image = c.blur(image, c.scale(0.4, 0.8 + min(radius, 20) / 12)) * np.exp(c.even(0, 0.25) * c.field(60))[..., None]
    return image + c.scale(0.01, 0.35) * c.field(70)[..., None] + c.noise(image.shape, c.scale(0.01, 0.25))


def camera(c: Canvas, labels: np.ndarray, radius: float) -> np.ndarray:
    """One material on another, each mottled. Where their hues differ, light and shade may be far stronger."""
    share = c.blur(labels > 0, c.scale(0.4, 0.7 + radius / 12))[..., None]
    channels = 3 if c.chance(0.7) else 1
    step = c.random.normal(size=channels) + c.random.normal() * c.even(0, 3)
    step /= np.linalg.norm(step)
    hue, grain = float(np.linalg.norm(step - step.mean())), min(0.12 + radius / 120, 0.45)
    image = step * share * np.exp(c.even(0, 0.35) * c.field(c.scale(1, 3) * radius))[..., None]
    for part, largest in ((share, radius / 6), (1 - share, 1 + radius / 10)):
        for _ in range(2):
            tint = 1 + c.even(0, 0.5) * c.random.normal(size=channels)
            image += part * c.texture(largest)[..., None] * tint * c.scale(0.1, 0.8) * grain / channels**0.5
    shade = hue * c.even(0, 0.6) * (c.texture(12) + c.even(0, 1) * c.texture(3)) + c.scale(0.02, 0.3) * c.field(50)
    if radius > 20 and c.chance(0.3):  # hairs and scratches
        shade += c.even(-1, 1) * np.exp(-((c.field(c.scale(15, 40)) * c.scale(25, 60)) ** 2)) * (c.field(25) > 0.4)
    if c.chance(0.3):  # glints or dust
        shade += c.even(-1, 1.5) * (hue + grain) * c.blur(c.field(c.scale(0.7, 2)) + 0.5 * c.field(30) > 2.8, 0.6)
    image = image + shade[..., None]
    if radius > 20 and c.chance(0.2):  # speckle, as in ultrasound
        image = image + c.even(0.2, 0.6) * (np.hypot(c.field(size := c.scale(0.6, 1.6)), c.field(size)))[..., None]
    return c.blur(image, c.even(0.3, 0.8)) + c.noise(image.shape, c.scale(0.005, 0.12))


def stained(c: Canvas, labels: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Cells whose nuclei stand out more than they do, and so are regions too; and the labels with those nuclei."""
    count = labels.max() + 1
    depth = c.depth(ndimage.maximum_filter(labels, 3) == ndimage.minimum_filter(labels, 3))
    deepest = ndimage.maximum(depth, labels, np.arange(count))[labels]
    inner = c.blur(depth, radius / 8) / (deepest + 1) + c.even(0, 0.15) * c.field(radius / 3) > c.even(0.2, 0.6)
    inner &= (labels > 0) & (depth > 2)
    cell = (
        (labels > 0) * (1 - c.even(0.4, 1) * np.exp(-depth / 1.5)) * (1 + c.scale(0.02, 0.2) * c.texture(radius / 10))
    )
    nucleus = inner * c.even(1, 3) * (1 + c.scale(0.02, 0.15) * c.texture(radius / 10))
    tints = c.random.uniform(0.3, 1.5, (2, 3 if c.chance(0.7) else 1))
    image = c.blur(np.stack([cell, nucleus], -1) @ tints, c.scale(0.5, 0.7 + radius / 20))
    return image + c.noise(image.shape, c.scale(0.01, 0.15)), labels + NUCLEUS * inner


def packed(c: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """Touching discs or balls of nearly one brightness, which only their shapes tell apart; and their labels."""
    radius, labels, nearest = (
        c.scale(4, 11 if c.ndim == 3 else 24),
        np.zeros(c.shape, int),
        np.ones(c.shape, np.float32),
    )
    gap, centres, tries = c.even(1.5, 1.9) * radius, c.place()[None], c.scale(0.3, 8)
    for _ in range(int(tries * (c.size / gap) ** c.ndim)):
        heading, other = c.random.normal(size=c.ndim), centres[c.random.integers(len(centres))]
        centre = other + heading * gap * c.even(1, 1.1) / np.linalg.norm(heading) if c.chance(0.9) else c.place()
        if (abs(centre / c.extent - 0.5) < 0.5).all() and np.linalg.norm(centres - centre, axis=1).min() >= gap:
            centres = np.vstack([centres, centre])
    for number, centre in enumerate(centres, 1):
        box, here = c.ellipse(c.points, centre, radius * c.scale(0.9, 1.15), c.scale(1, 1.25))
        won = here < nearest[box]
        labels[box][won], nearest[box][won] = number, here[won]
    levels = np.exp(c.even(0, 0.3) * c.random.normal(size=len(centres) + 1))[labels] * (labels > 0)
    values = levels * (1 - c.even(0, 0.4) * nearest**2) * np.exp(c.even(0, 0.2) * c.texture(radius / 5))
    return (c.blur(values, c.even(0.5, 1.3)) + c.scale(0.03, 0.3) * c.field(0.3))[..., None], labels


def spots(c: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """A field of nothing but small spots, and their labels. Beside larger things, the real sets take those for dust."""
    radius, gap, labels = c.scale(1.2, 3), c.scale(9, 40), np.zeros(c.shape, int)
    places = (np.indices((c.extent // gap).astype(int)).reshape(c.ndim, -1).T + 0.5) * gap
    places = c.random.permutation(places)[: int(len(places) * c.even(0.3, 1))]
    for number, place in enumerate(places, 1):
        centre = place + c.random.uniform(-0.5, 0.5, c.ndim) * max(gap - 3 * radius - 2, 0)
        box, here = c.ellipse(c.points, centre, radius * c.scale(0.8, 1.3), c.scale(1, 1.2))
        labels[box][here < 1] = number
    levels = np.exp(c.even(0, 0.3) * c.random.normal(size=len(places) + 1))[labels] * (labels > 0)
    image = c.blur(levels, c.even(0.4, 0.5 * radius + 0.1)) + c.scale(0.005, 0.15) * c.field(50)
    return (image + c.noise(c.shape, c.scale(0.008, 0.13)))[..., None], labels


def printed(c: Canvas, ink: np.ndarray) -> np.ndarray:
    """A clean page under uneven light. Without these, print is learned as a caption, which no set outlines."""
    light = (
        1
        + ((c.points - c.extent / 2) / c.size @ c.random.normal(0, 0.5, 2)).clip(-0.7, 1)
        + c.even(0, 0.08) * c.field(40)
    )
    image = c.blur(light * (1 - c.even(0.3, 0.95) * ink), c.scale(0.1, 0.9))[..., None]
    return image + c.noise(image.shape, c.scale(0.002, 0.04))


def blank(c: Canvas) -> np.ndarray:
    """Nothing but noise of any grain, and uneven light."""
    channels, offsets = 3 if c.chance(0.25) else 1, (c.points - c.place(0.2)) / c.size
    lights = [
        offsets @ c.random.normal(size=c.ndim),
        np.exp(-(offsets**2).sum(-1) * c.scale(1, 8)),
        c.field(c.size * 60 / 256) / 3,
    ]
    light = lights[c.random.integers(3)][..., None] * c.chance(0.6)
    grain = c.scale(0.2, 8)
    noise = (
        np.stack([c.field(grain) for _ in range(channels)], -1)
        + c.scale(0.01, 1) * c.chance(0.4) * c.field(0.2)[..., None]
    )
    image = light * c.scale(1, 3000) + noise
    return np.rint(image / np.ptp(image) * c.scale(3, 300)) if c.chance(0.4) else image


def make(seed: int, heads: list[np.ndarray]) -> Case:
    """A painted scan of the kind that the seed picks. `heads` are maps for `head`."""
    c = Canvas(seed, SHAPE)
    kind = KINDS[seed % len(KINDS)]
    if kind == "head" and heads:
        labels = heads[c.random.integers(len(heads))]
        image, labels = head(Canvas(seed, labels.shape), labels)
        if labels.max() <= 3 and c.chance(0.4):
            image, labels = dressed(seed, image, labels)
    elif kind in ("blank", "head"):
        c = Canvas(seed, tuple(c.random.choice([64, 96, 160, 256], 2)))
        kind, image, labels = "blank", blank(c), np.zeros(c.shape)
    elif kind == "print":
        ink = shapes.lettering(c)
        image, labels = printed(c, ink), ink > 0.42
    elif kind in ("crowd", "mosaic"):
        labels, radius = getattr(shapes, kind)(c)
        if radius > 12 and c.chance(0.2):
            kind, (image, labels) = "stained", stained(c, labels, radius)
        else:
            image = microscope(c, labels, radius)
    elif kind in ("packed", "spots"):
        image, labels = (packed if kind == "packed" else spots)(c)
    elif kind == "plain":  # only their shapes tell touching objects apart
        labels, radius = shapes.crowd(c, 0.12)
        image = camera(c, labels, radius)
    else:
        labels, radius = getattr(shapes, kind)(c)
        image = (camera if c.chance(0.9) else microscope)(c, labels, radius)
    return Case(kind, image.astype(np.float32), labels.astype(np.int16), kind not in ("head", "stained", "print"))
