"""How this package compiles with Numba, and keeps compiled code on disk without it going stale."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache

type AnyFunction = Callable[..., Any]

# Never "nnan" or "ninf": divergence is detected by comparisons that must see NaN and infinity.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# Nothing calls a part from Python, and its wrappers would take as long to compile as itself.
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_SHARED_LAYERS = ("_numerics", "_core", "_dynamics", "_committee", "_bit_generator")


def digest(text: str | bytes) -> str:
    """A short hash, fit for a file name."""
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()[:16]


@cache
def _layer_digest(layer: str) -> str:
    paths = sorted((Path(__file__).parent.parent / layer).rglob("*.py"))
    return digest(b"".join(path.read_bytes() for path in paths))


def _source_digest(module: str) -> str:
    """A hash of all code that a module's functions can call: its own layer's, and the shared."""
    own = module.split(".")[1:2] if module.startswith("tutelage._") else []
    return "".join(map(_layer_digest, [*_SHARED_LAYERS, *own]))


def named[Function: AnyFunction](function: Function, variant: str = "") -> Function:
    """Rename a function after the source that it may call and its own variant.

    Numba names cache files and linker symbols after the function, and checks only the function's
    own file for changes. So an edit to a callee elsewhere would go unseen, and two closures of one
    definition would share a name.
    """
    source = _source_digest(str(function.__module__))
    function.__qualname__ = f"{function.__name__}_{digest(source + variant)}"
    return function


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache. A file that is damaged or cannot be written only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling reports damage as nearly any kind of error.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, code)


def entry(function: AnyFunction, variant: str, cache: bool, *signature: Any, **options: Any) -> Any:
    """Any function that is compiled by itself, and with `cache` is kept on disk."""
    dispatcher = numba.njit(nogil=True, **options)(named(function, variant))
    if cache:
        with suppress(RuntimeError):  # No folder can be written to.
            dispatcher._cache = _ForgivingCache(function)
    if signature:
        dispatcher.compile(*signature)
        dispatcher.disable_compile()
    return dispatcher


def callee(function: AnyFunction, variant: str, cache: bool, signature: Any, **options: Any) -> Any:
    """A function that kernels call by its address. It is compiled at once."""
    return entry(function, variant, cache, signature, **_NO_WRAPPERS, **options)


def glue(function: AnyFunction, variant: str, **options: Any) -> Any:
    """A part that is merged into its caller and behaves as in Python, as users' code must."""
    return numba.njit(named(function, variant), forceinline=True, **_NO_WRAPPERS, **options)


def compiled[Function: AnyFunction](function: Function) -> Function:
    """An entry point that may allocate arrays."""
    return entry(function, "", True, **_ARITHMETIC)


def kernel[Function: AnyFunction](function: Function, variant: str = "") -> Function:
    """An entry point that allocates nothing, so that array views cost no reference counting."""
    return entry(function, variant, True, _nrt=False, **_ARITHMETIC)


def routine[Function: AnyFunction](function: Function) -> Function:
    """A part of a kernel."""
    return numba.njit(function, _nrt=False, forceinline=False, **_NO_WRAPPERS, **_ARITHMETIC)


def inline[Function: AnyFunction](function: Function) -> Function:
    """A part of a kernel that is merged into its caller."""
    return numba.njit(function, _nrt=False, forceinline=True, **_NO_WRAPPERS, **_ARITHMETIC)


class Namespace(ModuleType):
    """Compiled functions for a cached closure to call.

    Numba's cache key holds a closure's pickled variables, and a compiled function pickles
    differently in each process. A namespace pickles as its name, which must identify its content.
    """

    def __init__(self, name: str, **members: Any) -> None:
        super().__init__(name)
        vars(self).update(members)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.__name__,)
