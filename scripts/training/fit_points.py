"""Fit SmoothedVERI's two rules on generated point sets, and write their weights into imgclust/points.

The first pass follows the true labels. Later passes follow the rules fitted so far, so that they meet their own
mistakes. Everything is seeded, and no outside data is used.

    python -m scripts.training.fit_points
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from imgclust.points.groups import Borders, Groups
from imgclust.points.merge_rule import MERGE_RULE, context_of, features
from imgclust.points.metric import rounder
from imgclust.points.neighborhoods import CLOSE
from imgclust.points.perceptron import Perceptron, log_odds, save_perceptron
from imgclust.points.sample import sample_of, surveyed
from imgclust.points.settling import SETTLE_RULE
from imgclust.points.smoothed import STAGES, Rules, grow, pilot_labels
from scripts.training.perceptron import fit_perceptron
from scripts.training.point_sets import crowd, point_set
from scripts.training.point_shapes import Labelled, Rng

# Each pass's new sets, whose seeds stay below those that the benchmark scores, and its steps of fitting.
PASSES = ((200, 1608), (800, 4963), (3000, 13099))
CROWD_SHARE = 0.006  # very large sets
MERGE_HIDDEN, SETTLE_HIDDEN = (96, 48), (32, 16)
DECAY, JITTER = 0.12, 0.08
RATE = 5  # of sampling borders
LAST_BORDERS = 20
POINTS = 12  # sampled in each round of settling
NOISE_WEIGHT = 0.1


class Lessons(NamedTuple):
    """For each rule, tables with a row for each decision: its features, the right answer and a weight."""

    merge: list[np.ndarray]
    settle: list[np.ndarray]


def watch(points: np.ndarray, truth: np.ndarray, rules: Rules | None, rng: Rng, lessons: Lessons) -> None:
    """Cluster one set, and add a sample of the decisions to `lessons`."""
    sample = sample_of(points)
    if len(sample.row) <= CLOSE + 1:
        return
    metric = partial(rounder, cluster=partial(pilot_labels, rules)) if rules and rng.random() < 0.4 else np.asarray
    (points, _, row, _), around = surveyed(sample, metric)
    truth, real = truth[row], truth[row] >= 0
    # Noise should end up in the nearest cluster, where the outlier test finds it.
    truth[~real] = truth[real][KDTree(points[real]).query(points[~real])[1]]
    votes, kinds = np.where(real, 1, NOISE_WEIGHT), truth.max() + 1
    typical = (np.bincount(truth) ** 2).sum() / len(truth)
    guided, seen = rules is None or rng.random() < 0.3, np.empty(0)

    def tally(group: np.ndarray) -> np.ndarray:
        return np.bincount(group * kinds + truth, votes, (group.max() + 1) * kinds).reshape(-1, kinds)

    def rule(group: np.ndarray, groups: Groups, borders: Borders) -> np.ndarray:
        nonlocal seen
        label, mass = (counts := tally(group)).argmax(1), counts.sum(1)
        same = label[borders.first] == label[borders.second]
        inputs = features(groups, borders, context_of(around, group, groups, borders))
        odds = log_odds(rules.merge, inputs) if rules else np.log(borders.edges) + rng.random(len(same))
        # Draw a border by how much a mistake there would cost, and seldom if it was there in the last round.
        stake = RATE * np.sqrt(mass[borders.first] * mass[borders.second] / (typical * len(truth)))
        marks = groups.spacing[borders.first] + groups.spacing[borders.second]
        stake *= np.where(np.isin(marks, seen), 0.2, 1)
        if odds.max() <= STAGES[-1][-1]:  # what is left at the end shows, however small
            stake = np.maximum(stake, min(1, LAST_BORDERS / len(same)))
        drawn, seen = rng.random(len(same)) < stake, marks
        lessons.merge.append(np.c_[inputs[drawn], same[drawn], np.maximum(1, stake[drawn]) ** 0.5].astype(np.float32))
        return np.where(same, np.logaddexp(0, odds) + 1e-3, -1) if guided else odds

    def judge(inputs: np.ndarray, some: np.ndarray, sides: np.ndarray, cluster: np.ndarray) -> np.ndarray:
        right = tally(cluster).argmax(1)[sides] == truth[some]
        # Where both sides are of one cluster, either will do, and the rule is left to its own mind.
        drawn = np.flatnonzero((right[0] != right[1]) & real[some] & (rng.random(len(some)) < POINTS / len(some)))
        weight = np.full(len(drawn), max(1, len(some) / POINTS) * 100 / len(truth)) ** 0.5
        lessons.settle.append(np.c_[inputs[drawn], right[1, drawn], weight].astype(np.float32))
        return log_odds(rules.settle, inputs) if rules else np.zeros(len(some))

    grow(around, rule, judge)


def gather(sets: Iterable[Labelled], rules: Rules | None, rng: Rng) -> Lessons:
    lessons = Lessons([], [])
    for points, truth in sets:
        watch(points, truth, rules, rng, lessons)
    return lessons


def fit(parts: list[Lessons], steps: int) -> Rules:
    def network(tables: list[np.ndarray], hidden: tuple[int, ...], steps: int) -> Perceptron:
        rows = np.vstack(tables)
        return fit_perceptron(
            rows[:, :-2], rows[:, -2], rows[:, -1], hidden=hidden, steps=steps, decay=DECAY, jitter=JITTER
        )

    merge, settle = ([table for tables in kind for table in tables] for kind in zip(*parts, strict=True))
    return Rules(network(merge, MERGE_HIDDEN, steps), network(settle, SETTLE_HIDDEN, steps // 2))


def main() -> None:
    rng, rules, parts, start = np.random.default_rng(0), None, [], 0
    for number, (count, steps) in enumerate(PASSES):
        if number == 1:
            parts = []  # the true labels merge in an order that the rule never does
        seeds = range(start, start := start + count)
        sets = (crowd(rng) if rng.random() < CROWD_SHARE else point_set(seed)[1:] for seed in seeds)
        parts.append(gather(sets, rules, rng))
        rules = fit(parts, steps)
        print(f"fitted on {start:,} sets", flush=True)
    assert rules is not None
    save_perceptron(MERGE_RULE, rules.merge)
    save_perceptron(SETTLE_RULE, rules.settle)


if __name__ == "__main__":
    main()
