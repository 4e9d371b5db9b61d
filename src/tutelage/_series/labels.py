"""From a user's two labels to *spins*: int8, with 0 where a value is missing."""

import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
_CHUNK = 2**20  # which bounds the temporary arrays
_SIGNS = {"-": -1.0, "+": 1.0}


class ThirdValue(InputError):
    """A series has more than two labels.

    Attributes:
        place: The position at which the third first stands.
        labels: The three, in the order of their appearance.
    """

    def __init__(self, place: int, labels: list[Any]) -> None:
        super().__init__(place, labels)
        self.place, self.labels = place, labels

    def __str__(self) -> str:
        first, second, third = self.labels
        return (
            f"The value {third!r} at position {self.place} is a third beside {first!r} and "
            f"{second!r}; correct it, mark it as missing with None or NaN, or turn numbers into "
            "bits, as in values > 0."
        )


def meaning(label: Any) -> Hashable:
    """What a label stands for, whatever its case and spacing. None if it is missing."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    if not isinstance(label, str):
        return None if pd.isna(label) else label
    if (word := " ".join(label.split()).casefold().replace("−", "-")) in MISSING:
        return None
    with suppress(ValueError):
        return float(word)
    return _SIGNS.get(word, word)


class Labels:
    """The labels met so far. The first is −1 until `settle` puts them in their order."""

    def __init__(self, known: Iterable[Any] = ()) -> None:
        self.spellings = {meaning(label): label for label in known}

    def _spin(self, label: Any, values: Any, offset: int) -> int:
        if (
            key := meaning(own := label.item() if isinstance(label, np.generic) else label)
        ) is None:
            return 0
        if key not in self.spellings:
            if len(self.spellings) == 2:
                place = next(i for i, value in enumerate(values) if meaning(value) == key)
                raise ThirdValue(offset + place, [*self.spellings.values(), own])
            self.spellings[key] = own.strip() if isinstance(own, str) else own
        return 2 * list(self.spellings).index(key) - 1

    def _chunk(self, values: Any, offset: int) -> Bits:
        if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":  # with no hashing
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            is_low, is_high = values == low, values == high
            if (is_low | is_high | (values != values)).all():
                first, second = (np.int8(self._spin(x, values, offset)) for x in (low, high))
                return (is_low & ~is_high) * first + is_high * second
        try:
            places, labels = pd.factorize(values)
        except TypeError:
            raise InputError("A series holds lists or arrays; give one label a step.") from None
        return np.array([*(self._spin(x, values, offset) for x in labels), 0], np.int8)[places]

    def encode(self, values: Any) -> Bits:
        """The spins of one series."""
        spins = np.empty(len(values), np.int8)
        for start in range(0, len(values), _CHUNK):
            spins[start : start + _CHUNK] = self._chunk(values[start : start + _CHUNK], start)
        return spins

    def settle(self, positive: Any = None) -> tuple[list[Any], bool]:
        """The labels of −1 and of +1, and whether the spins so far must be inverted.

        By default +1 is the greater number, or the later word in the alphabet.
        """
        keys, labels = list(self.spellings), list(self.spellings.values())
        if len(keys) < 2:
            found = f"is constant, with {labels[0]!r} throughout" if keys else "has no values"
            raise InputError(f"The series {found}; a fit needs both outcomes.")
        if positive is not None and meaning(positive) not in keys:
            raise InputError(f"positive = {positive!r} is neither {labels[0]!r} nor {labels[1]!r}.")
        ranks = [
            (0, key, "") if isinstance(key, int | float) else (1, math.inf, str(key))
            for key in keys
        ]
        is_inverted = ranks[0] > ranks[1] if positive is None else meaning(positive) == keys[0]
        return labels[:: -1 if is_inverted else 1], is_inverted
