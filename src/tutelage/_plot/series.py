"""Pictures of a model that was fitted to a series."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tutelage._core.errors import InputError
from tutelage._core.names import suggest
from tutelage._plot.legend import HOLLOW
from tutelage._plot.style import COLOURS, finish, literal
from tutelage._series.model import SeriesModel

_VARIABLES = ("autocorrelation", "run_lengths")


def _finish(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5]))
    finish(ax)


def draw_weights(ax: Axes, model: SeriesModel) -> None:
    """The bias at lag 0 and the weights, with 95% intervals where they have any."""
    values, errors = model.coefficients().to_numpy().T[:2]
    errors = np.where(np.isfinite(errors), 1.96 * errors, np.nan)
    ax.axhline(0, color="0.6", linewidth=0.8)
    for own, marker, colour, text in [
        (slice(1, None), "o", 0, "weights"),
        (slice(1), "s", 1, "bias"),
    ]:
        if len(lags := np.arange(len(values))[own]):
            ax.errorbar(
                lags,
                values[own],
                errors[own],
                fmt=marker,
                color=COLOURS[colour],
                markersize=4,
                label=text,
            )
    ax.set_xlim(-0.6, max(len(values), 2) - 0.4)
    _finish(ax, "lag", "estimate and 95% interval")


def draw_statistics(ax: Axes, result: xr.Dataset, variable: str | None) -> None:
    """The model as lines, and the data as markers."""
    if (variable := variable or _VARIABLES[0]) not in _VARIABLES:
        raise InputError(f"variable = {variable!r} has no picture; {suggest(variable, _VARIABLES)}")
    if variable == "autocorrelation":
        data, model = result.autocorrelation.values
        ax.axhline(0, color="0.6", linewidth=0.8)
        ax.plot(result.lag, model, color=COLOURS[0], label="model")
        ax.plot(result.lag, data, "o", color=COLOURS[0], label="data", **HOLLOW)
        _finish(ax, "lag", "autocorrelation")
        return
    seen = result.run_lengths.where(result.run_lengths > 0)
    for label, colour, marker in zip(result.label.values, COLOURS, "os", strict=False):
        (data, model), text = seen.sel(label=label).values, literal(label[:24])
        ax.plot(result.length, model, color=colour, label=f"{text}: model")
        ax.plot(result.length, data, marker, color=colour, label=f"{text}: data", **HOLLOW)
    ax.set_yscale("log")
    ax.set_ylim(max(ax.get_ylim()[0], np.nanmin([*seen.values[0].flat, 1]) / 30), 1.5)
    _finish(ax, "length of a run", "share of runs")
