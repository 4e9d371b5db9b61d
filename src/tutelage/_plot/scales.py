"""The choice between linear and logarithmic axes."""

import numpy as np
from matplotlib.axes import Axes

ROUNDING_FLOOR = 1e-12  # A committee's error below this is mostly rounding.
_LEAST_EXCESS = 1e-16


def choose_scales(ax: Axes, variable: str, has_floor: bool) -> None:
    """Use logarithms where the curves, which are the lines that have a group id, span decades.

    `has_floor` says that errors come from overlaps, which cannot resolve tiny ones.
    """
    data = [np.asarray(line.get_xydata()) for line in ax.lines if line.get_gid()]
    points = np.concatenate([np.empty((0, 2)), *data])
    times, values = points[(points[:, 0] > 0) & ~np.isnan(points[:, 1])].T
    if not len(times):
        return
    distinct, positive = np.unique(times), values[values > 0]
    if distinct[-1] > 100 * distinct[0] and np.median(distinct) < distinct[-1] / 5:
        ax.set_xscale("log", nonpositive="mask")
    if variable == "excess" and len(positive):
        ax.set_yscale("log", nonpositive="clip")
        # An exponential fall would squeeze all else into the top edge. A fall like 1/t stays whole.
        floor = min(_LEAST_EXCESS, 0.01 / distinct[-1])
        if positive.min() < floor < positive.max():
            ax.set_ylim(floor, 3 * positive.max())
    elif variable.endswith("error"):
        if len(positive) and positive.max() > 10 * positive.min():
            ax.set_yscale("log", nonpositive="clip")
            # Rounding shows as errors that stop falling, or reach 0.
            is_rounding = values.min() < ROUNDING_FLOOR / 10 and times[values.argmin()] < 1e10
            if has_floor and is_rounding and positive.max() > 100 * ROUNDING_FLOOR:
                ax.set_ylim(ROUNDING_FLOOR, 3 * positive.max())
    elif np.abs(values).max() > 300:  # norms that grow without bound
        if len(positive) == len(values):
            ax.set_yscale("log", nonpositive="mask")
        else:
            ax.set_yscale("asinh", linear_width=1)  # which has no kink, unlike symlog
            ax.set_ylim(bottom=min(1.5 * values.min(), 0) - 0.3)


def spans_decades(values: np.ndarray, ratio: float) -> bool:
    """Whether the values are positive, and the greatest is more than `ratio` times the least."""
    return bool(len(values) and values.min() > 0 and values.max() > ratio * values.min())


def is_geometric(values: np.ndarray) -> bool:
    """Whether sorted values are spread more evenly on a logarithmic axis."""
    if len(values) < 3 or not spans_decades(values, 8):
        return False
    plain, logarithmic = (np.diff(x) / np.ptp(x) for x in (values, np.log(values)))
    return bool(logarithmic.std() < plain.std())
