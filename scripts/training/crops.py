"""Cutting a square from a scan, turned, resized and with its tones altered, as another instrument might give it."""

import cv2
import numpy as np
from scipy import ndimage

from imgclust.segmentation.colour.inputs import fit_tones
from imgclust.segmentation.colour.lattice import spread
from scripts.training.cases import MATERIALS, TISSUE, Case

ROOMY = 45  # regions deeper than this many pixels are better seen reduced
SMOOTH = ("ct_", "mr_", "us_", "cxr_")  # the gauge often finds these magnified, and reduces them
UNLIT = ("ct", "mr", "cxr", "us_", "head", "brain", "trunk", "organs", "radiograph", "patches")

cv2.setNumThreads(1)


def between(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def excess_size(truth: np.ndarray) -> float:
    """How many times larger than it need be a scan is, going by the depth of its typical region."""
    small = truth[::4, ::4]
    depth = 4 * ndimage.distance_transform_edt(
        np.pad(ndimage.maximum_filter(small, 2) == ndimage.minimum_filter(small, 2), 1)
    )
    inside = small > 0
    deepest = np.zeros(max(small.max(), 0) + 1)
    np.maximum.at(deepest, small[inside], depth[1:-1, 1:-1][inside])
    return max(float(deepest @ deepest / max(deepest.sum(), 1)) / ROOMY, 1.0)


def usual_zoom(case: Case, real: bool, random: np.random.Generator) -> float:
    """A magnification at which the network should do well. At exactly 1 the pixels keep their grid and their noise."""
    if random.random() < (0.25 if real and case.kind not in MATERIALS else 0.65):
        return 1.0
    if random.random() < 0.1:
        return between(random, 1.5, 2.5)
    if case.kind.startswith(SMOOTH) and min(case.truth.shape) >= 384 and random.random() < 0.3:
        return between(random, 0.3, 0.62)
    if max(case.truth.shape) < 200:
        return between(random, 0.9, 2.2)
    return between(random, 0.62 / excess_size(case.truth), 1.55)


def cut(case: Case, zoom: float, side: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The image and the truth on a square of that side, mirrored where it passes the scan's edge."""
    free, shape = zoom != 1, np.array(case.truth.shape)
    angle = random.integers(4) * (random.random() < 0.6) + free * random.uniform(-0.5, 0.5) * random.random() ** 3
    cos, sin = np.round([np.cos(angle * np.pi / 2), np.sin(angle * np.pi / 2)], 6)
    steps = (np.arange(side, dtype=np.float32) - side // 2) / zoom
    down, across = steps[:, None] * between(random, 0.86, 1.16) ** free, steps * random.choice([-1, 1])
    centre = np.rint(shape / 2 + random.uniform(-0.5, 0.5, 2) * np.maximum(shape - 0.9 * side / zoom, 12))
    y, x = np.float32(centre[0] + down * cos + across * sin), np.float32(centre[1] + across * cos - down * sin)
    if free and (bend := random.uniform(-2, 5) / max(zoom, 1)) > 0:
        y, x = y + bend * _smooth(random, 6, side), x + bend * _smooth(random, 6, side)
    image = case.image.astype(np.float32)
    if zoom < 0.7:
        image = cv2.GaussianBlur(image, (0, 0), 0.33 / zoom)
    image = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT_101).reshape(side, side, -1)
    if not free:
        return image, _nearest(case.truth, y, x)
    # A vote among places round each pixel rounds off the steps that magnified outlines would have.
    votes = np.stack(
        [
            _nearest(case.truth, y + dy, x + dx)
            for dy, dx in ((0, 0), (0.2, 0.4), (-0.4, 0.2), (-0.2, -0.4), (0.4, -0.2))
        ]
    )
    truth = votes[0]
    for vote in votes[1:3]:
        truth = np.where((votes == vote).sum(0, dtype=np.uint8) >= 3, vote, truth)
    return image, truth


def _nearest(truth: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    return cv2.remap(truth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT_101)


def _smooth(random: np.random.Generator, cells: int, side: int) -> np.ndarray:
    return cv2.resize(random.standard_normal((cells, cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def retone(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another curve, window, hue, shading, sharpness and noise."""
    low, high = np.quantile(image[::4, ::4], [0.001, 0.999]).tolist()
    image = (image - low) / ((high - low) or 1)
    if random.random() < 0.55:
        image = (np.maximum(image, 0) + 0.01) ** between(random, 0.6, 1.65)
    if random.random() < 0.35 and (truth == TISSUE).any() and (truth > 0).any():
        middle = float(image[truth > 0].mean())
        image = image.clip(middle - random.uniform(0.12, 0.6), middle + random.uniform(0.12, 0.6))
    if image.shape[2] == 3:
        turn = random.uniform(-3.2, 3.2) if random.random() < 0.5 else random.uniform(-0.4, 0.4)
        grey = np.full((3, 3), 1 / 3)
        hue = cv2.Rodrigues(np.full(3, turn / 3**0.5))[0] - grey
        image = cv2.transform(image, grey + hue * between(random, 0.55, 1.65) * (random.random() < 0.85))
    if random.random() < 0.5:
        image = image * np.exp(random.uniform(0, 0.12) * _smooth(random, 3, len(image)))[..., None]
    if random.random() < 0.3:
        image = image + random.uniform(-0.7, 1) * (cv2.blur(image, (3, 3)).reshape(image.shape) - image)
    if random.random() < 0.35:
        noise = random.standard_normal(truth.shape, np.float32)
        noise = 2 * cv2.blur(noise, (2, 2)) if random.random() < 0.4 else noise
        image = image + noise[..., None] * between(random, 0.01, 0.22) * image[::4, ::4].std()
    return image


def relight(case: Case, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Now and then, strongly uneven light, for the kinds of scan that are lit."""
    if case.kind.startswith(UNLIT) or random.random() > 0.15:
        return image
    light = np.exp(random.uniform(0.1, 0.45) * _smooth(random, 2, len(image)).clip(-2, 2))[..., None]
    return (image - image.min() + np.ptp(image) * random.uniform(0, 0.6)) * light


def inputs(image: np.ndarray, source: np.ndarray | None = None) -> np.ndarray:
    """The network's inputs, as `segment` would make them: of this image alone, or as a part of `source`."""
    rows = (image if source is None else source).reshape(-1, image.shape[-1])
    sample = rows[spread(len(rows), 4096)].astype(np.float32)
    origin, gain = sample[0], 4096 / (np.ptp(rows[::7]) or 1)
    return fit_tones((sample - origin) * gain, np.ones(image.shape[-1])).inputs((image - origin) * gain)
