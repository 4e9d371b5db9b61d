"""The record of a user's code in a result, and whether two records are of the same code.

A record digests a flat list of facts: the text of each of the user's functions that is reached, and
each plain value that they read. No list can be complete, since code may read a file or an object
that has no plain form. So whoever trusts a stored result also recomputes some of it.
"""

import dataclasses
import functools
import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tutelage._core.description import Description
from tutelage._core.libraries import is_users
from tutelage._core.user_code import captured_by, imports, library_of, members_read, plain
from tutelage._numerics.jit import digest

_PLAIN = NoneType, Number, str, bytes, range, slice, np.generic, PurePath, Enum, date, timedelta
_PYTHON = "{}.{}".format(*sys.version_info)


def users_imports(function: FunctionType) -> list[ModuleType]:
    """The user's modules that a function imports when it runs. This imports them."""
    modules = []
    for name in filter(is_users, imports(function)):
        with suppress(Exception):  # The function will report that itself.
            importlib.import_module(name)
            package = name.partition(".")[0]
            modules += [sys.modules[own] for own in dict.fromkeys([package, name])]
    return modules


def _parts(value: Any, reader: FunctionType | None) -> list[Any]:
    """What a value consists of, as far as it is plain data or a user's code."""
    match value:
        case list() | tuple():
            return list(value)
        case set() | frozenset():  # whose order changes from one process to the next
            return sorted(value, key=_fact)
        case Mapping():
            return [part for key in sorted(value, key=_fact) for part in (key, value[key])]
        case np.ndarray():
            return value.ravel().tolist() if value.dtype.hasobject else []
        case xr.Dataset():
            return [dict(value.variables)]
        case xr.DataArray() | xr.Variable() | pd.Index():
            return [value.to_numpy()]
        case pd.Series() | pd.DataFrame():
            return [value.to_numpy(), value.axes]
        case Description():
            return [value.arguments(), getattr(value, "functions", ()), type(value)]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case property() | functools.cached_property():
            return [value.fget if isinstance(value, property) else value.func]
        case FunctionType() if is_users(library_of(value)):
            defaults = value.__defaults__, value.__kwdefaults__
            return [*captured_by(value).values(), *defaults, *users_imports(value)]
        case ModuleType():
            members = members_read(value, reader) if reader and is_users(value.__name__) else {}
            return list(members.values())
        case type():
            bases = [base for base in value.__mro__ if is_users(library_of(base))]
            return [{k: v for k, v in vars(own).items() if _is_defined(own, k, v)} for own in bases]
    if is_users(library_of(type(value))):
        slots = [getattr(value, name, None) for name in getattr(value, "__slots__", ())]
        return [getattr(value, "__dict__", None), slots, type(value)]
    if dataclasses.is_dataclass(value) or isinstance(value, SimpleNamespace):
        return [getattr(value, "__dict__", None)]
    return [value.__wrapped__] if "__wrapped__" in dir(value) else []


def _is_defined(owner: type, name: str, member: Any) -> bool:
    """Whether a class's member is in its source, and not from Python's bookkeeping."""
    if isinstance(member, FunctionType) and name.startswith("__"):
        return member.__code__.co_qualname.endswith(f"{owner.__name__}.{name}")
    return not name.startswith(("__", "_abc_")) and not (name[0] == name[-1] == "_")


def _fact(value: Any) -> str:
    """A plain value in full, and of any other its name."""
    if isinstance(value, _PLAIN):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype}{value.shape}{digest(value.tobytes())}"
    if isinstance(value, tuple | frozenset):
        return str([*map(_fact, _parts(value, None))])
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars
        return f"{value.co_code.hex()}{_fact(value.co_consts)}{names}"
    return type(value).__name__ if not hasattr(value, "__name__") else str(value.__name__)


def reached(*roots: Any) -> Iterator[Any]:
    """Each value that the roots lead to, depth first. What recurs is opened only once."""
    waiting: list[tuple[Any, FunctionType | None]] = [(root, None) for root in roots[::-1]]
    opened: dict[tuple[int, int], Any] = {}  # It keeps each value, so that no id is used again.
    while waiting:
        value, reader = waiting.pop()
        yield (value := plain(value))
        key = id(value), id(reader) if isinstance(value, ModuleType) else 0
        if isinstance(value, tuple) or not (isinstance(value, _PLAIN) or key in opened):
            opened[key], reader = value, value if isinstance(value, FunctionType) else reader
            waiting += [(part, reader) for part in _parts(value, reader)[::-1]]


@functools.lru_cache(maxsize=1024)
def _source(code: CodeType) -> str | None:
    try:
        return inspect.getsource(code)
    except OSError:  # typed at a prompt that keeps no source
        return None


def record_of(*roots: Any) -> dict[str, Any]:
    """`hash` ignores comments but holds for one `python` only, and `text_hash` holds for any."""
    facts, codes = [], []
    for value in reached(*roots):
        facts.append(_fact(value))
        if isinstance(value, FunctionType) and is_users(library_of(value)):
            codes.append(value.__code__)
            files = (getattr(module, "__file__", None) for module in users_imports(value))
            facts += [digest(Path(file).read_bytes()) for file in files if file]
    sources = [*map(_source, codes)]
    return {
        "hash": digest(str([facts, *map(_fact, codes)])),
        "python": _PYTHON,
        "text_hash": None if None in sources else digest(str([facts, sources])),
    }


def is_record(data: Any) -> bool:
    """Whether some plain data stand for a user's code."""
    return isinstance(data, Mapping) and "hash" in data


def has_code(data: Any) -> bool:
    """Whether some plain data hold such a record anywhere."""
    inner = data.values() if isinstance(data, Mapping) else data if isinstance(data, list) else ()
    return is_record(data) or any(has_code(x) for x in inner if isinstance(x, Mapping | list))


def differs(stored: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
    """Whether two records show different code. Those of version 0.2 have no `python`."""
    if stored.get("python") == own.get("python"):
        return stored.get("hash") != own.get("hash")
    for key in ("text_hash", "source", "name"):
        if stored.get(key) and own.get(key):
            return stored[key] != own[key]
    return False


def record_of_matrix(matrix: np.ndarray) -> dict[str, Any]:
    """What stands for a user's data, which are too large for a record."""
    content = digest(np.ascontiguousarray(matrix, float).tobytes())
    return {"rows": len(matrix), "columns": matrix.shape[1], "digest": content}
