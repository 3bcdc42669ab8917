"""The share of an image that is like nothing that was marked."""

import numpy as np

from imgclust.points.classifier import VERIClassifier

STEP = 0.12  # looks are rounded to this. The bulk of the marked image's brightness spans 2


def unfamiliar_share(marked: np.ndarray, looks: np.ndarray) -> float:
    """The share of `looks` that VERI would link to none of the `marked` ones. Both are rows of a few features."""
    if not len(looks):
        return 0.0
    # VERI's reach is set by each point's nearest neighbour. Along a stroke that is too near, and beside a lone look
    # too far, so all are rounded, and given a twin one step away.
    known = np.rint(marked / STEP)
    known = np.unique(np.concatenate([known, known + np.eye(known.shape[1])[-1]]), axis=0)
    distinct, counts = np.unique(np.rint(looks / STEP), axis=0, return_counts=True)
    classifier = VERIClassifier().fit(known, np.ones(len(known), int))
    return float(np.average(classifier.predict(distinct) == classifier.rejected_, weights=counts))
