"""The rows of features that a rule is fitted to: at the marks, beside them, and in images that are made up."""

import math
from typing import NamedTuple

import numpy as np

from imgclust.segmentation.colour.lattice import spread
from imgclust.segmentation.teaching.features import Describe, Features, sample
from imgclust.segmentation.teaching.lessons import Lessons, Sheet
from imgclust.segmentation.teaching.setting import Setting

EXAMPLES, UNMARKED = 3000, 1000  # about this many marked pixels are fitted, and unmarked ones
TRIAL_PIXELS = 2**21  # of the first sheets, which are varied, and on which smoothings are tried
CONTRAST, SHIFT = 1.3, 0.3  # by which a sheet is varied: a factor, and SDs of brightness and of hue
EMPTY_SIDE, EMPTY_VOTES = 64, 0.2


class Examples(NamedTuple):
    rows: np.ndarray  # of features
    answers: np.ndarray  # each one's place among the classes
    votes: np.ndarray

    def plus(self, *more: "Examples") -> "Examples":
        return Examples(*map(np.concatenate, zip(self, *more, strict=True)))


class Gathered(NamedTuple):
    marked: Examples  # each class's votes add up to 1
    others: np.ndarray  # rows of pixels spread over the sheets
    looks: np.ndarray
    trials: list[tuple[Features, np.ndarray]]  # the first sheets, with their marks


def areas_of(lessons: Lessons) -> np.ndarray:
    """The marked area on each sheet, of each class."""
    classes = lessons.classes
    return np.array(
        [np.bincount(classes.searchsorted(each.marks[:, 2]), each.areas, len(classes)) for each in lessons.sheets]
    )


def gather(lessons: Lessons, describe: Describe) -> Gathered:
    marked, others, looks, trials, room, classes = [], [], [], [], TRIAL_PIXELS, lessons.classes
    for sheet, share in zip(lessons.sheets, _shares(lessons), strict=True):
        features = describe(sheet.values, lessons.setting.tones)
        marked += _at_marks(sheet, features, classes, share)
        others.append(_spread_rows(features, math.ceil(UNMARKED / len(lessons.sheets))))
        looks.append(sample(features.looks, sheet.marks[:, :2]))
        if room > 0:
            trials.append((features, sheet.marks))
            room -= features.used.size
    return Gathered(Examples.plus(*marked), np.concatenate(others), np.concatenate(looks), trials)


def with_variations(marked: Examples, lessons: Lessons, sheets: int, describe: Describe) -> Examples:
    """Add the first sheets' marks at other contrasts and in other tints, as other subjects and stains have."""
    for sheet, share in zip(lessons.sheets[:sheets], _shares(lessons), strict=False):
        pixels = sheet.values[np.isfinite(sheet.values[..., 0])][::7]
        mean, channels = pixels.mean(0), np.arange(pixels.shape[1])
        shift = SHIFT * pixels.std(0) * (1 + np.cos(2.1 * channels + 0.5) * (len(channels) > 1))
        for sign in 1, -1:
            values = (sheet.values - mean) * CONTRAST**sign + (mean + sign * shift).astype(np.float32)
            marked = marked.plus(*_at_marks(sheet, describe(values, lessons.setting.tones), lessons.classes, share / 2))
    return marked._replace(votes=marked.votes / np.bincount(marked.answers, marked.votes)[marked.answers])


def empty_field(setting: Setting, describe: Describe) -> Examples:
    """Open background, which a crowded image does not show."""
    level = setting.levels.marks[setting.ground, np.arange(len(setting.ground))]
    field = np.random.default_rng(0).normal(level, setting.levels.noise, (EMPTY_SIDE, EMPTY_SIDE, len(level)))
    return _examples(_spread_rows(describe(setting.lattice.snap(field), setting.tones), EMPTY_SIDE), 0, EMPTY_VOTES)


def _shares(lessons: Lessons) -> np.ndarray:
    """Each sheet's share in each class. It goes by the root of the area, so that a short stroke still counts."""
    roots = np.sqrt(areas_of(lessons))
    return roots / roots.sum(0)


def _at_marks(sheet: Sheet, features: Features, classes: np.ndarray, share: np.ndarray) -> list[Examples]:
    found = []
    for number in np.flatnonzero(share).tolist():
        places = sheet.marks[sheet.marks[:, 2] == classes[number], :2]
        places = places[spread(len(places), math.ceil(share[number] * EXAMPLES / len(classes)))]
        found.append(_examples(features.rows(places), number, share[number]))
    return found


def _examples(rows: np.ndarray, answer: int, votes: float) -> Examples:
    return Examples(rows, np.full(len(rows), answer), np.full(len(rows), votes / len(rows)))


def _spread_rows(features: Features, count: int) -> np.ndarray:
    used = np.flatnonzero(features.used)
    return features.rows(np.column_stack(np.divmod(used[spread(len(used), count)], features.used.shape[1])))
