"""Running an experiment file from start to finish."""

import io
import os
import textwrap
import warnings
from pathlib import Path
from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from tutelage._core.errors import DivergenceWarning, FlowError
from tutelage._core.options import as_seed
from tutelage._core.result import provenance
from tutelage._core.storage import save, write_atomically
from tutelage._experiment import folder as folders
from tutelage._experiment.file import read_experiment
from tutelage._jobs import simulate, solve
from tutelage._plot.curves import plot
from tutelage._plot.labels import title
from tutelage._plot.style import PANEL_SIZE, literal


class Outcome(NamedTuple):
    """What an experiment gave.

    Attributes:
        results: The theory, the simulation, or both.
        files: What was written.
        is_complete: False if the theory stopped short of the last time.
    """

    results: list[xr.Dataset]
    files: list[Path]
    is_complete: bool


def run_experiment(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    overlaps: bool = False,
    progress: bool | None = None,
) -> Outcome:
    """Do what `tutelage run` does: run a TOML file's jobs, and write their results and figure.

    Args:
        file: The experiment file.
        out: The folder for the results. The default is `results/<the file's stem>`.
        overwrite: Whether to replace the results of a different experiment in that folder.
        overlaps: Whether to draw the overlaps too, or a bit generator's weights.
        progress: Whether to show the simulation's bar, as in `simulate`.
    """
    path = Path(file).expanduser()
    folder = Path("results", path.stem) if out is None else Path(out).expanduser()
    experiment = read_experiment(path)
    folders.require_writable(folder)
    # An unseeded file takes its seed from its own earlier results, so that they are not lost.
    seed = as_seed(None if overwrite else folders.earlier_seed(folder, experiment))

    results: dict[str, xr.Dataset] = {}
    if "solve" in experiment.jobs:
        try:
            theory = solve(experiment.problem, **experiment.arguments("solve", seed))
            results[folders.RESULT_FILES["solve"]] = theory
        except FlowError as error:
            assert error.partial is not None
            results[folders.PARTIAL_THEORY] = error.partial
    if "simulate" in experiment.jobs:
        with warnings.catch_warnings(action="ignore", category=DivergenceWarning):  # in the summary
            runs = simulate(
                experiment.problem, progress=progress, **experiment.arguments("simulate", seed)
            )
        results[folders.RESULT_FILES["simulate"]] = runs

    if not overwrite:
        folders.earlier_seed(folder, experiment)  # Another run may have written there meanwhile.
    for name, result in results.items():
        save(result, folder / name)
    for name in set(folders.ALL_FILES if overwrite else [folders.PARTIAL_THEORY]) - results.keys():
        (folder / name).unlink(missing_ok=True)
    drawn = list(results.values())
    figures = _write_figure(drawn, _present(drawn, "error", "excess"), folder / "curves")
    if overlaps:
        variables = _present(drawn, "Q", "R", "output_weights", "weights")
        figures += _write_figure(drawn, variables, folder / "overlaps")
    files = [folder / name for name in results] + figures
    return Outcome(list(results.values()), files, folders.PARTIAL_THEORY not in results)


def _present(results: list[xr.Dataset], *names: str) -> list[str]:
    """The variables that the results have, apart from output weights that never change."""
    first = results[0]
    is_fixed = "output_weights" in first and not first.output_weights.diff("time").fillna(0).any()
    return [name for name in names if name in first and not (name == "output_weights" and is_fixed)]


def _write_figure(results: list[xr.Dataset], variables: list[str], stem: Path) -> list[Path]:
    width, height = PANEL_SIZE
    figure = Figure(figsize=(width, height * (0.3 + 0.7 * len(variables))), layout="constrained")
    for place, variable in enumerate(variables, 1):
        plot(*results, variable=variable, ax=figure.add_subplot(len(variables), 1, place))
    heading = title(provenance(results[0])["problem"]).replace(" = ", "\xa0=\xa0")  # unbroken
    figure.axes[0].set_title(
        literal(textwrap.fill(heading, 76)), fontsize=8, loc="left", color="0.3"
    )
    paths = [stem.with_suffix(suffix) for suffix in (".png", ".pdf")]
    for path in paths:
        figure.savefig(content := io.BytesIO(), format=path.suffix[1:], dpi=300)
        write_atomically(path, content.getbuffer())
        figure.set_layout_engine("none")  # Once is enough, and it is most of the drawing time.
    return paths
