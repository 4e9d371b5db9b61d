"""How a command ends if it cannot do its job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

import tutelage as tl


def fail(message: object, status: int) -> NoReturn:
    """Status 2 is for bad input, and 1 for anything else."""
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(status)


@contextmanager
def reported_errors(memory_remedy: str | None = None, is_piped: bool = False) -> Iterator[None]:
    """End with a message in place of a traceback.

    Where the block prints as it goes, a broken pipe only means that the reader has had enough, and
    Typer ends quietly.
    """
    try:
        yield
    except tl.InputError as error:
        fail(error, 2)
    except MemoryError:
        if not memory_remedy:
            raise
        fail(f"The memory ran out; {memory_remedy}.", 2)
    except OSError as error:
        if is_piped and isinstance(error, BrokenPipeError):
            raise
        fail(error, 1)
