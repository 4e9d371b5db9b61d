"""Saving and loading."""

import os

import h5py
import numpy as np
import pytest
import xarray as xr
from problems import perceptron

import tutelage as tl

PROBLEM = perceptron(tl.rules.Rosenblatt())


def test_results_load_as_they_were_saved(tmp_path, theory, runs):
    for result in (theory, runs, runs.sel(run=3), tl.drift(PROBLEM), tl.compare(theory, runs)):
        tl.save(result, tmp_path / "new" / "result.nc")
        xr.testing.assert_identical(tl.load(tmp_path / "new" / "result.nc"), result)
    assert os.listdir(tmp_path / "new") == ["result.nc"]  # noqa: PTH208


def test_a_failed_save_keeps_the_older_file(tmp_path, theory, runs, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    tl.save(theory, tmp_path / "result.nc")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tl.save(runs, tmp_path / "result.nc")
    xr.testing.assert_identical(tl.load(tmp_path / "result.nc"), theory)
    assert len(list(tmp_path.iterdir())) == 1


def test_unusable_files_are_named_as_such(tmp_path, theory):
    path = tmp_path / "result.nc"
    with pytest.raises(tl.InputError, match="no file"):
        tl.load(path)
    tl.save(theory.assign_attrs(format_version=2), path)
    with pytest.raises(tl.InputError, match=r"format 2.*upgrade"):
        tl.load(path)
    tl.save(theory, path)
    whole = path.read_bytes()
    one_wrong_number = whole.replace(theory.error.values[40].tobytes(), np.float64(0.1).tobytes())
    for content in (b"", b"text", whole[: len(whole) // 2], one_wrong_number):
        path.write_bytes(content)
        with pytest.raises(tl.InputError, match="damaged"):
            tl.load(path)


def test_what_netcdf_lacks_is_stored_in_plain_form_and_comes_back(tmp_path):
    points = tl.fixed_points(perceptron(tl.rules.ARHebb(6, 0.015)))
    assert points.eigenvalues.imag.any()
    points["a/b"], points["a_b"] = points.error.assign_attrs(checked=True), complex(1, np.inf)
    points.attrs |= {"checked": False, "nothing": None, "tags": ["x", 1], "seed": 2**70}
    tl.save(points, path := tmp_path / "points.nc")
    assert tl.load(path).identical(points)
    assert tl.load(path).checked is False
    with h5py.File(path) as file:
        assert not any(variable.dtype.kind in "cV" for variable in file.values())
    with pytest.raises(tl.InputError, match="attribute 'when' is a type"):
        tl.save(points.assign_attrs(when=int), path)
