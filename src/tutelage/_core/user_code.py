"""Plain Python functions from users: what they read and capture, as the compiler sees it."""

import dis
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from tutelage._core.errors import RuleError
from tutelage._numerics.jit import digest

# Numba brings its own versions of these libraries' functions.
_LIBRARIES = {"numpy", "numba", "scipy", *sys.stdlib_module_names} - {"__main__", "test"}


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


@lru_cache(maxsize=1024)
def _names(code: CodeType, *operations: str) -> list[str]:
    return sorted({step.argval for step in instructions(code) if step.opname in operations})


def _attributes(function: FunctionType) -> list[str]:
    return _names(function.__code__, "LOAD_ATTR", "IMPORT_FROM")


def imports(function: FunctionType) -> list[str]:
    """The modules that a function imports when it runs."""
    return _names(function.__code__, "IMPORT_NAME")


def library_of(value: Any) -> str:
    """The name of the module that a value is, or comes from."""
    if isinstance(value, ModuleType):
        return value.__name__
    owner = getattr(value, "__self__", value)  # np.random.rand is a method of a hidden generator
    return getattr(owner, "__module__", None) or ""


def is_own_code(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and library_of(value).partition(".")[0] not in _LIBRARIES


def plain(function: Any) -> Any:
    """The Python function inside one that the user has already given to Numba."""
    return function.py_func if isinstance(function, numba.core.dispatcher.Dispatcher) else function


def captured_by(function: FunctionType) -> dict[str, Any]:
    """The globals and enclosing variables that a function reads, as they are now."""
    code = function.__code__
    scope = function.__globals__
    values = {name: scope[name] for name in _names(code, "LOAD_GLOBAL") if name in scope}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell, which the compiler will report
            values[name] = cell.cell_contents
    return values


def members_read(module: ModuleType, reader: FunctionType) -> dict[str, Any]:
    return {name: vars(module)[name] for name in _attributes(reader) if name in vars(module)}


def reachable(function: FunctionType) -> list[tuple[str, Any]]:
    """A function, its helpers, and every value that they read, each with its name."""
    found: list[tuple[str, Any]] = []
    opened: set[tuple[int, int]] = set()

    def visit(name: str, value: Any, reader: FunctionType) -> None:
        found.append((name, value := plain(value)))
        if is_own_code(value, FunctionType):
            reader, inner = value, captured_by(value)
        elif is_own_code(value, ModuleType):
            inner = members_read(value, reader)
        else:
            return
        if (id(value), id(reader)) not in opened:
            opened.add((id(value), id(reader)))
            for inner_name, inner_value in inner.items():
                visit(inner_name, inner_value, reader)

    visit("", function, function)
    return found


def helpers(function: Callable[..., float]) -> list[FunctionType]:
    """A function, and those of the user's functions that it calls."""
    reached = reachable(plain(function))
    return list(dict.fromkeys(value for _, value in reached if is_own_code(value, FunctionType)))


def source_of(*functions: Callable[..., float]) -> str:
    """The source of some functions and their helpers, for the record."""
    pieces = []
    for function in dict.fromkeys(helper for own in functions for helper in helpers(own)):
        try:
            pieces.append(textwrap.dedent(inspect.getsource(function)))
        except OSError:  # typed at a prompt that keeps no source
            pieces.append(f"# The source of {function.__name__} is not available.\n")
    return "\n".join(pieces)


def reads(function: Callable[..., float], attribute: str) -> bool:
    """Whether a function or its helpers may read an attribute of that name."""
    return any(attribute in _attributes(helper) for helper in helpers(function))


def refuse_randomness(function: Callable[..., float]) -> None:
    """Raise if a function draws random numbers, which no seed of ours would control."""
    reached = reachable(plain(function))
    libraries = {library_of(value) for _, value in reached}
    if any("random" in name.split(".") for name in libraries) or (
        "numpy" in libraries and reads(function, "random")
    ):
        raise RuleError(
            f"{function.__name__} draws random numbers, so its runs could not be repeated and it "
            "would have no theory; put the randomness in the teacher's noise or flip."
        )


def _spelled_out(value: Any) -> str:
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames, value.co_freevars
        return f"{value.co_code.hex()}{_spelled_out(value.co_consts)}{names}"
    if is_own_code(value, FunctionType):
        return _spelled_out((value.__code__, value.__defaults__, value.__kwdefaults__))
    if isinstance(value, np.ndarray):  # whose repr leaves out the middle
        return f"{value.dtype}{value.shape}{digest(value.tobytes())}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled_out, value))})"
    if isinstance(value, type) and issubclass(value, Enum):
        return repr(list(value))
    return getattr(value, "__name__", None) or repr(value)


def fingerprint(function: Callable[..., float]) -> str:
    """The key of a function's compiled form: its and its helpers' bytecode and captured values."""
    return digest(_spelled_out(tuple(reachable(plain(function)))))
