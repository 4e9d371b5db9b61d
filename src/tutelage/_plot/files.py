"""Figures on disk."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from tutelage._core.storage import write_atomically


def save_figure(figure: Figure, stem: Path) -> list[Path]:
    """Write a figure as PNG and as PDF, each whole or not at all."""
    paths = [stem.with_name(f"{stem.name}.{kind}") for kind in ("png", "pdf")]
    for path in paths:
        figure.savefig(content := io.BytesIO(), format=path.suffix[1:], dpi=300)
        write_atomically(path, content.getbuffer())
        figure.set_layout_engine("none")  # Once is enough, and it is most of the drawing time.
    return paths
