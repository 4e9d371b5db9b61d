"""Learning curves: the theory's line through the runs' band."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from tutelage._analysis.compare import variable_of
from tutelage._committee.captions import error_label, rule_text, setting
from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import digest
from tutelage._plot.style import COLOURS, PANEL_SIZE, finish, literal

_SYMBOLS = {"Q": "Q", "R": "R", "output_weights": "v"}
_AXIS_LABELS = {
    "Q": "student overlaps $Q_{kj}$",
    "R": "teacher–student overlaps $R_{km}$",
    "output_weights": "output weights $v_k$",
}
_MARKERS = "os^Dv"
_MARKERS_PER_CURVE = 28
_ROUNDING_FLOOR = 1e-12  # An error below this is mostly rounding.


def plot(
    *results: xr.Dataset,
    variable: str = "error",
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Draw results against time: a theory as a line, runs as their mean inside a 10–90% band.

    Results of one problem share a colour, and the legend says how problems differ. Crosses on the
    upper edge mark divergences. From the first one on, the surviving runs are drawn one by one.

    Args:
        results: Results of `solve` and `simulate`, or selections from them.
        variable: "error", or "Q", "R" or "output_weights" for a curve of each entry.
        ax: The axes to draw on. The default is a new figure.
        label: Text to put before these results' legend entries.
    """
    if not results:
        raise InputError("There is nothing to plot; pass results of solve or simulate.")
    records = [provenance(result) for result in results]
    arrays = [variable_of(result, variable) for result in results]
    if ax is None:
        from matplotlib import pyplot  # Chooses a display, which the command line never needs.

        ax = pyplot.subplots(figsize=PANEL_SIZE, layout="constrained")[1]
    problems, simulations = [record["problem"] for record in records], 0
    for result, record, array, name in zip(results, records, arrays, _names(problems), strict=True):
        prefix = "".join(f"{literal(text)}: " for text in (label, name) if text)
        identity, is_theory = digest(str(record["problem"])), record["job"] != "simulate"
        for entry, curves in _entries(array, variable):
            colour = _colour(ax, key := f"{identity} {entry}")
            style: dict[str, Any] = {"color": colour, "gid": key}
            if is_theory:
                text = f"{prefix}theory"
                _draw_theory(ax, array.time.values, curves, style, "" if entry else text)
                if variable == "error" and "error_uncertainty" in result and len(curves) == 1:
                    _draw_uncertainty(ax, result, colour, f"{prefix}its uncertainty")
            else:
                text = prefix + _runs_text(record, curves)
                style["marker"] = _MARKERS[simulations % len(_MARKERS)]
                _draw_runs(ax, array.time.values, curves, style, "" if entry else text)
            if entry and prefix + entry not in ax.get_legend_handles_labels()[1]:
                ax.plot([], [], color=colour, label=prefix + entry)
        if not is_theory:
            simulations += len({str(problem) for problem in problems}) == 1
            _mark_divergences(ax, result)
    _label_axes(ax, problems, variable)
    return ax


def _names(problems: list[dict[str, Any]]) -> list[str]:
    """For each problem, the parameters in which it differs from the others."""
    flat = [
        {
            (table, key): value
            for table, part in problem.items()
            for key, value in (part.items() if isinstance(part, dict) else [(table, part)])
            if key != "code"
        }
        for problem in problems
    ]
    shared = [key for key in flat[0] if all(key in other for other in flat)]
    differing = [key for key in shared if any(other[key] != flat[0][key] for other in flat)]
    if ("rule", "name") in differing:
        return [rule_text(problem).partition(",")[0] for problem in problems]
    names = [
        f"{table}.{key}" if table in ("teacher", "student") else key for table, key in differing
    ]
    return [
        ", ".join(setting(name, own[key]) for name, key in zip(names[:2], differing, strict=False))
        for own in flat
    ]


def _entries(array: xr.DataArray, variable: str) -> Iterator[tuple[str, Floats]]:
    """For each entry of a variable: its legend text, which decides its colour, and its runs."""
    array = (array if "run" in array.dims else array.expand_dims("run")).transpose(
        "run", "time", ...
    )
    own = array.dims[2:]
    indices = [
        index
        for index in np.ndindex(array.shape[2:])
        if not (variable == "Q" and len(index) == 2 and index[0] > index[1])
    ]
    for index in indices:
        units = [int(array[name][i]) + 1 for name, i in zip(own, index, strict=True)]
        symbol = _SYMBOLS.get(variable, variable)
        if len(indices) == 1:
            entry = ""
        elif len(indices) <= len(COLOURS):
            entry = f"${symbol}_{{{''.join(map(str, units))}}}$"
        else:  # too many to tell apart, so only the diagonal stands out
            off_diagonal = len(units) == 2 and units[0] != units[1]
            entry = "off the diagonal" if off_diagonal else f"${symbol}_{{{'k' * len(units)}}}$"
        yield entry, array.values[:, :, *index]


