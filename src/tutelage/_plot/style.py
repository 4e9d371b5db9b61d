"""The look that all pictures share. Nothing here changes Matplotlib's global settings."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
PANEL_SIZE = (5.6, 3.9)  # inches, about the text width of a paper


def literal(text: str) -> str:
    """Text that Matplotlib prints as it is, and does not read as mathematics."""
    # A legend leaves out a label that starts with an underscore.
    return " " * text.startswith("_") + text.replace("$", r"\$")


def finish(ax: Axes) -> None:
    """Quiet axes, with a legend if anything is labelled."""
    low, high = ax.get_ylim()
    if ax.get_yscale() == "log" and 1e-4 < low < high < min(300 * low, 1e4):
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(which="major", color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    if entries := len(ax.get_legend_handles_labels()[0]):
        ax.legend(frameon=False, fontsize="small", ncols=1 + (entries > 6), loc="best")
