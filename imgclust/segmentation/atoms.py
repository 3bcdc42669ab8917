"""VERI links pixels into atoms, and Ward's rule gathers the atoms into fragments that no border should cross."""

import numpy as np

from imgclust._jit import inline, kernel
from imgclust._unionfind import number_sets, union
from imgclust.segmentation.features import GRADIENT, LEVEL, Field

OUTSIDE = -1  # the label of a pixel that is not the block's, or holds no data
COLOUR_UNIT = 0.1  # the change of colour, in units of the noise, that counts as far as one pixel
DRAWN_COLOUR_UNIT = 1e-4
REACH = 2.0  # VERI looks for a nearest neighbour no farther than this
WARD_LIMITS = (4.0, 8.0, 10.0)  # one for each round, in units of the noise's variance
SLOPE_ALLOWANCE = 0.2  # on a slope, this share of the gradient counts as noise


def find_atoms(field: Field, drawn: bool) -> tuple[np.ndarray, int]:
    """Label the pixels by VERI on (colour, position), with links and nearest neighbours sought across faces only."""
    layout = field.layout
    unit = DRAWN_COLOUR_UNIT if drawn else COLOUR_UNIT
    distances = np.ones((layout.strides.size, field.own.size), np.float32)
    nearest = np.full(field.own.size, REACH**2, np.float32)
    for stride, distance in zip(layout.strides, distances, strict=True):
        _distances(field.planes[LEVEL:], field.own, stride, 1 / unit**2, distance, nearest)
    links = np.zeros(distances.shape, bool)
    for stride, distance, link in zip(layout.strides, distances, links, strict=True):
        np.less_equal(distance[:-stride], 4 * np.minimum(nearest[:-stride], nearest[stride:]), out=link[stride:])
    return connect(links, field.own, layout.strides)


