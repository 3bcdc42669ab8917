"""Fit the merge rule on its own decisions, in a few passes over altered scans, each twice as long as the last."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from imgclust.points.perceptron import Perceptron, save_perceptron
from imgclust.segmentation.grouping import merge, rule
from imgclust.segmentation.grouping.graph import FACES, MIDDLE, PIXELS, STEP, TEXTURE, Graph, contract
from imgclust.segmentation.grouping.terms import BORDER_TERMS, TERMS, border_terms, side_terms
from imgclust.threads import thread_map
from scripts.training import library
from scripts.training.lessons import ROUGH, draw_lesson
from scripts.training.perceptron import fit_perceptron

LIMITS = (*merge.BLOCK_LIMITS, *merge.FURTHER_LIMITS, -0.5, -0.5, 0, 0, 0, 0.5, 0.5, 1)
ROWS_A_ROUND = 80
EVENNESS = 0.75
BLUR, OVERLAP = 0.1, 2.0  # the stakes of a misplaced outline and of lost overlap; a false region's is 1
SCRAP, SCRAP_STAKE = 8, 0.15  # the width below which a region is a scrap
BARE_STEP, BARE_CHANCE, BARE_STAKE = 1.4, 150, 0.3  # a border that neither the pixels nor the network show
FIRST_SEED = 24 * 10**5  # beyond those of the scans that the network was trained on
HIDDEN, FITS = (32,), 3


def watch(scans: library.Library, layers: Perceptron, seed: int) -> np.ndarray:
    """Rows of terms, the answer and a weight, for the borders that the rule is close to crossing as it merges."""
    graph, truth, ndim = draw_lesson(scans, seed)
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
        apart, stake = judge(truth, Graph(graph.regions, ends, borders), ndim)
        rows.append(np.column_stack([terms, apart, stake / chance[kept]]).astype(np.float32)[stake > 0])
        new, count = merge.join(graph.ends[merge.choose(graph, costs, limit)], len(graph.regions))
        graph, cells = contract(graph, new, count), truth.tocoo()
        truth = csr_array((cells.data, (new[cells.row], cells.col)), (count, truth.shape[1]))
    table = np.concatenate(rows)
    table[:, -1] /= table[:, -1].sum() ** EVENNESS + 1  # a crowded scan counts for more, but not in proportion
    return table


def judge(truth: csr_array, graph: Graph, ndim: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each border is real, and about what a mistake there would cost a score weighted by the root of size.

    A scrap that is left over counts as a false region, while one that joins the wrong side only blurs an outline.
    """
    regions, ends, borders = graph
    counts = np.stack([truth[side].toarray() for side in ends.T])
    owners, smaller = counts.argmax(2), regions[ends, PIXELS].min(1)
    apart, own = owners[0] != owners[1], smaller ** (1 / ndim)
    stake = own * np.where(apart, BLUR, 1) + OVERLAP * (
        own * (smaller / truth.sum(0)[owners].clip(1)).clip(0, 1) ** 0.5
    ).max(0)
    # Where nothing is outlined a border may be real, but seldom round a scrap, and not if nothing shows it.
    last = owners.max(0)
    unmarked = np.where(apart, (owners.min(0) == 0) & (last < len(ROUGH)), last < ROUGH.index(0))
    grain = (regions[ends, TEXTURE] / regions[ends, PIXELS]).max(1) / 2
    chance, step = (borders[:, column] / borders[:, FACES] for column in (MIDDLE, STEP))
    bare = (step < BARE_STEP * grain + 0.03) & (chance > BARE_CHANCE)
    stake[unmarked] = (own * np.maximum(SCRAP_STAKE * (own < SCRAP), BARE_STAKE * bare))[unmarked]
    return apart & ~unmarked, stake * counts.any(2).all(0)


def first_rule() -> Perceptron:
    """To start with: a low chance of one region is a border, and more so between large regions."""
    layer = np.zeros((TERMS + 1, 1), np.float32)
    layer[[0, 1, BORDER_TERMS, -1], 0] = -0.5, -0.4, 0.7, -1.5
    return (layer,)


def fit(scans: library.Library, lessons: int, passes: int, steps: int, seed: int) -> Perceptron:
    layers, seen, first = first_rule(), [], FIRST_SEED * (seed + 1)
    for halvings in reversed(range(passes)):
        start = first + (lessons >> halvings + 1) * bool(seen)
        seen.append(
            np.concatenate(thread_map(partial(watch, scans, layers), range(start, first + (lessons >> halvings))))
        )
        table = np.concatenate(seen[len(seen) > 1 :])  # the first rule's decisions are like no later one's
        one = partial(fit_perceptron, table[:, :-2], table[:, -2], table[:, -1], hidden=HIDDEN, jitter=0.04)
        layers = mean_of([one(steps=steps >> halvings, seed=each) for each in range(1 if halvings else FITS)])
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
    args = parser.parse_args(argv)
    save_perceptron(args.output, fit(library.load(args), args.lessons, args.passes, args.steps, args.seed))


if __name__ == "__main__":
    main()
