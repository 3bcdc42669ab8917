import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from imgclust import measure
from imgclust.cli import cluster_points
from imgclust.cli.cluster_points import FINDS_K, NEEDS_K, main
from imgclust.points import plot

KNOWN = "x,y,kind\n0,0,=a\n1,0,=a\n4,0,<b>$\\x$\n5,0,<b>$\\x$\n6,0,c\n"


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{i:03},{i % 5 + 100 * (i // 25)}.0,{i % 25 // 5}" for i in range(50)]
    Path("grids.csv").write_text("\n".join(["id,x,y", *rows]))
    Path("known.csv").write_text(KNOWN)
    Path("new.csv").write_text("note,y,x\np,0,0.4\nq,0,2.5\nr,40,0\n")


def read(path, **dialect):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, **dialect))


@pytest.mark.parametrize("method", FINDS_K + NEEDS_K)
def test_each_method_adds_a_column_and_leaves_the_others(method, capsys):
    assert main(["grids.csv", "--method", method, *["-k", "2"] * (method in NEEDS_K)]) == 0
    rows = read("grids.clusters.csv")
    clusters = [row.pop("cluster") for row in rows]
    assert rows == read("grids.csv")
    assert sorted([set(clusters[:25]), set(clusters[25:])], key=min) == [{"0"}, {"1"}]
    assert "50 points in x, y (not id)" in capsys.readouterr().err


def test_columns_and_standardize_change_the_distances():
    np.save("a.npy", [[0, 0], [10, 1], [20, 0], [30, 1], [41, 0], [50, 1]])
    cases = [(["--no-standardize"], "000011"), (["--standardize"], "010101"), (["--columns", "2"], "010101")]
    for options, expected in cases:
        assert main(["a.npy", "--method", "mst", "-k", "2", "-o", "a.tsv", "-f", *options]) == 0
        assert "".join(row["cluster"] for row in read("a.tsv", delimiter="\t")) == expected


@pytest.mark.parametrize("options", [[], ["-k", "2"]])
def test_a_column_in_other_units_does_not_drown_the_rest(options, capsys):
    kind = np.repeat([0, 1], 150)
    np.save("a.npy", np.random.default_rng(0).normal(size=(300, 2)) * [5000, 0.1] + np.outer(kind, [0, 1]))
    assert main(["a.npy", *options]) == 0
    assert adjusted_rand_score(kind, [row["cluster"] for row in read("a.clusters.csv")]) > 0.95
    assert "rescaled, as column1 would drown" in capsys.readouterr().err
    assert main(["a.npy", "-f", "--no-standardize", *options]) == 0
    assert adjusted_rand_score(kind, [row["cluster"] for row in read("a.clusters.csv")]) < 0.1
    assert "nearly all the spread is in column1" in capsys.readouterr().err


@pytest.mark.parametrize("kinds", [1, 3])
def test_regions_cluster_by_their_looks_and_not_their_places(kinds):
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-20:20, -20:20]
    kind = rng.integers(kinds, size=60)  # dim and round, bright and round, dim and long
    bodies = [np.hypot(y / long, x * long) < rng.uniform(8, 10) for long in np.where(kind == 2, 1.8, 1)]
    labels = np.hstack([body * number for number, body in enumerate(bodies, 1)])
    image = np.r_[30, np.where(kind == 1, 200, 110) + rng.normal(0, 5, 60)][labels] + rng.normal(0, 6, labels.shape)
    image[labels == 60] = np.nan
    table = measure(labels, image) | {"kind": kind}
    with open("a.regions.csv", "w", newline="") as file:
        csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])
    assert main(["a.regions.csv"]) == 0
    assert adjusted_rand_score(kind[:-1], [row["cluster"] for row in read("a.regions.clusters.csv")][:-1]) == 1
    Path("few.csv").write_text("\n".join(Path("a.regions.csv").read_text().splitlines()[:4]))
    assert main(["a.regions.csv", "--label", "kind", "--classify", "few.csv"]) == 0
    assert [int(row["cluster"]) for row in read("few.clusters.csv")] == kind[:3].tolist()


