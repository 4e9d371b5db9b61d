"""Pictures of sweeps: which values to show, and their curves over one parameter."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes

from tutelage._core.description import setting
from tutelage._core.errors import InputError
from tutelage._core.names import suggest
from tutelage._core.result import provenance
from tutelage._plot.grid_axes import parameter_axis
from tutelage._plot.labels import axis_labels, parameter_label, parameter_symbol
from tutelage._plot.legend import HOLLOW
from tutelage._plot.maps import draw_map
from tutelage._plot.scales import choose_scales, spans_decades
from tutelage._plot.style import COLOURS, finish, literal

_MAIN_VARIABLES = ("outcome", "value", "escape_time", "time_constant", "error")


def _chosen(
    result: xr.Dataset | xr.DataArray, variable: str | None
) -> tuple[xr.DataArray, xr.DataArray, str]:
    """The values, each cell's status, and the values' label."""
    if isinstance(result, xr.DataArray):
        return (
            result,
            xr.DataArray("ok"),
            literal(str(result.attrs.get("long_name") or result.name or "")),
        )
    record, names = provenance(result), [str(name) for name in result.data_vars]
    own = [name for name in names if name not in ("status", "reason")]
    variable = variable or next(
        name for name in (*_MAIN_VARIABLES, *own, "status") if name in names
    )
    if variable not in names:
        raise InputError(
            f"variable = {variable!r} is not in this result; {suggest(variable, names)}"
        )
    text, is_sweep = literal(variable.replace("_", " ")), record["job"] == "sweep"
    if variable == "value" and "parameter" in record["arguments"]:
        text = f"threshold of {parameter_label(record['arguments']['parameter'])}"
    elif variable in ("error", "excess") and record["problem"]:
        text = axis_labels([record], variable)["ylabel"]
    values = result[variable]
    status = result.status if is_sweep and variable != "status" else xr.DataArray("ok")
    if "run" in values.dims and "time" not in values.dims:  # The others' mean would mislead.
        status = status.where((status != "ok") | values.notnull().all("run"), "a run has no value")
    return values, status, text


def _source(result: xr.Dataset | xr.DataArray) -> str:
    """The job that was swept, also behind a result that was derived from the sweep."""
    if not isinstance(result, xr.Dataset):
        return ""
    record = provenance(result)
    job = (record.get("inputs") or [record])[0].get("arguments", {}).get("job")
    return job if isinstance(job, str) else ""


def _draw_lines(
    ax: Axes,
    values: xr.DataArray,
    spread: xr.DataArray,
    status: xr.DataArray,
    label: str | None,
    job: str,
) -> None:
    """A curve along the last dimension for each value of the one before, if there is one.

    Simulations are markers with standard errors, in the colours of theories of the same values.
    """
    along, statuses = str(values.dims[-1]), status.broadcast_like(values).transpose(*values.dims)
    x = (
        values.time.values
        if along == "time"
        else parameter_axis(values, along, ax.set_xscale, ax.set_xticks)[0]
    )
    arrays = values, spread.broadcast_like(values).transpose(*values.dims), statuses
    rows = list(zip(*arrays, strict=True)) if values.ndim > 1 else [arrays]
    drawn = [str(line.get_gid()) for line in ax.lines if line.get_gid()]
    earlier = sum((job == "simulate") == (gid == "simulate") for gid in drawn)
    is_paired, is_many = len(drawn) > earlier, len(rows) > len(COLOURS)
    for number, (row, bars, own) in enumerate(rows):
        name, words = str(values.dims[0]), [literal(label or "")]
        if values.ndim > 1 and not is_paired:
            words.append(setting(parameter_symbol(name), _plain(row[name].item())))
        troubles = sorted(set(own.values) - {"ok"}) * (along == "time")
        is_named = not is_many or number in np.linspace(0, len(rows) - 1, 6).round()
        text = (
            ", ".join(filter(None, words + troubles))
            * is_named
            * (number == 0 or not is_paired or bool(troubles))
        )
        style: dict[str, Any] = {
            "color": COLOURS[(earlier + number) % len(COLOURS)],
            "gid": job or "cell",
        }
        if is_many:
            style["color"] = colormaps["viridis"](0.9 * number / len(rows))
        if job == "simulate":
            style |= {"marker": "o", "linestyle": "", "markevery": max(1, len(x) // 28), **HOLLOW}
        elif along != "time" and len(x) <= 40:
            style |= {"marker": "o", "markersize": 3.5}
        is_kept = row.notnull().values | (along != "time")  # Cells may have different times.
        ax.plot(x[is_kept], row.values[is_kept], label=text, **style)
        if job == "simulate" and along != "time":
            ax.vlines(x, row - bars, row + bars, color=style["color"], linewidth=0.9)
    if is_paired and not label and "theory" not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], color="0.3", label="theory")
        ax.plot([], [], "o", color="0.3", label="mean of the runs", **HOLLOW)
    for trouble in sorted(set(statuses.values.flat) - {"ok"}) if along != "time" else ():
        places = np.broadcast_to(x, statuses.shape)[statuses.values == trouble]
        marker = {"undecided": "d", "invalid": "s"}.get(trouble, "x")
        ax.plot(
            places,
            0 * places + 1,
            f"k{marker}",
            mfc="white",
            transform=ax.get_xaxis_transform(),
            clip_on=False,
            label=trouble,
        )


def _plain(value: Any) -> Any:
    return (
        literal(value)
        if isinstance(value, str)
        else float(f"{value:.3g}")
        if isinstance(value, float)
        else value
    )


def draw_grid(
    ax: Axes,
    result: xr.Dataset | xr.DataArray,
    variable: str | None,
    label: str | None,
    hue: str | None,
) -> None:
    """Draw one variable over its one or two parameters."""
    values, status, text = _chosen(result, variable)
    spread = xr.DataArray(np.nan)
    if "run" in values.dims and values.dtype.kind in "biuf":
        if (runs := values.sizes["run"]) > 1 and "time" not in values.dims:
            spread = values.astype(float).std("run", ddof=1, skipna=False) / runs**0.5
        values = values.mean("run", skipna=False)
    single = [name for name in values.dims if values.sizes[name] == 1]
    if len(single) < values.ndim:
        values = values.squeeze(single)
        status = status.squeeze([name for name in single if name in status.dims])
    names = [str(name) for name in values.dims if name != "time"]
    if len(names) == 2 and "time" in values.dims:
        values, text = values.isel(time=-1), f"{text} at time {float(values.time[-1]):g}"
    own = set(names) - set(status.dims) if status.ndim else set()
    if not 0 < values.ndim <= 2 or own or values.dtype.kind == "c":
        raise InputError(
            f"{values.name} has the dimensions {list(values.dims)}, and a picture takes "
            f"real values "
            "over one or two parameters; select or reduce the others, as in .isel(point=0)."
        )
    if hue is not None and (hue not in names or values.ndim == 1):
        raise InputError(
            f"hue = {hue!r} should be one of two swept parameters; {suggest(hue, names)}"
        )
    numeric = [name for name in names if values[name].dtype.kind in "iuf" and name in values.coords]
    values = values.sortby(numeric)
    status = status.reindex({name: values[name] for name in numeric if name in status.dims})
    if len(names) == 2 and hue is None:
        draw_map(ax, values, status, literal(label) if label else text)
        return
    spread = spread.sel({name: values[name] for name in spread.dims})
    _draw_lines(
        ax, values.transpose(*[hue] * bool(hue), ...), spread, status, label, _source(result)
    )
    along = next(name for name in map(str, reversed(values.dims)) if name != hue)
    if along == "time":
        choose_scales(ax, str(values.name), has_floor=False)
    elif values.dtype.kind == "f" and spans_decades(values.values[np.isfinite(values.values)], 30):
        ax.set_yscale("log")
    ax.set(xlabel=parameter_label(along), ylabel=text)
    if along == "time" and isinstance(result, xr.Dataset):
        ax.set_xlabel(axis_labels([provenance(result)], "error")["xlabel"])
    finish(ax)
