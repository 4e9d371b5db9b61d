"""`tutelage run`."""

from pathlib import Path
from typing import Annotated

import typer

import tutelage as tl
from tutelage.cli.exits import fail, reported_errors


def run(
    file: Annotated[Path, typer.Argument(help="The experiment, as a TOML file.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results. [default: results/<name>]"),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another experiment's results there.")
    ] = False,
    overlaps: Annotated[
        bool, typer.Option("--overlaps", help="Draw Q and R, or the weights, too.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the sweep on this Dask scheduler.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The sweep's local processes. [default: all cores]")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Solve, simulate and sweep an experiment, and draw the results.

    Writes theory.nc, simulation.nc, curves.png and curves.pdf, or sweep.nc and its figure. An
    interrupted sweep goes on where it stopped. Exits with status 2 on bad input, and with 1 if the
    theory stops short, a cell fails or the machine does.
    """
    with reported_errors("lower size, runs, threads or the number of times"):
        outcome = tl.run_experiment(
            file,
            out,
            overwrite=overwrite,
            overlaps=overlaps,
            executor=scheduler,
            workers=workers,
            progress=False if quiet else None,
        )
    typer.echo("\n".join([str(tl.summary(*outcome.results)), *outcome.remarks]))
    names = ", ".join(path.name for path in outcome.files)
    if outcome.files:
        typer.echo(f"{'Written':<11} {outcome.files[0].parent}: {names}")
    if outcome.faults:
        fail(" ".join(outcome.faults), 1)
