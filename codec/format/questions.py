"""What the scan and the turtle ask a model: on which side of a split does this pixel lie?"""

from typing import NamedTuple

import numpy as np

from codec.format.integers import wide
from imgclust.jit import inline

SCAN, LEFT, RIGHT = range(3)  # who asks: the raster scan, or the turtle about the pixel ahead on either hand
KINDS = 3
SCAN_FRAME, FRAMES = 8, 9  # the turtle's frames are heading + 4 * hand
SPAN_WEIGHTS = 144  # every model's memory begins with the scan's weights for quiet spans
MIX = 0x2C1B3C6D  # for hashing
MAX_SAVING = 1536  # a writer counts no more than this, or the model would come to predict its own choices


class Question(NamedTuple):
    pixel: int
    kind: int
    frame: int
    side: int  # that of the pixel behind; the coded bit says whether this one differs
    history: int  # the turtle's last 16 moves, or how far the scan has come


def frame_offsets(turtle_taps: np.ndarray, scan_taps: np.ndarray, stride: int) -> np.ndarray:
    """Where taps lie in the plane, frame by frame. A tap is (forward, across); across points over the boundary."""
    steps = np.array([1, stride, -1, -stride, 1])
    frames = [turtle_taps @ (steps[heading], hand * steps[heading + 1]) for hand in (1, -1) for heading in range(4)]
    return np.ravel([*frames, scan_taps @ steps[:2]])


@inline
def choose(wish: int, logit: int) -> int:
    """A writer's answer: 1 unless that costs `wish` 256ths of a bit more than 0."""
    return wide(wish + min(max(logit, -MAX_SAVING), MAX_SAVING) > 0)
