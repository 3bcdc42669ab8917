"""MRI of heads: painted from label maps, or built round a real brain."""

import numpy as np
from scipy import ndimage

from scripts.training.canvas import Canvas

FLUID, GREY, WHITE, BONE, FAT, MUSCLE = range(1, 7)
ROOM = 24  # pixels that are added round a brain, for its head


def head(c: Canvas, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """MRI of a head map, in which 1 is fluid, 2 grey matter and 3 white; and its labels, perhaps without the skull."""
    stripped, grey = c.chance(0.5), c.even(0.55, 0.82)
    labels = c.bent(labels * (labels <= 3) if stripped else labels, c.scale(2, 5), c.even(0, 1.2))
    tones = c.random.uniform(0.05, 1.3, labels.max() + 4)
    weightings = [(c.even(0.1, 0.4), grey, 1), (1.3, grey + 0.1, grey - 0.12), c.random.permutation([0.3, 0.7, 1])]
    tones[:4] = 0, *weightings[c.random.choice(3, p=[0.7, 0.2, 0.1])]
    shares = np.eye(len(tones), dtype=np.float32)[labels]
    # The maps leave out the narrow sulci, which lie midway between two blades of white matter.
    ridge = -ndimage.gaussian_laplace(c.depth(labels != 3), 0.7) * np.exp(0.4 * c.field(8))
    sulci = (labels == 2) * (c.even(0, 2) * (ridge - 0.25)).clip(0, 1)
    shares[..., 1] += sulci
    shares[..., 2] -= sulci
    shares = c.blur(shares, softness := c.even(0.45, 1))
    labels = shares.argmax(-1)  # as people label it: by the tissue that a voxel has most of
    grain = c.texture(5) * c.scale(0.005, 0.04) * (labels > 0) * (1 + c.even(0, 2) * (labels > 3))
    image = (shares @ tones + c.blur(grain, softness)) * np.exp(c.even(0, 0.1) * c.field(60))
    noise = c.noise((*c.shape, 2), c.scale(0.008, 0.07))
    image = np.hypot(image + noise[..., 0], noise[..., 1]) * ((labels > 0) | (not stripped or c.chance(0.3)))
    return image[..., None], labels


def dressed(seed: int, image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stripped brain inside a skull, a scalp and perhaps a neck; and the labels with those.

    Fat can be twice as bright as white matter, which leaves the brain's tissues a small part of the range.
    """
    image, labels = np.pad(image[..., 0].astype(np.float32), ROOM), np.pad(labels, ROOM)
    c, brain = Canvas(seed, labels.shape), labels > 0
    if not (labels == GREY).any():
        return image[..., None], labels
    grey = np.median(image[labels == GREY])
    fluid = np.median(image[labels == FLUID]) if (labels == FLUID).any() else grey / 3
    beyond = c.depth(ndimage.binary_fill_holes(brain | (c.blur(brain, 5) > c.even(0.3, 0.55))) == 0)
    bone = c.even(2.5, 8) * np.exp(0.25 * c.field(15))
    neck = c.even(0, 60) * (c.field(45) - c.even(0, 0.8)).clip(0, 1)
    flesh = (beyond - bone) / (c.even(3, 9) + neck)  # from 0 at the skull to 1 at the skin
    marbling = np.exp(-((c.field(c.scale(3, 9)) * c.even(2, 6)) ** 2)) * (c.field(10) > 0) + 0.2 * c.field(1.5)
    fat = c.blur((flesh * (neck + 5) > neck + c.even(0, 2.5)) | (marbling > 0.55), 0.6) > 0.5
    outer = np.select([beyond == 0, flesh < 0, flesh > 1, fat], [FLUID, BONE, 0, FAT], MUSCLE)
    tones = np.array([0, fluid / grey, 0, 0, c.even(0.05, 0.3), c.even(1.2, 3.4), c.even(0.55, 1.05)])
    marrow = c.even(0, 1.2) * np.exp(-((beyond / bone - 0.55) ** 2) * 30) * (c.field(12) + 0.5).clip(0, 1)
    values = (tones[outer] + marrow) * np.exp(c.even(0.03, 0.2) * c.texture(3) + c.even(0, 0.25) * c.field(30))
    values = c.blur(np.where(brain, image, grey * values), c.even(0.5, 0.9))
    noise = c.noise((*c.shape, 2), grey * c.scale(0.01, 0.07))
    image = np.hypot(np.where(ndimage.binary_erosion(brain), image, values) + noise[..., 0], noise[..., 1])
    return image[..., None], np.where(brain, labels, outer)
