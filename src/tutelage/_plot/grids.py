"""Pictures of sweeps: maps over two parameters, and curves over one."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from tutelage._core.description import setting
from tutelage._core.errors import InputError
from tutelage._core.names import suggest
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats
from tutelage._plot.labels import axis_labels, parameter_label, parameter_symbol
from tutelage._plot.scales import choose_scales, is_geometric, spans_decades
from tutelage._plot.style import COLOURS, cell_edges, finish, hatch, literal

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


def _axis(values: xr.DataArray, name: str, set_scale: Any, set_ticks: Any) -> tuple[Floats, bool]:
    """The places of a parameter's values along an axis, which is made ready for them."""
    labels = values[name].values
    if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
        set_ticks(range(len(labels)), [literal(str(label)[:24]) for label in labels])
        return np.arange(len(labels), dtype=float), False
    set_scale("log" if (is_logarithmic := is_geometric(labels)) else "linear")
    if labels.dtype.kind != "f" and len(labels) <= 12 and not is_logarithmic:
        set_ticks(labels)
    return labels.astype(float), is_logarithmic


def _draw_map(ax: Axes, values: xr.DataArray, status: xr.DataArray, text: str) -> None:
    across, up = map(str, values.dims)
    axes = (across, ax.set_xscale, ax.set_xticks), (up, ax.set_yscale, ax.set_yticks)
    edges = [cell_edges(*_axis(values, *axis)) for axis in axes]
    cells, statuses = values.values.T, status.broadcast_like(values).transpose(up, across).values
    is_number = cells.dtype.kind in "iuf"
    is_lacking = (statuses != "ok") | (~np.isfinite(cells) if is_number else cells == "")
    shown = cells[~is_lacking]
    if len(shown) and is_number and not set(np.unique(shown)) <= {0, 1}:
        # A few extreme cells, as beside a singular line, must not take all the colours.
        low, high = np.quantile(shown, [0.005, 0.995], method="nearest")
        is_wide = spans_decades(shown, 0) and high > max(30 * low, 5 * np.median(shown))
        ends = ["neither", "min", "max", "both"][
            int(shown.min() < low / 2 and is_wide) + 2 * int(shown.max() > high + (high - low) / 2)
        ]
        norm = (LogNorm if is_wide else Normalize)(
            low if ends in ("min", "both") else shown.min(),
            high if ends in ("max", "both") else shown.max(),
        )
        mesh = ax.pcolormesh(
            *edges,
            np.ma.masked_where(is_lacking, cells),
            norm=norm,
            cmap="viridis",
            rasterized=True,
        )
        ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label=text, extend=ends)
    elif len(shown):
        kinds = np.unique(shown)
        colours: Any = COLOURS[: len(kinds)]
        if cells.dtype.kind in "biuf":
            colours = [COLOURS[0] if kind else "0.88" for kind in kinds]
        elif len(kinds) > len(COLOURS):
            colours = colormaps["viridis"].resampled(len(kinds))(range(len(kinds)))
        places = np.ma.masked_where(
            is_lacking, np.searchsorted(kinds, np.where(is_lacking, kinds[0], cells))
        )
        ax.pcolormesh(
            *edges,
            places,
            cmap=ListedColormap(colours),
            vmin=-0.5,
            vmax=len(kinds) - 0.5,
            rasterized=True,
        )
        for kind, colour in zip(kinds, colours, strict=True):
            ax.fill(
                [],
                [],
                color=colour,
                label=literal(kind)
                if isinstance(kind, str)
                else f"{text}: {'yes' if kind else 'no'}",
            )
    reasons = np.where(
        statuses == "ok", np.where(is_number and np.isinf(cells), "infinite", "no value"), statuses
    )
    for number, reason in enumerate(np.unique(reasons[is_lacking])):
        hatch(ax, edges, is_lacking & (reasons == reason), reason, number)
    ax.set(
        xlim=edges[0][[0, -1]],
        ylim=edges[1][[0, -1]],
        xlabel=parameter_label(across),
        ylabel=parameter_label(up),
    )
    if np.allclose(edges[0][[0, -1]], edges[1][[0, -1]], atol=0):
        ax.set_box_aspect(1)
        if ax.get_xscale() == "linear" and values[across].dtype.kind == "f":
            ax.locator_params(nbins=5)
    finish(ax, is_picture=True)


def _draw_lines(ax: Axes, values: xr.DataArray, status: xr.DataArray, label: str | None) -> None:
    """A curve along the last dimension for each value of the one before, if there is one."""
    along, statuses = str(values.dims[-1]), status.broadcast_like(values).transpose(*values.dims)
    x = (
        values.time.values
        if along == "time"
        else _axis(values, along, ax.set_xscale, ax.set_xticks)[0]
    )
    rows = list(zip(values, statuses, strict=True)) if values.ndim > 1 else [(values, statuses)]
    earlier = sum(bool(line.get_gid()) for line in ax.lines)
    for number, (row, own) in enumerate(rows):
        name, words = str(values.dims[0]), [literal(label or "")]
        if values.ndim > 1:
            words.append(setting(parameter_symbol(name), _plain(row[name].item())))
        is_many, troubles = len(rows) > len(COLOURS), sorted(set(own.values) - {"ok"})
        colour = (
            colormaps["viridis"](0.9 * number / len(rows))
            if is_many
            else COLOURS[(earlier + number) % len(COLOURS)]
        )
        is_named = not is_many or number in np.linspace(0, len(rows) - 1, 6).round()
        text = ", ".join(filter(None, words + troubles * (along == "time")))
        is_kept = row.notnull().values | (along != "time")  # Cells may have different times.
        marker = "o" if along != "time" and len(x) <= 40 else ""
        ax.plot(
            x[is_kept],
            row.values[is_kept],
            color=colour,
            marker=marker,
            markersize=3.5,
            label=text * is_named,
            gid="cell",
        )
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
    if "run" in values.dims and values.dtype.kind in "biuf":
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
        _draw_map(ax, values, status, literal(label) if label else text)
        return
    _draw_lines(ax, values.transpose(*[hue] * bool(hue), ...), status, label)
    along = next(name for name in map(str, reversed(values.dims)) if name != hue)
    if along == "time":
        choose_scales(ax, str(values.name), has_floor=False)
    elif values.dtype.kind == "f" and spans_decades(values.values[np.isfinite(values.values)], 30):
        ax.set_yscale("log")
    ax.set(xlabel=parameter_label(along), ylabel=text)
    if along == "time" and isinstance(result, xr.Dataset):
        ax.set_xlabel(axis_labels([provenance(result)], "error")["xlabel"])
    finish(ax)
