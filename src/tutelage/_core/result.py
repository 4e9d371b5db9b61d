"""The record that every result carries of how it was made."""

import json
from functools import cache
from typing import Any

import numba
import numpy as np
import scipy
import xarray as xr

from tutelage._core.description import Description
from tutelage._core.errors import InputError
from tutelage._core.version import __version__

FORMAT_VERSION = 1


@cache
def _versions() -> dict[str, str]:
    libraries = {library.__name__: library.__version__ for library in (np, scipy, numba, xr)}
    return {"tutelage": __version__, **libraries}


def attributes(
    job: str, problem: Description, arguments: dict[str, Any], method: str
) -> dict[str, Any]:
    """A result's attributes. NetCDF holds no None, boolean or wide integer, hence the JSON."""
    record = {
        "job": job,
        "problem": problem.to_dict(),
        "arguments": arguments,
        "versions": _versions(),
    }
    return {"format_version": FORMAT_VERSION, "method": method, "provenance": json.dumps(record)}


def provenance(result: xr.Dataset) -> dict[str, Any]:
    """How a result was made: its `job`, `problem`, `arguments` (with the seed) and `versions`."""
    if not isinstance(result, xr.Dataset) or "provenance" not in result.attrs:
        raise InputError(
            f"This {type(result).__name__} is not a tutelage result, since it has no provenance; "
            "pass the whole Dataset that solve, simulate or load returned."
        )
    return json.loads(result.attrs["provenance"])
