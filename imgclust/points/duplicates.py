"""Collapsing equal points, which have no spacing and would make neighbour searches quadratic."""

import numpy as np

from imgclust.jit import kernel

MIXER = np.uint64(0x9E3779B97F4A7C15)


def distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct point, in order, and for every row its place in that list."""
    table = np.full(2 << len(points).bit_length(), -1, np.int32)
    first, place = np.empty(len(points), np.intp), np.empty(len(points), np.intp)
    count = _hash_rows((points + 0.0).view(np.uint64), table, first, place)  # adding 0 turns -0.0 into 0.0
    return first[:count], place


@kernel
def _hash_rows(bits: np.ndarray, table: np.ndarray, first: np.ndarray, place: np.ndarray) -> int:
    half, mask = np.uint64(32), len(table) - 1
    for i in range(len(bits)):  # a pass of its own, so that the next one's cache misses overlap
        code = np.uint64(0)
        for axis in range(bits.shape[1]):
            code = (code ^ bits[i, axis]) * MIXER
            code ^= code >> half
        place[i] = np.intp((code * MIXER) >> half) & mask
    count = 0
    for i in range(len(bits)):
        slot = place[i]
        while table[slot] >= 0:
            row, axis = first[table[slot]], 0
            while axis < bits.shape[1] and bits[row, axis] == bits[i, axis]:
                axis += 1
            if axis == bits.shape[1]:
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], first[count] = count, i
            count += 1
        place[i] = table[slot]
    return count
