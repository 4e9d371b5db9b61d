"""The axis of a swept parameter."""

from typing import Any

import numpy as np
import xarray as xr

from tutelage._numerics.arrays import Floats
from tutelage._plot.scales import is_geometric
from tutelage._plot.style import literal


def parameter_axis(
    values: xr.DataArray, name: str, set_scale: Any, set_ticks: Any
) -> tuple[Floats, bool]:
    """The places of a parameter's values along an axis, which is made ready for them."""
    labels = values[name].values
    if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
        set_ticks(range(len(labels)), [literal(str(label)[:24]) for label in labels])
        return np.arange(len(labels), dtype=float), False
    set_scale("log" if (is_logarithmic := is_geometric(labels)) else "linear")
    if labels.dtype.kind != "f" and len(labels) <= 12 and not is_logarithmic:
        set_ticks(labels)
    elif is_logarithmic and len(labels) <= 6 and labels.max() < 100 * labels.min():
        set_ticks(
            labels, [f"{label:.3g}" for label in labels]
        )  # There may be only one power of ten.
    return labels.astype(float), is_logarithmic
