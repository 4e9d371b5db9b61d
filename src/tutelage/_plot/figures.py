"""Whole figures in the shared style: their panels, the user's own additions, and their files."""

import io
import os
import string
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field

from tutelage._core.description import Description, description
from tutelage._core.fields import Count, Real
from tutelage._core.storage import write_atomically
from tutelage._plot.style import COLOURS, PANEL_SIZE, finish

_SHARED_PANEL_SIZE = (4.4, 3.7)
_Inches = Annotated[Real, Field(ge=1, le=100)]


@description
class _Layout(Description):
    rows: Annotated[Count, Field(le=5)]
    columns: Annotated[Count, Field(le=5)]
    size: tuple[_Inches, _Inches] | None


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure, and its axes row by row. Several panels are lettered (a), (b), and so on.

    Lines that you draw on them take the colours of `plot`, which are `tl.COLOURS`. `size` is the
    whole figure's, in inches. A smaller figure has larger text and lines once it fills a slide.
    """
    from matplotlib import pyplot  # Chooses a display, which `tutelage run` never needs.

    layout = _Layout(rows, columns, size)
    rows, columns = layout.rows, layout.columns
    width, height = _SHARED_PANEL_SIZE if columns > 1 else PANEL_SIZE
    room = max(1, pyplot.rcParams["font.size"] / 10) ** 0.7  # for a larger font
    size = layout.size or (room * columns * width, room * rows * height)
    figure = pyplot.figure(figsize=size, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12)  # type: ignore[union-attr,call-arg]
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for ax, letter in zip(axes, string.ascii_lowercase, strict=False):
        ax.set_prop_cycle(color=COLOURS)
        if len(axes) > 1:
            place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
            ax.annotate(f"({letter})", (0, 1), (-32, 9), fontweight="bold", **place)
    return figure, axes


def style_axes(
    ax: Axes,
    title: str | None = None,
    colorbar: str | None = None,
    legend: Sequence[str] | None = None,
    **settings: Any,
) -> None:
    """Give axes the look of `plot`, and a legend with all that is labelled on them by now.

    The settings are those of Matplotlib's `Axes.set`, such as `xlabel` and `yscale`. `colorbar`
    is the label of a map's colours. `legend` gives the entries new texts in turn, and an empty
    or missing one drops its entry. Unlike in `plot`, text between dollar signs is mathematics.
    """
    ax.set(**settings)
    if title:
        ax.set_title(title, fontsize="medium")
    if colorbar and ax.child_axes:
        ax.child_axes[-1].set_ylabel(colorbar)
    if legend is not None:
        for handle, text in zip(
            ax.get_legend_handles_labels()[0], chain(legend, repeat("")), strict=False
        ):
            handle.set_label(text)
        if old := ax.get_legend():
            old.remove()
    finish(ax)


def save_figure(figure: Figure, stem: str | os.PathLike[str], dpi: float = 300) -> list[Path]:
    """Write `stem.png` and `stem.pdf`, each whole or not at all, and return their paths."""
    stem = Path(stem).expanduser()
    name = stem.stem if stem.suffix.lower() in (".png", ".pdf") else stem.name
    paths = [stem.with_name(f"{name}.{kind}") for kind in ("png", "pdf")]
    engine = figure.get_layout_engine()
    stem.parent.mkdir(parents=True, exist_ok=True)
    try:
        for path in paths:
            figure.savefig(content := io.BytesIO(), format=path.suffix[1:], dpi=dpi)
            write_atomically(path, content.getbuffer())
            figure.set_layout_engine("none")  # Once is enough, and it is most of the drawing time.
    finally:
        figure.set_layout_engine(engine)
    return paths
