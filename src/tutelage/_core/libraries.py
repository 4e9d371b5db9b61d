"""Which code is a user's own, and which belongs to Python or to an installed library."""

import importlib.metadata
import importlib.util
import sys
from functools import cache
from pathlib import Path

_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def is_users(module: str) -> bool:
    """Whether the module of this name, which need not be imported yet, is a user's own."""
    package = module.partition(".")[0]
    if package == "__main__":
        return True
    if not package or package in sys.stdlib_module_names or package == "tutelage":
        return False
    if package in sys.modules:
        own = getattr(sys.modules[package], "__dict__", {})
        place = next(iter(own.get("__path__") or ()), None) or own.get("__file__")
    elif spec := importlib.util.find_spec(package):
        place = next(iter(spec.submodule_search_locations or ()), None) or spec.origin
    else:
        place = None  # a script that has been run under a name of its own
    return not (place and _is_installed(place))


@cache
def _is_installed(place: str) -> bool:
    """Whether an installer put a package there, in an environment or in any folder on the path."""
    paths = Path(place), Path(place).resolve()
    return any(p.parent.name in _INSTALL_FOLDERS or p.name in _installed(p.parent) for p in paths)


@cache
def _installed(folder: Path) -> set[str]:
    """The top-level files and folders that the installers' records in a folder list."""
    distributions = importlib.metadata.distributions(path=[str(folder)])
    lines = (line for own in distributions for line in (own.read_text("RECORD") or "").splitlines())
    return {line.partition(",")[0].partition("/")[0] for line in lines}
