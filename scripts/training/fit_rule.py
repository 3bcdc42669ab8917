"""Fit the merge rule on its own decisions, in a few passes over altered scans."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from skimage.measure import label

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
from scripts.training import crops, library, painting, phantoms
from scripts.training.canvas import Canvas
from scripts.training.cases import UNKNOWN
from scripts.training.perceptron import fit_perceptron

SIDE = 256
LIMITS = (*merge.BLOCK_LIMITS, *merge.FURTHER_LIMITS, -1, -1, -0.5, -0.5, 0, 0, 0, 0.5, 0.5, 1)
ROWS_A_ROUND = 150
EVENNESS = 0.75
BLUR, OVERLAP = 0.1, 2.0  # the stakes of a misplaced outline and of lost overlap; a false region's is 1
SCRAP, SCRAP_STAKE = 8, 0.3  # the width below which a region is a scrap
HIDDEN, FITS = (48,), 2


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
    pieces = label(np.where(truth < 0, UNKNOWN, truth), background=UNKNOWN, connectivity=truth.ndim)
    pieces[truth == 0] = pieces.max() + 1
    places = layout_of(plan, box).crop(atoms)[known], pieces[known]
    table = csr_array((np.ones(known.sum(), np.float32), places), (count, pieces.max() + 1))
    return Lesson(describe(field, atoms, count), table, truth.ndim)


def make_lessons(scans: library.Library, count: int, random: np.random.Generator) -> list[Lesson]:
    lessons = []
    for number in range(count):
        seed = int(random.integers(10**6, 10**7))
        if number % 12 == 11:
            case = phantoms.make(seed, volume=True)
            lessons.append(make_lesson(case.image, case.truth, case.spacing))
            continue
        if number % 12 == 5:  # small, as the network errs on those, and is never shown one
            shape = random.integers(20, 50, 3) if number % 24 == 5 else random.integers(40, 140, 2)
            lessons.append(make_lesson(painting.blank(Canvas(seed, tuple(shape))), np.zeros(shape, int)))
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
        costs, sizes = rule.scan_costs(layers, ndim, graph), graph.regions[:, PIXELS]
        weighed = merge.choose(graph, costs, limit + 2.5)
        chance = np.sqrt(sizes[graph.ends[weighed]].min(1))
        chance = np.minimum(ROWS_A_ROUND * chance / (chance.sum() + 1e-9), 1)
        kept = random.random(len(chance)) < chance
        ends, borders = graph.ends[weighed[kept]], graph.borders[weighed[kept]]
        terms = rule.border_terms(graph.regions, rule.side_terms(graph, ndim), ends, borders, ndim)
        apart, stake = judge(truth, ends, sizes, ndim)
        rows.append(np.column_stack([terms, apart, stake / chance[kept]]).astype(np.float32)[stake > 0])
        new, count = merge.join(graph.ends[merge.choose(graph, costs, limit)], len(graph.regions))
        graph, cells = contract(graph, new, count), truth.tocoo()
        truth = csr_array((cells.data, (new[cells.row], cells.col)), (count, truth.shape[1]))
    table = np.concatenate(rows)
    table[:, -1] /= table[:, -1].sum() ** EVENNESS + 1  # a crowded scan counts for more, but not in proportion
    return table


def judge(truth: csr_array, ends: np.ndarray, sizes: np.ndarray, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each border is real, and about what a mistake there would cost a score weighted by the root of size.

    A scrap that is left over counts as a false region, while one that joins the wrong side only blurs an outline.
    """
    counts = np.stack([truth[side].toarray() for side in ends.T])
    owners, smaller = counts.argmax(2), sizes[ends].min(1)
    apart, own = owners[0] != owners[1], smaller ** (1 / ndim)
    stake = own * np.where(apart, BLUR, 1) + OVERLAP * (
        own * (smaller / truth.sum(0)[owners].clip(1)).clip(0, 1) ** 0.5
    ).max(0)
    unmarked = ~owners.any(0)  # such borders may be real, but seldom round a scrap
    stake[unmarked] = (SCRAP_STAKE * own * (own < SCRAP))[unmarked]
    return apart, stake * counts.any(2).all(0)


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
        layers = fit_perceptron(table[:, :-2], table[:, -2], table[:, -1], hidden=HIDDEN, steps=steps, jitter=0.05)
    return layers


def mean_of(rules: list[Perceptron]) -> Perceptron:
    """One perceptron whose output is the mean of theirs. Single fits each make a few errors of their own."""
    hidden, last = zip(*rules, strict=True)
    biases = np.sum([each[-1:] for each in last], 0)
    return np.hstack(hidden), np.vstack([*(each[:-1] for each in last), biases]) / len(rules)


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    for name, value in {"lessons": 3000, "passes": 4, "steps": 40000}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    args = parser.parse_args(argv)
    random = np.random.default_rng(args.seed)
    lessons = make_lessons(library.load(args), args.lessons, random)
    shuffles = [[lessons[at] for at in random.permutation(len(lessons))] for _ in range(FITS)]
    save_perceptron(args.output, mean_of([fit(each, args.passes, args.steps, random) for each in shuffles]))


if __name__ == "__main__":
    main()
