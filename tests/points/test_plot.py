"""The pictures of clustered points, and their page in a browser."""

import io

import numpy as np
import pytest
from PIL import Image

from imgclust.points import plot

PLACE = """([x, y]) => {
    const { xaxis, yaxis } = points._fullLayout, { left, top } = points.getBoundingClientRect();
    return [left + xaxis._offset + xaxis.d2p(x), top + yaxis._offset + yaxis.d2p(y)];
}"""


def clusters(count, dims, size=8):
    rng, labels = np.random.default_rng(0), np.arange(count).repeat(size)
    points = rng.uniform(0, 100, (count, dims))[labels] + rng.normal(0, 1, (len(labels), dims))
    names = [*(f"cluster {label}" for label in range(count)), "outliers"]
    axes = [f"mean intensity {axis} (standardized)" for axis in range(dims)]
    return plot.Scene("cells.csv", points, axes, labels, names, np.array([[0, 1], [1, 2]]))


@pytest.fixture
def show(page, tmp_path):
    def show(scene):
        with (path := tmp_path / "plot.html").open("wb") as file:
            plot.write_page(file, scene)
        page.goto(path.as_uri())
        page.wait_for_selector("body[aria-busy=false]")

    return show


def hover(page, point):
    page.mouse.move(*page.evaluate(PLACE, point.tolist()))
    page.wait_for_selector(".hovertext")
    return page.locator(".hovertext .line").all_text_contents()


def test_hover_identifies_a_point_among_many_clusters(page, show):
    scene = clusters(30, 2)
    scene.points[200] = 110, 50
    ids = [f"<b>%{{x}}&amp;{row}" for row in range(240)]
    columns = [("<i>%{y}", ids), ("area", np.arange(240) * 1e3), ("mean", np.full(240, 0.1, np.float32))]
    show(scene._replace(title="<img src=x>{0}", columns=columns, rows=np.arange(240) + 2))
    assert hover(page, scene.points[200]) == [
        "cluster 25",
        "row: 202",
        f"<i>%{{y}}: {ids[200]}",
        "area: 200000",
        "mean: 0.1",
    ]
    assert sorted(map(int, page.locator(".annotation-text").all_text_contents())) == list(range(30))
    assert page.title() == page.text_content("h1") == "<img src=x>{0}"
    buttons = page.locator(".modebar-btn").evaluate_all("(all) => all.map((each) => each.dataset.title).join()")
    assert "Zoom" in buttons and "Share" not in buttons


def test_a_sample_keeps_each_points_own_row(page, show, monkeypatch):
    monkeypatch.setattr(plot, "MOST_POINTS", 20)
    scene = clusters(40, 2, size=1)
    show(scene._replace(columns=[("name", [f"p{row}" for row in range(40)])]))
    point = np.array(page.evaluate("[points._fullData[3].x[0], points._fullData[3].y[0]]"))
    row = np.linalg.norm(scene.points - point, axis=1).argmin()
    assert hover(page, point) == [f"cluster {row}", f"row: {row + 1}", f"name: p{row}"]


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("width", [360, 1100])
def test_nothing_is_cropped(page, show, dims, width):
    if dims == 3 and not page.evaluate("!!document.createElement('canvas').getContext('webgl')"):
        pytest.skip("this browser has no WebGL here")
    page.set_viewport_size({"width": width, "height": 640})
    show(clusters(12, dims))
    page.locator(".modebar").evaluate("(bar) => bar.remove()")  # it lies over the edge whenever the pointer is there
    box = page.locator("#scene" if dims == 3 else "#points").bounding_box()
    assert box["width"] > 0.85 * width and box["y"] + box["height"] <= 640
    shot = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"))
    assert (shot[:, [0, -1]] == 255).all() and (shot[-1] == 255).all()
    for color in plot.COLORS[:12]:
        assert (np.abs(shot[60:] - np.array(list(bytes.fromhex(color[1:])))).max(-1) < 8).any()


@pytest.mark.parametrize(("dims", "kind"), [(1, "scatter"), (2, "scatter"), (6, "scatter3d")])
def test_the_page_is_flat_unless_the_data_is_not(dims, kind):
    plot.write_page(file := io.BytesIO(), clusters(3, dims))
    drawn = file.getvalue().decode().rpartition("Plotly.newPlot")[2].partition('"template"')[0]
    assert drawn.count(f'"type":"{kind}"') == 4 and '"name":"links"' in drawn
    assert (b"PC3 (" in file.getvalue()) == (dims > 3)


def test_a_picture_numbers_clusters_when_colours_repeat():
    for count in (20, 21):
        plot.write_picture(file := io.BytesIO(), clusters(count, 2), "svg")
        assert (b"<!-- cluster 17 -->" in file.getvalue()) == (count == 20)
        assert (b"<!-- 21 groups -->" in file.getvalue()) == (count == 21)
        assert file.getvalue().count(b"stroke: #ffffff; stroke-width: 2") == 21 * (count == 21)
