"""Colours as four floats, for the encoder's kernels. Tuples stay in registers, which small arrays do not."""

import numpy as np

from codec.format.integers import at
from imgclust.jit import inline

Color = tuple[float, float, float, float]
ZERO = (0.0, 0.0, 0.0, 0.0)


@inline
def get(table: np.ndarray, row: int) -> Color:
    return float(table[at(row), 0]), float(table[at(row), 1]), float(table[at(row), 2]), float(table[at(row), 3])


@inline
def put(table: np.ndarray, row: int, color: Color) -> None:
    table[at(row), 0], table[at(row), 1], table[at(row), 2], table[at(row), 3] = color


@inline
def add(a: Color, scale: float, b: Color) -> Color:
    """`a + scale * b`"""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2], a[3] + scale * b[3]


@inline
def dot(a: Color, b: Color) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


@inline
def apart(a: Color, b: Color) -> float:
    """The squared distance."""
    step = add(a, -1.0, b)
    return dot(step, step)
