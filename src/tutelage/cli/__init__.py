"""The command line. It touches no numerical library before a command needs one."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import tutelage as tl
from tutelage.cli import example, fit, generate, reproduce, run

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
        sys.stdout.reconfigure(errors="replace")  # A log's encoding may lack some symbols.


app.command()(example.example)
app.command()(run.run)
app.command()(reproduce.reproduce)
app.command()(fit.fit)
app.command(cls=generate.TakesWeights)(generate.generate)
