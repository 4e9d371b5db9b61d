"""Learning curves: the theory's line through the runs' band."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from tutelage._analysis.curves import variable_of
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import digest
from tutelage._plot.labels import SYMBOLS, axis_labels, essence, runs_text
from tutelage._plot.legend import HOLLOW, Drawn, legend_of
from tutelage._plot.scales import ROUNDING_FLOOR, choose_scales
from tutelage._plot.style import COLOURS, finish

_MARKERS = "os^Dv"
_MARKERS_PER_CURVE = 28
_DASHES = ["-", "-.", ":"]  # for when the colours run out


def draw_curves(
    ax: Axes, results: list[xr.Dataset], variable: str, label: str | None, colour: Any
) -> None:
    """Draw a variable of theories and simulations against time."""
    records = [provenance(result) for result in results]
    arrays = [variable_of(result, variable) for result in results]
    seen: list[tuple[str, str]] = []
    legend = legend_of(ax)
    for result, record, array in zip(results, records, arrays, strict=True):
        # A further result of the same problem and job, such as another N, gets its own look.
        identity = digest(str(essence(record["problem"])))
        repeat = seen.count((identity, record["job"]))
        seen.append((identity, record["job"]))
        start = record["problem"].get("start", {"R": 0})
        is_random = "R" not in start or start.get("run")
        if is_random and array.sizes.get("unit", 1) > 1 and "run" in array.dims:
            array = array.isel(run=0)
        if "examples" in result:  # Before the first example a run has nothing to show.
            has_learnt = np.atleast_2d(result.examples.values).max(axis=0) > 0
            array = array.isel(time=has_learnt | (result.time.values == 0))
        entries, times = list(_entries(array, variable)), array.time.values
        text = runs_text(record, len(entries[0][1])) if record["job"] == "simulate" else "theory"
        marker = _MARKERS[repeat % len(_MARKERS)] if record["job"] == "simulate" else ""
        colours: dict[str, dict[str, Any]] = {}
        for number, (entry, curves) in enumerate(entries):
            key = f"{identity} {entry or repeat}"
            turn, place = divmod(_rank(ax, key), len(COLOURS))
            dashes = _DASHES[turn % len(_DASHES)]
            colours.setdefault(entry, {"color": colour or COLOURS[place], "linestyle": dashes})
            style = {**colours[entry], "gid": key}
            if marker:
                _draw_runs(ax, times, curves, {**style, "marker": marker})
                continue
            if variable == "excess":
                _draw_negative(ax, times, curves, style)
                curves = np.where(curves > 0, curves, np.nan)
            if any(np.array_equal(curves, other) for _, other in entries[:number]):
                style["linestyle"] = "--"  # or it would hide that one
            points = (
                _up_to_stops(result, times, curves) if variable == "error" else (times, curves.T)
            )
            ax.plot(*points, linewidth=1.6 if len(curves) == 1 else 0.7, zorder=3, **style)
        is_alone = all(essence(other["problem"]) == essence(record["problem"]) for other in records)
        is_partial = "stopped" in result.attrs
        legend.results.append(Drawn(record, label, is_alone, text, marker, colours, is_partial))
        if marker:
            _mark_divergences(ax, result)
            if variable == "error" and "stopped_at" in result:
                _mark_stops(ax, result, colours[""]["color"])
        elif variable == "error" and "error_uncertainty" in result and array.size == len(times):
            _draw_uncertainty(ax, result, colours[""]["color"])
    legend.draw(ax)
    choose_scales(ax, variable, has_floor="rule" in records[0]["problem"])
    ax.set(**axis_labels(legend.records, variable))
    finish(ax, is_crowded=len(entries) > 2)


def _entries(array: xr.DataArray, variable: str) -> Iterator[tuple[str, Floats]]:
    """For each entry of a variable: its legend text, which decides its colour, and its runs."""
    array = array if "run" in array.dims else array.expand_dims("run")
    array = array.transpose("run", "time", ...)
    indices = [
        index
        for index in np.ndindex(array.shape[2:])
        if not (variable == "Q" and len(index) == 2 and index[0] > index[1])
    ]
    symbol = SYMBOLS.get(variable, variable)
    for index in indices:
        units = [
            int(array[name][i]) + (name != "lag")
            for name, i in zip(array.dims[2:], index, strict=True)
        ]
        if len(indices) == 1:
            entry = ""
        elif len(indices) <= len(COLOURS):
            entry = f"${symbol}_{{{''.join(map(str, units))}}}$"
        else:  # too many to tell apart, so only the diagonal stands out
            off_diagonal = len(units) > 1 and units[-2] != units[-1]
            letters = "akk"[-len(units) :]  # a is an eigenspace.
            entry = "off the diagonal" if off_diagonal else f"${symbol}_{{{letters}}}$"
        yield entry, array.values[:, :, *index]


def _up_to_stops(theory: xr.Dataset, times: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The points of each line, as columns. One that was stopped ends at its stop."""
    if "stopped_at" not in theory:
        return times, errors.T
    stops, is_past = theory.stopped_at.values, times[:, None] > theory.stopped_at.values
    return np.where(is_past, stops, times[:, None]), np.where(is_past, theory.final_error, errors.T)