def _colour(ax: Axes, key: str) -> str:
    """The colour that this key has on these axes, or the next one."""
    keys = list(dict.fromkeys([*(line.get_gid() for line in ax.lines if line.get_gid()), key]))
    return COLOURS[keys.index(key) % len(COLOURS)]


def _draw_theory(ax: Axes, times: Floats, curves: Floats, style: dict[str, Any], text: str) -> None:
    width = 1.6 if len(curves) == 1 else 0.7
    ax.plot(times, curves.T, linewidth=width, zorder=3, **style)[0].set_label(text)


def _draw_uncertainty(ax: Axes, theory: xr.Dataset, colour: str, text: str) -> None:
    """Dotted bounds, wherever they are far enough from the line to be seen."""
    error, bound = theory.error.values.ravel(), theory.error_uncertainty.values.ravel()
    bound = np.where(bound > 0.03 * error + _ROUNDING_FLOOR, bound, np.nan)
    if not np.isnan(bound).all():
        edges = np.column_stack([error + bound, np.where(bound < error, error - bound, np.nan)])
        lines = ax.plot(theory.time.values, edges, ":", color=colour, linewidth=0.8)
        lines[0].set_label(text)


def _runs_text(record: dict[str, Any], curves: Floats) -> str:
    size = record["arguments"]["size"]
    exponent = round(np.log10(size))
    text = f"$N = 10^{{{exponent}}}$" if size == 10**exponent > 1000 else f"$N = {size}$"
    return (
        f"{text}, one run" if len(curves) == 1 else f"{text}, {len(curves)} runs: mean and 10–90%"
    )


def _draw_runs(ax: Axes, times: Floats, curves: Floats, style: dict[str, Any], text: str) -> None:
    whole = ~np.isnan(curves).any(axis=0)
    if len(curves) > 1 and whole.any():
        low, high = np.quantile(curves[:, whole], [0.1, 0.9], axis=0)
        ax.fill_between(times[whole], low, high, color=style["color"], alpha=0.22, linewidth=0)
    every = max(1, len(times) // _MARKERS_PER_CURVE)
    ax.plot(
        times[whole],
        curves[:, whole].mean(axis=0),
        linewidth=0.6 if len(curves) == 1 else 0,
        markevery=((whole.sum() - 1) % every, every),
        markersize=4,
        markerfacecolor="white",
        markeredgewidth=0.9,
        zorder=4,
        label=text,
        **style,
    )
    if not whole.all():
        since = max(whole.sum() - 1, 0)
        ax.plot(times[since:], curves[:100, since:].T, color=style["color"], linewidth=0.5)


def _mark_divergences(ax: Axes, result: xr.Dataset) -> None:
    times = np.atleast_1d(result.get("diverged_at", np.nan))
    if len(lost := times[~np.isnan(times)]):
        text = f"{len(lost)} of {len(times)} runs diverged"
        edge = ax.get_xaxis_transform()
        ax.plot(lost, np.ones(len(lost)), "kx", transform=edge, clip_on=False, label=text)


def _label_axes(ax: Axes, problems: list[dict[str, Any]], variable: str) -> None:
    data = [np.asarray(line.get_xydata()) for line in ax.lines if line.get_gid()]
    times, values = np.concatenate([np.empty((0, 2)), *data]).T
    later, positive = times[times > 0], values[(times > 0) & (values > 0)]
    if len(later) and later.max() > 100 * later.min() and np.median(later) < later.max() / 5:
        ax.set_xscale("log", nonpositive="mask")
    if variable == "error" and len(positive) and positive.max() > 10 * positive.min():
        ax.set_yscale("log", nonpositive="clip")
        # A slow, smooth fall through the floor is real: the perceptron's theory resolves it.
        lowest = values[times > 0].min()
        if lowest < _ROUNDING_FLOOR / 10 < positive.max() / 1e3 and np.ptp(np.log(later)) < 25:
            ax.set_ylim(_ROUNDING_FLOOR, 3 * positive.max())
    elif len(positive) and np.abs(values).max() > 300:  # norms that grow without bound
        if len(positive) == len(later):
            ax.set_yscale("log", nonpositive="mask")
        else:
            ax.set_yscale("symlog", linthresh=1)
    ax.set_xlabel(r"time $\alpha$ = examples / $N$")
    labels = {error_label(problem) for problem in problems}
    error = labels.pop() if len(labels) == 1 else r"error $\varepsilon$"
    ax.set_ylabel(error if variable == "error" else _AXIS_LABELS.get(variable, literal(variable)))
    finish(ax)
