"""The public `save` and `load`, for results and for fitted models."""

import os
from typing import Any

import xarray as xr

from tutelage._core import storage
from tutelage._core.result import provenance
from tutelage._series import record
from tutelage._series.model import SeriesModel


def save(result: xr.Dataset | SeriesModel, path: str | os.PathLike[str]) -> None:
    """Write a result or a model, and any missing folders. If that fails, an older file stays."""
    if isinstance(result, SeriesModel):
        result.save(path)
    else:
        storage.save(result, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the Dataset or the `SeriesModel` that `save` wrote. No code in the file is ever run."""
    result = storage.load(path)
    is_model = provenance(result)["job"] == record.JOB
    return record.from_dataset(SeriesModel, result, path) if is_model else result
