"""The kinds of value that a description's fields hold, each with its validation."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from tutelage._core.names import spelling, suggest

LARGEST = 1e30  # leaves room to multiply several inputs without overflow


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError("should be a number, not true or false")
    return value


def _moderate(value: float) -> float:
    if abs(value) > LARGEST:
        raise ValueError(f"should be at most {LARGEST:g} in size")
    return value


Finite = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_no_boolean)]
Real = Annotated[Finite, pydantic.AfterValidator(_moderate)]
NonNegative = Annotated[Real, Field(ge=0)]
Positive = Annotated[Real, Field(gt=0)]
Whole = Annotated[int, BeforeValidator(_no_boolean)]
Count = Annotated[Whole, Field(ge=1)]


def choose(name: object, options: Iterable[str]) -> str:
    """The option that a name spells."""
    options = list(options)
    if isinstance(name, str) and name in options:
        return name
    for option in options:
        if isinstance(name, str) and spelling(name) == spelling(option):
            return option
    raise ValueError(f"is not known; {suggest(name, options)}")


def one_of(*options: str) -> PlainValidator:
    """Validation of a field that names one of the options."""
    return PlainValidator(lambda name: choose(name, options))


def numbers(dimensions: int | tuple[int, ...], form: str) -> PlainValidator:
    """Validation of a field that is a number or an array, which is stored as nested tuples."""

    allowed = np.append(0, dimensions).tolist()

    def validate(value: Any) -> Any:
        if type(value) is float and abs(value) <= LARGEST:  # A sweep validates thousands.
            return value
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError(f"has rows of unequal length; give {form}") from None
        if array.dtype.kind not in "iuf" or array.ndim not in allowed or not array.size:
            raise ValueError(f"should be {form}")
        if not float(np.abs(array).max()) <= LARGEST:
            raise ValueError(f"should hold finite numbers, at most {LARGEST:g} in size")
        return _frozen(array.astype(float))

    return PlainValidator(validate)


def _frozen(array: np.ndarray) -> Any:
    if array.ndim > 1:
        return tuple(map(_frozen, array))
    return tuple(array.tolist()) if array.ndim else array.item()


def _distinct(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] == ends[1]:
        raise ValueError("should have two different ends")
    return min(ends), max(ends)


Interval = Annotated[tuple[Real, Real], AfterValidator(_distinct)]
