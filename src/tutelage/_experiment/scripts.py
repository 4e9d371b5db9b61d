"""Users' rules and jobs that an experiment file names as `file.py:function`."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tutelage._core.description import InputErrors
from tutelage._core.names import suggest


def named_in_script(
    folder: Path, key: str, name: str, is_fit: Callable[[Any], bool], remedy: str
) -> Any:
    """What the name stands for. The file is run, as any Python script would be."""
    file, _, function = name.rpartition(":")
    if not (script := folder / file).is_file():
        text = f"there is no file {script}; give its path from the experiment file's folder"
        raise InputErrors([(key, f"= {name!r}: {text}")])
    try:
        defined = runpy.run_path(str(script), run_name=f"rules_in_{script.stem}")
    except Exception as error:
        raise InputErrors(
            [(key, f"= {name!r}: {file} raised {type(error).__name__}: {error}")]
        ) from error
    fit = {own: value for own, value in defined.items() if is_fit(value)}
    if function not in fit:
        remedy = remedy if function in defined or not fit else suggest(function, fit)
        raise InputErrors(
            [
                (
                    key,
                    (
                        f"= {name!r}: {file} has no {'rule' if key == 'name' else key} "
                        f"{function}; {remedy}"
                    ),
                )
            ]
        )
    return fit[function]
