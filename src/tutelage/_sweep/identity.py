"""Plain data for a sweep's job and arguments, which change whenever the result could."""

import functools
import importlib.util
import inspect
import re
import sys
import sysconfig
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from tutelage._committee.rules.base import Rule
from tutelage._core.description import Description
from tutelage._core.user_code import imports, library_of, reachable, spelled_out
from tutelage._numerics.jit import digest

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_built_in(job: object) -> bool:
    """Whether a job is one of this package's."""
    return library_of(job).startswith("tutelage._")


def is_users(value: Any, kind: type) -> bool:
    """Whether a value is of this kind, and from the user's files and no installed package."""
    package = library_of(value).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_library = package in {"tutelage", *sys.stdlib_module_names} or file.startswith(_INSTALLED)
    return isinstance(value, kind) and (package == "__main__" or not is_library)


def _source(module: str) -> str:
    """A hash of the user's module or package of that name, which need not be imported yet."""
    package = module.partition(".")[0]
    if not package or package in {"tutelage", "__main__", *sys.stdlib_module_names}:
        return module
    spec = importlib.util.find_spec(package)
    if not (spec and spec.has_location and spec.origin) or spec.origin.startswith(_INSTALLED):
        return module
    file = Path(spec.origin)
    files = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return digest(b"".join(own.read_bytes() for own in files))


def _members(kind: type) -> list[Any]:
    """What the user's own classes among a class and its bases define."""
    return [
        (name, member)
        for base in kind.__mro__
        if is_users(base, type)
        for name, member in sorted(vars(base).items())
        # Other special names are Python's bookkeeping, which pickling adds to.
        if callable(member) or not name.startswith(("__", "_abc_"))
    ]


def _spelled(value: Any, above: tuple[int, ...] = ()) -> str:
    """A value in full, without what differs from one process to the next."""
    inner: Any
    if id(value) in above:  # It contains itself.
        return ""
    above = (*above, id(value))
    if isinstance(value, type) and issubclass(value, Rule):
        inner = getattr(value, "_parts", value.name)
    elif is_users(value, FunctionType):
        inner = [
            (spelled_out(x.__code__), x.__defaults__, x.__kwdefaults__, *map(_source, imports(x)))
            if is_users(x, FunctionType)
            else x
            for _, x in reachable(value, is_users)
        ]
    elif isinstance(value, functools.partial):
        inner = value.func, value.args, value.keywords
    elif isinstance(value, list | tuple):
        return str([_spelled(item, above) for item in value])
    elif isinstance(value, set | frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        return str(sorted(_spelled(item, above) for item in items))
    elif inspect.ismethod(value):
        inner = value.__func__, value.__self__
    elif isinstance(value, property | functools.cached_property):
        inner = value.fget if isinstance(value, property) else value.func
    elif is_users(value, type):
        inner = _members(value)
    elif callable(value) and is_users(getattr(value, "__wrapped__", None), FunctionType):
        inner = value.__wrapped__  # as under lru_cache or staticmethod
    elif isinstance(value, classmethod):
        inner = value.__func__
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return getattr(value, "__name__", "")
    elif hasattr(value, "__dict__") and is_users(type(value), type) and not isinstance(value, Rule):
        inner = vars(value), type(value)
    elif hasattr(value, "to_dict"):  # ours, xarray's and pandas's, whose repr leaves things out
        inner = value.to_dict()
    elif hasattr(value, "__dict__") and is_built_in(type(value)):
        inner = vars(value)
    else:
        return re.sub(r"0x[0-9a-fA-F]+", "", spelled_out(value))
    return digest(_spelled(inner, above))


def plain_data(value: Any) -> Any:
    """What stands for a value that JSON does not know."""
    if isinstance(value, Description):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    name = getattr(value, "__name__", type(value).__name__)
    return (
        name
        if inspect.isfunction(value) and is_built_in(value)
        else {"name": name, "hash": _spelled(value)}
    )
