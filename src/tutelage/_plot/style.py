"""The look that all pictures share. Nothing here changes Matplotlib's global settings."""

from typing import Any
from weakref import WeakSet

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.ticker import LogLocator
from matplotlib.transforms import offset_copy

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_HATCHES = ["////", "xxxx", "....", "||||", "----"]
PANEL_SIZE = (5.6, 3.9)  # inches, about the text width of a paper
_pictures: WeakSet[Axes] = WeakSet()
_crowded: WeakSet[Axes] = WeakSet()


def literal(text: str) -> str:
    """Text that Matplotlib prints as it is, and does not read as mathematics."""
    # A legend leaves out a label that starts with an underscore.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def finish(ax: Axes, is_picture: bool = False, is_crowded: bool = False) -> None:
    """Quiet axes, with a legend if anything is labelled. It goes below if there is no room inside.

    Axes keep their kind for later calls.
    """
    if is_picture := is_picture or ax in _pictures:
        _pictures.add(ax)
    if is_crowded := is_crowded or is_picture or ax in _crowded:
        _crowded.add(ax)
    low, high = ax.get_ylim()
    if ax.get_yscale() == "log" and 1e-4 < low < high < min(300 * low, 1e4):
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    entries = len(ax.get_legend_handles_labels()[0])
    style: dict[str, Any] = {"frameon": False, "fontsize": "small"}
    if not is_picture:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(which="major", color="0.92", linewidth=0.6)
        ax.set_axisbelow(True)
    if entries and is_crowded:
        below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-36, units="points")
        style |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        ax.legend(ncols=min(entries, 3), columnspacing=1, handlelength=1.5, **style)
    elif entries:
        ax.legend(ncols=1 + (entries > 7), loc="best", **style).set_in_layout(False)


def cell_edges(centres: np.ndarray, is_logarithmic: bool = False) -> np.ndarray:
    """The borders between cells, halfway along the axis."""
    x = np.log(centres) if is_logarithmic else centres
    steps = np.diff(x) if len(x) > 1 else np.ones(1)
    edges = np.append(x - np.append(steps[0], steps) / 2, x[-1] + steps[-1] / 2)
    return np.exp(edges) if is_logarithmic else edges


def paint(ax: Axes, edges: list[np.ndarray], places: np.ndarray, colours: Any) -> None:
    """Give each cell, over (row, column), the colour at its place in the list."""
    limits: dict[str, Any] = {"vmin": -0.5, "vmax": len(colours) - 0.5}
    ax.pcolormesh(*edges, places, cmap=ListedColormap(colours), rasterized=True, **limits)


def hatch(ax: Axes, edges: list[np.ndarray], cells: np.ndarray, text: str, number: int = 0) -> None:
    """Mark the cells, over (row, column), that have no value and must not pass for a neighbour."""
    (x, y), outlines = edges, []
    for row, own in enumerate(cells):
        for left, right in x[np.flatnonzero(np.diff(np.r_[False, own, False]))].reshape(-1, 2):
            outlines.append(
                [(left, y[row]), (right, y[row]), (right, y[row + 1]), (left, y[row + 1])]
            )
    if outlines:
        style: dict[str, Any] = {
            "facecolor": "0.93",
            "edgecolor": "0.3",
            "linewidth": 0,
            "hatch": _HATCHES[number % len(_HATCHES)],
        }
        ax.add_collection(PolyCollection(outlines, **style))
        ax.fill([], [], label=text, **style)
