"""Fitting the rule that gives each pixel its class: logistic regression on the features, and a smoothing."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from imgclust.segmentation.colour.lattice import spread
from imgclust.segmentation.teaching.features import Describe, Features, Map, describe, sample
from imgclust.segmentation.teaching.lessons import BACKGROUND, Lessons, Sheet
from imgclust.segmentation.teaching.setting import Setting
from imgclust.segmentation.teaching.smoothing import LADDER, Smoothing, smooth, softmax

EXAMPLES, UNMARKED = 4000, 1000  # about this many marked pixels are fitted, and unmarked ones
PENALTY, STEPS = 0.01, 40
CAUTION = 1.0  # log odds for the background, which has more looks than strokes show
SURE, SURE_WEIGHT, SURE_ROUNDS = 0.8, 1.0, 2  # unmarked pixels of such a chance are learned from too
TRIAL_PIXELS = 2**21  # on which smoothings are tried
MOST_LOSS = 0.03  # of any class's marks, for a smoothing to pass


class Rule(NamedTuple):
    """All that is needed to classify. It is small, and can be pickled."""

    setting: Setting
    classes: np.ndarray
    weights: np.ndarray  # a row for each feature and then the biases, with a column for each class
    smoothing: Smoothing
    looks: np.ndarray  # of the marked pixels

    def chances(self, features: Features) -> np.ndarray:
        return smooth(softmax(features.scores(self.weights)), features.outputs, self.smoothing)


def fit_rule(lessons: Lessons, describe: Describe = describe) -> Rule:
    classes, sheets = lessons.classes, lessons.sheets
    shares = np.array([_areas(sheet, classes) for sheet in sheets])
    areas = shares.sum(0)
    shares = np.sqrt(shares) / np.sqrt(shares).sum(0)  # so that a short stroke on another image still counts
    marked, answers, votes, unmarked, looks, trials, room = [], [], [], [], [], [], TRIAL_PIXELS
    for sheet, share in zip(sheets, shares, strict=True):
        features = describe(sheet.values, lessons.setting.tones)
        for number in np.flatnonzero(share):
            places = sheet.marks[sheet.marks[:, 2] == classes[number], :2]
            looks.append(sample(features.looks, places))
            places = places[spread(len(places), math.ceil(share[number] * EXAMPLES / len(classes)))]
            marked.append(features.rows(places))
            answers.append(np.full(len(places), number))
            votes.append(np.full(len(places), share[number] / len(places)))
        used = np.flatnonzero(features.used)
        used = used[spread(len(used), math.ceil(UNMARKED / len(sheets)))]
        unmarked.append(features.rows(np.column_stack(np.divmod(used, features.used.shape[1]))))
        if room > 0:
            trials.append((features, sheet.marks))
            room -= features.used.size
    cover = min(
        areas.sum() / sum(np.count_nonzero(sheet.values[..., 0] == sheet.values[..., 0]) for sheet in sheets), 1
    )
    rows, others, answer = np.concatenate(marked), np.concatenate(unmarked), np.concatenate(answers)
    # Strokes say nothing of how common a class is, but a whole labelling does.
    priors = np.where(classes == BACKGROUND, math.sqrt(len(classes) - 1), 1) * areas ** (0.8 * cover)
    vote = np.concatenate(votes) * (priors / priors.sum())[answer]
    mean, scale = others.mean(0), _scales(features.maps, others, rows)
    caution = CAUTION * (1 - cover) * (classes == BACKGROUND)
    weights = _fit((rows - mean) * scale, answer, vote, (others - mean) * scale, caution, SURE_WEIGHT * (1 - cover))
    weights[:-1] *= scale[:, None]
    weights[-1] += caution - mean @ weights[:-1]
    weights = weights.astype(np.float32)
    return Rule(lessons.setting, classes, weights, _choose_smoothing(trials, classes, weights), np.concatenate(looks))


def _areas(sheet: Sheet, classes: np.ndarray) -> np.ndarray:
    return np.bincount(classes.searchsorted(sheet.marks[:, 2]), sheet.areas, len(classes))


def _scales(maps: list[Map], others: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Factors that make each map count by its weight, however many features it has."""
    scales = []
    spreads = np.maximum(others.std(0), rows.std(0) / 4)  # the unmarked sample can miss objects that are rare
    for each, own in zip(maps, np.split(spreads, np.cumsum([each.values.shape[-1] for each in maps])), strict=False):
        floor = max(own.mean(), 1) if each.one_unit else 1e-3
        scales.append(each.weight * math.sqrt(32 / len(own)) / np.hypot(own, floor))
    return np.concatenate(scales).astype(np.float32)


def _fit(
    rows: np.ndarray, answers: np.ndarray, votes: np.ndarray, others: np.ndarray, caution: np.ndarray, trust: float
) -> np.ndarray:
    """Fit the marks, and then again with the unmarked pixels that the fit is sure of."""
    weights = regress(rows, answers, votes, np.zeros((rows.shape[1] + 1, len(caution))))
    both = np.concatenate([rows, others])
    for _ in range(SURE_ROUNDS):
        chances = softmax((others @ weights[:-1] + weights[-1] + caution).T)
        more = (chances.max(0) > SURE) * trust / len(others)
        weights = regress(both, np.append(answers, chances.argmax(0)), np.append(votes, more), weights)
    return weights


def regress(rows: np.ndarray, answers: np.ndarray, votes: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Weighted multinomial logistic regression with a penalty on the squares. Biases come last, and are free."""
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


def _choose_smoothing(trials: list[tuple[Features, np.ndarray]], classes: np.ndarray, weights: np.ndarray) -> Smoothing:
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
    passed = next((step - 1 for step in range(1, len(LADDER)) if (kept(LADDER[step]) < least).any()), len(LADDER) - 1)
    return LADDER[max(passed - 1, min(passed, 1))]
