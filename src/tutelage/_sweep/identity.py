"""Plain data for a sweep's job and arguments, which change whenever the result could."""

import functools
import inspect
import re
import sys
import sysconfig
from types import FunctionType
from typing import Any

import numpy as np

from tutelage._committee.rule import Rule
from tutelage._committee.user_code import library_of, reachable, spelled_out
from tutelage._core.description import Description
from tutelage._numerics.jit import digest

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEEPEST = 8


def is_built_in(job: object) -> bool:
    """Whether a job is one of this package's."""
    return library_of(job).startswith("tutelage._")


def is_users(value: Any, kind: type) -> bool:
    """Whether a value is of this kind, and from the user's files and no installed package."""
    package = library_of(value).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_library = package in {"tutelage", *sys.stdlib_module_names} or file.startswith(_INSTALLED)
    return isinstance(value, kind) and (package == "__main__" or not is_library)


def _spelled(value: Any, depth: int = 0) -> str:
    """A value in full, without what differs from one process to the next."""
    inner: Any
    if depth > _DEEPEST:
        return ""
    if isinstance(value, type) and issubclass(value, Rule):
        inner = getattr(value, "_parts", value.name)
    elif is_users(value, FunctionType):
        reached = [own for _, own in reachable(value, is_users)]
        code = [spelled_out(own.__code__) for own in reached if is_users(own, FunctionType)]
        inner = code + [
            (x.__defaults__, x.__kwdefaults__) if is_users(x, FunctionType) else x for x in reached
        ]
    elif isinstance(value, functools.partial):
        inner = value.func, value.args, value.keywords
    elif isinstance(value, list | tuple):
        return str([_spelled(item, depth + 1) for item in value])
    elif isinstance(value, set | frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        return str(sorted(_spelled(item, depth + 1) for item in items))
    elif inspect.ismethod(value):
        inner = value.__func__, value.__self__
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return value.__name__
    elif hasattr(value, "to_dict"):  # ours, xarray's and pandas's, whose repr leaves things out
        inner = value.to_dict()
    elif hasattr(value, "__dict__") and (is_users(type(value), type) or is_built_in(type(value))):
        inner = vars(value), type(value).__call__
    else:
        return re.sub(r"0x[0-9a-fA-F]+", "", spelled_out(value))
    return digest(_spelled(inner, depth + 1))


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
