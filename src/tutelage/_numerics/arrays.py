"""Names for the array types in signatures, and arrays that are used again."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Words = NDArray[np.uint64]


class Workspace:
    """Named arrays that are handed out again, with their old content.

    The system clears a fresh large array page by page, which takes longer than filling it.
    """

    def __init__(self) -> None:
        self._arrays: dict[str, NDArray[Any]] = {}

    def __call__(self, name: str, *shape: int, dtype: type = float) -> NDArray[Any]:
        size = math.prod(shape)
        if name not in self._arrays or len(self._arrays[name]) < size:
            self._arrays[name] = np.empty(size, dtype)
        return self._arrays[name][:size].reshape(shape)
