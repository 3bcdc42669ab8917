"""Fit SmoothedVERI's merge rule on generated and given point sets, and write imgclust/points/merge_rule.npz.

The first pass merges by the true labels. Later passes follow the rule fitted so far, so that it meets its own mistakes.

    python -m scripts.training.fit_points FOLDER
"""

import argparse
import warnings
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from imgclust.points.groups import Borders, Groups, seed_groups, survey
from imgclust.points.merge_rule import WEIGHTS, Weights, context_of, features, log_odds
from imgclust.points.smoothed import THRESHOLDS, merge, smoothed_clusters
from imgclust.points.tree import build_tree
from scripts.training.point_sets import crowd, point_set, read_sets, score

PASSES = (300, 900, 1500, 1800)  # sets in each; their seeds stay below those that bench_points.py scores
CROWDS = (110, 110)  # very large sets, in further passes
CROWD_REPEATS = 2
HIDDEN = (64, 32)
EPOCHS = 15
FOLDS = 3
RATE = 6  # of sampling borders
LAST_BORDERS = 30
VARIANTS = 20  # of each given set
NOISE_WEIGHT = 0.1


def examples(points: np.ndarray, truth: np.ndarray, weights: Weights | None, rng: np.random.Generator) -> np.ndarray:
    """Rows of features, then 1 for "same cluster" or 0, drawn from the borders met while merging one set."""
    points, first, copies = np.unique(points, axis=0, return_index=True, return_counts=True)
    tree = build_tree(points)
    seed, groups, borders = seed_groups(tree.points, survey(tree, copies[tree.order]))
    truth = truth[first[tree.order]]
    # Noise should end up in the nearest cluster, where the outlier test finds it.
    real = truth >= 0
    truth = truth[real][KDTree(tree.points[real]).query(tree.points)[1]]
    votes, kinds = np.where(real, 1, NOISE_WEIGHT), truth.max() + 1
    typical = (np.bincount(truth) ** 2).sum() / len(truth)
    guided = weights is None or rng.random() < 0.5
    rows, seen = [], np.empty(0)

    def rule(groups: Groups, borders: Borders, cluster: np.ndarray) -> np.ndarray:
        nonlocal seen
        tally = np.bincount(cluster[seed] * kinds + truth, votes, len(groups.size) * kinds).reshape(-1, kinds)
        label, mass = tally.argmax(1), tally.sum(1)
        same = label[borders.first] == label[borders.second]
        inputs = features(groups, borders, context_of(groups, borders))
        # Draw a border by how much a mistake there would cost, and only when it is new.
        stake = np.sqrt(mass[borders.first] * mass[borders.second] / (typical * len(truth)))
        marks = groups.spacing[borders.first] + groups.spacing[borders.second]
        odds = 4 + np.log(borders.edges) + rng.random(len(same)) if weights is None else log_odds(inputs, weights)
        drawn = (rng.random(len(same)) < RATE * stake) & ~np.isin(marks, seen)
        if odds.max() <= THRESHOLDS[-1]:  # what is left at the end shows, however small
            drawn |= rng.random(len(same)) < LAST_BORDERS / len(same)
        rows.append(np.column_stack([inputs[drawn], same[drawn]]))
        seen = marks
        return np.where(same, np.logaddexp(0, odds) + THRESHOLDS[-1] + 1e-3, -1) if guided else odds

    merge(groups, borders, rule)
    return np.vstack(rows) if rows else np.empty(0)


def fit(rows: np.ndarray, epochs: int) -> Weights:
    low, high = np.quantile(rows[:, :-1], [0.0002, 0.9998], axis=0).astype(np.float32)
    inputs = np.clip(rows[:, :-1], low, high)
    mean, scale = inputs.mean(0, dtype=float), inputs.std(0, dtype=float)
    inputs = ((inputs - mean) / scale).astype(np.float32)
    network = MLPClassifier(HIDDEN, alpha=0.02, batch_size=512, random_state=0, warm_start=True)
    for rate, length in ((3e-3, epochs), (7e-4, epochs // 3), (1e-4, 2)):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate, max_iter=length).fit(inputs, rows[:, -1])
    weights = {"low": low, "high": high}
    for layer, weight, bias in zip("123", network.coefs_, network.intercepts_, strict=True):
        weights["weight" + layer], weights["bias" + layer] = weight, bias
    weights["weight1"] = weights["weight1"] / scale[:, None]
    weights["bias1"] = weights["bias1"] - mean @ weights["weight1"]
    print(f"{len(rows):,} borders, {rows[:, -1].mean():.0%} inside a cluster, loss {network.loss_:.3f}", flush=True)
    # Weights that decay left near zero would be denormal in products, which is slow.
    return {name: np.where(abs(array) < 1e-6, 0, array).astype(np.float32) for name, array in weights.items()}


def variant(points: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Most of the points, slightly sheared."""
    (count, dims), share = points.shape, rng.uniform(0.6, 1)
    kept = rng.permutation(count)[: int(count * share)]
    return points[kept] @ (np.eye(dims) + rng.normal(size=(dims, dims)) * 0.1 / np.sqrt(dims)), truth[kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of CSV files with a header and labels last; 0 is noise")
    given = read_sets(parser.parse_args().data)
    rng, weights, rows, start = np.random.default_rng(0), None, [], 0
    for count in PASSES:
        if start == PASSES[0]:
            rows = []  # the true labels merge in an order that the rule never does
        found = (examples(*point_set(seed)[1:], weights, rng) for seed in range(start, start + count))
        rows += [each for each in found if len(each)]
        start += count
        weights = fit(np.vstack(rows), EPOCHS // 3)
    for number, count in enumerate(CROWDS, 1):
        rows += [examples(*crowd(rng), weights, rng) for _ in range(count)] * CROWD_REPEATS
        weights = fit(np.vstack(rows), EPOCHS if number == len(CROWDS) else EPOCHS // 3)
    assert weights is not None

    def report(name: str, rules: list[Weights]) -> None:
        scores = [
            score(smoothed_clusters(points, rule)[0], truth) for (points, truth), rule in zip(given, cycle(rules))
        ]
        print(f"mean ARI on the given sets, {name}: {np.mean(scores):.3f}", flush=True)

    report("fitted on generated sets alone", [weights])
    more = [np.vstack([examples(*variant(*each, rng), weights, rng) for _ in range(VARIANTS)]) for each in given]
    others = [[each for i, each in enumerate(more) if i % FOLDS != fold] for fold in range(FOLDS)]
    report(f"{FOLDS}-fold cross-validated", [fit(np.vstack(rows + each), EPOCHS) for each in others])
    weights = fit(np.vstack(rows + more), EPOCHS)
    report("fitted on all", [weights])
    np.savez(WEIGHTS, **weights)


if __name__ == "__main__":
    main()
