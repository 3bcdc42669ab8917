"""A tree of splits for values that have no order: the background first, then sets that lie together."""

from typing import NamedTuple

import numpy as np

PATIENT_ROUNDS = 60  # after these, each round halves the sets, which keeps the tree within the format's depth
SORTED_LABELS = 256  # beyond these, splits go in the order of the tree, which names their parents cheaply
GROWTH = 1.5  # of the limit on a set's runs, from round to round
WAIT = 4  # a set with no neighbour to join takes any other once the limit is this many times its runs


class Census(NamedTuple):
    """What is known of each label, and of each pair that touches along rows."""

    sizes: np.ndarray  # in pixels
    runs: np.ndarray
    pairs: np.ndarray  # (2, n)
    touches: np.ndarray


class LabelTree(NamedTuple):
    """Arrays by node, numbered as in the format, and by label."""

    parents: np.ndarray
    shown: np.ndarray  # the label that a node is shown as: its largest
    first_ranks: np.ndarray  # a node's labels have consecutive ranks, from this one
    ranks: np.ndarray  # by label


def label_tree(census: Census, background: int) -> LabelTree:
    count = len(census.sizes)
    halves, rounds = _merge(census, background)
    # By set: labels are sets too, and set `count + i` is made of `halves[i]`.
    shown, members = np.arange(2 * count - 1), np.ones(2 * count - 1, np.int64)
    for made in rounds:
        pair = halves[made]
        size = census.sizes[shown[pair]]
        swap = (size[:, 1] > size[:, 0]) & (pair[:, 0] != background)
        pair[swap] = pair[swap, ::-1]
        shown[count:][made], members[count:][made] = shown[pair[:, 0]], members[pair].sum(axis=1)
    first_ranks, worth = np.zeros_like(members), np.zeros(len(members))
    for made in rounds:  # a split is worth the largest label that it brings nearer to being shown
        pair = halves[made]
        worth[count:][made] = np.maximum(census.sizes[shown[pair[:, 1]]], worth[pair].max(axis=1))
    for made in reversed(rounds):
        pair, first = halves[made], first_ranks[count:][made]
        first_ranks[pair[:, 0]], first_ranks[pair[:, 1]] = first, first + members[pair[:, 0]]

    order = _order(halves, worth[count:])
    sets = np.concatenate([[0, 2 * count - 2], halves[order].ravel()])
    nodes = np.zeros_like(members)
    nodes[sets[1:]] = np.arange(1, len(sets))
    parents = np.concatenate([[0, 0], nodes[count + order].repeat(2)])
    return LabelTree(parents, shown[sets], first_ranks[sets], first_ranks[:count])


def _merge(census: Census, background: int) -> tuple[np.ndarray, list[slice]]:
    """Join sets in pairs, round by round. Returns each join's two sets, and which joins each round made.

    A split takes time for each run of its set. So sets of few runs join first, as in a Huffman code, each with the
    neighbour that shares most of its outline.
    """
    count = len(census.sizes)
    sets = np.delete(np.arange(count), background)
    runs, place = census.runs[sets].astype(float), np.full(count, -1)
    place[sets] = np.arange(count - 1)
    pairs, touches = place[census.pairs], census.touches
    pairs, touches = pairs[:, pairs.min(axis=0) >= 0], touches[pairs.min(axis=0) >= 0]
    halves, done, limit = np.empty((count - 1, 2), np.int64), 0, 0.0
    rounds: list[slice] = []
    while len(sets) > 1:
        limit = max(limit * GROWTH, np.partition(runs, 1)[1]) if len(rounds) < PATIENT_ROUNDS else np.inf
        left, right, shared = _best_neighbours(pairs, touches, runs, limit)
        alone = runs <= limit / WAIT
        alone[left] = alone[right] = False
        spare = np.flatnonzero(alone)
        left, right = np.append(left, spare[:-1:2]), np.append(right, spare[1::2])
        if not len(left):
            continue
        made = slice(done, done + len(left))
        halves[made], done = np.column_stack([sets[left], sets[right]]), made.stop
        rounds.append(made)
        sets[left] = count + np.arange(made.start, made.stop)
        runs[left] += runs[right]
        runs[left[: len(shared)]] -= shared
        stays = np.ones(len(sets), bool)
        stays[right] = False
        place = np.cumsum(stays) - 1
        place[right] = place[left]
        sets, runs = sets[stays], runs[stays]
        pairs, touches = tally_pairs(place[pairs], touches, len(sets))
    if len(sets):
        halves[done] = background, sets[0]
        rounds.append(slice(done, done + 1))
    return halves, rounds


def _best_neighbours(pairs: np.ndarray, touches: np.ndarray, runs: np.ndarray, limit: float) -> tuple[np.ndarray, ...]:
    """The pairs of sets within the limit that each touch the other most, and how often."""
    within = runs[pairs].max(axis=0) <= limit
    pairs, touches = pairs[:, within], touches[within]
    tie_break = 1 + 1e-6 * (np.arange(len(touches)) * 0.6180339887498949 % 1)
    score = touches / runs[pairs].sum(axis=0) * tie_break
    best = np.zeros(len(runs))
    np.maximum.at(best, pairs[0], score)
    np.maximum.at(best, pairs[1], score)
    mutual = (best[pairs] == score).all(axis=0)
    mutual &= (np.bincount(pairs[:, mutual].ravel(), minlength=len(runs))[pairs] == 1).all(axis=0)
    return *pairs[:, mutual], touches[mutual]


def tally_pairs(pairs: np.ndarray, touches: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of different items below `count` once, lower first, with its summed touches."""
    keys = np.minimum(*pairs).astype(np.int64) * count + np.maximum(*pairs)
    if count * count <= 4 * len(keys) + 4096:
        sums = np.bincount(keys, touches)
        keys = np.flatnonzero(sums)
        sums = sums[keys]
    else:
        keys, which = np.unique(keys, return_inverse=True)
        sums = np.bincount(which, touches)
    pairs = np.array(np.divmod(keys, count))
    return pairs[:, pairs[0] != pairs[1]], sums[pairs[0] != pairs[1]]


def _order(halves: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """The joins in the order in which they are undone: the worthiest, and then the rest level by level."""
    count = len(halves) + 1
    levels = [np.lexsort((-np.arange(len(halves)), -worth))[:SORTED_LABELS]]
    waiting = np.ones(len(halves), bool)
    waiting[levels[0]] = False
    while len(levels[-1]):
        joins = halves[levels[-1]].ravel() - count
        joins = joins[joins >= 0]
        levels.append(joins[waiting[joins]])
    return np.concatenate(levels)
