"""Sequences of bits as users give them."""

from typing import Any

import numpy as np

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError

_FORMS = "a sequence of ±1, of 0 and 1, or of booleans, or 0s and 1s in quotes"


def parse_bits(value: Any) -> Bits:
    """±1 as int8. Raises a ValueError that says what is accepted."""
    if isinstance(value, str):
        value = np.frombuffer("".join(value.split()).encode(), np.uint8).astype(np.int16) - ord("0")
        value[value < 0] = 2
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"should be {_FORMS}")
    is_up = array == 1
    if not ((is_up | (array == 0)).all() or (is_up | (array == -1)).all()):
        raise ValueError(f"has other values than two; it should be {_FORMS}")
    return 2 * is_up.view(np.int8) - 1


def as_bits(name: str, value: Any, length: int | None = None) -> Bits:
    """An argument as ±1, with a given length if one is given."""
    try:
        bits = parse_bits(value)
    except ValueError as error:
        raise InputError(f"{name} {error}.") from None
    if length is not None and len(bits) != length:
        raise InputError(f"{name} has {len(bits)} bits; give one for each of the {length} weights.")
    return bits


def as_text(bits: Bits) -> str:
    """A string with 1 for +1 and 0 for −1."""
    return ((bits > 0).view(np.uint8) + ord("0")).tobytes().decode()
