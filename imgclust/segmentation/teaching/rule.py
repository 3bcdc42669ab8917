"""Fitting the rule that gives each pixel its class: logistic regression on the features, and a smoothing."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from imgclust.segmentation.teaching.examples import Examples, areas_of, empty_field, gather, with_variations
from imgclust.segmentation.teaching.features import BANDS, Describe, Features, Map, describe
from imgclust.segmentation.teaching.lessons import BACKGROUND, Lessons
from imgclust.segmentation.teaching.setting import Setting
from imgclust.segmentation.teaching.smoothing import LADDER, Smoothing, halos, smooth, softmax

PENALTY, STEPS = 0.01, 40
CAUTION = 0.5  # log odds for the background, which has more looks than strokes show
SURE, SURE_ROUNDS = 0.8, 2  # unmarked pixels of such a chance are learned from too
PLAIN_TRUST = 4.0  # in brightness, if that is enough. Unlike the network's maps, it is the same however crowded
DOUBT = 8.0  # in the other features then. A whole labelling of one image would fit them to how crowded it is
MOST_LOSS = 0.03  # of any class's marks, for a smoothing to pass, or for brightness to be enough
BLURRED = 0.15  # more may be lost of a whole labelling, at its borders
TELLS_APART = 0.3  # if brightness loses no more, an empty field at the background's level is made up and learned


class Rule(NamedTuple):
    """All that is needed to classify. It is small, and can be pickled."""

    setting: Setting
    classes: np.ndarray
    weights: np.ndarray  # a row for each feature and then the biases, with a column for each class
    smoothing: Smoothing
    solid: np.ndarray  # for each class, whether its marks show that it is no thin lining of another
    looks: np.ndarray  # of the marked pixels

    def chances(self, features: Features) -> np.ndarray:
        chances = smooth(softmax(features.scores(self.weights)), features.outputs, self.smoothing)
        if self.solid.any():
            places = chances.argmax(0)
            wrong = halos(places, self.classes != BACKGROUND) & self.solid[places]
            chances[places[wrong], *wrong.nonzero()] = 0
        return chances


def fit_rule(lessons: Lessons, describe: Describe = describe) -> Rule:
    classes, sheets = lessons.classes, lessons.sheets
    areas = areas_of(lessons)
    marked, others, looks, trials = gather(lessons, describe)
    cover = min(areas.sum() / sum(np.isfinite(sheet.values[..., 0]).sum() for sheet in sheets), 1)
    mean, scale = others.mean(0), _scales(trials[0][0].maps, others, marked.rows)

    by_brightness, loss = _by_brightness(marked)
    if is_plain := loss <= MOST_LOSS + BLURRED * cover:
        scale[-BANDS:] *= PLAIN_TRUST * (1 + cover)
        scale[:-BANDS] /= 1 + DOUBT * cover
    else:
        marked = with_variations(marked, lessons, len(trials), describe)
    if classes[0] == BACKGROUND and loss <= TELLS_APART:
        empty = empty_field(lessons.setting, describe)
        marked = marked if by_brightness(empty.rows).any() else marked.plus(empty)

    # Strokes say nothing of how common a class is, but a whole labelling does.
    priors = np.where(classes == BACKGROUND, math.sqrt(len(classes) - 1), 1) * areas.sum(0) ** (0.8 * cover)
    marked = Examples(
        (marked.rows - mean) * scale, marked.answers, marked.votes * (priors / priors.sum())[marked.answers]
    )
    caution = CAUTION * (1 - cover) * (classes == BACKGROUND)
    with threadpool_limits(1, "blas"):  # NumPy and SciPy each have a pool, and the two would fight over the cores
        weights = _fit(marked, (others - mean) * scale, caution, 1 - cover)
    weights[:-1] *= scale[:, None]
    weights[-1] += caution - mean @ weights[:-1]
    weights = weights.astype(np.float32)
    smoothing = _choose_smoothing(LADDER[:3] if is_plain else LADDER, trials, classes, weights)
    rule = Rule(lessons.setting, classes, weights, smoothing, np.zeros(len(classes), bool), looks)
    return rule._replace(solid=_solid(rule, trials)) if (classes != BACKGROUND).sum() > 1 else rule


def _by_brightness(marked: Examples) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """A rule that goes by the bands alone, and the largest share of a class's marks that it gets wrong."""
    rows, answers, votes = marked
    mass = (np.eye(answers.max() + 1)[answers].T * votes) @ rows[:, -BANDS:]
    chances = (mass / (mass.sum(0) + 1e-9)).T

    def rule(rows: np.ndarray) -> np.ndarray:
        return (rows[:, -BANDS:] @ chances).argmax(1)

    return rule, np.bincount(answers, votes * (rule(rows) != answers)).max()


