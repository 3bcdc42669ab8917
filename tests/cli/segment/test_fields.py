from pathlib import Path

import numpy as np
import pytest
import tifffile

import imgclust
from imgclust.cli.segment import main
from imgclust.io import write_image
from tests.cli.segment.scenes import cells, drawing, rows, squares

NUCLEI = drawing(squares())
STAIN = np.tile(np.arange(96, dtype=np.uint8), (64, 1))
PLATE = ["plate", "--channel-files", "_D,_F", "--channel", "D", "-o", "out"]


def write_plate(*wells):
    Path("plate").mkdir(exist_ok=True)
    for well in wells:
        write_image(f"plate/p_{well}_D_s1.tif", NUCLEI * (well != "E01"))
        write_image(f"plate/p_{well}_F_s1.tif", STAIN)


def test_a_plate_gives_one_table_and_a_count_for_each_field():
    write_plate("D03", "F03", "E01")
    assert main([*PLATE, "--min-size", "20", "--drop-border"]) == 0
    images = rows("out/images.csv")
    assert [(row["name"], row["count"]) for row in images] == [("p_D03_s1", "2"), ("p_E01_s1", "0"), ("p_F03_s1", "2")]
    assert cells("out/regions.csv", "file") == ["p_D03_D_s1.tif"] * 2 + ["p_F03_D_s1.tif"] * 2
    assert cells("out/p_D03_s1.regions.csv", "mean_0") == ["200", "200"]
    assert sorted(cells("out/p_D03_s1.regions.csv", "median_1")) == ["41.5", "75.5"]


@pytest.mark.parametrize("lost", ["p_B02_D_s1.tif", "p_B02_F_s1.tif"])
def test_a_missing_channel_file_is_named(lost, capsys):
    write_plate("A01", "B02")
    Path("plate", lost).unlink()
    assert main(PLATE) == 1
    assert f"lacks the channel file plate/{lost}" in capsys.readouterr().err
    assert cells("out/images.csv", "name") == ["p_A01_s1"]


def test_one_file_brings_its_field_and_unmarked_files_are_reported(capsys):
    write_plate("A01")
    write_image("map.png", STAIN)
    assert main(["plate/p_A01_F_s1.tif", "map.png", *PLATE[1:]]) == 0
    assert "left out, with none of _D, _F in the name: map.png" in capsys.readouterr().err
    assert Path("out/p_A01_s1.labels.tif").exists()
    assert main(["map.png", *PLATE[1:]]) == 1


@pytest.mark.parametrize("channel", ["1", "dapi"])
def test_one_channel_is_segmented_and_all_are_measured(channel, capsys):
    metadata = {"axes": "CYX", "Channel": {"Name": ["GFP", "DAPI"]}}
    tifffile.imwrite("a.ome.tif", np.stack([STAIN, NUCLEI]), metadata=metadata)
    assert main(["a.ome.tif", "--channel", channel]) == 0
    assert np.array_equal(imgclust.imread("a.labels.tif"), imgclust.segment(NUCLEI))
    assert {"mean_0", "mean_1"} <= set(rows("a.regions.csv")[0])
    assert main(["a.ome.tif", "--channel", "Cy5", "--force"]) == 1
    assert "has 0 (GFP), 1 (DAPI)" in capsys.readouterr().err


def test_a_well_is_not_taken_for_a_mark():
    write_plate("D03", "F03")
    for well in "D03", "F03":
        write_image(f"plate/p_{well}_R_s1.tif", STAIN)
    assert main(PLATE) == 0
    assert cells("out/images.csv", "name") == ["p_D03_s1", "p_F03_s1"]


@pytest.mark.parametrize(("marks", "tail"), [(["GFP", "EGFP"], ""), (["ch1", "ch10"], ""), (["w1", "w2"], "t001")])
def test_marks_inside_words_and_inside_each_other(marks, tail):
    Path("plate").mkdir()
    for mark in marks:
        write_image(f"plate/a{mark}{tail}.tif", NUCLEI)
    assert main(["plate", "--channel-files", ",".join(marks)]) == 0
    assert cells("plate/images.csv", "name") == [f"a{tail}"]
