"""The command line. It touches no numerical library before a command needs one."""

import atexit
import gc
import io
import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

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
    try:
        outcome = tl.run_experiment(
            file,
            out,
            overwrite=overwrite,
            overlaps=overlaps,
            executor=scheduler,
            workers=workers,
            progress=not quiet,
        )
    except tl.InputError as error:
        _fail(error, 2)
    except MemoryError:
        _fail("The memory ran out; lower size, runs, threads or the number of times.", 2)
    except OSError as error:
        _fail(error, 1)
    typer.echo("\n".join([tl.summary(*outcome.results), *outcome.remarks]))
    names = ", ".join(path.name for path in outcome.files)
    if outcome.files:
        typer.echo(f"{'Written':<11} {outcome.files[0].parent}: {names}")
    if outcome.faults:
        _fail(" ".join(outcome.faults), 1)


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="wagenaar, bergmann, beyond or items. [default: all]"
        ),
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="List the items instead.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder.")] = Path("results/gallery"),
    quick: Annotated[
        bool, typer.Option("--quick", help="Coarse grids, small simulations.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Recompute the figures of Wagenaar's thesis and Bergmann's talk, and check their claims.

    Writes each figure as PNG and PDF with its data and code, index.html and claims.json. Exits with
    status 1 if an item could not be computed. A claim that does not hold is a result, not an error.
    """
    try:
        if only_list:
            items = tl.gallery(names or ())
            width = max(map(len, items))
            typer.echo("\n".join(f"{name:<{width}}  {item.title}" for name, item in items.items()))
            return
        os.environ["MPLBACKEND"] = "agg"  # No figure is shown, so no display is needed.
        outcome = tl.run_gallery(names or (), out, quick=quick, progress=not quiet)
    except tl.InputError as error:
        _fail(error, 2)
    except OSError as error:
        _fail(error, 1)
    differing = [claim for claim in outcome.claims if not claim["holds"]]
    typer.echo(f"Claims that hold: {len(outcome.claims) - len(differing)} of {len(outcome.claims)}")
    for claim in differing:
        typer.echo(f"Differs: {claim['source']}. {claim['remark'] or claim['claim']}")
    typer.echo(f"Written: {outcome.page}")
    if outcome.failures:
        _fail("\n".join(f"{name} failed. {why}" for name, why in outcome.failures.items()), 1)


class Format(StrEnum):
    """How `generate` writes bits."""

    TEXT = "text"
    LINES = "lines"
    PACKED = "packed"


class _TakesWeights(TyperCommand):
    """Makes one value of all the numbers that directly follow --weights."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--weights" in args:
            start = end = args.index("--weights") + 1
            while end < len(args) and not args[end].startswith("--"):
                end += 1
            args = [*args[:start], " ".join(args[start:end]), *args[end:]]
        return super().parse_args(ctx, args)


@app.command(cls=_TakesWeights)
def generate(
    weights: Annotated[
        str, typer.Option(metavar="W ...", help="Newest bit first, with spaces or commas between.")
    ],
    length: Annotated[float, typer.Option(metavar="BITS", help="How many bits, such as 1e6.")],
    beta: Annotated[float, typer.Option(help="The inverse temperature; inf for no noise.")] = 1.0,
    bias: Annotated[float, typer.Option(help="A constant in the field.")] = 0.0,
    window: Annotated[
        str | None,
        typer.Option(metavar="0110", help="The bits before, newest first. [default: random]"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option("--seed", "--rng", min=0, help="[default: fresh]")
    ] = None,
    form: Annotated[
        Format,
        typer.Option("--format", help="0s and 1s, ±1 a line, or eight bits to a byte, high first."),
    ] = Format.TEXT,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: a pipe]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Stream the bits of Kanter's generator to a file or a pipe."""
    import numpy as np

    words = weights.split()
    if len(words) > 1 and any("," in word.strip(",") for word in words):
        _fail("--weights mixes commas and spaces; write decimals with a point, as in 0.9 -0.4.", 2)
    try:
        values = [float(word) for word in weights.replace(",", " ").split()]
    except ValueError as error:
        _fail(f"{error}. Give numbers after --weights, and see --help for the other options.", 2)
    try:
        pieces = tl.BitGenerator(values, beta, bias).stream(length, seed, window)  # type: ignore[arg-type]
        with (
            out.open("wb" if overwrite else "xb") if out else nullcontext(sys.stdout.buffer) as file
        ):
            for bits in pieces:
                if form is Format.PACKED:
                    file.write(np.packbits(bits > 0).tobytes())
                else:
                    symbols = np.array([b"0", b"1"] if form is Format.TEXT else [b"-1\n", b"+1\n"])
                    file.write(symbols.take((bits > 0).view(np.uint8)).tobytes())
            file.write(b"\n" * (form is Format.TEXT))
            file.flush()
    except tl.InputError as error:
        _fail(error, 2)
    except FileExistsError:
        _fail(f"{out} exists; choose another --out, or replace it with --overwrite.", 2)
    except BrokenPipeError:  # The reader has had enough, and Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(error, 1)
