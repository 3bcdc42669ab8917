"""The work of `cluster-points`: from tables to points, and from labels to a table, a plot and a summary."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import imgclust
from imgclust.cli import console
from imgclust.cli.batch import Job, Result
from imgclust.cli.staging import STDIO, Staging
from imgclust.points import plot
from imgclust.points.columns import coordinate_columns, find_column, identifies, list_names, read_classes, read_points
from imgclust.points.estimator import as_points
from imgclust.points.region_table import is_region_table, region_traits
from imgclust.points.smoothed import balanced_scales
from imgclust.points.table import Table, as_text, read_table, write_table

# Above this many dimensions most pairs can link, so plain VERI's links are drawn only for small tables.
FEW_DIMENSIONS, FEW_POINTS = 5, 2_000
DOMINANT = 0.95  # a column with this share of the variance is named in the summary
MOST_IDS = 4  # columns that a plot's hover shows before the coordinates


class _Data(NamedTuple):
    table: Table
    names: list[str]  # of the coordinates
    points: np.ndarray
    classes: np.ndarray | None
    columns: list[int]  # that the points were made from
    traits: bool = False  # the points are the looks of `segment`'s regions, and are scaled already


class _Answer(NamedTuple):
    columns: dict[str, list[str]]
    labels: np.ndarray
    names: list[str]  # of the labels from 0, then of -1
    links: np.ndarray
    summary: str
    facts: dict[str, Any]


def work(job: Job, staging: Staging, args: Namespace) -> Result:
    try:
        known = _load(args)
    except (OSError, ValueError) as error:
        if not args.classify:
            raise
        raise ValueError(f"cannot learn from {console.explain(error, args.table)}") from error
    data = _load_new(args, known) if args.classify else known
    center, scale = _scaling(known, args)
    points = (data.points - center) / scale

    classifier = None
    if known.classes is not None:
        classifier = imgclust.VERIClassifier("dumbbell" if args.method == "dumbbell" else "balls")
        classifier.fit((known.points - center) / scale, known.classes)
    answer = _classify(classifier, points) if args.classify else _cluster(points, args, as_given=data.traits)
    if classifier:
        answer = _with_overlaps(answer, classifier.overlaps_, known, as_column=not args.classify)

    output = job.outputs[0]
    with staging.open(output) as file:
        write_table(file, data.table, answer.columns, tabs=output.suffix.lower() == ".tsv")
    if args.plot:
        title = f"{job.source.path.name}: {answer.summary.partition(';')[0]}"
        axes = [name + " (scaled)" * (data.traits or bool((scale != 1).any())) for name in data.names]
        shown = _shown_columns(data), np.asarray(data.table.rows)
        scene = plot.Scene(title, points, axes, answer.labels, answer.names, answer.links, *shown)
        with staging.open(args.plot) as file:
            if args.plot.suffix.lower() == ".html":
                plot.write_page(file, scene)
            else:
                plot.write_picture(file, scene, args.plot.suffix[1:].lower())
    summary = f"{_describe(data)} -> {', '.join(map(str, job.outputs))}, {answer.summary}"
    facts = {"points": len(points), "columns": data.names, "scales": scale, "method": args.method}
    return Result(summary + _scale_note(known, scale, args), facts | answer.facts)


def _scaling(data: _Data, args: Namespace) -> tuple[np.ndarray | float, np.ndarray]:
    """What to subtract from each column, and what to divide it by."""
    if args.standardize:
        center, scale = data.points.mean(0), data.points.std(0)
        return center, np.where(scale > 1e-12 * np.abs(center), scale, 1)  # a constant column stays
    as_given = data.traits or args.standardize is False
    return 0, np.ones(len(data.names)) if as_given else balanced_scales(as_points(data.points))


def _scale_note(data: _Data, scale: np.ndarray, args: Namespace) -> str:
    variance = data.points.var(0)
    if args.standardize or data.traits or np.count_nonzero(variance) < 2:
        return ""
    widest = data.names[variance.argmax()]
    if (scale != 1).any():
        return f"; columns were rescaled, as {widest} would drown the rest (--no-standardize keeps them)"
    if variance.max() > DOMINANT * variance.sum():
        return f"; nearly all the spread is in {widest} (--standardize makes the columns count alike)"
    return ""


def _shown_columns(data: _Data) -> list[tuple[str, Sequence[str] | np.ndarray]]:
    """What identifies a point, and then the cells that its coordinates came from."""
    table = data.table
    ids = [c for c in range(len(table.names)) if c not in data.columns and identifies(table, c)]
    return [(table.names[c].strip(), table.columns[c]) for c in ids[:MOST_IDS] + data.columns]


def _read(path: str, header: int | None = None) -> Table:
    return read_table(sys.stdin.buffer.read() if Path(path) == STDIO else Path(path).read_bytes(), header)


def _load(args: Namespace) -> _Data:
    table = _read(args.table, args.header)
    label = find_column(table, args.label) if args.label else None
    classes = None if label is None else read_classes(table, label)
    if args.columns:
        columns = [find_column(table, name) for name in args.columns.split(",")]
    elif is_region_table(table):
        names, points, columns = region_traits(table, args.decimal)
        return _Data(table, names, points, classes, columns, traits=True)
    else:
        columns = coordinate_columns(table, label)
    return _from_columns(table, columns, classes, args)


def _from_columns(table: Table, columns: list[int], classes: np.ndarray | None, args: Namespace) -> _Data:
    names = [table.names[c].strip() for c in columns]
    return _Data(table, names, read_points(table, columns, args.decimal), classes, columns)


def _load_new(args: Namespace, known: _Data) -> _Data:
    """The table to classify. Columns match by name where both tables have names, and otherwise by order."""
    table = _read(args.classify)
    if known.traits:
        names, points, columns = region_traits(table, args.decimal, like=known.table)
        return _Data(table, names, points, None, columns, traits=True)
    if table.header and known.table.header:
        columns = [find_column(table, name) for name in known.names]
    elif len(table.names) == len(known.table.names):
        columns = [find_column(known.table, name) for name in known.names]
    else:
        columns = coordinate_columns(table, None)
    if len(columns) != len(known.names):
        raise ValueError(f"has {len(columns)} columns of coordinates, and {args.table} has {len(known.names)}")
    return _from_columns(table, columns, None, args)


def _cluster(points: np.ndarray, args: Namespace, as_given: bool) -> _Answer:
    metric = "euclidean" if as_given or args.standardize is False else "auto"
    model = {
        "smoothed": lambda: imgclust.SmoothedVERI(metric),
        "veri": lambda: imgclust.VERI(),
        "dumbbell": lambda: imgclust.VERI("dumbbell"),
        "kmeans": lambda: imgclust.KMeans(args.k, n_init=4),
        "macqueen": lambda: imgclust.KMeans(args.k, n_init=4, algorithm="macqueen"),
        "mst": lambda: imgclust.MSTClustering(args.k),
        "maxcut": lambda: imgclust.MaxCutClustering(args.k),
    }[args.method]()
    labels, links = model.fit_predict(points), np.empty((0, 2), int)
    crowded = args.method in ("veri", "dumbbell") and points.shape[1] > FEW_DIMENSIONS and len(points) > FEW_POINTS
    if args.plot and not crowded:
        links = getattr(model, "links_", links)
    clusters, outliers = len(np.unique(labels[labels >= 0])), int((labels < 0).sum())
    names = [*(f"cluster {label}" for label in range(labels.max() + 1)), "outliers"]
    summary = f"{_count(clusters, 'cluster')} and {_count(outliers, 'outlier')} by {args.method}"
    facts = {"clusters": clusters, "outliers": outliers}
    return _Answer({"cluster": list(map(str, labels.tolist()))}, labels, names, links, summary, facts)


def _classify(classifier: Any, points: np.ndarray) -> _Answer:
    names = [*classifier.classes_.tolist(), classifier.ambiguous_, classifier.rejected_]
    number = {name: label for label, name in enumerate(names)}
    candidates = classifier.candidates(points)
    labels = np.array(
        [-1 if not each else len(names) - 2 if len(each) > 1 else number[min(each)] for each in candidates]
    )
    ambiguous, rejected = int((labels == len(names) - 2).sum()), int((labels < 0).sum())
    facts = {"classified": len(labels) - ambiguous - rejected, "ambiguous": ambiguous, "rejected": rejected}
    columns = {"cluster": [as_text(names[label]) for label in labels], "candidates": list(map(_join, candidates))}
    summary = ", ".join(f"{count:,} {name}" for name, count in facts.items())
    return _Answer(columns, labels, names, np.empty((0, 2), int), summary, facts)


def _with_overlaps(
    answer: _Answer, overlaps: dict[tuple[str, str], np.ndarray], known: _Data, as_column: bool
) -> _Answer:
    columns, row_numbers = answer.columns, np.asarray(known.table.rows)
    if as_column:
        assert known.classes is not None
        others: dict[int, set[str]] = {}
        for pair, rows in overlaps.items():
            for row in rows.tolist():
                others.setdefault(row, set()).update(set(pair) - {known.classes[row]})
        columns = columns | {"overlaps": [_join(others.get(row, set())) for row in range(len(row_numbers))]}
    pairs = [f"{a} and {b} at {_count(len(rows), 'point')}" for (a, b), rows in overlaps.items()]
    summary = f"{answer.summary}; " + (f"classes overlap: {list_names(pairs)}" if pairs else "no classes overlap")
    facts = {"overlaps": [{"classes": pair, "rows": row_numbers[rows]} for pair, rows in overlaps.items()]}
    return answer._replace(columns=columns, summary=summary, facts=answer.facts | facts)


def _join(classes: set[str]) -> str:
    return as_text("|".join(sorted(classes)))


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe(data: _Data) -> str:
    """What was read and assumed."""
    table = data.table
    unused = [name for name in table.names if name.strip() and name.strip() not in data.names]
    notes = ["a table of regions"] if data.traits else [f"not {list_names(unused)}"] if unused else []
    if table.header != 1:
        notes.append(f"header in row {table.header}" if table.header else "no header")
    if table.subheader:
        notes.append(f"{_count(len(table.subheader), 'row')} of names or units below the header")
    return f"{_count(len(data.points), 'point')} in {list_names(data.names)}" + f" ({'; '.join(notes)})" * bool(notes)
