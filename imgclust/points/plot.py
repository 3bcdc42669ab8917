"""Pictures of clustered points: a still one by matplotlib, or a page to explore by plotly."""

import html
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, BinaryIO, NamedTuple

import numpy as np

MOST_POINTS = 100_000  # more are drawn as a sample, without links
MOST_LINKS = 200_000
MOST_TAGS = 200  # clusters whose number is written on them, where there are too many for a legend
MOST_COLUMNS = 24  # in the label that hover shows, which must fit on a screen
MOST_SHAPES = 5_000  # points that a flat page draws without WebGL
COLORS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf", "#393b79"),
    *("#6baed6", "#fdae6b", "#74c476", "#ff9896", "#c5b0d5", "#c49c94", "#7b4173", "#8c6d31", "#637939", "#e7ba52"),
)
OUTLIER_COLOR, LINK_COLOR = "#222222", "#aaaaaa"
# The policy lets the page load and send nothing, whatever plotly's script may offer.
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; \
style-src 'unsafe-inline'; img-src data: blob:; form-action 'none'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
body {{ display: grid; grid-template: auto minmax(0, 1fr) / minmax(0, 1fr); height: 100dvh; margin: 0 }}
h1 {{ margin: 12px 16px 0; color: #2a3f5f; font: 16px system-ui, sans-serif; overflow-wrap: anywhere }}
</style>
<body aria-busy="true">
<h1>{title}</h1>
{plot}
</html>
"""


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
    from matplotlib.patheffects import withStroke

    scene, halo = _reduce(scene, 2), withStroke(linewidth=2, foreground="white")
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
        for name, place in _tags(scene):
            axes.annotate(
                name, tuple(place), (0, 5), textcoords="offset points", size=7, ha="center", path_effects=[halo]
            )
        if _is_to_scale(scene):
            axes.set_aspect("equal", "datalim")
        names = [each.name for each in series]
        figure.legend(dots, names, loc="outside right upper", frameon=False, markerscale=6 / _dot_size(scene))
        figure.savefig(file, format=format)


def write_page(file: BinaryIO, scene: Scene) -> None:
    """A flat scatter for one or two columns, and else one that turns. The page holds plotly's script."""
    from plotly import graph_objects

    if not scene.columns:
        scene = scene._replace(columns=list(zip(scene.axes, scene.points.T, strict=True)))
    flat = scene.points.shape[1] < 3
    scene = _reduce(scene, 2 if flat else 3)
    kind = "scatter3d" if not flat else "scatter" if len(scene.points) <= MOST_SHAPES else "scattergl"

    def trace(coordinates: np.ndarray, **style: object) -> dict[str, object]:
        return {"type": kind, **dict(zip("xyz", coordinates, strict=False)), **style}

    traces, (template, values) = [], _hover(scene)
    for name, rows, color, outliers in _series(scene):
        size = _dot_size(scene) * (1.6 if flat else 0.7)
        marker = {"size": size, "color": color, "symbol": "diamond" if outliers else "circle"}
        hover = {"hovertemplate": template, "customdata": values[rows]}
        traces.append(trace(scene.points[rows].T, name=_text(name), mode="markers", marker=marker, **hover))
    if len(scene.links):
        line = {"color": LINK_COLOR, "width": 1 if flat else 2}
        traces.insert(
            0, trace(_strokes(scene), name="links", mode="lines", line=line, hoverinfo="skip", legendrank=1e4)
        )

    figure = graph_objects.Figure(traces, _flat_layout(scene) if flat else _solid_layout(scene))
    figure.update_layout(template="plotly_white", hoverlabel={"align": "left"})
    plot = figure.to_html(
        full_html=False,
        div_id="points",
        config={"displaylogo": False, "showSendToCloud": False, "scrollZoom": True},
        post_script=files(__package__).joinpath("plot_page.js").read_text("utf-8"),
    )
    file.write(PAGE.format(title=html.escape(scene.title), plot=plot).encode())


def _text(text: str) -> str:
    """plotly reads tags in all text, and `%{...}` in a template."""
    return html.escape(text, quote=False).replace("%{", "&#37;{")


def _hover(scene: Scene) -> tuple[str, np.ndarray]:
    """The template of a point's label, and each point's words for it."""
    assert scene.rows is not None
    shown, more = [("row", scene.rows), *scene.columns[:MOST_COLUMNS]], len(scene.columns) - MOST_COLUMNS
    lines = ["<b>%{customdata[0]}</b>"]
    lines += [f"{_text(name)}: %{{customdata[{i}]}}" for i, (name, _) in enumerate(shown, 1)]
    lines += [f"and {more:,} more"] * (more > 0)
    words = [np.array([_text(name) for name in scene.names], object)[scene.labels]]
    for _, column in shown:
        words.append(np.array([_text(v) if isinstance(v, str) else str(v).removesuffix(".0") for v in column], object))
    return "<br>".join(lines) + "<extra></extra>", np.column_stack(words)


def _flat_layout(scene: Scene) -> dict[str, Any]:
    x, y = (
        {"title": {"text": _text(name), "standoff": 8}, "automargin": True, "zeroline": False, "visible": bool(name)}
        for name in scene.axes
    )
    y |= {"scaleanchor": "x"} if _is_to_scale(scene) else {}
    return {"xaxis": x, "yaxis": y, "margin": {"l": 10, "r": 10, "b": 50, "t": 30}, "annotations": _notes(scene)}


def _solid_layout(scene: Scene) -> dict[str, Any]:
    extent = np.ptp(scene.points, axis=0)
    sides = np.maximum(0.3, extent / (extent.max() or 1))
    view: dict[str, Any] = {"aspectratio": dict(zip("xyz", sides, strict=True)), "annotations": _notes(scene)}
    for letter, name in zip("xyz", scene.axes, strict=True):
        view[f"{letter}axis"] = {"title": {"text": _text(name), "font": {"size": 11}}, "nticks": 6}
    # From this far, the camera takes in the box and the titles around it.
    reach = 1.3 * np.linalg.norm(sides) + 0.5
    view["camera"] = {"eye": {"x": 0.64 * reach, "y": 0.64 * reach, "z": 0.42 * reach}}
    return {"scene": view, "margin": {"l": 0, "r": 0, "b": 0, "t": 0}, "meta": {"sides": sides.tolist()}}


def _notes(scene: Scene) -> list[dict[str, Any]]:
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.7)", "borderpad": 0, "yshift": 13, "font": {"size": 10}}
    return [{"text": _text(name), **dict(zip("xyz", place, strict=False)), **style} for name, place in _tags(scene)]


def _reduce(scene: Scene, dims: int) -> Scene:
    """Bring the scene to `dims` axes and a size that can be drawn. The title says what is left out."""
    title, points, axes, labels, names, links, columns, rows = scene
    rows = np.arange(1, len(points) + 1) if rows is None else rows
    if len(points) > MOST_POINTS:
        some = np.random.default_rng(0).choice(len(points), MOST_POINTS, replace=False)
        title, links = f"{title} ({MOST_POINTS:,} drawn)", links[:0]
        points, labels, rows = points[some], labels[some], rows[some]
        columns = [(name, [column[i] for i in some]) for name, column in columns]
    if len(links) > MOST_LINKS:
        title, links = f"{title} (too many links to draw)", links[:0]
    if points.shape[1] > dims:
        centred = points - points.mean(0)
        _, lengths, directions = np.linalg.svd(centred, full_matrices=False)
        shares = lengths**2 / ((lengths**2).sum() or 1)
        points = centred @ directions[:dims].T
        axes = [f"PC{number} ({share:.0%} of variance)" for number, share in enumerate(shares[:dims], 1)]
    spare = dims - points.shape[1]
    return Scene(title, np.pad(points, ((0, 0), (0, spare))), axes + [""] * spare, labels, names, links, columns, rows)


def _is_to_scale(scene: Scene) -> bool:
    """Whether to draw true distances, which is so unless that would leave only a line."""
    extent = np.ptp(scene.points, axis=0)
    return bool(extent.max() < 10 * extent.min())


def _tags(scene: Scene) -> list[tuple[str, np.ndarray]]:
    """Where colours repeat: the largest clusters' numbers or names, each at the member nearest to its middle."""
    present, sizes = np.unique(scene.labels[scene.labels >= 0], return_counts=True)
    if len(present) <= len(COLORS):
        return []
    tags = []
    for label in present[np.argsort(-sizes, kind="stable")[:MOST_TAGS]]:
        members = scene.points[scene.labels == label]
        middle = members[np.linalg.norm(members - members.mean(0), axis=1).argmin()]
        tags.append((scene.names[label].removeprefix("cluster "), middle))
    return tags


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
