"""`tutelage example`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import tutelage as tl
from tutelage.cli.exits import reported_errors

_COMMANDS = {".toml": "tutelage run {}", ".py": "python {}", ".csv": "tutelage fit {} --above 0"}


def example(
    name: Annotated[str | None, typer.Argument(help="Which one. [default: list them]")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(),
) -> None:
    """Write out an experiment file, a script or a data file to start from."""
    with reported_errors():
        if name is None:
            for path in tl.example_files().values():
                with path.open(encoding="utf-8") as file:
                    heading = file.readline().strip('#" \n')
                typer.echo(f"{path.name:<31}{heading}")
            return
        paths = tl.write_example(name, out)
    command = _COMMANDS[paths[0].suffix].format(shlex.quote(str(paths[0])))
    typer.echo(f"Written: {', '.join(map(str, paths))}\nNext:    {command}")
