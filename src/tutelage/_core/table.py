"""The results of many cells as plain arrays, since a Dataset for each would cost more than they."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

# Named arrays, each with the names of its dimensions after the first.
Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]


class Table(NamedTuple):
    """Each variable's first axis runs over the cells.

    Attributes:
        labels: The coordinates of those dimensions that have any.
        undone: For each cell, whether it must be done by itself, which will say what went wrong.
    """

    variables: Variables
    labels: dict[str, np.ndarray]
    undone: Any = False

    def rows(self, is_kept: np.ndarray) -> Table:
        """Some of the cells."""
        variables = {name: (dims, array[is_kept]) for name, (dims, array) in self.variables.items()}
        return Table(variables, self.labels)

    def dataset(self, attributes: dict[str, Any]) -> xr.Dataset:
        """The first cell."""
        variables = {name: (dims, array[0]) for name, (dims, array) in self.variables.items()}
        return xr.Dataset(variables, self.labels, attributes)


def blank(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array of missing values. Booleans and integers have none, so they become floats."""
    kind = np.dtype(dtype).kind
    if kind in "OU":
        return np.full(shape, "", object)
    return np.full(shape, np.nan, complex if kind == "c" else float)
