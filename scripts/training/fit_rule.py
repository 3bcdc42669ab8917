"""Fit the merge rule on its own decisions, in a few passes over altered scans."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imgclust.points.perceptron import Perceptron, save_perceptron
from imgclust.scan import as_scan
from imgclust.segmentation.colour.inputs import fit_tones
from imgclust.segmentation.colour.lattice import fit_lattice, spread
from imgclust.segmentation.grouping import merge, rule
from imgclust.segmentation.grouping.atoms import find_atoms
from imgclust.segmentation.grouping.graph import PIXELS, Graph, contract, describe
from imgclust.segmentation.pieces import layout_of, read_field
from imgclust.segmentation.plan import Plan
from imgclust.segmentation.tiled.blocks import Grid, whole
from scripts.training import crops, library, phantoms
from scripts.training.cases import OTHER, UNKNOWN
from scripts.training.perceptron import fit_perceptron

SIDE = 256
LIMITS = (*merge.BLOCK_LIMITS, -2.5, -2, -2, -1.5, -1.5, -1, -1, -0.5, -0.5, 0, 0, 0, 0.5, 0.5, 1)
ROWS_A_ROUND = 150
LEAN = 0.0  # added to the log odds: a false border costs less than a missed one


class Lesson(NamedTuple):
    graph: Graph  # of atoms
    truth: csr_array  # each atom's pixels in each true region; the first column is for those in no outline
    ndim: int


def make_lesson(image: np.ndarray, truth: np.ndarray, spacing: tuple[float, ...] | None = None) -> Lesson:
    """The scan is one block, at the scale that it has."""
    rows, box, ones = image.reshape(truth.size, -1), whole(truth.shape), (1,) * truth.ndim
    sample = rows[spread(len(rows), 6000)]
    lattice = fit_lattice(sample, sample)
    grid = Grid(truth.shape, truth.shape, ones, spacing or ones)
    plan = Plan(grid, box, lattice, fit_tones(lattice.snap(sample), lattice.gain), drawn=False)
    field = read_field(plan, box, as_scan(image, -1))
    atoms, count = find_atoms(field, drawn=False)
    known = truth != UNKNOWN
    places = layout_of(plan, box).crop(atoms)[known], np.where(truth <= OTHER, 0, truth + 1)[known]
    table = csr_array((np.ones(known.sum(), np.float32), places), (count, max(truth.max() + 2, 1)))
    return Lesson(describe(field, atoms, count), table, truth.ndim)


def make_lessons(scans: library.Library, count: int, random: np.random.Generator) -> list[Lesson]:
    lessons = []
    for number in range(count):
        if number % 12 == 11:
            case = phantoms.make(int(random.integers(10**6, 10**7)), volume=True)
            lessons.append(make_lesson(case.image, case.truth, case.spacing))
            continue
        # The network has seen these scans, so they are altered more than it is used to, to show how it errs on others.
        case, real = scans.draw(random)
        zoom = crops.usual_zoom(case, real, random) * crops.between(random, 0.75, 1.4) ** (random.random() < 0.5)
        image, truth = crops.cut(case, zoom, SIDE, random)
        for _ in range(random.integers(1, 3) if real else 0):
            image = crops.retone(image, truth, random)
        lessons.append(make_lesson(image, truth))
    return lessons


def watch(lesson: Lesson, layers: Perceptron, random: np.random.Generator) -> np.ndarray:
    """Rows of terms, the answer and a weight, for the borders that the rule is close to crossing as it merges."""
    graph, truth, ndim = lesson
    rows = []
    for limit in LIMITS:
        costs = rule.scan_costs(layers, ndim, graph)
        weighed = merge.choose(graph, costs, limit + 2.5)
        a, b = graph.ends[weighed].T
        weight = np.minimum(np.minimum(graph.regions[a, PIXELS], graph.regions[b, PIXELS]) ** (2 / ndim), 4000) ** 0.6
        chance = np.minimum(ROWS_A_ROUND * weight / (weight.sum() + 1e-9), 1)
        kept = random.random(len(weight)) < chance
        weighed, weight = weighed[kept], weight[kept] / chance[kept]
        first, second = (truth[ends].toarray() for ends in graph.ends[weighed].T)
        owners = first.argmax(1), second.argmax(1)
        weight *= (np.maximum(*owners) > 0) & first.any(1) & second.any(1)
        terms = rule.border_terms(
            graph.regions, rule.side_terms(graph, ndim), graph.ends[weighed], graph.borders[weighed], ndim
        )
        rows.append(np.column_stack([terms, owners[0] != owners[1], weight]).astype(np.float32)[weight > 0])
        new, count = merge.join(graph.ends[merge.choose(graph, costs, limit)], len(graph.regions))
        graph, cells = contract(graph, new, count), truth.tocoo()
        truth = csr_array((cells.data, (new[cells.row], cells.col)), (count, truth.shape[1]))
    table = np.concatenate(rows)
    table[:, -1] /= table[:, -1].sum() ** 0.75 + 1  # a crowded scan counts for more, but not in proportion
    return table


def first_rule() -> Perceptron:
    """To start with: a low chance of one region is a border, and more so between large regions."""
    layer = np.zeros((rule.TERMS + 1, 1), np.float32)
    layer[[0, 1, rule.BORDER_TERMS, -1], 0] = -0.5, -0.4, 0.7, -1.5
    return (layer,)


def fit(lessons: list[Lesson], passes: int, steps: int, random: np.random.Generator) -> Perceptron:
    layers, seen = first_rule(), []
    for number in range(passes):
        seen.append(np.concatenate(list(map(partial(watch, layers=layers, random=random), lessons[number % 2 :: 2]))))
        table = np.concatenate(seen[-3:])
        layers = fit_perceptron(table[:, :-2], table[:, -2], table[:, -1], hidden=(32,), steps=steps, jitter=0.05)
    layers[-1][-1] += LEAN
    return layers


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    for name, value in {"lessons": 1200, "passes": 4, "steps": 12000}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    args = parser.parse_args(argv)
    random = np.random.default_rng(args.seed)
    lessons = make_lessons(library.load(args), args.lessons, random)
    save_perceptron(
        args.output, fit([lessons[at] for at in random.permutation(len(lessons))], args.passes, args.steps, random)
    )


if __name__ == "__main__":
    main()
