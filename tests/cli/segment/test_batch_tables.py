from pathlib import Path

import numpy as np
import pytest

from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.cli.segment.scenes import cells, drawing, rows, squares

GIVEN = ["--labels", "maps", "-o", "out"]


@pytest.fixture(autouse=True)
def two_days(in_scratch):
    for path, labels in {"day1/a": squares(), "day1/empty": 0 * squares(), "day2/b": squares() % 2}.items():
        for name, pixels in (path, drawing(labels)), (f"maps/{Path(path).name}", labels):
            Path(name).parent.mkdir(exist_ok=True)
            write_image(f"{name}.png", pixels)


def test_each_image_has_a_row_of_figures():
    assert main(["day1", "--spacing", "0.5um", *GIVEN]) == 0
    full, empty = rows("out/images.csv")
    sizes = np.array([16, 144, 512, 600]) / 4
    diameters = 2 * np.sqrt(sizes / np.pi)
    expected = {"count": 4, "area_fraction": 1272 / (64 * 96), "total_size": 318, "size_p50": 82}
    expected |= {"d10": np.percentile(diameters, 10), "d50": np.median(diameters)}
    expected |= {"d10_by_size": diameters[1], "d50_by_size": diameters[2], "d90_by_size": diameters[3]}
    assert {name: float(full[name]) for name in expected} == pytest.approx(expected)
    assert (full["file"], full["unit"]) == ("a.png", "um^2")
    assert (empty["file"], empty["count"], empty["area_fraction"], empty["d50"]) == ("empty.png", "0", "0", "")


def test_a_run_that_stopped_before_its_tables_gets_them_on_resuming():
    assert main(["day1", *GIVEN]) == 0
    before = {name: Path("out", name).read_text() for name in ("regions.csv", "images.csv")}
    for name in before:
        Path("out", name).unlink()
    assert main(["day1", *GIVEN, "--skip-existing"]) == 0
    assert Path("out/regions.csv").read_text() == before["regions.csv"]
    assert rows("out/images.csv")[0]["area_fraction"] == before["images.csv"].splitlines()[1].split(",")[2]


@pytest.mark.parametrize("folders", [["day1", "day2"], ["day2"]])
def test_resuming_takes_in_a_second_folder(folders):
    assert main(["day1", *GIVEN, "--report"]) == 0
    assert main([*folders, *GIVEN, "--report", "--skip-existing"]) == 0
    assert [Path(name).name for name in cells("out/regions.csv", "file")] == ["a.png"] * 4 + ["b.png"]
    assert cells("out/images.csv", "name") == ["a", "empty", "b"]
    assert Path("out/report.html").read_text().count(".report.html") == 3


@pytest.mark.parametrize("name", ["regions.csv", "images.csv", "report.html"])
def test_resuming_keeps_what_the_user_added(name):
    assert main(["day1", *GIVEN, "--report"]) == 0
    noted = "".join(f"{line},note\n" for line in Path("out", name).read_text().splitlines())
    Path("out", name).write_text(noted)
    assert main(["day1", "day2", *GIVEN, "--report", "--skip-existing"]) == 1
    assert Path("out", name).read_text() == noted
