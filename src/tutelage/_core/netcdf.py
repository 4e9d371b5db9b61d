"""Datasets in the plain form that any NetCDF reader takes, and back.

NetCDF has no complex numbers, no slash in a name, and only numbers and text as attributes. What is
changed for that is listed in one more attribute.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.errors import InputError

_CHANGES = "stored_as"
_FORBIDDEN = re.compile(r"[/\x00-\x1f\x7f]|^[^\w]|\s$|^$")


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "iuf" and value.ndim < 2
    return type(value) in (str, float) or (type(value) is int and abs(value) < 2**63)


def _attributes(dataset: xr.Dataset) -> Iterator[tuple[str, dict[Any, Any]]]:
    yield "", dataset.attrs
    yield from ((str(name), variable.attrs) for name, variable in dataset.variables.items())


def _unused(name: str, dataset: xr.Dataset, others: Any = ()) -> str:
    while name in dataset.variables or name in dataset.dims or name in others:
        name += "_"
    return name


def to_plain(result: xr.Dataset) -> xr.Dataset:
    """A copy that NetCDF can hold."""
    plain, changes = result.copy(), dict[str, Any](attributes={}, complex={}, names={})
    for owner, attributes in _attributes(plain):
        for key in [key for key, value in attributes.items() if not _is_plain(value)]:
            try:
                attributes[key] = json.dumps(attributes[key], default=lambda own: own.tolist())
            except AttributeError, TypeError, ValueError:
                raise InputError(
                    f"The attribute {key!r} is a {type(attributes[key]).__name__}, which a file "
                    "cannot hold; make it a number, text, or a list or dict of those."
                ) from None
            changes["attributes"].setdefault(owner, []).append(key)
    for name, variable in list(plain.data_vars.items()):
        if variable.dtype.kind == "c":
            real, imag = (_unused(f"{name}_{part}", plain) for part in ("real", "imag"))
            plain = plain.assign({real: variable.real, imag: variable.imag}).drop_vars([name])
            changes["complex"][name] = real, imag
    for name in dict.fromkeys([*plain.variables, *plain.dims]):
        if not isinstance(name, str):
            raise InputError(f"The name {name!r} is not text, so a file cannot hold it; rename it.")
        if (allowed := _FORBIDDEN.sub("_", name)) != name:
            changes["names"][_unused(allowed, plain, changes["names"])] = name
    if any(changes.values()):
        plain = plain.rename({name: allowed for allowed, name in changes["names"].items()})
        plain.attrs[_CHANGES] = json.dumps(changes)
    return plain


def from_plain(plain: xr.Dataset) -> xr.Dataset:
    """The inverse of `to_plain`, for whatever another program has left of the variables."""
    if _CHANGES not in plain.attrs:
        return plain
    changes, present = json.loads(plain.attrs.pop(_CHANGES)), {*plain.variables, *plain.dims}
    result = plain.rename({old: new for old, new in changes["names"].items() if old in present})
    for name, (real, imag) in changes["complex"].items():
        if real in result and imag in result:
            values = result[real].values.astype(np.result_type(result[real].dtype, 1j))
            values.imag = result[imag].values  # Arithmetic would turn an infinity into NaN.
            result = result.assign({name: result[real].copy(data=values)}).drop_vars([real, imag])
    for owner, attributes in _attributes(result):
        for key in attributes.keys() & changes["attributes"].get(owner, ()):
            attributes[key] = json.loads(attributes[key])
    return result
