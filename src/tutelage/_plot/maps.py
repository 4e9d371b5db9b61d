"""A sweep's values over two parameters, as colours."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from tutelage._plot.grid_axes import parameter_axis
from tutelage._plot.labels import parameter_label
from tutelage._plot.scales import spans_decades
from tutelage._plot.style import COLOURS, cell_edges, finish, hatch, literal, paint


def draw_map(ax: Axes, values: xr.DataArray, status: xr.DataArray, text: str) -> None:
    across, up = map(str, values.dims)
    axes = (across, ax.set_xscale, ax.set_xticks), (up, ax.set_yscale, ax.set_yticks)
    edges = [cell_edges(*parameter_axis(values, *axis)) for axis in axes]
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
        paint(ax, edges, places, colours)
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
