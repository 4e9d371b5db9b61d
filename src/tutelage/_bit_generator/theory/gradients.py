"""The gradient of the error in each window's field βh, for many students at once.

Where p is a window's chance of +1 and gain = −2 ∂E/∂p, natural descent moves the fields as near as
it can to α·gain/(4ρ), and ordinary descent moves βw by α β² Σ gain·pq·σ.
"""

import numpy as np

from tutelage._bit_generator.geometry.landscape import correlate
from tutelage._bit_generator.model import windows
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled, inline

# The rows of a problem's table. The targets of each step follow, and then room for the mean spins.
SHARES, P, Q, GAIN, VISITS, _ONE, _OTHER, _SPARE, _TARGETS = range(9)


def tables_of(shares: Floats, targets: Floats, parity: float) -> Floats:
    """The tables, for `shares` over (cell, window) and `targets` over (cell, step, window)."""
    cells, steps, size = targets.shape
    tables = np.zeros((cells, _TARGETS + 2 * steps + 1, size))
    tables[:, SHARES], tables[:, _TARGETS : _TARGETS + steps] = shares, targets
    tables[:, _TARGETS + steps] = np.tile([1, -parity], size // 2)  # the newest spin
    return tables


@inline
def _correlation(table: Floats, values: tuple[Floats, Floats], twist: int, parity: float) -> float:
    means = _TARGETS + (len(table) - _TARGETS) // 2
    moves, room = (table[P], table[Q]), (table[_ONE], table[_OTHER])
    return correlate(
        values, moves, table[_TARGETS:means], twist, parity, table[means:], room, table[GAIN]
    )


@inline
def fill_table(h: Floats, table: Floats, twist: int, parity: float) -> float:
    """Fill in the table's chances, gain and visits for the fields βh, and return the error."""
    windows.chances_of_fields(h, table[P], table[Q])
    error = (1 - _correlation(table, (table[P], table[Q]), twist, parity)) / 2
    now, later = table[_ONE], table[_OTHER]
    for u in range(len(h)):
        table[VISITS, u] = now[u] = table[SHARES, u]
    for _ in range((len(table) - _TARGETS) // 2 - 1):
        windows.push(table[P], table[Q], now, twist, 1.0, later)
        for u in range(len(h)):
            table[VISITS, u] += later[u]
        now, later = later, now
    return error


@compiled
def tabulate(
    fields: Floats, tables: Floats, cells: Integers, twist: int, parity: float
) -> tuple[Floats, Floats]:
    """The error for each row of fields, and the first rows of its table."""
    errors, kept = np.empty(len(fields)), np.empty((VISITS + 1, *fields.shape))
    for row in range(len(fields)):
        table = tables[cells[row]]
        errors[row] = fill_table(fields[row], table, twist, parity)
        for i in range(VISITS + 1):
            for u in range(fields.shape[1]):
                kept[i, row, u] = table[i, u]
    return errors, kept


@compiled
def scores(fields: Floats, tables: Floats, twist: int, parity: float) -> Floats:
    """The error and the excess, as `Point` has them, for fields over (cell, time, window)."""
    cells, count, size = fields.shape
    result, down = np.empty((2, cells, count)), np.empty(size)
    for cell in range(cells):
        table = tables[cell]
        for time in range(count):
            h, up, excess = fields[cell, time], table[_SPARE], 0.0
            windows.chances_of_fields(h, table[P], table[Q])
            for u in range(size):
                up[u], down[u] = (1 + np.sign(h[u])) / 2, (1 - np.sign(h[u])) / 2
            noise_free = (1 - _correlation(table, (up, down), twist, parity)) / 2
            for u in range(size):
                excess += np.sign(h[u]) * min(table[P, u], table[Q, u]) * table[GAIN, u] / 2
            result[0, cell, time], result[1, cell, time] = noise_free + excess, excess
    return result
