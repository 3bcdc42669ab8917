"""Pictures of clustered points: a flat one by matplotlib, or a page with a rotatable scatter by plotly."""

import html
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

MOST_POINTS = 100_000  # more are drawn as a sample, without links
MOST_LINKS = 200_000
COLORS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf", "#393b79"),
    *("#6baed6", "#fdae6b", "#74c476", "#ff9896", "#c5b0d5", "#c49c94", "#7b4173", "#8c6d31", "#637939", "#e7ba52"),
)
OUTLIER_COLOR, LINK_COLOR = "#222222", "#aaaaaa"


class Scene(NamedTuple):
    title: str
    points: np.ndarray
    axes: list[str]
    labels: np.ndarray  # -1 for outliers
    names: list[str]  # of the labels from 0, then of the outliers
    links: np.ndarray  # pairs of rows
    columns: Sequence[tuple[str, Sequence | np.ndarray]] = ()  # what hover shows: a name, and a value for each point
    rows: np.ndarray | None = None  # each point's row as the user counts them; by default from 1


class _Series(NamedTuple):
    name: str
    rows: np.ndarray
    color: str | list[str]
    outliers: bool = False


def write_picture(file: BinaryIO, scene: Scene, format: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    scene = _reduce(scene, 2)
    with rc_context({"text.parse_math": False, "agg.path.chunksize": 10_000}):  # names are text, even with a $
        figure = Figure((9, 7), dpi=150, layout="constrained")
        axes = figure.subplots()
        axes.plot(*_strokes(scene), color=LINK_COLOR, linewidth=0.5, zorder=1)
        size, series = _dot_size(scene) ** 2, _series(scene)
        x, y = scene.points.T
        dots = [
            axes.scatter(x[rows], y[rows], size, color, marker="x" if lone else "o", linewidths=0.6 * lone, zorder=2)
            for _, rows, color, lone in series
        ]
        axes.set(title=scene.title, xlabel=scene.axes[0], ylabel=scene.axes[1])
        extent = np.ptp(scene.points, axis=0)
        if extent.max() < 10 * extent.min():  # true distances, unless that would leave only a line
            axes.set_aspect("equal", "datalim")
        names = [each.name for each in series]
        figure.legend(dots, names, loc="outside right upper", frameon=False, markerscale=6 / _dot_size(scene))
        figure.savefig(file, format=format)


def write_page(file: BinaryIO, scene: Scene) -> None:
    """The page holds plotly's script, so it needs no network. plotly reads tags in text, so all text is escaped."""
    from plotly import graph_objects

    def text(name: str) -> str:
        return html.escape(name, quote=False)

    def trace(coordinates: np.ndarray, **style: object) -> object:
        return graph_objects.Scatter3d(dict(zip("xyz", coordinates, strict=True)), **style)

    scene = _reduce(scene, 3)
    figure = graph_objects.Figure()
    for name, rows, color, outliers in _series(scene):
        marker = {"size": _dot_size(scene) * 0.7, "color": color, "symbol": "diamond" if outliers else "circle"}
        figure.add_trace(trace(scene.points[rows].T, name=text(name), mode="markers", marker=marker))
    if len(scene.links):
        figure.add_trace(
            trace(_strokes(scene), name="links", mode="lines", line={"color": LINK_COLOR}, hoverinfo="skip")
        )
    extent = np.ptp(scene.points, axis=0)
    ratios = np.maximum(0.3, 1.3 * extent / (extent.max() or 1))
    view = {f"{letter}axis": {"title": text(name)} for letter, name in zip("xyz", scene.axes, strict=True)}
    figure.update_layout(
        title=text(scene.title),
        template="plotly_white",
        scene=view | {"aspectratio": dict(zip("xyz", ratios, strict=True))},
        legend={"itemsizing": "constant"},
        margin={"l": 0, "r": 0, "b": 0, "t": 50},
    )
    file.write(figure.to_html(div_id="points", config={"displaylogo": False}).encode())


def _reduce(scene: Scene, dims: int) -> Scene:
    """Bring the scene to `dims` axes and a size that can be drawn. The title says what is left out."""
    title, points, axes, labels, _, links, *_ = scene
    if len(points) > MOST_POINTS:
        rows = np.random.default_rng(0).choice(len(points), MOST_POINTS, replace=False)
        title, points, labels, links = f"{title} ({MOST_POINTS:,} drawn)", points[rows], labels[rows], links[:0]
    if len(links) > MOST_LINKS:
        title, links = f"{title} (too many links to draw)", links[:0]
    if points.shape[1] > dims:
        centred = points - points.mean(0)
        _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
        shares = lengths**2 / ((lengths**2).sum() or 1)
        points = centred @ directions[:dims].T
        axes = [f"PC{number} ({share:.0%} of variance)" for number, share in enumerate(shares[:dims], 1)]
    spare = dims - points.shape[1]
    return Scene(title, np.pad(points, ((0, 0), (0, spare))), axes + [""] * spare, labels, scene.names, links)


def _series(scene: Scene) -> list[_Series]:
    """The clusters, one by one if there are colours enough, and then the outliers."""
    labels, inside = scene.labels, np.flatnonzero(scene.labels >= 0)
    present, index, sizes = np.unique(labels[inside], return_inverse=True, return_counts=True)
    if len(present) <= len(COLORS):
        series = [_Series(scene.names[k], np.flatnonzero(labels == k), COLORS[i]) for i, k in enumerate(present)]
    else:  # dealing the colours from left to right keeps equal ones apart
        rank = np.argsort(np.argsort(np.bincount(index, scene.points[inside, 0]) / sizes))
        series = [_Series(f"{len(present):,} groups", inside, [COLORS[k % len(COLORS)] for k in rank[index]])]
    series.append(_Series(scene.names[-1], np.flatnonzero(labels < 0), OUTLIER_COLOR, outliers=True))
    return [each for each in series if len(each.rows)]


def _strokes(scene: Scene) -> np.ndarray:
    """All links as one line, broken by NaN; one row for each axis."""
    ends = scene.points[scene.links]
    return np.pad(ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, ends.shape[2]).T


def _dot_size(scene: Scene) -> float:
    return float(np.clip(25 / len(scene.points) ** 0.27, 1.2, 6))
