"""Deciding which regions, if any, are the background."""

import math

import numpy as np

from imgclust.segmentation.colour.field import COLOURS
from imgclust.segmentation.grouping.graph import COLOUR, FRAME, FRONT, PIXELS, SQUARES, TONES

FRAMED = 0.4  # of the frame must be in use. Inside a mask of an organ's shape, nothing is background
HOLDS = 0.08  # of the frame is the least that a scan's background holds
BARE, BARE_POCKET = 0.45, 0.3  # the most chance of being an object, for a region on the frame and for one off it
SPREADS, SLACK = 4.0, 0.15  # its brightness is within this many summed SDs of the main background's, and a little
THINNEST = 4  # in a thinner strip the network sees only stripes, and brightness alone decides
DRAWN_HOLDS, ONE_SIDED = 0.4, 0.9


def find_background(regions: np.ndarray, sides: tuple[int, ...], drawn: bool, pockets: bool) -> np.ndarray:
    """Mark the region that frames the image and, if asked, the rest of it, such as the paper inside an 'o'.

    `sides` are those of the frame, in working pixels.
    """
    pixels, frame = regions[:, PIXELS], regions[:, FRAME]
    background = np.zeros(len(regions), bool)
    if not len(regions) or frame.sum() < FRAMED * sum(2 * math.prod(sides) / side for side in sides if side > 1):
        return background
    if len(regions) == 1:
        return ~background
    claims = frame * np.sqrt(pixels)
    means = regions / pixels[:, None]
    if sorted(sides)[-2] < THINNEST:
        means[:, FRONT] = 0
    main, alike = (_drawn_ground if drawn else _scanned_ground)(regions, means, claims)
    background[alike if pockets else main] = alike[main]
    return background


def _scanned_ground(regions: np.ndarray, means: np.ndarray, claims: np.ndarray) -> tuple[int, np.ndarray]:
    frame, front, level = regions[:, FRAME], means[:, FRONT] / 255, means[:, TONES]
    bare = front < np.where(frame > 0, BARE, BARE_POCKET)
    main = int(np.argmax(claims * bare))
    spread = np.sqrt(np.maximum(means[:, SQUARES] - level**2, 0))
    alike = bare & (np.abs(level - level[main]) <= SPREADS * (spread + spread[main]) + SLACK)
    return main, alike & (frame[alike].sum() >= HOLDS * frame.sum())


def _drawn_ground(regions: np.ndarray, means: np.ndarray, claims: np.ndarray) -> tuple[int, np.ndarray]:
    """A drawing's ground holds much of the frame, and covers half of it or is darker or brighter than the rest."""
    pixels, frame, main = regions[:, PIXELS], regions[:, FRAME], int(np.argmax(claims))
    colours = means[:, COLOUR : COLOUR + COLOURS]
    alike = (colours == colours[main]).all(1)
    others = pixels[~alike].sum()
    brighter = pixels[~alike & (means[:, TONES] > means[main, TONES])].sum()
    stands_out = others <= pixels.sum() / 2 or max(brighter, others - brighter) >= ONE_SIDED * others
    return main, alike & stands_out & (min(frame[alike].sum(), 2 * frame[main]) >= DRAWN_HOLDS * frame.sum())
