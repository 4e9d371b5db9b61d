"""The figures that an experiment writes."""

import textwrap
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._plot.figures import save_figure
from tutelage._plot.labels import title
from tutelage._plot.plot import plot
from tutelage._plot.style import PANEL_SIZE, literal


def write_curves(results: list[xr.Dataset], folder: Path, overlaps: bool) -> list[Path]:
    """The error against time, and if asked the overlaps or the weights."""
    # A run's excess jumps whenever its noise-free copy does, so only a theory's is worth drawing.
    is_theory = all(provenance(result)["job"] == "solve" for result in results)
    paths = _write(results, _present(results, "error", *["excess"] * is_theory), folder / "curves")
    if overlaps:
        paths += _write(
            results, _present(results, "Q", "R", "output_weights", "weights"), folder / "overlaps"
        )
    return paths


def _present(results: list[xr.Dataset], *names: str) -> list[str]:
    """The variables that the results have, apart from output weights that never change."""
    first = results[0]
    is_fixed = "output_weights" in first and not first.output_weights.diff("time").fillna(0).any()
    return [name for name in names if name in first and not (name == "output_weights" and is_fixed)]


def _write(results: list[xr.Dataset], variables: list[str], stem: Path) -> list[Path]:
    width, height = PANEL_SIZE
    figure = Figure(figsize=(width, height * (0.3 + 0.7 * len(variables))), layout="constrained")
    for place, variable in enumerate(variables, 1):
        plot(*results, variable=variable, ax=figure.add_subplot(len(variables), 1, place))
    heading = title(provenance(results[0])["problem"]).replace(" = ", "\xa0=\xa0")  # unbroken
    figure.axes[0].set_title(
        literal(textwrap.fill(heading, 76)), fontsize=8, loc="left", color="0.3"
    )
    return save_figure(figure, stem)


def write_sweep(
    result: xr.Dataset, variable: str | None, folder: Path
) -> tuple[list[Path], list[str]]:
    """The sweep's picture, or else why it has none."""
    names, figure = result.status.dims, Figure(figsize=PANEL_SIZE, layout="constrained")
    if variable is None and "stable" in result:
        variable = "stable_points"
        result = result.assign(stable_points=(result.stable == 1).sum("point"))
    fewest = min(names, key=result.sizes.__getitem__)
    has_few = (
        len(names) == 2
        and result.sizes[fewest] <= 6
        and "time" not in result.dims
        and "value" in result
    )
    try:
        plot(
            result, variable=variable, ax=figure.add_subplot(), hue=str(fewest) if has_few else None
        )
    except InputError as error:
        return [], [f"No figure: {error}"]
    return save_figure(figure, folder / "sweep"), []
