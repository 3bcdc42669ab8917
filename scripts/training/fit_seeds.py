"""Fit the rules that weigh the seeds' claims, each on the chances that the one before gives. The output is a folder."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array

from imgclust import Segmenter
from imgclust.points.perceptron import Perceptron, log_odds, save_perceptron
from imgclust.segmentation.seeds import weighing
from imgclust.segmentation.seeds.evidence import FirstLook, SecondLook, chances_of
from imgclust.segmentation.seeds.mesh import Mesh, Regions
from imgclust.segmentation.seeds.sowing import count_seeds, surround_nuclei
from imgclust.segmentation.tiled.packed import unpack
from scripts.training import crops, library, phantoms, strokes
from scripts.training.cases import UNKNOWN
from scripts.training.perceptron import fit_perceptron

SIDES = (224, 224, 288)
STYLES = ("click", "stroke", "fenced", "fenced", "neighbours")
FENCE_REACH = 2.5  # patches from a stroke, beyond which nobody minds whether it wins more of what has no outline
FENCE_WEIGHT = 0.3
ROWS_A_TASK = 120


class Lesson(NamedTuple):
    mesh: Mesh
    regions: Regions
    patches: np.ndarray  # of each pixel
    truth: np.ndarray  # objects from 1, 0 for the rest, and UNKNOWN
    tasks: list[strokes.Task]


def make_lesson(image, truth, random, spacing=None, tasks=None, target=None) -> Lesson:
    """Of a scan that is one block."""
    mesh, regions = Segmenter(image, channel_axis=-1, spacing=spacing).patches(crops.between(random, 0.6, 1.5))
    objects = strokes.true_regions(truth)
    target = target and objects[truth == target][0]
    tasks = tasks or [strokes.make_task(objects, style, random, target) for style in STYLES]
    patches = unpack(mesh.maps[0], truth.shape) - 1
    return Lesson(mesh, regions, patches, np.where(truth == UNKNOWN, UNKNOWN, objects), [t for t in tasks if t])


def add_faint_object(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> int | None:
    """Put a blob that is easy to miss in the largest region, and return its number."""
    flat = truth == np.argmax(np.bincount(truth.ravel() - truth.min())) + truth.min()
    depth = ndimage.distance_transform_edt(np.pad(flat, 1))[1:-1, 1:-1]
    if depth.max() < 10:
        return None
    centre, radius = (
        random.choice(np.argwhere(depth > 0.7 * depth.max())),
        crops.between(random, 5, min(depth.max(), 50)),
    )
    gaps = (np.indices(truth.shape).T - centre).T * random.uniform(0.8, 1.4, (2, 1, 1))
    blob = flat & (np.hypot(*gaps) < radius * (1 + 0.12 * strokes.smooth_noise(truth.shape, radius / 2, random)))
    noise = max(np.abs(np.diff(image, axis=0))[flat[1:]].mean(), 0.004 * np.ptp(image))
    step = noise * crops.between(random, 0.7, 4) * random.choice([-1, 1])
    image += (step * ndimage.gaussian_filter(blob.astype(float), random.uniform(0.5, 2)))[..., None]
    truth[blob] = truth.max() + 2
    return truth.max() if blob.any() and truth.max() > 0 else None


def make_lessons(scans: library.Library, count: int, random: np.random.Generator) -> list[Lesson]:
    lessons = []
    for number in range(count):
        if number % 20 == 19:
            case = phantoms.make(int(random.integers(10**6, 10**7)), volume=True)
            lessons.append(make_lesson(case.image, case.truth, random, case.spacing))
        elif number % 20 in (6, 13):
            image, truth, nuclei = strokes.cells(int(random.integers(10**6, 10**7)))
            tasks = [strokes.Task(nuclei, truth, 0), strokes.make_task(truth, "neighbours", random)]
            lessons.append(make_lesson(image, truth, random, tasks=tasks))
        else:
            # People reach for seeds where the network errs, so scans come in sizes and tones that it is not used to.
            case, real = scans.draw(random)
            if not real:
                case, real = scans.draw(random)
            zoom = crops.usual_zoom(case, real, random) * crops.between(random, 0.6, 1.8) ** (random.random() < 0.5)
            image, truth = crops.cut(case, zoom, random.choice(SIDES), random)
            for _ in range(random.integers(0, 4) if real else 1):
                image = crops.retone(image, truth, random)
            if number % 3 == 1:  # mottling breaks objects into pieces
                mottle = strokes.smooth_noise(truth.shape, crops.between(random, 1, 7), random)
                image = image + (mottle * image.std() * random.uniform(0.1, 0.45))[..., None]
            target = add_faint_object(image, truth, random) if number % 10 == 0 else None
            lessons.append(make_lesson(image, truth, random, target=target))
    return [lesson for lesson in lessons if not lesson.mesh.plan.drawn]


class Exercise:
    """One task's claims, with the share of each that is right, and its weight in the task's overlap."""

    def __init__(self, lesson: Lesson, task: strokes.Task) -> None:
        mesh, regions, patches, truth, _ = lesson
        seeded, names = count_seeds(mesh, task.seeds)
        self.first = first = FirstLook(mesh, regions, *surround_nuclei(mesh, regions.labels, seeded))
        known, wanted, loose = truth != UNKNOWN, task.objects.astype(int), np.zeros(truth.shape, bool)
        if task.fence:
            wanted[np.isin(truth, truth[task.seeds == task.fence]) & (wanted == 0)] = task.fence
            loose = (wanted == task.fence) & (truth == 0)
        table = csr_array((np.ones(known.sum()), (patches[known], wanted[known])), (len(mesh.sizes), 256)).toarray()
        at, values = first.claims.patches, names[first.claims.values]
        pixels, sizes = table.sum(1)[at], table.sum(0)[values] + 10
        self.answers = table[at, values] / np.maximum(pixels, 1)
        lengths = first.paths[0]
        unsure = (np.bincount(patches[loose], minlength=len(table))[at] > pixels / 2) & (lengths > FENCE_REACH)
        shares = np.where(
            values == task.fence, FENCE_WEIGHT * ~unsure, 1 / max(len(names) - bool(task.fence), 1) ** 0.7
        )
        fence_size = (pixels * self.answers)[(values == task.fence) & ~unsure].sum() + 100
        sizes = np.where(values == task.fence, fence_size, sizes)
        far = (
            lengths * 5 / (4 * sizes ** (1 / truth.ndim) + 10)
        )  # what lies far off is easy, and would crowd out the rest
        self.weights = shares * pixels / sizes / (1 + far**3 * (self.answers < 0.5))
        self.values, self.excess = values, pixels / sizes * (1 - self.answers) * ~unsure

    def rows(self, rules: list[Perceptron], random: np.random.Generator) -> np.ndarray:
        """A sample of the next rule's terms, then the answer and a weight. Call it with one more rule each time."""
        if not rules:
            chosen, weights = _sample(self.weights, random)
            return np.column_stack([self.first.terms(chosen).T, self.answers[chosen], weights]).astype(np.float32)
        odds = weighing.first_odds(self.first, rules[0]) if len(rules) == 1 else self.odds
        if len(rules) == 1:
            self.kept = weighing.hopeful(self.first, odds)
            self.second, odds = SecondLook(self.first, self.kept), odds[self.kept]
            self.second.fixed = self.second.fixed.astype(np.float16)  # thousands of exercises are held at once
            del self.first
        else:
            odds = log_odds(rules[-1], np.concatenate([self.second.fixed, self.terms]).T)
        self.odds, terms = odds, self.second.terms(odds)
        self.terms, answers = terms[len(self.second.fixed) :].astype(np.float16), self.answers[self.kept]
        # An overlap cannot fall below 0, so the more a value takes wrongly, the less each further patch matters.
        chances, values = chances_of(odds), self.values[self.kept]
        excess = np.bincount(values, chances * self.excess[self.kept])[values]
        weights = self.weights[self.kept] / (1 + excess * (answers < 0.5))
        chosen, weights = _sample(weights, random, 0.15 + np.abs(chances - answers))
        return np.column_stack([terms.T[chosen], answers[chosen], weights]).astype(np.float32)