def _scales(maps: list[Map], others: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Factors that make each map count by its weight, however many features it has."""
    scales = []
    spreads = np.maximum(others.std(0), rows.std(0) / 4)  # the unmarked sample can miss objects that are rare
    for each, own in zip(maps, np.split(spreads, np.cumsum([each.values.shape[-1] for each in maps])), strict=False):
        floor = max(own.mean(), 1) if each.one_unit else 1e-3
        scales.append(each.weight * math.sqrt(32 / len(own)) / np.hypot(own, floor))
    return np.concatenate(scales).astype(np.float32)


def _fit(marked: Examples, others: np.ndarray, caution: np.ndarray, trust: float) -> np.ndarray:
    """Fit the marks, and then again with the unmarked pixels that the fit is sure of."""
    weights = regress(marked, np.zeros((others.shape[1] + 1, len(caution))))
    for _ in range(SURE_ROUNDS):
        chances = softmax((others @ weights[:-1] + weights[-1] + caution).T)
        sure = Examples(others, chances.argmax(0), (chances.max(0) > SURE) * trust / len(others))
        weights = regress(marked.plus(sure), weights)
    return weights


def regress(examples: Examples, start: np.ndarray) -> np.ndarray:
    """Weighted multinomial logistic regression with a penalty on the squares. Biases come last, and are free."""
    rows, answers, votes = examples
    truth = answers, np.arange(len(rows))
    penalty = np.append(np.full(rows.shape[1], PENALTY), 0)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(start.shape)
        errors = softmax(np.ascontiguousarray((rows @ weights[:-1].astype(np.float32) + weights[-1]).T))
        value = (penalty * weights**2).sum() / 2 - (votes * np.log(errors[truth])).sum()
        errors[truth] -= 1
        errors *= votes
        gradient = np.vstack([(errors.astype(np.float32) @ rows).T, errors.sum(1)]) + penalty * weights
        return value, gradient.ravel()

    return minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x.reshape(start.shape)


def _choose_smoothing(
    ladder: tuple[Smoothing, ...], trials: list[tuple[Features, np.ndarray]], classes: np.ndarray, weights: np.ndarray
) -> Smoothing:
    """Climb the ladder while the marks keep their classes, and stay a step below that: strokes avoid thin parts."""
    chances = [softmax(features.scores(weights)) for features, _ in trials]
    answers = classes.searchsorted(np.concatenate([marks[:, 2] for _, marks in trials]))

    def kept(smoothing: Smoothing | None) -> np.ndarray:
        found = [
            (smooth(own, features.outputs, smoothing) if smoothing else own)[:, *marks[:, :2].T].argmax(0)
            for own, (features, marks) in zip(chances, trials, strict=True)
        ]
        return np.bincount(answers, np.concatenate(found) == answers)

    least = kept(None) - MOST_LOSS * np.bincount(answers)
    passed = next((step - 1 for step in range(1, len(ladder)) if (kept(ladder[step]) < least).any()), len(ladder) - 1)
    return ladder[max(passed - 1, min(passed, 1))]


def _solid(rule: Rule, trials: list[tuple[Features, np.ndarray]]) -> np.ndarray:
    objects, (lost, counts) = rule.classes != BACKGROUND, np.zeros((2, len(rule.classes)))
    for features, marks in trials:
        answers, thin = rule.classes.searchsorted(marks[:, 2]), halos(rule.chances(features).argmax(0), objects)
        lost += np.bincount(answers, thin[*marks[:, :2].T], len(objects))
        counts += np.bincount(answers, minlength=len(objects))
    return objects & (lost < MOST_LOSS * counts)
