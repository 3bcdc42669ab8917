"""Which stages to show, and in what colours where a format has only 8-bit RGBA."""

from collections.abc import Callable
from math import log2

import numpy as np

from codec.decoding.stage import Stage
from codec.encoding.labels import id_parts
from codec.encoding.samples import storable
from codec.format.container import Header
from codec.format.profiles import to_srgb
from imgclust.display import Window, display_window

GOLDEN = (5**0.5 - 1) / 2  # of a turn: each label's hue lands far from those before it
EVERY_STAGE = 64  # up to this many colours
PER_DOUBLING = 4  # after that


def is_shown(colors: int) -> bool:
    """Whether a series of pictures has this stage: all up to 64 colours, then 76, 91, 108, 128, 152 and so on."""
    return colors <= EVERY_STAGE or colors == round(2 ** (round(PER_DOUBLING * log2(colors)) / PER_DOUBLING))


def turned_over(samples: np.ndarray, header: Header) -> np.ndarray:
    """For formats that cannot say that low values are shown bright. Alpha stays as it is."""
    turned = ~samples
    if header.alpha:
        turned[..., -1] = samples[..., -1]
    return turned


def screen_window(tones: np.ndarray) -> Window | None:
    """The display window of 16-bit samples, whose last axis has 1 or 3 channels. 8-bit ones are shown as they are."""
    if tones.dtype == np.uint8:
        return None
    return display_window(tones, rgb=True) if tones.shape[-1] == 3 else display_window(tones[..., 0])


def screen_colors(last: Stage) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a stage's palette to rows of 8-bit sRGB and alpha.

    A picture with a colour profile goes through that. Other 16-bit values all go through `last`'s display window.
    """
    header, metadata = last.header, last.metadata
    if header.categorical:
        return _label_colors
    tones = 3 if header.channels >= 3 else 1
    window = None
    if header.dtype != np.uint8 and not metadata.profile:
        image = storable(last.image, header.dtype)
        window = screen_window((image if header.pixel_shape else image[..., None])[..., :tones])

    def convert(palette: np.ndarray) -> np.ndarray:
        palette = storable(palette, header.dtype)
        scaled = np.rint(palette.clip(0) * (255 / np.iinfo(header.dtype).max)).astype(np.uint8)
        shown = scaled[:, :tones] if window is None else window.apply(palette[:, :tones])
        rgba = np.full((len(palette), 4), 255, np.uint8)
        rgba[:, :3] = to_srgb(255 - shown if metadata.inverted else shown, metadata.profile, alpha=False)
        if header.alpha:
            rgba[:, 3] = scaled[:, -1]
        return rgba

    return convert


def _label_colors(palette: np.ndarray) -> np.ndarray:
    """Black for 0, and else a bright hue, as in the label files of `segment`."""
    hue = id_parts(palette[:, 0])[:, :1] * GOLDEN % 1
    away = np.abs((6 * hue - (0, 2, 4) + 3) % 6 - 3)  # from red, green and blue, in sixths of a turn
    rgb = np.rint(255 * (1 - 0.75 * (away - 1).clip(0, 1))) * (palette != 0)
    return np.column_stack([rgb, np.full(len(rgb), 255)]).astype(np.uint8)
