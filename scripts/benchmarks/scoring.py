"""The score of a segmentation against truth."""

import numpy as np
from scipy.sparse import coo_array
from skimage.measure import label

from scripts.training.cases import OTHER, UNKNOWN


def weighted_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    """The harmonic mean of how well true regions are found and how true the found ones are.

    Each connected region scores its best intersection over union, weighted by the root of its size. The largest
    true region of value 0 and its best match are left out, since finding them is no achievement. Where only some
    things are outlined, the score is just how well those are found.
    """
    known = truth != UNKNOWN
    true, found = (label(each, background=UNKNOWN, connectivity=truth.ndim) for each in (truth, labels))
    table = coo_array((np.ones(known.sum()), (true[known], found[known]))).tocsr().tocoo()
    sizes = table.sum(1), table.sum(0)
    ious = table.data / (sizes[0][table.row] + sizes[1][table.col] - table.data)
    weights = [np.sqrt(each) for each in sizes]
    weights[0][true[truth == OTHER]] = 0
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
    return float(scores[0] if (truth == OTHER).any() else 2 * scores[0] * scores[1] / max(sum(scores), 1e-9))
