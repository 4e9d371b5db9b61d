"""Recomputing stored cells, to see that a user's code still gives what it gave."""

import json
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.agreement import disagreement
from tutelage._sweep.block import Block, compute
from tutelage._sweep.collection import Collection
from tutelage._sweep.folder import Folder
from tutelage._sweep.plan import Plan

_SECONDS = 1.0  # after which no further cell is begun


def _alone(plan: Plan, number: int) -> Plan:
    places = np.unravel_index(number, plan.shape)
    grid = zip(plan.grid.items(), places, strict=True)
    return replace(plan, grid={name: [values[place]] for (name, values), place in grid})


def _dataset(plan: Plan, block: Block, attributes: dict[str, Any]) -> xr.Dataset:
    """A block whose only cell has the number 0."""
    (collection := Collection(plan)).add(block)
    return collection.dataset(attributes).isel(dict.fromkeys(plan.grid, 0), drop=True)


def _cell_of(plan: Plan, folder: Folder, number: int, attributes: dict[str, Any]) -> xr.Dataset:
    """One cell of an unfinished sweep."""
    block = next(block for block in folder.blocks() if number in block.cells)
    tables = [
        (np.zeros(1, int), table.rows(cells == number))
        for cells, table in block.tables
        if number in cells
    ]
    return _dataset(_alone(plan, number), Block(range(1), tables, {}), attributes)


def _recomputed(
    plan: Plan, done: Sequence[int], stored: Callable[[int], xr.Dataset], attributes: dict[str, Any]
) -> str | None:
    """How the first, the last or the middle one of the `done` cells differs if computed again."""

    def fresh(number: int) -> xr.Dataset:
        with warnings.catch_warnings(action="ignore"):
            return _dataset(own := _alone(plan, number), compute(own, range(1)), attributes)

    deadline = time.monotonic() + _SECONDS
    for number in dict.fromkeys([done[0], done[-1], done[len(done) // 2]] if len(done) else []):
        old, new = stored(number), fresh(number)
        if disagreement(old, new):
            # What differs from call to call, such as a timing, shows no change in the code.
            again = fresh(number)
            steady = [name for name in new if not disagreement(again, new[[name]])]
            if difference := disagreement(old, new[steady]):
                reason = f" ({new.reason.item()})" if new.reason.item() else ""
                return f"in a cell that was computed again, {difference}{reason}"
        if time.monotonic() > deadline:
            break
    return None


def first_change(
    plan: Plan, folder: Folder, finished: xr.Dataset | None, attrs: dict[str, Any]
) -> str | None:
    """How the cells in a folder differ from what the job gives now."""
    if finished is not None:

        def cell(number: int) -> xr.Dataset:
            places = np.unravel_index(number, plan.shape)
            return finished.isel(dict(zip(plan.grid, places, strict=True)), drop=True)

        return _recomputed(plan, np.flatnonzero(finished.status == "ok").tolist(), cell, attrs)
    done = [n for block in folder.blocks() for n in block.cells if n not in block.troubles]
    old = {"provenance": json.dumps(folder.stored)}
    return _recomputed(plan, done, lambda number: _cell_of(plan, folder, number, old), attrs)
