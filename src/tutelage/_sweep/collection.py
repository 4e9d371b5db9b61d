"""Gathering blocks, in any order, into one Dataset."""

import math
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._core.table import Table, Variables, blank
from tutelage._numerics.arrays import Integers
from tutelage._sweep.block import Block
from tutelage._sweep.plan import Plan


class Collection:
    """Arrays for all cells, which widen when a cell brings more points, times or units."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.count = plan, math.prod(plan.shape)
        self.is_done = np.zeros(self.count, bool)
        self.troubles: dict[int, tuple[str, str]] = {}
        self.arrays: dict[str, np.ndarray] = {}
        self.dimensions: dict[str, tuple[str, ...]] = {}
        self.kinds: dict[str, set[str]] = {}
        self.places: dict[str, dict[Any, int]] = {}  # for each dimension, where each label is
        self.labelled: set[str] = set()

    def add(self, block: Block) -> None:
        """Take in a block's results."""
        for cells, table in block.tables:
            self._add(cells, table)
        self.troubles |= block.troubles
        self.is_done[block.cells.start : block.cells.stop] = True

    def _places(self, dimension: str, labels: np.ndarray) -> Integers | slice:
        known = self.places.setdefault(dimension, {})
        places = [known.setdefault(label, len(known)) for label in labels.tolist()]
        return slice(len(places)) if places == list(range(len(places))) else np.array(places)

    def _add(self, cells: Integers, table: Table) -> None:
        self.labelled |= table.labels.keys()
        sizes = {
            d: n
            for dims, array in table.variables.values()
            for d, n in zip(dims, array.shape[1:], strict=True)
        }
        places = {d: self._places(d, table.labels.get(d, np.arange(n))) for d, n in sizes.items()}
        if clashes := self.plan.grid.keys() & sizes.keys():
            raise InputError(
                f"{clashes.pop()} is in the grid and a dimension of the job's result; rename one."
            )
        names = {*self.dimensions, *table.variables}
        if clashes := names & self.places.keys():
            raise InputError(
                f"The job's {clashes.pop()} is a variable in some cells and a dimension in others; "
                "rename one."
            )
        for name, (dimensions, values) in table.variables.items():
            if name in self.plan.grid:  # A job that repeats its argument adds nothing.
                continue
            kinds = self.kinds.setdefault(name, set())
            kinds.add(values.dtype.kind)
            if self.dimensions.setdefault(name, dimensions) != dimensions or {"U"} < kinds:
                raise InputError(
                    f"The job's {name} changes its dimensions or its type between cells; keep "
                    f"them alike."
                )
            array, index = self._widened(name), [places[d] for d in dimensions]
            if not all(isinstance(own, slice) for own in index):
                ranges = (np.arange(own.stop) if isinstance(own, slice) else own for own in index)
                array[np.ix_(cells, *ranges)] = values
            else:
                array[cells, *index] = values

    def _widened(self, name: str) -> np.ndarray:
        shape = self.count, *(len(self.places[d]) for d in self.dimensions[name])
        kind = str if "U" in self.kinds[name] else complex if "c" in self.kinds[name] else float
        old = self.arrays.get(name)
        if old is None or old.shape != shape or (kind is complex) != (old.dtype == complex):
            remedy = "use fewer cells or times, or a job that returns only what you need"
            require_memory(8.0 * math.prod(shape), f"The sweep's {name}", remedy)
            self.arrays[name] = blank(shape, kind)
            if old is not None:
                self.arrays[name][*map(slice, old.shape)] = old
        return self.arrays[name]

    def dataset(self, attributes: dict[str, Any]) -> xr.Dataset:
        """The result, which does not depend on the order in which the blocks came."""
        labels = {
            d: np.array(list(self.places[d])) for d in sorted(self.labelled & self.places.keys())
        }
        orders = {d: np.argsort(values, kind="stable") for d, values in labels.items()}
        status, reason = np.full(self.count, "ok", object), blank((self.count,), str)
        for number, trouble in self.troubles.items():
            status[number], reason[number] = trouble
        columns: Variables = {"status": ((), status), "reason": ((), reason)}
        for name in sorted(self.arrays):
            array, dimensions = self._widened(name), self.dimensions[name]
            del self.arrays[name]
            for axis, dimension in enumerate(dimensions, 1):
                if dimension in orders and (np.diff(orders[dimension]) < 0).any():
                    array = array.take(orders[dimension], axis)
            is_whole = self.kinds[name] <= {"b"} or self.kinds[name] <= {"i", "u"}
            if is_whole and not np.isnan(array).any():
                array = array.astype(bool if self.kinds[name] == {"b"} else int)
            columns[name] = dimensions, array
        variables = {
            name: ((*self.plan.grid, *dimensions), array.reshape(self.plan.shape + array.shape[1:]))
            for name, (dimensions, array) in columns.items()
        }
        coordinates = self.plan.labels() | {d: values[orders[d]] for d, values in labels.items()}
        return xr.Dataset(variables, coordinates, attributes)
