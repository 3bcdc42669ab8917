"""Disjoint sets in a parent array that starts as `arange(n)`. A set's root is its smallest member."""

import numpy as np

from imgclust.jit import inline, kernel


@inline
def find(parent: np.ndarray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@inline
def union(parent: np.ndarray, a: int, b: int) -> int:
    """Join the sets of `a` and `b`, and return the root."""
    a, b = find(parent, a), find(parent, b)
    parent[max(a, b)] = min(a, b)
    return min(a, b)


@kernel
def number_sets(parent: np.ndarray) -> int:
    """Overwrite each item's parent with its set's number, in order of first member, and return the count."""
    count = 0
    for item in range(parent.size):
        if parent[item] == item:
            parent[item] = count
            count += 1
        else:
            parent[item] = parent[parent[item]]  # a parent comes first, so it holds its number already
    return count
