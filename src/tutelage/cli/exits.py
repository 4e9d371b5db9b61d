"""How a command ends if it cannot do its job."""

from typing import NoReturn

import typer


def fail(message: object, status: int) -> NoReturn:
    """Status 2 is for bad input, and 1 for anything else."""
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(status)
