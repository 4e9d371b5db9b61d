"""The examples that come with the package."""

import os
from pathlib import Path

from tutelage._core.errors import InputError
from tutelage._core.names import spelling, suggest

# A wheel has them inside the package, and a clone at its top.
_PACKAGE = Path(__file__).parent
_FOLDER = (_PACKAGE if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent.parent) / "examples"
_HELPER = "_rule.py"  # the end of a file that serves the experiment of that name


def example_files() -> dict[str, Path]:
    """The experiment files, scripts and data that come with the package, by name."""
    paths = sorted(
        _FOLDER.glob("*.*"), key=lambda path: (path.suffix != ".toml", path.suffix != ".py", path)
    )
    return {path.stem: path for path in paths if not path.name.endswith(_HELPER)}


def write_example(name: str, folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Copy an example, and then any file that it needs. No file with other content is replaced."""
    files = example_files()
    found = [
        path for path in files.values() if spelling(name) in map(spelling, (path.stem, path.name))
    ]
    if not found:
        raise InputError(f"There is no example {name!r}; {suggest(name, files)}.")
    sources = [found[0], *_FOLDER.glob(found[0].stem + _HELPER)]
    contents = {Path(folder).expanduser() / path.name: path.read_bytes() for path in sources}
    for path, content in contents.items():
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise InputError(f"{path} exists and differs; move it, or choose another folder.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(contents)
