"""The public `plot`, which draws each kind of result in its own way."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._plot.branches import draw_bifurcations
from tutelage._plot.curves import draw_curves
from tutelage._plot.figures import panels
from tutelage._plot.grids import draw_grid
from tutelage._plot.planes import draw_metric, draw_portrait
from tutelage._plot.series import draw_statistics, draw_weights
from tutelage._series.model import SeriesModel

_PLANES = {"portrait": draw_portrait, "basins": draw_portrait, "metric_field": draw_metric}
_OVER_TIME = ("solve", "simulate", "drift", "compare")
_WITHOUT_PICTURE = {"fixed_points": "portrait", "fate": "basins", "threshold": "bifurcations"}


def _as_curves(result: Any) -> Any:
    """What `error` returns is drawn like the result that it came from."""
    if isinstance(result, xr.DataArray) and "provenance" in result.attrs and "time" in result.dims:
        curves = result.to_dataset(name="error").assign_attrs(result.attrs)
        return curves if provenance(curves)["job"] in _OVER_TIME else result
    return result


def _job_of(result: xr.Dataset | xr.DataArray | SeriesModel) -> str:
    if isinstance(result, SeriesModel):
        return "SeriesModel"
    return "sweep" if isinstance(result, xr.DataArray) else provenance(result)["job"]


def plot(
    *results: xr.Dataset | xr.DataArray | SeriesModel,
    variable: str | None = None,
    ax: Axes | None = None,
    label: str | None = None,
    hue: str | None = None,
    color: Any = None,
) -> Axes:
    """Draw results, and return the Matplotlib axes.

    - `solve` and `simulate`: a theory as a line, and runs as their mean inside a 10–90% band.
      Results of one problem share a colour, and the legend says how problems differ. Crosses on the
      upper edge mark divergences, and from the first one on the survivors are drawn one by one.
      From a random start each run numbers its units differently, so overlaps show the first run
      only.
    - `portrait`, `basins` and `metric_field`: the plane.
    - `bifurcations`: each branch against the parameter, solid where it is stable.
    - A `SeriesModel`: its weights. Its `compare`: the "autocorrelation" or the "run_lengths".
    - `sweep`, or any array made from one: a map for two parameters, and curves for one. A cell
      without a result is hatched. A map shows the last time and the mean of any runs.

    Args:
        results: Results, or selections from them.
        variable: By default the error, or the main variable of a swept job. "Q" and "R" give a
            curve for each entry, and a bifurcation diagram takes a coordinate such as "norm_1".
        ax: The axes to draw on. The default is a new figure.
        label: Text to put before these results' legend entries, or a map's name for its values.
        hue: A sweep's parameter for each value of which to draw a curve, in place of a map.
        color: For learning curves, a Matplotlib colour in place of the next one.
    """
    if not results:
        raise InputError("There is nothing to plot; pass results of solve or simulate.")
    if not isinstance(label, str | None) or not isinstance(ax, Axes | None):
        raise InputError(
            "plot takes one string as label and one Axes as ax; call it once for each."
        )
    results = tuple(map(_as_curves, results))
    jobs = list(map(_job_of, results))
    if jobs[0] in _WITHOUT_PICTURE:
        raise InputError(
            f"A result of {jobs[0]} has no picture; plot tl.{_WITHOUT_PICTURE[jobs[0]]}(...)."
        )
    if len({job in _OVER_TIME for job in jobs}) > 1:
        raise InputError(
            f"Results of {' and '.join(sorted(set(jobs)))} do not share axes; plot each alone."
        )
    ax = ax or panels()[1][0]
    datasets = [result for result in results if isinstance(result, xr.Dataset)]
    if jobs[0] in _OVER_TIME:
        draw_curves(ax, datasets, variable or "error", label, color)
        return ax
    for job, result in zip(jobs, results, strict=True):
        if isinstance(result, SeriesModel):
            draw_weights(ax, result)
        elif isinstance(result, xr.Dataset) and job == "series_statistics":
            draw_statistics(ax, result, variable)
        elif isinstance(result, xr.Dataset) and job in _PLANES:
            _PLANES[job](ax, result)
        elif isinstance(result, xr.Dataset) and job == "bifurcations":
            draw_bifurcations(ax, result, variable or "error")
        else:
            draw_grid(ax, result, variable, label, hue)
    return ax
