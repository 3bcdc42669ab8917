"""Scans with truth on disk, and the score of a segmentation against truth."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from skimage.filters import threshold_multiotsu
from skimage.measure import label

from imgclust import imread
from scripts.training.phantoms import Case

UNLABELLED = 65535  # in a truth file


def read_families(folder: Path) -> dict[str, list[Case]]:
    """Each subfolder is a family of NAME.png with NAME.truth.png."""
    families: dict[str, list[Case]] = {}
    for path in sorted(folder.glob("*/*.truth.png")):
        image = np.array(Image.open(path.with_name(path.name.replace(".truth", ""))))
        truth = np.array(Image.open(path)).astype(np.int32)
        families.setdefault(path.parent.name, []).append(Case(image, np.where(truth == UNLABELLED, -1, truth)))
    return families


def brain_family(path: Path, count: int = 50) -> list[Case]:
    """Slices and, one in six, blocks of a skull-stripped T1 volume, with shading and noise added.

    The truth is machine-made: fluid, grey and white matter by Otsu's thresholds on the clean volume.
    """
    random = np.random.default_rng(0)
    volume = imread(path).astype(np.float32)
    inside = volume > 0
    volume = np.minimum(volume, np.quantile(volume[inside], 0.999))
    thresholds = threshold_multiotsu(volume[inside], 3)
    truth = (np.digitize(ndimage.gaussian_filter(volume, 0.5), thresholds) + 1) * inside
    cases = []
    for number in range(count):
        centre = np.array(ndimage.center_of_mass(inside[::4, ::4, ::4])) * 4 + random.uniform(-40, 40, 3)
        box: list[int | slice] = [slice(None)] * 3
        if number % 6 == 5:
            box = [slice(max(int(at) - 30, 0), int(at) + 30) for at in centre]
        else:
            box[number % 3] = int(centre[number % 3])
        image, labels = volume[tuple(box)], truth[tuple(box)]
        shading = np.exp(random.uniform(-0.07, 0.07) * np.linspace(-1, 1, image.shape[-1]))
        noise = random.normal(0, thresholds[1] * random.uniform(0, 0.06), image.shape)
        cases.append(Case(np.rint((image * shading + noise) * (labels > 0) * 300 / thresholds[1]), labels))
    return cases


def components(labels: np.ndarray) -> np.ndarray:
    """Connected regions from 1, corners counting as contact; 0 where the label is -1."""
    return label(labels, background=-1, connectivity=labels.ndim)


def weighted_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    """The harmonic mean of how well true regions are found and how true the found ones are.

    Each connected region scores its best intersection over union, weighted by the root of its size. The largest
    true region of value 0 and its best match are left out, since finding them is no achievement.
    """
    known, true = truth >= 0, components(truth)
    table = coo_array((np.ones(known.sum()), (true[known], components(labels)[known]))).tocsr().tocoo()
    sizes = table.sum(1), table.sum(0)
    ious = table.data / (sizes[0][table.row] + sizes[1][table.col] - table.data)
    weights = [np.sqrt(each) for each in sizes]
    if (truth == 0).any():
        backdrop = np.bincount(true[truth == 0]).argmax()
        match = table.col[np.where(table.row == backdrop, ious, 0).argmax()]
        weights[0][backdrop] = weights[1][match] = 0
        ious[(table.row == backdrop) | (table.col == match)] = 0
    if not weights[0].any():
        return float(not weights[1].any())
    scores = []
    for weight, index in zip(weights, table.coords, strict=True):
        best = np.zeros(weight.size)
        np.maximum.at(best, index, ious)
        scores.append(best @ weight / max(weight.sum(), 1))
    return float(2 * scores[0] * scores[1] / max(sum(scores), 1e-9))
