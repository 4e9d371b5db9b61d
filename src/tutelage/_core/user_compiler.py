"""Users' functions in compiled form, and Numba's complaints about them in a few words."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import overload

from tutelage._core.errors import RuleError
from tutelage._core.user_code import captured_by, fingerprint, is_own_code, members_read, plain
from tutelage._numerics.jit import Namespace, glue

_compiled: dict[str, Any] = {}


@overload(float)
def _float_of_a_comparison(value):  # type: ignore[no-untyped-def]  # Numba compares signatures.
    """Rules often say float(s == t), which Numba alone refuses."""
    return (lambda value: 1.0 if value else 0.0) if value == numba.boolean else None


def compile_with_helpers(function: Callable[..., float]) -> Any:
    """A Numba function that behaves as the Python one: bad indices and division by 0 raise."""
    done: dict[FunctionType, Any] = {}

    def convert(value: Any, reader: FunctionType, depth: int = 0) -> Any:
        if is_own_code(value, ModuleType) and depth < 4:  # packages can refer to each other
            members = members_read(value, reader).items()
            return Namespace(
                value.__name__, **{k: convert(v, reader, depth + 1) for k, v in members}
            )
        if not is_own_code(original := plain(value), FunctionType):
            return value
        if original not in done:
            # A copy with its own scope, so that the user's module keeps its plain functions.
            scope = {"__name__": original.__module__}
            cells = {name: CellType() for name in original.__code__.co_freevars}
            copy = FunctionType(
                original.__code__, scope, None, original.__defaults__, tuple(cells.values())
            )
            done[original] = glue(copy, fingerprint(original), boundscheck=True)
            for name, captured in captured_by(original).items():
                if name in cells:
                    cells[name].cell_contents = convert(captured, original)
                else:
                    scope[name] = convert(captured, original)
        return done[original]

    if (key := fingerprint(function)) not in _compiled:
        _compiled[key] = convert(function, plain(function))
    return _compiled[key]


COMPILER_ERRORS = numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError


@contextmanager
def explained_compilation(subject: str, advice: str) -> Iterator[None]:
    """Turn Numba's long report on code that it cannot compile into its cause and place."""
    try:
        yield
    except COMPILER_ERRORS as error:
        report = re.sub(r"\x1b\[\d*m", "", str(error))
        lines = [line.strip() for line in report.splitlines()]
        causes = [line for line in lines if line and not line.startswith("Failed in nopython")]
        cause = " ".join(causes[:3] if causes[0].endswith(":") else causes[:1])
        places = re.finditer(r'File "([^"]+)", line (\d+):', report)
        place = next((own for own in places if "numba" not in PurePath(own[1]).parts), None)
        if place and re.search(r"_committee.\w+.\w+\.py$", place[1]):
            cause, place = f"a function returns the wrong kind of value. Numba says: {cause}", None
        where = f" ({place[1]}, line {place[2]})" if place else ""
        raise RuleError(f"{subject} cannot be compiled{where}: {cause}\n{advice}") from None
