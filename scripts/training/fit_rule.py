"""Fit a merge rule, for planes or for volumes, on its own decisions as it merges altered scans."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from imgclust.points.perceptron import Perceptron, save_perceptron
from imgclust.segmentation.grouping import merge, rule
from imgclust.segmentation.grouping.graph import FACES, MIDDLE, PIXELS, STEP, TEXTURE, Graph, contract
from imgclust.segmentation.grouping.terms import BORDER_TERMS, TERMS, border_terms, side_terms
from imgclust.threads import thread_map
from scripts.training import library
from scripts.training.lessons import ROUGH, Lesson, plane_lesson, volume_lesson
from scripts.training.perceptron import fit_perceptron

LIMITS = (*merge.BLOCK_LIMITS, *merge.FURTHER_LIMITS, -0.5, -0.5, 0, 0, 0, 0.5, 0.5, 1)
ROWS_A_ROUND = 80
EVENNESS = 0.75
OVERLAP = 2.0  # the stake of lost overlap; a false region's is 1
SCRAP, SCRAP_STAKE = 8, 0.15  # the width below which a region is a scrap
BARE_STEP, BARE_CHANCE = 1.4, 150  # a border that neither the pixels nor the network show
# Wrongly joined organs lose all their overlap, and the network is surer of the lessons than of real volumes.
BODY, CLEAR_CHANCE = 500, 140  # so a clear border between regions this large has its stake raised,
CAUTION, FOLDED_CAUTION = 5, 2  # by this much
FIRST_SEED = 24 * 10**5  # beyond those of the scans that the network was trained on
HIDDEN, FITS = (32,), 4


class Stakes(NamedTuple):
    """A volume has far more scraps for each true region than a plane has, so they count for less."""

    power: float  # a region counts as this power of its size
    blur: float  # the stake of a misplaced outline
    bare: float  # and of a border that nothing shows
    least: int  # no true region counts as smaller than this


STAKES = {2: Stakes(0.5, 0.1, 0.3, 1), 3: Stakes(0.4, 0.03, 1.0, 300)}


def watch(draw: Callable[[int], Lesson], layers: Perceptron, seed: int) -> np.ndarray:
    """Rows of terms, the answer and a weight, for the borders that the rule is close to crossing as it merges."""
    graph, truth, ndim, folded = draw(seed)
    rows, random = [], np.random.default_rng([seed, 1])
    for turn, limit in enumerate(LIMITS, 1):
        costs, sizes = rule.scan_costs(layers, ndim, graph), graph.regions[:, PIXELS]
        weighed = merge.choose(graph, costs, limit + 2.5)
        if turn == len(LIMITS):  # all that are left, or a false border that the rule is sure of would never be seen
            weighed = np.arange(len(costs))
        chance = np.sqrt(sizes[graph.ends[weighed]].min(1))
        chance = np.minimum(ROWS_A_ROUND * chance / (chance.sum() + 1e-9), 1)
        kept = random.random(len(chance)) < chance
        ends, borders = graph.ends[weighed[kept]], graph.borders[weighed[kept]]
        terms = border_terms(graph.regions, side_terms(graph, ndim), ends, borders, ndim)
        apart, stake = judge(Lesson(Graph(graph.regions, ends, borders), truth, ndim, folded))
        rows.append(np.column_stack([terms, apart, stake / chance[kept]]).astype(np.float32)[stake > 0])
        new, count = merge.join(graph.ends[merge.choose(graph, costs, limit)], len(graph.regions))
        graph, cells = contract(graph, new, count), truth.tocoo()
        truth = csr_array((cells.data, (new[cells.row], cells.col)), (count, truth.shape[1]))
    table = np.concatenate(rows)
    table[:, -1] /= table[:, -1].sum() ** EVENNESS + 1  # a crowded scan counts for more, but not in proportion
    return table


def judge(lesson: Lesson) -> tuple[np.ndarray, np.ndarray]:
    """Whether each border is real, and about what a mistake there would cost a score weighted by the root of size.

    A scrap that is left over counts as a false region, while one that joins the wrong side only blurs an outline.
    """
    (regions, ends, borders), truth, ndim, folded = lesson
    counts = np.stack([truth[side].toarray() for side in ends.T])
    owners, smaller = counts.argmax(2), regions[ends, PIXELS].min(1)
    chance, step = (borders[:, column] / borders[:, FACES] for column in (MIDDLE, STEP))
    apart, stakes = owners[0] != owners[1], STAKES[ndim]
    own, overlap = smaller**stakes.power, np.sqrt(smaller / truth.sum(0)[owners].min(0).clip(stakes.least)).clip(0, 1)
    if ndim == 3:
        overlap[apart & (smaller >= BODY) & (chance < CLEAR_CHANCE)] *= FOLDED_CAUTION if folded else CAUTION
    stake = own * (np.where(apart, stakes.blur, 1) + OVERLAP * overlap)
    # Where nothing is outlined a border may be real, but seldom round a scrap, and not if nothing shows it.
    last = owners.max(0)
    unmarked = np.where(apart, (owners.min(0) == 0) & (last < len(ROUGH)), last < ROUGH.index(0))
    grain = (regions[ends, TEXTURE] / regions[ends, PIXELS]).max(1) / 2
    bare = (step < BARE_STEP * grain + 0.03) & (chance > BARE_CHANCE)
    stake[unmarked] = (own * np.maximum(SCRAP_STAKE * (smaller < SCRAP**ndim), stakes.bare * bare))[unmarked]
    return apart & ~unmarked, stake * counts.any(2).all(0)


def first_rule() -> Perceptron:
    """To start with: a low chance of one region is a border, and more so between large regions."""
    layer = np.zeros((TERMS + 1, 1), np.float32)
    layer[[0, 1, BORDER_TERMS, -1], 0] = -0.5, -0.4, 0.7, -1.5
    return (layer,)


def fit(draw: Callable[[int], Lesson], lessons: int, passes: int, steps: int, seed: int) -> Perceptron:
    """Each pass watches the last rule on new lessons, and about doubles the number seen."""
    layers, seen, first = first_rule(), [], FIRST_SEED * (seed + 1)
    totals = [lessons // 2**later for later in reversed(range(passes))]
    for start, stop in pairwise([0, *totals]):
        seen.append(np.concatenate(thread_map(partial(watch, draw, layers), range(first + start, first + stop))))
        table = np.concatenate(seen[1:] or seen)  # the first rule's decisions are like no later one's
        one = partial(fit_perceptron, table[:, :-2], table[:, -2], table[:, -1], hidden=HIDDEN, jitter=0.08)
        fits = FITS if stop == lessons else 1
        layers = mean_of([one(steps=steps * stop // lessons, seed=each) for each in range(fits)])
    return layers


def mean_of(rules: list[Perceptron]) -> Perceptron:
    """One perceptron whose output is the mean of theirs. Single fits each make a few errors of their own."""
    hidden, last = zip(*rules, strict=True)
    biases = np.sum([each[-1:] for each in last], 0)
    return np.hstack(hidden), np.vstack([*(each[:-1] for each in last), biases]) / len(rules)


def main(argv: list[str] | None = None) -> None:
    parser = library.make_parser(__doc__)
    for name, value in {"lessons": 8000, "passes": 5, "steps": 60000}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    parser.add_argument("--volumes", action="store_true")
    args = parser.parse_args(argv)
    draw = partial(volume_lesson if args.volumes else plane_lesson, library.load(args))
    save_perceptron(args.output, fit(draw, args.lessons, args.passes, args.steps, args.seed))


if __name__ == "__main__":
    main()
