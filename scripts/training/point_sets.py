"""Random point sets with known clusters, for fitting and scoring SmoothedVERI. Label -1 is background noise."""

from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

from scripts.training.point_shapes import (
    Labelled,
    Rng,
    bend,
    between,
    cloud,
    curve,
    directions,
    figure,
    labelled,
    lumpy,
    mixture,
    rotation,
    sizes,
    slide,
    spacing,
    thin,
)


def blobs(rng: Rng) -> Labelled:
    dims = rng.choice([1, 2, 3], p=[0.15, 0.65, 0.2])
    counts = sizes(rng, int(between(rng, 2, 8 if rng.random() < 0.6 else 60)), 30, 2000 if rng.random() < 0.3 else 400)
    return mixture(rng, dims, counts, (2.4 if counts.min() > 150 else 2.8, 5.5))


def far_blobs(rng: Rng) -> Labelled:
    dims = rng.choice([1, 2, 2, 2, 3, 5, 12, 40])
    return mixture(rng, dims, sizes(rng, int(between(rng, 2, 120)), 8, 200), (7, 40))


def tiny(rng: Rng) -> Labelled:
    k = rng.integers(1, 4)
    return mixture(rng, rng.choice([1, 2, 2, 3, 6]), rng.integers(3 if k > 1 else 6, 16, k), (9, 60))


def table(rng: Rng) -> Labelled:
    return mixture(rng, int(between(rng, 4, 40)), sizes(rng, rng.integers(2, 11), 30), (2.8, 8))


def measurements(rng: Rng) -> Labelled:
    """Overlapping classes in a table: a few hidden traits, seen through correlated, skewed and noisy columns."""
    dims, k = int(between(rng, 4, 45)), rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 10])
    counts = 6 + (between(rng, 100, 1500) * rng.dirichlet(np.full(k, rng.choice([1.5, 5, 50])))).astype(int)
    traits, labels = mixture(rng, rng.integers(2, min(dims, 3 + k, 8) + 1), counts, (2.5, 5.5))
    if k > 1 and rng.random() < 0.5:  # as with size or grade, one end varies more
        traits = traits * np.exp(np.tanh(traits @ directions(rng, 1, traits.shape[1]).T / traits.std()) * 0.3)
    traits = bend(rng, traits, rng.choice([0, 0.3]))
    within = np.sqrt(np.mean([traits[labels == each].var(0).mean() for each in range(k)]))
    loadings = rng.normal(size=(traits.shape[1], dims)) * (rng.random(dims) < rng.uniform(0.6, 1.5))
    noise = cloud(rng, len(labels), dims, rng.choice(["normal", "normal", "heavy", "skewed"]))
    noise *= between(rng, 0.08, 0.4) * np.sqrt(dims) * between(rng, 0.6, 1.6, dims)
    points = traits @ loadings / within + noise * np.exp(rng.normal(size=k) * rng.choice([0, 0.3]))[labels, None]
    for _ in range(rng.integers(4)):  # traits that several columns share, and that no class has to itself
        nuisance = cloud(rng, len(labels), 1, rng.choice(["normal", "skewed", "lognormal"]))
        points += nuisance * rng.normal(size=dims) * (rng.random(dims) < 0.4) * rng.uniform(0.5, 2)
    points = (points - points.mean(0)) / points.std(0)
    skew = rng.uniform(0.01, rng.choice([0.02, 0.4, 0.8]), dims)
    points = np.exp(skew * points.clip(-4, 4))
    floored = rng.random(dims) < rng.choice([0, 0, 0.2])  # below the limit of detection
    points = np.where(floored, np.maximum(points, np.quantile(points, rng.uniform(0.3, 0.8), axis=0)), points)
    return points / points.std(0) * np.exp(rng.normal(size=dims) * rng.choice([0.1, 0.3, 0.5])), labels


def clumps(rng: Rng) -> Labelled:
    """A few hundred points in bent clumps of uneven size and density."""
    k, dims = rng.integers(2, 7), rng.choice([2, 2, 2, 3])
    counts = 12 + (between(rng, 60, 500) * rng.dirichlet(np.full(k, rng.choice([2, 20])))).astype(int)
    points, labels = mixture(rng, dims, counts, (2.6, 5))
    return bend(rng, points, rng.uniform(0, 0.5)), labels


def single(rng: Rng) -> Labelled:
    dims = rng.choice([1, 1, 1, 2, 2, 2, 2, 3, 3, 5, 10, 30])
    count = int(between(rng, 2000, 40_000) if dims < 3 and rng.random() < 0.12 else between(rng, 12, 3000))
    if dims == 2 and rng.random() < 0.3:
        return labelled([figure(rng, max(60, count), 2, False)])
    return mixture(rng, dims, np.array([count]), (1, 1))


