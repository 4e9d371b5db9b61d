"""Pictures of a flow's plane: portraits, basins and the metric."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle

from tutelage._analysis.portrait import DIVERGES, UNDECIDED
from tutelage._numerics.arrays import Floats
from tutelage._plot.labels import parameter_label
from tutelage._plot.style import COLOURS, cell_edges, finish, hatch, paint

_ARROWS = 15
_POINTS: dict[str, dict[str, Any]] = {
    "attractor": {"marker": "o", "markerfacecolor": "black"},
    "saddle": {"marker": "X", "markerfacecolor": "white", "markersize": 8},
    "repeller": {"marker": "o", "markerfacecolor": "white"},
}


def _frame(ax: Axes, names: list[str], limits: Floats) -> None:
    is_logarithmic = names[1] == "norm"
    ax.set_yscale("log" if is_logarithmic else "linear")
    ax.set(
        xlim=limits[:, 0],
        ylim=limits[:, 1],
        xlabel=parameter_label(names[0]),
        ylabel=parameter_label(names[1]),
    )
    if not is_logarithmic:
        ax.set_box_aspect(1)
        ax.locator_params(nbins=5)
    finish(ax, is_picture=True)


def _draw_basins(ax: Axes, result: xr.Dataset, edges: list[Floats]) -> None:
    basin = result.basin.values
    numbers = [number for number in np.unique(basin) if number != UNDECIDED]
    tints = [
        0.75 + 0.25 * np.array(to_rgb(COLOURS[place % len(COLOURS)]))
        for place in range(len(numbers))
    ]
    places = np.ma.masked_where(basin == UNDECIDED, np.searchsorted(numbers, basin))
    if numbers:
        paint(ax, edges, places, tints)
    for number, tint in zip(numbers, tints, strict=True):
        text = (
            "diverges" if number == DIVERGES else f"ends at error {float(result.error[number]):.3g}"
        )
        ax.fill([], [], color=tuple(tint), label=text)
    hatch(ax, edges, basin == UNDECIDED, "undecided")


def _draw_arrows(ax: Axes, result: xr.Dataset, names: list[str]) -> None:
    """Arrows of one length, since speeds differ by many decades."""
    chosen = np.unique(((np.arange(_ARROWS) + 0.5) / _ARROWS * result.sizes[names[0]]).astype(int))
    velocity = result.velocity.isel(dict.fromkeys(names, chosen))
    x, y = np.meshgrid(velocity[names[0]], velocity[names[1]])
    (left, bottom), (right, top) = result.limits.values
    across = velocity.values[..., 0] / (right - left)
    up = velocity.values[..., 1] / (
        y * np.log(top / bottom) if names[1] == "norm" else top - bottom
    )
    size = np.hypot(across, up) + 1e-300
    # As a tiny move in the data, so that the direction is right for any shape of the axes.
    u = 1e-4 * across / size * (right - left)
    v = 1e-4 * up / size * (y * np.log(top / bottom) if names[1] == "norm" else top - bottom)
    arrows = ax.quiver(
        x, y, u, v, angles="xy", pivot="middle", color="0.6", width=0.003, scale=26, headwidth=4.5
    )
    arrows.set_UVC(u / np.hypot(u, v + 1e-300), v / np.hypot(u, v + 1e-300))


def draw_portrait(ax: Axes, result: xr.Dataset) -> None:
    """The field, the curves and the fixed points. Those at infinite norm sit on the upper edge."""
    names, limits = result.axis.values.tolist(), result.limits.values
    if "basin" in result:
        _draw_basins(
            ax, result, [cell_edges(result[name].values, name == "norm") for name in names]
        )
    _draw_arrows(ax, result, names)
    styles: dict[str, dict[str, Any]] = {
        "unstable_manifolds": {
            "color": "0.35",
            "linewidth": 0.8,
            "linestyle": "--",
            "label": "way out of a saddle",
        },
        "separatrices": {"color": COLOURS[1], "linewidth": 1.5, "label": "separatrix"},
        "trajectories": {
            "color": COLOURS[0],
            "linewidth": 1.5,
            "label": "trajectory",
            "marker": ".",
            "markevery": [0],
        },
    }
    for name, style in styles.items():
        shown = 0
        for curve in result[name].values:
            # A curve that runs along the frame shows nothing.
            is_inside = np.abs(curve[:, 0, None] - limits[:, 0]).min(axis=1) > 1e-3 * np.ptp(
                limits[:, 0]
            )
            is_inside &= (
                np.abs(curve[:, 1, None] / limits[:, 1] - 1).min(axis=1) > 1e-3
                if names[1] == "norm"
                else np.abs(curve[:, 1]) < 0.999
            )
            if name == "trajectories" or is_inside.mean() > 0.05:
                ax.plot(*curve.T, **{**style, "label": "" if shown else style["label"]})
                shown += 1
    x, y = result.position.values.T
    is_infinite, y = np.isinf(y), np.where(np.isinf(y), limits[1, 1], y)
    is_shown = (limits[0, 0] <= x) & (x <= limits[1, 0]) & (limits[0, 1] <= y) & (y <= limits[1, 1])
    kinds = np.where(
        result.stable, "attractor", np.where(result.unstable_directions < 2, "saddle", "repeller")
    )
    for kind, style in _POINTS.items():
        if (own := is_shown & (kinds == kind)).any():
            ax.plot(
                x[own],
                y[own],
                linestyle="",
                color="black",
                clip_on=False,
                zorder=5,
                label=kind,
                **style,
            )
    for place in x[is_shown & is_infinite]:
        ax.annotate(
            r"$\infty$", (place, limits[1, 1]), (0, 6), textcoords="offset points", ha="center"
        )
    _frame(ax, names, limits)


def draw_metric(ax: Axes, result: xr.Dataset) -> None:
    """Boxes whose widths and heights go with g⁺⁺ and g⁻⁻, as in Wagenaar's figure 2.1."""
    sizes = result.inverse_metric.values.reshape(-1, 2)
    sizes = sizes * 1.7 / result.sizes["x_plus"] / sizes[np.isfinite(sizes)].max()
    centres = np.stack(np.meshgrid(result.x_plus, result.x_minus), -1).reshape(-1, 2)
    boxes = [
        Rectangle(centre - size / 2, *size)
        for centre, size in zip(centres, sizes.clip(0, 2), strict=True)
    ]
    ax.add_collection(
        PatchCollection(
            boxes, facecolor=(*to_rgb(COLOURS[0]), 0.3), edgecolor=COLOURS[0], linewidth=0.7
        )
    )
    _frame(ax, ["x_plus", "x_minus"], np.array([[-1, -1], [1, 1]]))