def _rank(ax: Axes, key: str) -> int:
    """How many other kinds of curve came before this one on these axes."""
    keys = list(dict.fromkeys([*(line.get_gid() for line in ax.lines if line.get_gid()), key]))
    return keys.index(key)


def _draw_negative(ax: Axes, times: Floats, curves: Floats, style: dict[str, Any]) -> None:
    """An excess can be negative, which a logarithmic axis would hide."""
    if (curves < 0).any():
        sizes = np.where(curves < 0, -curves, np.nan).T
        ax.plot(times, sizes, **{**style, "linestyle": ":"})
        _explain_dots(ax, "minus the excess")


def _explain_dots(ax: Axes, text: str) -> None:
    if text not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], ":", color="0.3", label=text)


def _draw_uncertainty(ax: Axes, theory: xr.Dataset, colour: str) -> None:
    """Dotted bounds, wherever they are far enough from the line to be seen."""
    error, bound = theory.error.values.ravel(), theory.error_uncertainty.values.ravel()
    bound = np.where(bound > 0.03 * error + ROUNDING_FLOOR, bound, np.nan)
    if not np.isnan(bound).all():
        edges = np.column_stack([error + bound, np.where(bound < error, error - bound, np.nan)])
        ax.plot(theory.time.values, edges, ":", color=colour, linewidth=0.8)
        _explain_dots(ax, "the theory's uncertainty")


def _draw_runs(ax: Axes, times: Floats, curves: Floats, style: dict[str, Any]) -> None:
    whole = np.asarray(~np.isnan(curves).any(axis=0))
    if len(curves) > 1 and whole.any():
        low, high = np.quantile(curves[:, whole], [0.1, 0.9], axis=0)
        ax.fill_between(times[whole], low, high, color=style["color"], alpha=0.22, linewidth=0)
    every = max(1, len(times) // _MARKERS_PER_CURVE)
    style |= {"markevery": ((whole.sum() - 1) % every, every), "zorder": 4, **HOLLOW}
    width = 0.6 if len(curves) == 1 else 0
    ax.plot(times[whole], curves[:, whole].mean(axis=0), linewidth=width, **style)
    if not whole.all():
        is_inner = whole & np.append(True, whole[:-1]) & np.append(whole[1:], True)
        singly = np.where(is_inner, np.nan, curves[:100])
        ax.plot(times, singly.T, linewidth=0.5, color=style["color"], gid=style["gid"])


def _mark_stops(ax: Axes, result: xr.Dataset, colour: str) -> None:
    text = "where a run stopped"
    label = None if text in ax.get_legend_handles_labels()[1] else text
    ax.plot(result.stopped_at, result.final_error, "|", color=colour, label=label, zorder=5)


def _mark_divergences(ax: Axes, result: xr.Dataset) -> None:
    times = np.atleast_1d(result.get("diverged_at", np.nan))
    if len(lost := times[~np.isnan(times)]):
        collapsed = (result.status == "collapsed").any()
        text = f"{len(lost)} of {len(times)} runs {'were lost' if collapsed else 'diverged'}"
        edge = ax.get_xaxis_transform()
        ax.plot(lost, np.ones(len(lost)), "kx", transform=edge, clip_on=False, label=text)