def test_hover_is_given_identifiers_and_the_cells_as_they_were(monkeypatch):
    scenes = []
    monkeypatch.setattr(plot, "write_page", lambda file, scene: scenes.append(scene))
    assert main(["grids.csv", "--standardize", "--plot", "a.html"]) == 0
    assert [(name, cells[49]) for name, cells in scenes[0].columns] == [("id", "049"), ("x", "104.0"), ("y", "4")]
    assert scenes[0].rows[49] == 51


def test_label_reports_overlaps(capsys):
    assert main(["known.csv", "--label", "kind", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["overlaps"] == [{"classes": ["<b>$\\x$", "c"], "rows": [4, 5, 6]}]
    assert [row["overlaps"] for row in read("known.clusters.csv")] == ["", "", "c", "c", "<b>$\\x$"]


def test_classify_matches_columns_by_name_and_writes_no_formula():
    assert main(["known.csv", "--label", "kind", "--classify", "new.csv"]) == 0
    found = [(row["cluster"], row["candidates"]) for row in read("new.clusters.csv")]
    assert found == [("'=a", "'=a"), ("ambiguous", "<b>$\\x$|=a"), ("rejected", "")]


def test_plots_take_names_as_text():
    Path("new.csv").write_text("x,y\n4,0\n0,0\n")
    for name in ("p.png", "p.html"):
        assert main(["known.csv", "--label", "kind", "--classify", "new.csv", "-f", "--plot", name]) == 0
    with Image.open("p.png") as picture:
        assert (np.asarray(picture)[..., :3] == (0x1F, 0x77, 0xB4)).all(2).any()
    assert '"name":"&lt;b&gt;$' in Path("p.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("dims", [1, 2, 6])
def test_page_has_a_scatter_with_links_in_any_dimension(dims):
    np.save("a.npy", np.random.default_rng(0).normal(size=(40, dims)))
    assert main(["a.npy", "--plot", "a.html"]) == 0
    page = Path("a.html").read_text(encoding="utf-8")
    assert '"name":"links"' in page
    assert ("PC3 (" in page) == (dims > 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["grids.csv", "-k", "51"], "grids.csv: cannot make 51 clusters"),
        (["grids.csv", "--columns", "z"], "no column 'z'; there are id, x, y"),
        (["grids.csv", "-o", "grids.csv", "-f"], "input"),
        (["grids.csv", "--plot", "p.png", "-o", "new.csv"], "--force"),
        (["known.csv", "--label", "kind", "--classify", "new.csv", "-o", "known.csv", "-f"], "input"),
        (["known.csv", "--label", "type", "--classify", "new.csv"], "known.csv: no column 'type'"),
    ],
)
def test_failure_is_one_line_and_changes_nothing(arguments, message, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("options", ["--method mst", "--method veri -k 2", "--classify new.csv", "--plot a.gif"])
def test_options_that_do_not_fit_are_usage_errors(options):
    with pytest.raises(SystemExit, match="2"):
        main(["grids.csv", *options.split()])


def test_missing_plot_library_names_the_extra(monkeypatch, capsys):
    monkeypatch.setattr(cluster_points, "find_spec", lambda name: None)
    assert main(["grids.csv", "--plot", "a.png"]) == 1
    assert "imgclust[plot]" in capsys.readouterr().err


def test_the_decimal_mark_can_be_given():
    Path("a.csv").write_text("x;y\n1.001;0\n999;0\n2;0\n")
    assert main(["a.csv", "-k", "2"]) == 1
    for mark, clusters in ("comma", "001"), ("point", "010"):
        assert main(["a.csv", "--method", "mst", "-k", "2", "--decimal", mark, "-f"]) == 0
        assert [row["cluster"] for row in read("a.clusters.csv", delimiter=";")] == list(clusters)


def test_text_is_not_written_under_the_name_of_a_binary_format():
    with pytest.raises(SystemExit, match="2"):
        main(["grids.csv", "-o", "clusters.npy"])
