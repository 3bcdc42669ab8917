"""A stage's boundary spelt out as U/D/L/R strings, by the moves that the stream's turtle makes."""

import numpy as np

from codec.format.turtle import STOP, advance, next_move, step
from imgclust.jit import inline, kernel

KEPT, NEW = 2, 3
LETTERS = np.frombuffer(b"RDLU", np.uint8)
# The corner of the pixel on the turtle's left at which an edge starts, for each heading.
CORNERS = np.array([(0, 1), (0, 0), (1, 0), (1, 1)])


def boundary_paths(sides: np.ndarray) -> list[tuple[int, int, str]]:
    """The fewest paths that walk each edge between KEPT and NEW pixels once, with KEPT on the left hand."""
    plane = np.pad(sides, 1)
    edges = sum(np.count_nonzero(a ^ b == 1) for a, b in ((plane[1:], plane[:-1]), (plane[:, 1:], plane[:, :-1])))
    moves, starts = np.empty(edges, np.uint8), np.empty((edges, 3), np.int64)
    count = _trace(plane.ravel(), plane.shape[1], np.zeros(plane.size, np.uint8), moves, starts)
    pixels, headings, ends = starts[:count].T
    y, x = np.divmod(pixels, plane.shape[1])
    corners = (np.column_stack([x, y]) - 1 + CORNERS[headings]).tolist()
    text, cuts = moves.tobytes().decode(), [0, *ends.tolist()]
    return [(x, y, text[a:b]) for (x, y), a, b in zip(corners, cuts, cuts[1:], strict=False)]


@inline
def _move_from(plane: np.ndarray, stride: int, pixel: int, heading: int) -> int:
    ahead = pixel + step(heading, stride)
    return next_move(plane[pixel], plane[ahead], plane[ahead + step(heading + 1, stride)])


@kernel
def _trace(plane: np.ndarray, stride: int, walked: np.ndarray, moves: np.ndarray, starts: np.ndarray) -> int:
    count = length = 0
    for loops in range(2):  # paths with ends go first, so that none is entered in its middle
        for start in range(plane.size):
            for first in range(4 if plane[start] == KEPT else 0):
                across = start + step(first + 1, stride)
                if plane[across] != NEW or walked[start] >> first & 1:
                    continue
                if not loops and _move_from(plane, stride, across, (first + 2) & 3) != STOP:
                    continue
                pixel, heading = start, first
                while not walked[pixel] >> heading & 1:
                    walked[pixel] |= 1 << heading
                    moves[length] = LETTERS[heading]
                    length += 1
                    move = _move_from(plane, stride, pixel, heading)
                    if move != STOP:
                        pixel, heading = advance(pixel, heading, move, stride)
                starts[count, 0], starts[count, 1], starts[count, 2] = start, first, length
                count += 1
    return count
