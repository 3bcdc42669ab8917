"""Wells of a generated plate, with dim cells (class 2) and bright ones (class 3)."""

import numpy as np
from scipy import ndimage

RADIUS = 9


def well(kinds=(2, 3), shape=(128, 160), pitch=30, seed=0):
    """The image, its classes and its cells. At a pitch under twice the radius, they touch."""
    random = np.random.default_rng(seed)
    places = np.indices(shape)
    cells = np.zeros(shape, int)
    nearest = np.full(shape, float(RADIUS))
    centres = np.stack(np.meshgrid(*(np.arange(15, size - 8, pitch) for size in shape), indexing="ij"), -1)
    centres = centres.reshape(-1, len(shape))[: None if kinds else 0]
    for number, centre in enumerate(centres + random.uniform(-1, 1, centres.shape), 1):
        distance = np.sqrt(((places.T - centre).T ** 2).sum(0))
        cells[distance < nearest] = number
        nearest = np.minimum(nearest, distance)
    classes = np.append(1, np.resize(kinds, len(centres))).astype(int)[cells]
    light = np.array([0, 0, 300, 900])[classes] * (1 - 0.45 * (nearest / RADIUS) ** 4)
    image = 200 + ndimage.gaussian_filter(light, 0.6) + random.normal(0, 12, shape)
    return image.round().astype(np.uint16), classes, cells


def strokes(classes, rows=(15, 30, 45)):
    """Some rows of the truth, away from its borders."""
    clear = ndimage.minimum_filter(classes, 5) == ndimage.maximum_filter(classes, 5)
    marks = np.zeros(classes.shape, np.uint8)
    marks[..., rows, :] = (classes * clear)[..., rows, :]
    return marks


def dice(found, classes):
    """Of the worst class of object."""
    values = np.unique(classes[classes > 1])
    return min(2 * ((found == v) & (classes == v)).sum() / ((found == v).sum() + (classes == v).sum()) for v in values)
