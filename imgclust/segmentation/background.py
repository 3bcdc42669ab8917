"""Deciding which regions, if any, are the background."""

import numpy as np

from imgclust.segmentation.graph import FRAME, PIXELS, SQUARES, WEIGHT, Graph

MIN_FRAME_SHARE = 0.4  # of the image's edge
CLEAR_MAJORITY = 0.5  # a background of less than this share of the image must be darker or brighter than the rest
ONE_SIDED = 0.9
POCKET_SPREAD = 3.0  # a pocket's colour is within this many of the background's SDs
NARROW = 2.5  # area over perimeter. Blur takes a pocket narrower than this
NARROW_SHARE = 0.35  # up to this share of the way to its neighbours' colour


def find_background(graph: Graph, pockets: bool) -> np.ndarray:
    """Mark the region that frames the image and, if asked, pockets of it such as the paper inside an 'o'."""
    regions = graph.regions
    pixels, frame = regions[:, PIXELS], regions[:, FRAME]
    background = np.zeros(len(regions), bool)
    if not len(regions):
        return background
    main = np.argmax(frame * np.sqrt(pixels))
    alike = _like_background(graph, int(main))
    levels = graph.colours[:, 0]
    others = pixels[~alike].sum()
    brighter = pixels[~alike & (levels > levels[main])].sum()
    stands_out = others <= (1 - CLEAR_MAJORITY) * pixels.sum() or max(brighter, others - brighter) >= ONE_SIDED * others
    frames = min(frame[alike].sum(), 2 * frame[main]) >= MIN_FRAME_SHARE * frame.sum()
    if frames and stands_out:
        background[alike if pockets else main] = True
    return background


def _like_background(graph: Graph, main: int) -> np.ndarray:
    """The main region, and others of about its colour that differ from their neighbours in the way that it does."""
    regions, colours = graph.regions, graph.colours
    spread = np.sqrt(max(regions[main, SQUARES] / regions[main, WEIGHT] - colours[main] @ colours[main], 0))
    own, other = colours[graph.ends], colours[graph.ends[:, ::-1]]
    perimeter = graph.around()
    contrast = graph.around(np.linalg.norm(own - other, axis=2)) / np.maximum(perimeter, 1e-9)
    same_side = graph.around(((own - other) * (colours[main] - other)).sum(2)) >= 0
    allowed = np.minimum(POCKET_SPREAD * spread + 0.5, np.where(perimeter, contrast, np.inf))
    allowed += NARROW_SHARE * contrast * (regions[:, PIXELS] < NARROW * perimeter)
    alike = same_side & (np.linalg.norm(colours - colours[main], axis=1) <= allowed)
    alike[graph.ends[(graph.ends == main).any(1)]] = False  # the merge kept these apart from it,
    alike[graph.ends[alike[graph.ends].all(1)]] = False  # and these from each other
    alike[main] = True
    return alike
