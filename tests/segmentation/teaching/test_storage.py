import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import imgclust
from imgclust.segmentation.teaching import storage
from tests.segmentation.teaching.wells import dice, well

FROZEN = Path(__file__).with_name("version1.npz")  # never written again: every release must open it


def rewritten(folder, header=(), **arrays):
    with np.load(FROZEN) as file:
        arrays = {**file, "header": json.dumps(json.loads(file["header"].item()) | dict(header)), **arrays}
    np.savez(folder / "changed.npz", **arrays)
    return folder / "changed.npz"


def test_a_saved_model_comes_back_the_same(model, tmp_path):
    model.save(tmp_path / "cells.model")
    again = imgclust.load_model(str(tmp_path / "cells.model"))
    np.testing.assert_equal(again.rule, model.rule)
    again.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "cells.model").read_bytes()
    assert len(list(tmp_path.iterdir())) == 2


def test_version_1_opens():
    model, (image, classes, _) = imgclust.load_model(FROZEN), well(seed=1)
    setting = model.rule.setting
    assert (model.classes, setting.names, setting.pixel) == ((1, 2, 3), ("DAPI",), 0.0005)
    assert dice(model.classify(image * 2), classes) > 0.85


def test_a_failed_save_keeps_the_older_file(model, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "cells.npz").write_bytes(b"older")
    monkeypatch.setattr(storage.npy, "write_array", full)
    with pytest.raises(OSError, match=r"cells\.npz"):
        model.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"older"]


def test_a_newer_model_is_named_as_such(tmp_path):
    with pytest.raises(ValueError, match=r"changed\.npz: .*version 2; it needs a newer imgclust"):
        imgclust.load_model(rewritten(tmp_path, {"version": 2}))


def test_other_files_are_not_models(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=1)
    for path in tmp_path / "arrays.npz", rewritten(tmp_path, {"format": "other"}), __file__:
        with pytest.raises(ValueError, match="not a model file"):
            imgclust.load_model(path)


@pytest.mark.parametrize(
    "header, arrays",
    [
        ({"sheets": 10**9}, {}),
        ({"sheets": 0}, {}),
        ({"zoom": 0}, {}),
        ({"version": "1"}, {}),
        ({"classes": [1, 2]}, {}),
        ({}, {"gain": np.array([print], object)}),
        ({}, {"gain": np.array([np.nan])}),
        ({}, {"mixing": np.ones((2, 3))}),
        ({}, {"ranks": np.ones(0)}),
        ({}, {"ground": np.array([3])}),
        ({}, {"values_0": np.ones((2, 2, 1))}),
    ],
)
def test_fields_out_of_range_are_damage(tmp_path, header, arrays):
    with pytest.raises(ValueError, match="damaged"):
        imgclust.load_model(rewritten(tmp_path, header, **arrays))


def test_a_cut_or_changed_file_is_refused_or_unharmed():
    data, random = FROZEN.read_bytes(), np.random.default_rng(0)
    whole = storage.read_lessons(io.BytesIO(data))
    for at in [*random.integers(len(data), size=60), *range(len(data) - 200, len(data), 3)]:
        with pytest.raises(ValueError):
            storage.read_lessons(io.BytesIO(data[:at]))
        try:
            found = storage.read_lessons(io.BytesIO(data[:at] + bytes([data[at] ^ 0x14]) + data[at + 1 :]))
        except ValueError:
            continue
        np.testing.assert_equal(found, whole)


def test_sizes_are_checked_before_anything_is_allocated(tmp_path, monkeypatch):
    with zipfile.ZipFile(FROZEN) as source, zipfile.ZipFile(tmp_path / "huge.npz", "w") as target:
        for name in source.namelist():
            with target.open(name, "w") as member:
                if name != "values_0.npy":
                    member.write(source.read(name))
                    continue
                header = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**7, 1)}
                np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="damaged"):
        imgclust.load_model(tmp_path / "huge.npz")
    monkeypatch.setattr(storage, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to over"):
        imgclust.load_model(FROZEN)
