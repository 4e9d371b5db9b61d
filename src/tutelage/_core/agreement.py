"""Whether a stored result is what its job gives now."""

import numpy as np
import xarray as xr

from tutelage._core.result import provenance

_ROUNDING = 1e-6  # the relative difference that another machine's arithmetic may cause
_OTHER_METHODS = 0.02  # the same for another version, whose methods may be less accurate
_FLOOR = 1e-3  # of a variable's largest value. Smaller entries are compared as if of this size.
_ANSWERS = ("error", "value")


def disagreement(stored: xr.Dataset, fresh: xr.Dataset) -> str | None:
    """A variable that differs where both have it, in words. Either may have more than the other."""
    is_older = (
        provenance(stored)["versions"]["tutelage"] != provenance(fresh)["versions"]["tutelage"]
    )
    names = [name for name in fresh.data_vars if name in stored and name != "reason"]
    if is_older:  # Where a flow is left, and the like, depends on the method.
        names = [name for name in names if name in _ANSWERS] or names
    for name in names:
        old, new = _shared(stored[name], fresh[name])
        if {old.dtype.kind, new.dtype.kind} & set("OUT"):
            is_same = old.astype(str) == new.astype(str)
        else:
            share = _OTHER_METHODS if is_older else _ROUNDING
            old, new = old * 1.0, new * 1.0
            floor = share * _FLOOR * np.abs(new[np.isfinite(new)]).max(initial=0)
            if is_older and (bound := f"{name}_uncertainty") in stored:
                floor += float(stored[bound].fillna(0).max())
            is_same = np.isclose(old, new, share, floor, equal_nan=True)
        if not is_same.all():
            return f"{name} is {old[~is_same][0]} there and {new[~is_same][0]} now"
    return None


def _shared(stored: xr.DataArray, fresh: xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    """The entries of both. The stored ones may be a selection, or padded as in a sweep."""
    try:
        fresh = fresh.sel({d: stored[d] for d in fresh.indexes if d not in stored.dims})
    except KeyError:  # It has been summed up over a dimension.
        return np.empty(0), np.empty(0)
    lengths = {
        dimension: slice(min(size, stored.sizes.get(dimension, 1)))
        for dimension, size in fresh.sizes.items()
        if dimension not in fresh.indexes
    }
    pair = (x.reset_coords(drop=True).isel(lengths, missing_dims="ignore") for x in (stored, fresh))
    old, new = xr.broadcast(*xr.align(*pair, join="inner"))
    return old.values.ravel(), new.transpose(*old.dims).values.ravel()