def flat(rng: Rng) -> Labelled:
    """One box, filled evenly: at random, or on a grid that may be shaken."""
    dims = rng.choice([1, 2, 2, 2, 3])
    sides = between(rng, 1, rng.choice([1.2, 5]), dims)
    sides *= (between(rng, 30, 12_000 if rng.random() < 0.15 else 1500) / sides.prod()) ** (1 / dims)
    if rng.random() < 0.7:
        return labelled([rng.random((int(sides.prod()), dims)) * sides])
    grid = np.argwhere(np.ones(np.ceil(sides).astype(int)))
    return labelled([grid + rng.normal(size=grid.shape) * rng.choice([0, 0, 0.05, 0.25])])


def crowd(rng: Rng) -> Labelled:
    """A few very large clouds, or one figure. These are slow to cluster, so they are no family of `point_set`."""
    k, dims = rng.choice([1, 1, 2, 3, 5]), rng.choice([1, 2, 2, 2, 3])
    counts = (between(rng, 10_000, 150_000) * rng.dirichlet(np.full(k, 3))).astype(int)
    if k == 1 and dims > 1 and rng.random() < 0.2:
        return labelled([figure(rng, counts[0], dims, False)])
    return mixture(rng, dims, counts, (3, 12))


def figures(rng: Rng) -> Labelled:
    """Figures, each slid out from the middle until a gap of a few spacings parts its body from the others'."""
    dims, even, gap = rng.choice([2, 2, 2, 3]), rng.random() < 0.25, between(rng, 1.5, 10)
    parts, bodies, steps = [], [], []
    for count in sizes(rng, rng.integers(2, 9), 50, 900):
        part = figure(rng, count, dims, even) * np.exp(rng.normal() * 0.5)
        local = KDTree(part).query(part, 8)[0][:, 7]
        body, step = local <= np.quantile(local, 0.93), spacing(part)
        if parts:
            others, move = KDTree(np.vstack(bodies)), directions(rng, 1, dims) * step / 2
            wanted = gap * max(step, np.mean(steps))
            while others.query(part[body][:: count // 400 + 1], distance_upper_bound=wanted)[0].min() < wanted:
                part, move = part + move, move * 1.06
        parts.append(part)
        bodies.append(part[body])
        steps.append(step)
    return labelled(parts)


def nested(rng: Rng) -> Labelled:
    """Rings, shells, spiral arms, moons or stripes, a unit apart."""
    kind = rng.choice(["rings", "shells", "spiral", "moons", "stripes"], p=[0.27, 0.1, 0.25, 0.2, 0.18])
    k = 2 if kind == "moons" else rng.integers(2, 7 if kind == "stripes" else 4)
    width, even = between(rng, 0.002, 0.15) if rng.random() < 0.6 else rng.uniform(0.08, 0.2), rng.random() < 0.35
    t, turns, start = np.linspace(0, 1, 300), rng.uniform(0.8, 2.8), rng.choice([0, 0.6, 1.5])
    density, parts = between(rng, (3 if even else 5) if width < 0.08 else 9, 40) * (1 + 10 * width), []
    for arm in range(k):
        angle = 2 * np.pi * (t * turns + arm / k if kind == "spiral" else t)
        radius = 0.7 + k * turns * t if kind == "spiral" else start + arm
        path = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        if kind == "moons":
            path = np.column_stack([np.cos(angle / 2) + arm, (1 - 2 * arm) * np.sin(angle / 2) + arm / 2]) * 1.8
        if kind == "stripes":
            path = np.column_stack([t * turns * 4, arm + start * np.sin(t * 5) / 2])
        count = int(density * rng.uniform(0.6, 1.5) * max(3, np.linalg.norm(np.diff(path, axis=0), axis=1).sum()))
        if kind == "shells":
            count = int(np.clip(count * (1 + radius) / 2, 100, 2000))
            parts.append(directions(rng, count, 3) * radius + rng.normal(size=(count, 3)) * width * 0.7)
        else:
            parts.append(curve(rng, path, min(count, 2000), width, even))
    return labelled(parts)


def necks(rng: Rng) -> Labelled:
    """Solid bodies that touch, or that a thin neck joins."""
    dims, even, kind = rng.choice([2, 2, 2, 3]), rng.random() < 0.5, rng.choice(["ball", "ball", "box"])
    parts, unequal = [], rng.choice([0, 0.5])
    for count in sizes(rng, rng.integers(2, 7), 60, 700):
        scales = np.exp(rng.normal(size=dims) * 0.25 + rng.normal() * unequal / 2) * count ** (1 / dims)
        part = thin(cloud(rng, count * (3 if even else 1), dims, kind), count) * scales @ rotation(rng, dims)
        if parts:
            step, others = spacing(part), KDTree(np.vstack(parts))
            move, wanted = directions(rng, 1, dims) * step / 2, step * between(rng, 0.7, 5)
            while others.query(part, distance_upper_bound=wanted)[0].min() < wanted:
                part, move = part + move, move * 1.02
            near, other = others.query(part)
            ends = np.array([part[near.argmin()], others.data[other[near.argmin()]]])
            if near.min() > 1.5 * step:
                part = np.vstack([part, curve(rng, ends, int(near.min() / step * rng.uniform(1, 3)), step / 4, even)])
        parts.append(part)
    return labelled(parts)


def touching(rng: Rng) -> Labelled:
    """A body in the bend of an arc or against another figure, with a few of their points mingled."""
    even, count = rng.random() < 0.4, int(between(rng, 80, 600))
    angle = np.linspace(0, rng.uniform(2, 2 * np.pi), 100)
    width = between(rng, 0.03, 0.25)
    if rng.random() < 0.6:
        arc = curve(rng, np.column_stack([np.cos(angle), np.sin(angle)]), count * (3 if even else 1), width, False)
        parts = [thin(arc, count)]
    else:
        parts = [figure(rng, count, 2, even)]
    bodies = rng.choice([1, 1, 2, 3])
    for size in (count * between(rng, 0.4, 1.5, bodies)).astype(int):
        kind = rng.choice(["normal", "ball", "box", "arc"], p=[0.4, 0.3, 0.15, 0.15])
        part = figure(rng, size, 2, even, kind)
        part = (part - part.mean(0) * (kind != "arc")) * rng.uniform(0.5, 1.1) / bodies**0.6
        part += directions(rng, 1, 2) * 0.4 * (bodies > 1)
        gap = max(spacing(part), spacing(parts[0])) * rng.uniform(1, 1.8)
        parts.append(slide(rng, part, np.vstack(parts), gap, rng.uniform(0.005, 0.06)))
    return labelled(parts)


def junctions(rng: Rng) -> Labelled:
    """Long clouds that meet or cross at an angle, or lines that run between dense clouds."""
    k, count = rng.integers(2, 6), int(between(rng, 80, 500))
    angles = (np.arange(k) + rng.uniform(-0.25, 0.25, k)) * 2 * np.pi / max(k, 3)
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    if rng.random() < 0.35:
        width = between(rng, 0.005, 0.03)
        parts = [way + cloud(rng, count, 2, "normal") * width * rng.uniform(2, 5) for way in ways]
        pairs = [(a, b) for a in range(k) for b in range(a) if a == b + 1 or rng.random() < 0.4]
        return labelled(parts + [curve(rng, ways[list(pair)], count, width, False) for pair in pairs])
    width, kind, out = between(rng, 0.08, 0.3), rng.choice(["normal", "normal", "ball"]), rng.uniform(1.5, 2.6)
    parts = [
        (cloud(rng, int(count * rng.uniform(0.6, 1.4)), 2, kind) * [1, width] + [out, 0]) @ [[x, y], [-y, x]]
        for x, y in ways
    ]
    return labelled(parts + [cloud(rng, count, 2, "normal") * width * rng.uniform(1, 2)] * int(rng.random() < 0.4))


def contrasts(rng: Rng) -> Labelled:
    """Dense clouds that lie against a much sparser figure, or inside a sparse ring or shell."""
    dims, count = rng.choice([2, 2, 3]), int(between(rng, 80, 700))
    if rng.random() < 0.5:
        wide = directions(rng, count, dims) * (1 + rng.normal(size=(count, 1)) * between(rng, 0.01, 0.1))
        inner = mixture(rng, dims, sizes(rng, rng.integers(1, 4), 50), (4, 9))
        points = inner[0] - inner[0].mean(0)
        points *= between(rng, 0.1, 0.8) / np.quantile(np.linalg.norm(points, axis=1), 0.98)
        return np.vstack([points, wide]), np.r_[inner[1] + 1, np.zeros(count, int)]
    wide = figure(rng, count, dims, False)
    parts = [wide]
    for size in sizes(rng, rng.integers(1, 4), 60):
        width = spacing(wide) * between(rng, 0.3, 1.2)
        center = rng.choice(wide) + directions(rng, 1, dims) * width * rng.uniform(2, 8)
        parts.append(center + cloud(rng, size, dims, rng.choice(["normal", "ball"])) * width)
    return labelled(parts)


def territories(rng: Rng) -> Labelled:
    """Irregular areas, each evenly filled at its own density, with narrow lanes or thin necks between them."""
    side, k, count = 160, rng.integers(2, 9), int(between(rng, 400, 8000))
    if rng.random() < 0.5:
        fields = ndimage.gaussian_filter(rng.normal(size=(k + 1, side, side)), (0, *between(rng, 12, 28, 2)))
        owner = fields.argmax(0)
    else:
        cells = rng.choice([4, 5, 8])
        owner = np.kron(rng.integers(k // 2 + 2, size=(cells, cells)), np.ones((side // cells,) * 2, int))
    even = rng.random() < 0.3
    lane = side / np.sqrt(count) * rng.uniform(0.7 if even else 1.1, 2.5)
    areas, found = np.zeros((side, side), int), 0
    for each in range(rng.integers(2), owner.max() + 1):
        inner = ndimage.distance_transform_edt(owner == each) > lane
        pieces, more = ndimage.label(ndimage.binary_opening(inner, iterations=int(lane / 2) + 1))
        areas, found = np.where(pieces > 0, pieces + found, areas), found + more
    parts, unequal = [], rng.choice([0, 0.3, 0.6])
    for each in range(1, found + 1):
        pixels = np.argwhere(areas == each)
        share = int(count * len(pixels) / side**2 * np.exp(abs(rng.normal()) * unequal))
        if share >= 15:
            drawn = rng.choice(pixels, share * (3 if even else 1))
            parts.append(thin(drawn + rng.random(drawn.shape), share))
    return labelled(parts) if parts else territories(rng)


SHARES = {
    blobs: 14, far_blobs: 4, tiny: 6, table: 5, measurements: 13, clumps: 9, single: 13, flat: 6,
    figures: 9, nested: 11, necks: 4, touching: 6, junctions: 3, contrasts: 3, territories: 5,
}  # fmt: skip


def point_set(seed: int) -> tuple[str, np.ndarray, np.ndarray]:
    """A family's name, points and labels. Some sets get noise, bridges, extra dimensions, rounding or replicates."""
    rng = np.random.default_rng(seed)
    family = list(SHARES)[rng.choice(len(SHARES), p=np.divide(list(SHARES.values()), sum(SHARES.values())))]
    points, labels = family(rng)
    if family in (figures, nested, territories, necks) and np.bincount(labels).min() > 80 and rng.random() < 0.3:
        kept = lumpy(rng, points, spacing(points))
        points, labels = points[kept], labels[kept]
    (count, dims), step = points.shape, spacing(points)
    extra = [np.empty((0, dims))]
    if count > 150 and rng.random() < {territories: 0.45, measurements: 0}.get(family, 0.17):
        low, high = np.quantile(points, [0.005, 0.995], axis=0)
        margin = (high - low) * rng.uniform(0, 0.3)
        extra.append(rng.uniform(low - margin, high + margin, (int(count * between(rng, 0.02, 0.25)), dims)))
    if family in (figures, territories) and rng.random() < 0.25:
        for ends in rng.choice(points, (rng.integers(1, 4), 2)):
            length = int(np.linalg.norm(ends[0] - ends[1]) / step * rng.uniform(0.5, 2))
            extra.append(curve(rng, ends, min(length, count // 20) + 1, step / 3, False))
    points = np.vstack([points, *extra])
    labels = np.r_[labels, np.full(len(points) - count, -1)]
    if dims <= 3 and rng.random() < 0.08:
        wider = rng.integers(dims + 1, 16)
        points = points @ rotation(rng, wider)[:dims] + rng.normal(size=(len(points), wider)) * step * rng.uniform(
            0, 0.4
        )
    elif rng.random() < 0.12:
        points = np.round(points / (step * between(rng, 0.2, 20 if dims == 1 and count > 500 else 2) / np.sqrt(dims)))
    elif rng.random() < 0.05:
        within = np.median([points[labels == each].std(0) for each in range(labels.max() + 1)], axis=0)
        coarse = rng.random(dims) < 0.5
        unit = between(rng, 0.3, 1.2) * within if family in (blobs, far_blobs, table, single, flat) else 2 * step
        points = np.where(coarse, np.round(points / unit) * unit, points)
    elif count < 600 and rng.random() < 0.08:
        rows = np.repeat(
            np.arange(len(points)), rng.integers(2, 6) if rng.random() < 0.6 else rng.integers(1, 5, len(points))
        )
        points, labels = (
            points[rows] + rng.normal(size=(len(rows), dims)) * step * between(rng, 0.01, 0.2) / np.sqrt(dims),
            labels[rows],
        )
    return family.__name__, points, labels


def read_sets(folder: Path) -> list[Labelled]:
    """CSV files with a header and the labels last, counted from 1, with 0 for noise."""
    tables = [np.loadtxt(path, delimiter=",", skiprows=1) for path in sorted(folder.glob("*.csv"))]
    return [(table[:, :-1].copy(), table[:, -1].astype(int) - 1) for table in tables]


def score(labels: np.ndarray, truth: np.ndarray) -> float:
    """The adjusted Rand index without the noise points. Each outlier counts as a cluster of its own."""
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])
