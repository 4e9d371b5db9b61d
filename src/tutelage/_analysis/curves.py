"""A result's curves over time, whatever other dimensions it has."""

from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.names import suggest
from tutelage._core.result import derived_attributes
from tutelage._numerics.arrays import Floats


def curves_of(result: xr.Dataset | xr.DataArray, variable: str) -> xr.DataArray:
    """A variable with time as its last dimension. A DataArray stands for itself."""
    if isinstance(result, xr.DataArray):
        result, variable = result.to_dataset(name="curve"), "curve"
    if not isinstance(result, xr.Dataset):
        raise InputError(
            f"Pass a result of solve, simulate or sweep, not a {type(result).__name__}."
        )
    curves = variable_of(result, variable)
    if not curves.sizes["time"]:
        raise InputError("This result has no times left; select a wider range.")
    curves = curves if (np.diff(curves.time) > 0).all() else curves.sortby("time")
    return curves.transpose(..., "time").astype(float, copy=False)


def bounds_of(result: xr.Dataset | xr.DataArray, curves: xr.DataArray) -> Floats | None:
    """The uncertainty that an inexact theory states, with a row for each curve."""
    if not isinstance(result, xr.Dataset) or (name := f"{curves.name}_uncertainty") not in result:
        return None
    bounds = curves_of(result, name).sel(time=curves.time).broadcast_like(curves)
    return np.nan_to_num(bounds.transpose(*curves.dims).values).reshape(-1, curves.sizes["time"])


def per_curve(
    job: str, source: Any, curves: xr.DataArray, arguments: dict[str, Any], **variables: Any
) -> xr.Dataset:
    """A Dataset of arrays whose first axis runs over the curves. A second is the `plateau`."""
    dimensions, shape = curves.dims[:-1], curves.shape[:-1]
    return xr.Dataset(
        {
            name: (
                dimensions + ("plateau",) * (array.ndim - 1),
                array.reshape(shape + array.shape[1:]),
            )
            for name, array in variables.items()
        },
        curves.isel(time=0, drop=True).coords,
        derived_attributes(job, source, arguments),
    )


def variable_of(result: xr.Dataset, name: str) -> xr.DataArray:
    """One of a result's variables over time."""
    known = [str(key) for key, values in result.data_vars.items() if "time" in values.dims]
    if not known:
        raise InputError("This result has no time dimension; pass a result of solve or simulate.")
    if name not in known:
        raise InputError(f"variable = {name!r} is not in this result; {suggest(name, known)}")
    return result[name]
