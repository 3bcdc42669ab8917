"""The finish: a band's exact samples in one pass, each predicted from its neighbours. It needs nothing of the splits.

A band is a series of planes, one for each channel of each slice. docs/format.md gives every step.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from codec.format.container import Header
from codec.format.integers import at, bit_length, wide
from codec.format.lanes import clip, gather, load, store, total
from codec.format.rangecoder import POSITION, WRITING, Coder, new_coder, starts
from codec.format.residuals import RESIDUAL_MEMORY, Guess, code_sample, quarter_bits, start_chances
from codec.format.tree import CHANNEL_ORDER, CODED_SIGN, code_number, new_tree_coder
from imgclust.jit import inline, kernel

TAPS = 32
REACH = 4  # of a tap, in pixels
LONE, LINKED = (32, 0, 0), (12, 11, 9)  # taps in the plane itself and in its two references
NORTH, WEST, NORTHWEST, NORTHEAST, FAR_NORTH = range(5)  # among the plane's own taps
TWIN = LINKED[0]  # the first tap of the first reference, which is the same pixel there
TWIN_NORTH, TWIN_WEST, TWIN_NORTHWEST, TWIN_NORTHEAST = TWIN + 1, TWIN + 2, TWIN + 5, TWIN + 6
TEXTURES, DIRECTIONS = 16, 7
SAMPLE = 0xFFFF  # a cell holds its sample in the low half, and how far off its guess was in the high half
MAX_MISS = 0x7FFF
COUNT, GAP = np.arange(2)  # kinds of number in a list of values

_, OFFSETS, PARTNERS, SPREAD, SHARED, BY_TEXTURE, BY_DIRECTION, MEMORY = starts(
    RESIDUAL_MEMORY,
    TAPS,  # OFFSETS[tap], among the cells
    TAPS,  # PARTNERS[tap]: the offset of the tap that it is measured from
    TAPS,  # SPREAD[tap]: weights that foretell the size of the miss
    TAPS,  # SHARED[tap]: this and the next two sum to the predictor's weights
    TEXTURES * TAPS,  # BY_TEXTURE[texture][tap]
    DIRECTIONS * TAPS,  # BY_DIRECTION[direction][tap]
)


def _tap_table(counts: tuple[int, ...]) -> np.ndarray:
    """Rows of (plane, dy, dx, partner): the nearest pixels first, each with the tap that is one step further in."""
    near = sorted(product(range(-REACH, REACH + 1), repeat=2), key=lambda step: step[0] ** 2 + step[1] ** 2)
    known = [step for step in near if step < (0, 0)]
    taps = [(plane, *step) for plane, count in enumerate(counts) for step in (near if plane else known)[:count]]
    rows = []
    for plane, y, x in taps:
        inner = (plane, y, x - np.sign(x)) if abs(x) > abs(y) else (plane, y - np.sign(y), x)
        rows.append((plane, y, x, taps.index(inner) if inner in taps else NORTH))
    return np.array(rows)


TAP_TABLES = {counts: _tap_table(counts) for counts in (LONE, LINKED)}


class Finish:
    """Codes one band. Samples are ranks in their channel's list of values, so that unused values cost nothing."""

    def __init__(self, coder: Coder, header: Header, shape: tuple[int, ...]) -> None:
        self.coder, self.peak = coder, header.peak
        self.slices, self.rows, self.columns = (1, *shape)[-3:]
        self.volume = bool(header.depth)
        self.order = CHANNEL_ORDER[: header.channels] if header.channels > 2 else range(header.channels)
        self.values: dict[int, np.ndarray] = {}

    def code_values(self, lists: list[np.ndarray] | None = None) -> bool:
        """Write each channel's rising list of values, or read them. False if one is invalid."""
        coder = self.coder._replace(memory=new_tree_coder(False).memory)
        for channel in self.order:
            values = np.zeros(self.peak + 1, np.int32) if lists is None else lists[channel].astype(np.int32)
            self.values[channel] = values[: _code_values(coder, values, self.peak)]
            if not len(self.values[channel]):
                return False
        return True

    def planes(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield (slice, channel, cells) for each plane: before it is written, to be filled, or after it is read."""
        channels, size = len(self.order), self.rows * self.columns
        ring = min(2 * channels + 1, self.slices * channels)
        cells = np.zeros((1 + ring) * size, np.int32)  # the first plane stays 0, and stands for those that are missing
        memories = [_new_memory() for _ in self.order]
        writing = self.coder.registers[WRITING]
        for index, (z, turn) in enumerate(product(range(self.slices), range(channels))):
            back = (0, *((channels, 2 * channels), (1, channels), (1, 2))[min(turn, 2)])
            places = np.array([(1 + (index - step) % ring) * size if step <= index else 0 for step in back])
            channel, plane = self.order[turn], cells[places[0] : places[0] + size].reshape(self.rows, self.columns)
            if writing:
                yield z, channel, plane
            taps = TAP_TABLES[LINKED if self.volume or turn else LONE]
            coder, top = self.coder._replace(memory=memories[turn]), len(self.values[channel]) - 1
            _code_plane(coder, cells, places, taps, self.rows, self.columns, top, turn > 0)
            if not writing:
                yield z, channel, plane & SAMPLE


def new_finish_coder(writing: bool) -> Coder:
    return new_coder(np.empty(0, np.int32), writing)


def _new_memory() -> np.ndarray:
    memory = np.zeros(MEMORY, np.int32)
    start_chances(memory)
    memory[SPREAD : SPREAD + 8] = 1 << 21  # an eighth each
    return memory


@kernel(_nrt=False)
def _code_values(coder: Coder, values: np.ndarray, peak: int) -> int:
    """Returns how many there are, or 0 if they are invalid."""
    count = code_number(coder, COUNT, wide(0), wide(0), values.size, CODED_SIGN)
    last, gap = -1, 0
    for index in range(count if count <= values.size else 0):
        gap = code_number(coder, GAP, bit_length(gap), wide(0), values[index] - last - 1, CODED_SIGN)
        last += 1 + gap
        if gap < 0 or last > peak:
            return 0
        values[index] = last
    return count if 0 < count <= values.size else 0


@kernel(_nrt=False)
def _code_plane(
    coder: Coder, cells: np.ndarray, places: np.ndarray, taps: np.ndarray, rows: int, columns: int, top: int, twin: bool
) -> None:
    """`places` has the starts of the plane and its references. With `twin`, the first of those is another channel."""
    reach = 0
    for tap in range(TAPS):
        reach = max(reach, abs(taps[tap, 1]), abs(taps[tap, 2]))
    for y in range(rows):
        if coder.registers[POSITION] > coder.data.size:
            return
        for x in range(columns):
            if x <= reach or x >= columns - reach:
                _aim(coder.memory, places, taps, y, x, rows, columns)
            _code_cell(coder, cells, places[0] + y * columns + x, top, twin)


@inline
def _aim(memory: np.ndarray, places: np.ndarray, taps: np.ndarray, y: int, x: int, rows: int, columns: int) -> None:
    """Set the taps' offsets for this pixel. They hold along a row, but for its ends."""
    here = y * columns + x
    for tap in range(TAPS):
        plane = taps[tap, 0]
        there = min(max(y + taps[tap, 1], 0), rows - 1) * columns + min(max(x + taps[tap, 2], 0), columns - 1)
        if plane == 0 and there >= here:
            there = here - (1 if x else columns)
        memory[OFFSETS + tap] = (places[at(plane)] + there if there >= 0 else 0) - places[0] - here
    for tap in range(TAPS):
        memory[PARTNERS + tap] = memory[at(OFFSETS + taps[tap, 3])]


@inline
def _tap(memory: np.ndarray, cells: np.ndarray, cell: int, tap: int) -> int:
    return wide(cells[at(cell + memory[at(OFFSETS + tap)])]) & SAMPLE


@inline
def _code_cell(coder: Coder, cells: np.ndarray, cell: int, top: int, twin: bool) -> None:
    """Predict a sample and the size of the miss, code it, and learn from it. Both are in 16ths."""
    memory = coder.memory
    around = gather(None, cells, cell, memory, OFFSETS, TAPS)
    steps = (around & SAMPLE) - (gather(None, cells, cell, memory, PARTNERS, TAPS) & SAMPLE)
    misses, spreads = around >> 16, load(memory, SPREAD, TAPS)
    scale = min((total((spreads >> 14) * misses) >> 9) + 1, 0xFFFF)
    texture = total((steps ^ steps >> 31) - (steps >> 31))

    north, west = _tap(memory, cells, cell, wide(NORTH)), _tap(memory, cells, cell, wide(WEST))
    northwest, northeast = _tap(memory, cells, cell, wide(NORTHWEST)), _tap(memory, cells, cell, wide(NORTHEAST))
    across, down, base = abs(north - northwest), abs(west - northwest), 0
    if twin:  # from here on, the neighbours are differences between the two channels
        base = _tap(memory, cells, cell, wide(TWIN))
        above, beside = _tap(memory, cells, cell, wide(TWIN_NORTH)), _tap(memory, cells, cell, wide(TWIN_WEST))
        across, down = across + 2 * abs(base - beside), down + 2 * abs(base - above)
        north, west = north - above, west - beside
        northwest -= _tap(memory, cells, cell, wide(TWIN_NORTHWEST))
        northeast -= _tap(memory, cells, cell, wide(TWIN_NORTHEAST))
    else:
        across, down = across + abs(north - northeast), down + abs(north - _tap(memory, cells, cell, wide(FAR_NORTH)))

    rough = quarter_bits(texture + 10) - quarter_bits(2 * scale + 10)
    slope = quarter_bits(16 * across + scale + 8) - quarter_bits(16 * down + scale + 8)
    by_texture = BY_TEXTURE + TAPS * min(max((rough >> 1) + 4, 0), TEXTURES - 1)
    by_direction = BY_DIRECTION + TAPS * min(max(3 * slope + 28 >> 3, 0), DIRECTIONS - 1)
    shared, textured = load(memory, SHARED, TAPS), load(memory, by_texture, TAPS)
    directed = load(memory, by_direction, TAPS)
    mean = 16 * base + 8 * (north + west) + (total((shared + textured + directed >> 12) * steps) >> 10)
    mean = min(max(mean, 0), 16 * top)

    flat = (west == northwest) + 2 * (north == northwest) + 4 * (north == northeast)
    repeat = base + (west if north == northwest else north)
    sample = code_sample(coder, Guess(mean, scale, flat, repeat), top, wide(cells[at(cell)]) & SAMPLE)
    miss = 16 * sample - mean
    cells[at(cell)] = min(abs(miss) + 1 >> 1, MAX_MISS) << 16 | sample

    norm, limit = texture + 3 * scale + 4, scale + (scale >> 1)
    change = steps * ((min(max(miss, -limit), limit) << 28) // (norm * norm))
    store(memory, SHARED, shared + (change >> 6))
    store(memory, by_texture, textured + (change >> 8))
    store(memory, by_direction, directed + (change >> 8))
    norm = total(misses) + 8 * scale
    change = misses * ((min(abs(miss) - scale, 3 * scale) << 29) // (norm * norm))
    store(memory, SPREAD, clip(spreads + (change >> 10), 0, 1 << 24))
