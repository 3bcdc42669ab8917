"""Which stages to show, and in what colours where a format has only 8-bit RGBA."""

from collections.abc import Callable
from math import log2

import numpy as np

from codec.decoding.stage import Stage
from imgclust.display import Window, display_window

EVERY_STAGE = 64  # up to this many colours
PER_DOUBLING = 4  # after that


def is_shown(colors: int) -> bool:
    """Whether a series of pictures has this stage: all up to 64 colours, then 76, 91, 108, 128, 152 and so on."""
    return colors <= EVERY_STAGE or colors == round(2 ** (round(PER_DOUBLING * log2(colors)) / PER_DOUBLING))


def screen_window(last: Stage) -> Window | None:
    """The display window of a 16-bit picture. 8-bit pictures are shown as they are."""
    if last.palette.dtype == np.uint8:
        return None
    samples = np.atleast_3d(last.image)
    return display_window(samples[..., :3], rgb=True) if samples.shape[2] >= 3 else display_window(samples[..., 0])


def screen_colors(last: Stage, inverted: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a stage's palette to rows of 8-bit RGBA. 16-bit values all go through `last`'s display window."""
    channels, dtype = last.palette.shape[1], last.palette.dtype
    tones = 3 if channels >= 3 else 1
    window = screen_window(last)

    def convert(palette: np.ndarray) -> np.ndarray:
        rgba = np.full((len(palette), 4), 255, np.uint8)
        shown = palette[:, :tones] if window is None else window.apply(palette[:, :tones])
        rgba[:, :3] = 255 - shown if inverted else shown
        if channels > tones:
            rgba[:, 3] = np.rint(palette[:, -1].clip(0) * (255 / np.iinfo(dtype).max))
        return rgba

    return convert
