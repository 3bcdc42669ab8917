"""Deciding which regions, if any, are the background."""

import numpy as np

from imgclust.segmentation.graph import COLOUR, FRAME, LENGTH, PIXELS, SQUARES, Graph

MIN_FRAME_SHARE = 0.4  # of the image's edge
CLEAR_MAJORITY = 0.5  # a background of less than this share of the image must be darker or brighter than the rest
ONE_SIDED = 0.9
POCKET_SPREAD = 3.0  # a pocket's colour is within this many of the background's SDs,
POCKET_CONTRAST = 0.35  # and this share of its contrast with its neighbours


def find_background(graph: Graph, pockets: bool) -> np.ndarray:
    """Mark the region that frames the image and, if asked, pockets of it such as the paper inside an 'o'."""
    regions = graph.regions
    pixels, frame = regions[:, PIXELS], regions[:, FRAME]
    background = np.zeros(len(regions), bool)
    if not len(regions):
        return background
    main = np.argmax(frame * np.sqrt(pixels))
    means = regions[:, COLOUR:] / pixels[:, None]
    spread = np.sqrt(max(regions[main, SQUARES] / pixels[main] - means[main] @ means[main], 0))
    distance = np.linalg.norm(means - means[main], axis=1)

    a, b = graph.ends.T
    lengths = np.repeat(graph.borders[:, LENGTH], 2)
    steps = np.repeat(np.linalg.norm(means[a] - means[b], axis=1), 2)
    perimeter = np.bincount(graph.ends.ravel(), lengths, len(regions))
    contrast = np.bincount(graph.ends.ravel(), lengths * steps, len(regions)) / np.maximum(perimeter, 1e-9)
    alike = (distance <= POCKET_SPREAD * spread + 0.5) & ((distance <= POCKET_CONTRAST * contrast) | (perimeter == 0))
    alike[main] = True
    alike[graph.ends[alike[a] & alike[b]]] = False  # the merge kept these apart
    alike[main] = True

    others = pixels[~alike].sum()
    brighter = pixels[~alike & (means[:, 0] > means[main, 0])].sum()
    stands_out = others <= (1 - CLEAR_MAJORITY) * pixels.sum() or max(brighter, others - brighter) >= ONE_SIDED * others
    frames = min(frame[alike].sum(), 2 * frame[main]) >= MIN_FRAME_SHARE * frame.sum()
    if frames and stands_out:
        background[alike if pockets else main] = True
    return background
