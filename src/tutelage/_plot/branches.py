"""Bifurcation diagrams."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from tutelage._core.errors import InputError
from tutelage._core.names import suggest
from tutelage._core.result import provenance
from tutelage._plot.labels import axis_labels, parameter_label
from tutelage._plot.scales import spans_decades
from tutelage._plot.style import COLOURS, finish, literal

_MARKS = {  # for each label, its marker and the kinds of event
    "fold": ("o", ["fold"]),
    "stability change": ("s", ["stability change"]),
    "Hopf bifurcation": ("D", ["hopf"]),
    "to infinite weights": ("^", ["infinity"]),
    "not followed further": ("x", ["border", "kink", "lost"]),
}


def draw_bifurcations(ax: Axes, result: xr.Dataset, variable: str) -> None:
    """Each branch's error or coordinate against the parameter, with the bifurcations marked."""
    record, names = provenance(result), ["error", *result.coordinate.values.tolist()]
    if variable not in names:
        raise InputError(
            f"variable = {variable!r} is not in this result; {suggest(variable, names)}"
        )
    lines, marks = result.branch_error, result.error
    if variable != "error":
        lines, marks = (x.sel(coordinate=variable) for x in (result.branch_state, result.state))
    x, y, stable = result.branch_value.values, lines.values, result.branch_stable.values
    is_solid = (stable[:, 1:] == 1) & (stable[:, :-1] == 1)
    styles: list[tuple[Any, dict[str, Any]]] = [
        (is_solid, {"color": COLOURS[0], "linewidth": 1.8, "label": "stable", "zorder": 3}),
        (~is_solid, {"color": COLOURS[1], "linewidth": 1, "linestyle": "--", "label": "unstable"}),
    ]
    for is_drawn, style in styles:
        pieces = []
        for row, own in enumerate(is_drawn & ~np.isnan(x[:, 1:])):
            edges = np.flatnonzero(np.diff(np.r_[False, own, False])).reshape(-1, 2)
            for first, last in edges:
                pieces += [
                    np.column_stack([x[row], y[row]])[first : last + 1],
                    np.full((1, 2), np.nan),
                ]
        if pieces:
            ax.plot(*np.vstack(pieces).T, **style)
    for text, (marker, kinds) in _MARKS.items():
        if (is_kind := np.isin(result.kind.values, kinds)).any():
            ax.plot(
                result.value[is_kind],
                marks[is_kind],
                f"k{marker}",
                markersize=5,
                mfc="white",
                label=text,
                zorder=4,
            )
    low, high = record["arguments"]["between"]
    ax.set_xscale("log" if 0 < 20 * low <= high else "linear")
    if variable.startswith("norm") and spans_decades(y[np.isfinite(y)], 30):
        ax.set_yscale("log")
    ylabel = axis_labels([record], "error")["ylabel"] if variable == "error" else literal(variable)
    ax.set(
        xlim=(low, high), xlabel=parameter_label(record["arguments"]["parameter"]), ylabel=ylabel
    )
    if ax.get_xscale() == "linear":
        ax.locator_params("x", nbins=5)
    finish(ax, is_crowded=True)