def _sample(weights: np.ndarray, random: np.random.Generator, interest=1.0) -> tuple[np.ndarray, np.ndarray]:
    chances = np.minimum(ROWS_A_TASK * weights * interest / ((weights * interest).sum() + 1e-9), 1)
    chosen = np.flatnonzero(random.random(len(weights)) < chances)
    return chosen, weights[chosen] / chances[chosen]


def fit(lessons: list[Lesson], steps: int, random: np.random.Generator) -> list[Perceptron]:
    exercises = [Exercise(lesson, task) for lesson in lessons for task in lesson.tasks if task.seeds.any()]
    rules: list[Perceptron] = []
    for _ in range(weighing.RULES):
        table = np.concatenate([each.rows(rules, random) for each in exercises])
        hidden = (48, 16) if rules else (32,)
        rules.append(
            fit_perceptron(
                table[:, :-2], table[:, -2], table[:, -1], hidden=hidden, steps=steps, jitter=0.1, decay=0.05
            )
        )
    return rules


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    for name, value in {"lessons": 1300, "steps": 20000}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    args = parser.parse_args(argv)
    random = np.random.default_rng(args.seed)
    for number, rule in enumerate(fit(make_lessons(library.load(args), args.lessons, random), args.steps, random)):
        save_perceptron(args.output / f"rule{number}.npz", rule)


if __name__ == "__main__":
    main()