def separate(field: Field, labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each connected part of a region a label of its own."""
    links = np.zeros((field.layout.strides.size, labels.size), bool)
    for stride, link in zip(field.layout.strides, links, strict=True):
        np.equal(labels[:-stride], labels[stride:], out=link[stride:])
    return connect(links & field.own, field.own, field.layout.strides)


@kernel
def _distances(
    channels: np.ndarray, own: np.ndarray, stride: int, scale: float, distance: np.ndarray, nearest: np.ndarray
) -> None:
    """Complete each pixel's squared distance to the next along an axis, and keep both ends' least."""
    count = own.size - stride
    for channel in range(len(channels)):
        here, ahead = channels[channel], channels[channel, stride:]
        for i in range(count):
            distance[i] += np.float32(scale) * (ahead[i] - here[i]) * (ahead[i] - here[i])
    own_ahead, nearest_ahead = own[stride:], nearest[stride:]
    for i in range(count):
        distance[i] = distance[i] if own[i] & own_ahead[i] else np.float32(np.inf)
        nearest[i] = min(nearest[i], distance[i])
    for i in range(count):
        nearest_ahead[i] = min(nearest_ahead[i], distance[i])


@kernel
def connect(links: np.ndarray, own: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the connected sets. links[axis, i] joins pixel i to the one before it; the last stride is 1."""
    labels = np.empty(own.size, np.int32)
    parent = np.empty(own.size, np.int32)
    last = len(strides) - 1
    runs = 0
    for i in range(own.size):
        parent[np.uint64(runs)] = runs
        runs += own[i] & ~links[last, i]
        labels[i] = runs - 1 if own[i] else OUTSIDE
    for axis in range(last):
        stride = strides[axis]
        for i in range(stride + 1, own.size):
            # No need if the pair before this one has joined the same two runs.
            if links[axis, i] & ~(links[axis, i - 1] & links[last, i] & links[last, i - stride]):
                union(parent, labels[i], labels[i - stride])
    count = number_sets(parent[:runs])
    relabel(labels, parent)
    return labels, count


@kernel
def relabel(labels: np.ndarray, new: np.ndarray) -> None:
    for i in range(labels.size):
        if labels[i] != OUTSIDE:
            labels[i] = new[np.uint32(labels[i])]


def gather_atoms(field: Field, labels: np.ndarray, count: int) -> int:
    """Join atoms that differ by no more than noise explains. Relabels in place, and returns the new count."""
    sums = _atom_sums(field.planes, labels, count)
    pairs = _touching(labels, field.layout.strides)
    owner = np.arange(count, dtype=np.int32)
    for limit in WARD_LIMITS:
        parent = _ward_round(sums, pairs, limit)
        count = number_sets(parent)
        sums, pairs = _regroup(sums, pairs, parent, count)
        relabel(owner, parent)
    relabel(labels, owner)
    return count


@kernel
def _atom_sums(planes: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each atom: its pixels, and its sums of the gradient and of each channel."""
    sums = np.zeros((count, 1 + len(planes) - GRADIENT), np.float32)
    for i in range(labels.size):
        if labels[i] != OUTSIDE:
            atom = np.uint32(labels[i])
            sums[atom, 0] += np.float32(1)
            sums[atom, 1] += planes[GRADIENT, i]
            for channel in range(len(planes) - LEVEL):
                sums[atom, 2 + channel] += planes[LEVEL + channel, i]
    return sums


@kernel
def _touching(labels: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """The two labels at each pixel face between atoms, leaving out immediate repeats."""
    pairs = np.empty((labels.size * len(strides), 2), np.uint32)
    count = 0
    for stride in strides:
        ahead = labels[stride:]
        last_a = last_b = OUTSIDE
        for i in range(ahead.size):
            a, b = labels[i], ahead[i]
            pairs[np.uint64(count), 0], pairs[np.uint64(count), 1] = a, b
            count += (a != b) & (min(a, b) != OUTSIDE) & ((a != last_a) | (b != last_b))
            last_a, last_b = a, b
    return pairs[:count]


@inline
def _offer(cost: float, partner: int) -> np.int64:
    """A cost and a partner in one integer that orders by cost, so that keeping the best needs no branch."""
    return np.int64(np.float32(cost).view(np.int32)) << 32 | np.int64(partner)


@kernel
def _ward_round(sums: np.ndarray, pairs: np.ndarray, limit: float) -> np.ndarray:
    """Each atom joins the neighbour that adds the least squared error, if that is under the limit."""
    means = np.empty_like(sums)
    best = np.empty(len(sums), np.int64)
    parent = np.empty(len(sums), np.int32)
    for atom in range(len(sums)):
        means[atom, 0] = share = np.float32(1) / sums[atom, 0]
        for column in range(1, sums.shape[1]):
            means[atom, column] = sums[atom, column] * share
        best[atom] = _offer(limit * (1 + (SLOPE_ALLOWANCE * means[atom, 1]) ** 2), atom)
        parent[atom] = atom
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        gap = (means[a, 2] - means[b, 2]) * (means[a, 2] - means[b, 2])
        for column in range(3, sums.shape[1]):
            gap += (means[a, column] - means[b, column]) * (means[a, column] - means[b, column])
        cost = gap / (means[a, 0] + means[b, 0])
        best[a], best[b] = min(best[a], _offer(cost, b)), min(best[b], _offer(cost, a))
    for atom in range(len(sums)):
        union(parent, atom, best[atom] & 0xFFFFFFFF)
    return parent


@kernel
def _regroup(sums: np.ndarray, pairs: np.ndarray, new: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    joined = np.zeros((count, sums.shape[1]), np.float32)
    for atom in range(len(sums)):
        for column in range(sums.shape[1]):
            joined[np.uint32(new[atom]), column] += sums[atom, column]
    kept = 0
    last_a = last_b = OUTSIDE
    for pair in range(len(pairs)):
        a, b = new[pairs[pair, 0]], new[pairs[pair, 1]]
        pairs[np.uint64(kept), 0], pairs[np.uint64(kept), 1] = a, b
        kept += (a != b) & ((a != last_a) | (b != last_b))
        last_a, last_b = a, b
    return joined, pairs[:kept]
