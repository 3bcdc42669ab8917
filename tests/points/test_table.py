import io

import numpy as np
import pytest

from imgclust.points.columns import coordinate_columns, read_points
from imgclust.points.table import read_table, write_table

CLEAN = "name,x,y\nÅsa,1.5,-2\nBo,0.25,4e1\nCy,3,7.75\n"
POINTS = [[1.5, -2], [0.25, 40], [3, 7.75]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def points_of(data, header=None):
    table = read_table(data.encode() if isinstance(data, str) else data, header)
    return read_points(table, coordinate_columns(table, None)).tolist()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.partition("\n")[2],
        CLEAN.replace("y\n", "y\n,mm,mm\n"),
        "Survey\n" + CLEAN.replace("y\n", "y\n\nName,X,Y\nName,X,Y\n,(µm),\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "  "),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("Bo", '"Bo, ""B""\njunior"'),
        CLEAN.partition("\n")[2],
        "Survey of 2024\n" + CLEAN.partition("\n")[2],
        "Survey, spring\nExported,2024\n\n" + CLEAN,
        "Survey;;\n" + GERMAN,
        ",x,y,label\n0,1.5,-2,1\n1,0.25,40,1\n2,3,7.75,2\n",
        "x;y;day\n1,5;-2;01.02.2024\n0,25;40;02.02.2024\n3;7,75;03.02.2024\n",
        CLEAN.replace("Bo", "B\0o"),
        "n,x,y\n1,1.5,-2\n2,0.25,40\n3,3,7.75\n",
        ",x,y\n0,1.5,-2\n1,0.25,40\n2,3,7.75\n",
        '"x" "y"\n"1" 1.5 -2\n"2" 0.25 40\n"3" 3 7.75\n',
        "Field notes\n1.5 -2\n0.25 40\n3 7.75\n",
        "Länge, mm;Breite, mm\n1,5;-2,0\n0,25;40,0\n3,0;7,75\n",
        "a, mm\tb, mm\n1,5\t-2,0\n0,25\t40,0\n3,0\t7,75\n",
        "tags,x,y\na;1,1.5,-2\nb;2,0.25,40\nc;3,3,7.75\n",
        "sample_id,x,y,day\n71,1.5,-2,2024-01-02\n5,0.25,40,2024-01-03\n9,3,7.75,2024-02-02\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_points(data):
    assert points_of(data) == POINTS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.replace("0.25", "O.25"), r"row 3, column 2 \(x\): 'O.25'"),
        (CLEAN.replace("1.5", "abc"), r"row 2, column 2 \(x\): 'abc'"),
        ("Title\n\n" + CLEAN.replace("7.75", ""), r"row 6, column 3 \(y\): an empty cell"),
        (CLEAN.replace("7.75", "NaN"), "row 4, column 3"),
        ("1,abc\n2,3\n4,5\n", "row 1 is not all numbers"),
        ("1,\n2,3\n4,5\n", "row 1"),
        ("x,y\n1,\n2,3\n4,5\n", "row 2, column 2"),
        ("x,y\n1,5%\n2,7%\n", "row 2, column 2"),
        ("x;y\n1,5;1.234\n2,5;2.125\n", "row 2, column 2 .* ambiguous"),
        ("x;y\n1;1.234\n2;900\n", "row 2, column 2 .* ambiguous"),
        ("x\ty\n1\t1.234\n2\t900\n", "row 2, column 2 .* ambiguous"),
        ("x;y\n1;1,5\n2;2.125\n3;4\n", "row 3, column 2 .* ambiguous"),
        ("x;y\n1,5;2,5\n2.5;4\n", "row 3, column 1 .* both decimal points and commas"),
        ("x\ty\n1\t1,234\n2\t900\n", "row 2, column 2 .* ambiguous"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells"),
        ("left,right\nx,y\n1,2\n3,4\n", "rows 1 and 2 both"),
        ("x,y\nn/a,n/a\n1,2\n3,4\n", "row 2, column 1"),
        ("0,1\n0.5,2.5\n1.5,3.5\n", "header of numbers"),
        (CLEAN + "Total,4.75,45.75\n", "row 5, column 1 .* summary row"),
        (CLEAN.replace("Bo", '"Bo'), "row 3 has a stray quotation mark"),
        ("x\n1,5\n2,5\n3,25\n", "one column of decimal commas"),
        ("x (mm) y (mm)\n1 2\n3 5\n", "4 names for 2 columns"),
        ("name,2019,2020\na,1,5\nb,7,4\n", "header of numbers"),
        ("name,450,520,600\na,1.5,5,2.2\nb,7.1,4.2,1.1\n", "header of numbers"),
        ("x,y\n", "no numbers"),
        ("", "empty"),
        (bytes(range(256)) * 4, "not a CSV"),
    ],
)
def test_bad_or_ambiguous_tables_name_the_place(data, message):
    with pytest.raises(ValueError, match=message):
        points_of(data)


