"""Weighing the claims by the fitted rules, one after another."""

from pathlib import Path

import numpy as np

from imgclust.points.perceptron import Perceptron, load_perceptron, log_odds
from imgclust.segmentation.seeds.claims import NOTHING, along_paths
from imgclust.segmentation.seeds.evidence import FirstLook, SecondLook
from imgclust.threads import thread_map

RULES = 3  # one for the first look, and then one for each second look
HOPELESS = -4.5  # log odds
WIDEST_GAP = 3  # hopeless patches that the path to a hopeful one may cross
BATCH = 16_384  # claims whose terms are held at once
ORGAN_REACH, OVERREACH = 1.0, 3.0  # in SDs of the strokes' places, and the log odds lost for each SD beyond that


def fitted_rules() -> list[Perceptron]:
    return [load_perceptron(Path(__file__).with_name(f"rule{number}.npz")) for number in range(RULES)]


def weigh(first: FirstLook, organs: np.ndarray, rules: list[Perceptron]) -> tuple[SecondLook, np.ndarray]:
    """The claims that have any hope, and their log odds."""
    doubts = _overreach(first, organs)
    odds = first_odds(first, rules[0]) - doubts
    kept = hopeful(first, odds)
    second, odds = SecondLook(first, kept), odds[kept]
    for rule in rules[1:]:
        odds = log_odds(rule, second.terms(odds).T) - doubts[kept]
    return second, odds


def first_odds(first: FirstLook, rule: Perceptron) -> np.ndarray:
    every = np.arange(len(first.claims.patches))
    batches = np.split(every, every[BATCH::BATCH])
    return np.concatenate(thread_map(lambda batch: log_odds(rule, first.terms(batch).T), batches))


def hopeful(first: FirstLook, odds: np.ndarray) -> np.ndarray:
    """The claims that are worth a second look: fewer are given up in the object that holds their seed."""
    own, seeded = first.regions.labels[first.claims.patches], first.regions.labels[first.origins]
    hopeless = (odds <= HOPELESS - 2 * ((own == seeded) & (own > 0))) & (first.claims.parents != NOTHING)
    crossed = hopeless.astype(np.float32)[:, None]
    along_paths(first.claims.parents, crossed, 1)
    return np.flatnonzero(~hopeless & (crossed[:, 0] <= WIDEST_GAP))


def _overreach(first: FirstLook, organs: np.ndarray) -> np.ndarray:
    """Strokes on several slices show an organ's size, so claims that lie far beyond them lose log odds."""
    rows = np.flatnonzero(organs[first.claims.values])
    centres, doubts = first.mesh.centres, np.zeros(len(first.origins), np.float32)
    distances = np.linalg.norm(centres[first.claims.patches[rows]] - centres[first.origins[rows]], axis=1)
    doubts[rows] = OVERREACH * np.maximum(distances / first.spreads[first.claims.values[rows]] - ORGAN_REACH, 0)
    return doubts
