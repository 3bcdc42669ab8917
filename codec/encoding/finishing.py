"""Writing the finish, and choosing the values that it ranks."""

import numpy as np

from codec.encoding.samples import Samples, blocks
from codec.format.container import Header
from codec.format.finish import Finish, new_finish_coder
from codec.format.rangecoder import with_room, written
from codec.format.slabs import map_bands

SMALL_GAP = 16  # between values that are used; a larger one is never worth keeping
LEAST_SAVING = 0.03, 0.15  # bits a sample, for grey and for colour, at which closing the small gaps pays


def write_finish(samples: Samples, header: Header) -> list[bytes]:
    """Each band's piece."""

    def write_band(part: slice) -> bytes:
        band = samples.take(part)
        lists = [_listed_values(band[..., channel], header) for channel in range(header.channels)]
        finish = Finish(with_room(new_finish_coder(writing=True), 1 << 20), header, band.shape[:-1])
        finish.code_values(lists)
        ranks = [np.bincount(values).cumsum(dtype=np.int32) - 1 for values in lists]
        for z, channel, cells in finish.planes():
            finish.coder = with_room(finish.coder, 5 * cells.size)
            ranks[channel].take((band[z] if header.depth else band)[..., channel], out=cells, mode="clip")
        return written(finish.coder)

    return map_bands(write_band, header.band_slices, header, bytes_a_pixel=8)


def _listed_values(plane: np.ndarray, header: Header) -> np.ndarray:
    """The values that are used, and the few between them unless that costs much: gaps bend the predictor's lines."""
    counts = np.sum([np.bincount(block.ravel(), minlength=header.peak + 1) for block in blocks(plane)], axis=0)
    used = np.flatnonzero(counts)
    gaps, mass = np.diff(used), np.minimum(counts[used[1:]], counts[used[:-1]])
    small = gaps <= SMALL_GAP
    if np.dot(mass * small, np.log2(gaps)) > LEAST_SAVING[header.channels > 1] * mass.sum():
        return used
    listed = np.append(small.repeat(gaps), True)
    listed[used - used[0]] = True
    return used[0] + np.flatnonzero(listed)