@pytest.mark.parametrize(
    "data",
    [
        "x;y\n1\u00a0234,5;2\n3;12 000\n",
        "x;y\n1'234.5;2\n3;12'000\n",
        "x;y\n1.234,5;2\n3;12.000\n",
        "x\ty\n1234,5\t2\n3\t12.000\n",
        'x,y\n"1,234.5",2\n3,"12,000"\n',
    ],
)
def test_thousands_may_be_grouped(data):
    assert points_of(data) == [[1234.5, 2], [3, 12000]]


@pytest.mark.parametrize("data", ["x,y\n1.292,1\n3,2\n", "x;y\n1,292;1\n3;2\n", "x\ty\n1.292\t1\n3.000\t2\n"])
def test_three_decimals_are_not_thousands(data):
    assert points_of(data) == [[1.292, 1], [3, 2]]


@pytest.mark.parametrize("data", ["# x y\n1 2.5\n7 3.5\n", "# x y\n1 2.5 \n7 3.5 \n", "x\ty\na\t1\t2.5\nb\t7\t3.5\n"])
def test_names_stand_over_their_columns(data):
    table = read_table(data.encode())
    assert list(table.columns[table.names.index("x")]) == ["1", "7"]


def test_a_first_column_of_counts_is_a_coordinate():
    assert points_of("n,y\n10,2\n300,4\n7,5\n") == [[10, 2], [300, 4], [7, 5]]


def test_header_can_be_given():
    assert points_of("Title\n0,1\n5,6\n", header=2) == [[5, 6]]
    assert points_of("x\n1,5\n2\n3,25\n", header=1) == [[1.5], [2], [3.25]]
    assert points_of("0,1\n0.5,2.5\n", header=1) == [[0.5, 2.5]]
    assert points_of("0,1\n0.5,2.5\n", header=0) == [[0, 1], [0.5, 2.5]]


def test_rows_of_names_below_a_given_header_are_kept_apart_and_written_back():
    table = read_table(b"ID,A,B\nSpot,left,right\n7,1,2\n9,3,4\n", header=1)
    assert read_points(table, coordinate_columns(table, None)).tolist() == [[1, 2], [3, 4]]
    write_table(file := io.BytesIO(), table, {"cluster": ["0", "1"]}, tabs=False)
    assert file.getvalue().decode().split() == ["ID,A,B,cluster", "Spot,left,right,", "7,1,2,0", "9,3,4,1"]


def test_arrays_are_read_but_never_unpickled():
    def saved(array):
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    assert points_of(saved(np.float32(POINTS))) == POINTS
    assert points_of(saved(np.arange(2))) == [[0], [1]]
    with pytest.raises(ValueError, match="pickle"):
        points_of(saved(np.array([{}])))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_writing_keeps_the_cells_and_the_old_cluster_column(encoding):
    table = read_table("name;x;cluster\nÅsa;01,50;a\n 007 ;2;b\n".encode(encoding))
    write_table(file := io.BytesIO(), table, {"cluster": ["0", "-1"]}, tabs=False)
    assert file.getvalue().decode(encoding) == "name;x;cluster;cluster_2\r\nÅsa;01,50;a;0\r\n 007 ;2;b;-1\r\n"
