"""The record that every result carries of how it was made."""

import json
from collections import deque
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy
import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.identity import differs, has_code, is_record
from tutelage._core.version import __version__

FORMAT_VERSION = 1
_recent: deque[tuple[str, Any]] = deque(maxlen=256)  # records, each with its problem


@cache
def versions() -> dict[str, str]:
    """Those of this package and of the libraries that its numbers depend on."""
    libraries = {library.__name__: library.__version__ for library in (np, scipy, numba, xr)}
    return {"tutelage": __version__, **libraries}


def attributes(job: str, problem: Any, arguments: dict[str, Any], method: str) -> dict[str, Any]:
    """A result's attributes. NetCDF holds no None, boolean or wide integer, hence the JSON."""
    record = {
        "job": job,
        "problem": problem.to_dict(),
        "arguments": arguments,
        "versions": versions(),
    }
    text = json.dumps(record)
    _recent.append((text, problem))
    return {"format_version": FORMAT_VERSION, "method": method, "provenance": text}


def recent_problem(result: xr.Dataset) -> Any:
    """The problem of a result that this process made lately, or else None.

    It holds a user's functions, which the result's record cannot restore.
    """
    own = result.attrs.get("provenance")
    return next((problem for text, problem in list(_recent)[::-1] if text == own), None)


def derived_attributes(job: str, source: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a result that was computed from another, or from a user's own curve."""
    inputs = [json.loads(source.attrs["provenance"])] if "provenance" in source.attrs else []
    problem = inputs[0]["problem"] if inputs else None
    record = {"job": job, "problem": problem, "arguments": arguments, "inputs": inputs}
    return {"format_version": FORMAT_VERSION, "provenance": json.dumps(record)}


def provenance(result: xr.Dataset) -> dict[str, Any]:
    """How a result was made: its `job`, `problem`, `arguments` (with the seed) and `versions`."""
    if not isinstance(result, xr.Dataset) or "provenance" not in result.attrs:
        raise InputError(
            f"This {type(result).__name__} is not a tutelage result, since it has no provenance; "
            "pass the whole Dataset that solve, simulate or load returned."
        )
    return json.loads(result.attrs["provenance"])


def first_difference(stored: Any, wanted: Any, key: str = "") -> str | None:
    """How the plain data of a stored job differ from a new one's, in words."""
    if is_record(stored) and is_record(wanted):
        text = f"{key}.hash differs: the code, or a value that it reads, has changed"
        return text if differs(stored, wanted) else None
    if isinstance(stored, dict) and isinstance(wanted, dict):
        pairs = [(name, stored.get(name), wanted.get(name)) for name in stored | wanted]
    elif has_code(stored) and isinstance(wanted, list) and len(stored) == len(wanted):
        pairs = [(place, *pair) for place, pair in enumerate(zip(stored, wanted, strict=True))]
    else:
        text = f"{key} is {stored!r:.40} there and {wanted!r:.40} here"
        return None if stored == wanted else text
    found = (first_difference(old, new, f"{key}.{name}".lstrip(".")) for name, old, new in pairs)
    return next(filter(None, found), None)
