"""The command line. It touches no numerical library before a command needs one."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import tutelage as tl

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tutelage {tl.__version__}")
        raise typer.Exit


def _fail(message: object, status: int) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(status)


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Teacher-student learning dynamics: exact theory beside fast simulation."""
    # Imports and compilation make millions of lasting objects, and scanning them, again and again
    # and once more at exit, would take a quarter of a small job's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A summary has Greek letters, and a log may not.


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="The experiment, as a TOML file.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for the results. [default: results/<name>]"),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another experiment's results there.")
    ] = False,
    overlaps: Annotated[bool, typer.Option("--overlaps", help="Draw Q and R too.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Solve and simulate an experiment, and draw the two together.

    Writes theory.nc, simulation.nc, curves.png and curves.pdf. Exits with status 2 on bad input,
    and with 1 if the theory stops short or the machine fails.
    """
    try:
        outcome = tl.run_experiment(
            file, out, overwrite=overwrite, overlaps=overlaps, progress=not quiet
        )
    except tl.InputError as error:
        _fail(error, 2)
    except MemoryError:
        _fail("The memory ran out; lower size, runs, threads or the number of times.", 2)
    except OSError as error:
        _fail(error, 1)
    typer.echo(tl.summary(*outcome.results))
    names = ", ".join(path.name for path in outcome.files)
    typer.echo(f"{'Written':<11} {outcome.files[0].parent}: {names}")
    if not outcome.is_complete:
        _fail(outcome.results[0].stopped, 1)
