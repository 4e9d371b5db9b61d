"""`tutelage generate`."""

import os
import sys
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import tutelage as tl
from tutelage.cli.exits import fail


class Format(StrEnum):
    """How `generate` writes bits."""

    TEXT = "text"
    LINES = "lines"
    PACKED = "packed"


class TakesWeights(TyperCommand):
    """Makes one value of all the numbers that directly follow --weights."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--weights" in args:
            start = end = args.index("--weights") + 1
            while end < len(args) and not args[end].startswith("--"):
                end += 1
            args = [*args[:start], " ".join(args[start:end]), *args[end:]]
        return super().parse_args(ctx, args)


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
        fail("--weights mixes commas and spaces; write decimals with a point, as in 0.9 -0.4.", 2)
    try:
        values = [float(word) for word in weights.replace(",", " ").split()]
    except ValueError as error:
        fail(f"{error}. Give numbers after --weights, and see --help for the other options.", 2)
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
        fail(error, 2)
    except FileExistsError:
        fail(f"{out} exists; choose another --out, or replace it with --overwrite.", 2)
    except BrokenPipeError:  # The reader has had enough, and Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        fail(error, 1)
