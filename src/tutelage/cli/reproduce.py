"""`tutelage reproduce`."""

import os
from pathlib import Path
from typing import Annotated

import typer

import tutelage as tl
from tutelage.cli.exits import fail, reported_errors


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
    with reported_errors():
        if only_list:
            items = tl.gallery(names or ())
            width = max(map(len, items))
            typer.echo("\n".join(f"{name:<{width}}  {item.title}" for name, item in items.items()))
            return
        os.environ["MPLBACKEND"] = "agg"  # No figure is shown, so no display is needed.
        outcome = tl.run_gallery(names or (), out, quick=quick, progress=False if quiet else None)
    differing = [claim for claim in outcome.claims if not claim["holds"]]
    typer.echo(f"Claims that hold: {len(outcome.claims) - len(differing)} of {len(outcome.claims)}")
    for claim in differing:
        typer.echo(f"Differs: {claim['source']}. {claim['remark'] or claim['claim']}")
    typer.echo(f"Written: {outcome.page}")
    if outcome.failures:
        fail("\n".join(f"{name} failed. {why}" for name, why in outcome.failures.items()), 1)
