"""A compiled stepper for many flows in a plane, where a call from Python costs more than a step.

It is the Radau IIA method with five stages: implicit, so that a trapped flow takes long steps, and
of order 9. Each step fits a polynomial, which also gives the states at the recorded times.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numpy.polynomial import legendre

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.intrinsics import address_of, call
from tutelage._numerics.jit import callee, compiled, inline

_STAGES = 5
_SIZE = 2  # coordinates. As a constant, it lets the compiler unroll the linear algebra.
_UNKNOWNS = _STAGES * _SIZE
_NODES = (1 + np.sort(legendre.legroots([0] * (_STAGES - 1) + [-1, 1]).real)) / 2
_POWERS = _NODES[:, None] ** np.arange(1, _STAGES + 1)
_FIT = np.linalg.inv(_POWERS)  # from the changes at the nodes to the coefficients of θ, θ², ...
_WEIGHTS = _POWERS / np.arange(1, _STAGES + 1) @ np.linalg.inv(_POWERS / _NODES[:, None])
_DEFECT_TO_ERROR = 0.05
_MOST_STEPS = 20_000
_NUMBERS = types.CPointer(types.float64)


def compile_velocity(function: Callable[[Any, Any, Any, int], int], variant: str = "") -> Any:
    """Compile (state, table, out, the table's length) → 0, whose arrays arrive as pointers."""
    signature = types.int64(_NUMBERS, _NUMBERS, _NUMBERS, types.int64)
    return callee(function, variant, True, signature, error_model="numpy")


def follow_many(
    velocity: Any,
    tables: Floats,
    cells: Integers,
    starts: Floats,
    times: Floats,
    tolerance: float,
    least_first: float = -np.inf,
) -> Floats:
    """The states over (start, time, coordinate). They are NaN from where a flow was lost.

    Args:
        velocity: From `compile_velocity`. It does not depend on the time.
        tables: A table of numbers for each flow, which `velocity` may also use as room.
        cells: For each start, which flow it follows.
        tolerance: The error allowed in one step, relative to 1 plus the size of a coordinate.
        least_first: A flow rests once its first coordinate is below this.
    """
    states = np.full((len(starts), len(times), _SIZE), np.nan)
    tables, starts = tables.reshape(len(tables), -1), np.array(starts, order="C")
    _follow(address_of(velocity), tables, cells, starts, times, tolerance, least_first, states)
    return states


@inline
def _factor(matrix: Floats, pivots: Integers) -> None:
    """Gaussian elimination in place. LAPACK's call alone would take longer."""
    for k in range(_UNKNOWNS):
        best = k
        for i in range(k + 1, _UNKNOWNS):
            best = i if abs(matrix[i, k]) > abs(matrix[best, k]) else best
        pivots[k] = best
        for j in range(k, _UNKNOWNS):
            matrix[k, j], matrix[best, j] = matrix[best, j], matrix[k, j]
        matrix[k, k] = 1 / matrix[k, k]
        for i in range(k + 1, _UNKNOWNS):
            matrix[i, k] *= matrix[k, k]
            for j in range(k + 1, _UNKNOWNS):
                matrix[i, j] -= matrix[i, k] * matrix[k, j]


@inline
def _substitute(matrix: Floats, pivots: Integers, x: Floats) -> None:
    for k in range(_UNKNOWNS):
        x[k], x[pivots[k]] = x[pivots[k]], x[k]
        for i in range(k + 1, _UNKNOWNS):
            x[i] -= matrix[i, k] * x[k]
    for k in range(_UNKNOWNS - 1, -1, -1):
        x[k] *= matrix[k, k]
        for i in range(k):
            x[i] -= matrix[i, k] * x[k]


@inline
def _largest(x: Floats, y: Floats) -> float:
    """The largest of all stages' entries, each relative to its coordinate. NaN counts as huge."""
    largest = 0.0
    for i in range(_STAGES):
        for a in range(_SIZE):
            size = abs(x[i * _SIZE + a]) / (1 + abs(y[a]))
            largest = max(largest, size) if size < 1e100 else 1e100
    return largest


@inline
def _polynomial(fit: Floats, a: int, share: float) -> float:
    """The change of a coordinate after this share of the step."""
    change = 0.0
    for k in range(_STAGES - 1, -1, -1):
        change = (change + fit[k, a]) * share
    return change


@compiled
def _follow(
    address: int,
    tables: Floats,
    cells: Integers,
    starts: Floats,
    times: Floats,
    tolerance: float,
    least_first: float,
    states: Floats,
) -> None:
    n, length = _SIZE, tables.shape[1]
    slope, moved, jacobian = np.empty(n), np.empty(n), np.empty((n, n))
    changes, rates, fit = np.empty((_STAGES, n)), np.empty((_STAGES, n)), np.empty((_STAGES, n))
    matrix, x = np.empty((_UNKNOWNS, _UNKNOWNS)), np.empty(_UNKNOWNS)
    pivots = np.empty(_UNKNOWNS, np.int64)
    for row in range(len(starts)):
        y, table = starts[row], tables[cells[row]]
        time, step, last_step, recorded, is_fresh = 0.0, 1e-3, 0.0, 0, True
        for _ in range(_MOST_STEPS):
            while recorded < len(times) and (times[recorded] <= time or y[0] < least_first):
                for a in range(n):
                    states[row, recorded, a] = y[a]
                recorded += 1
            if recorded == len(times) or step < 1e-200:
                break
            if is_fresh:
                call(address, (y, table, slope, length), 0)
                for b in range(n):
                    kept, increment = y[b], 1e-7 * (1 + 1e-4 * abs(y[b]))
                    y[b] += increment
                    call(address, (y, table, moved, length), 0)
                    y[b] = kept
                    for a in range(n):
                        jacobian[a, b] = (moved[a] - slope[a]) / increment
            for i in range(_STAGES):
                for a in range(n):
                    for j in range(_STAGES):
                        for b in range(n):
                            matrix[i * n + a, j * n + b] = -step * _WEIGHTS[i, j] * jacobian[a, b]
                    matrix[i * n + a, i * n + a] += 1
                    # The last step's polynomial is a good guess, but not far beyond its end.
                    if last_step == 0:
                        changes[i, a] = 0
                    elif step < 2 * last_step:
                        ahead = _polynomial(fit, a, 1 + _NODES[i] * step / last_step)
                        changes[i, a] = ahead - _polynomial(fit, a, 1.0)
                    else:
                        changes[i, a] = _polynomial(fit, a, 1.0) * _NODES[i] * step / last_step
            _factor(matrix, pivots)

            correction = earlier = np.inf
            for _ in range(10):  # Newton's method for changes = step · weights · velocities
                for i in range(_STAGES):
                    for a in range(n):
                        moved[a] = y[a] + changes[i, a]
                    call(address, (moved, table, rates[i], length), 0)
                for i in range(_STAGES):
                    for a in range(n):
                        x[i * n + a] = -changes[i, a]
                        for j in range(_STAGES):
                            x[i * n + a] += step * _WEIGHTS[i, j] * rates[j, a]
                _substitute(matrix, pivots, x)
                for i in range(_STAGES):
                    for a in range(n):
                        changes[i, a] += x[i * n + a]
                earlier, correction = correction, _largest(x, y)
                if correction < 0.03 * tolerance or correction > 0.7 * earlier:
                    break

            # The polynomial was not made to fit the slope at its start, so that shows its error.
            for a in range(n):
                defect = step * slope[a]
                for j in range(_STAGES):
                    defect -= _FIT[0, j] * changes[j, a]
                for i in range(_STAGES):
                    x[i * n + a] = _DEFECT_TO_ERROR * defect
            _substitute(matrix, pivots, x)
            error = _largest(x, y) / tolerance
            is_fresh = error <= 1 and correction < 0.3 * tolerance
            if not is_fresh:
                step *= min(0.5, max(0.2, 0.8 * error ** (-1 / 6)))
                continue
            for k in range(_STAGES):
                for a in range(n):
                    fit[k, a] = 0
                    for j in range(_STAGES):
                        fit[k, a] += _FIT[k, j] * changes[j, a]
            while recorded < len(times) and times[recorded] < time + step:
                share = (times[recorded] - time) / step
                for a in range(n):
                    states[row, recorded, a] = y[a] + _polynomial(fit, a, share)
                recorded += 1
            for a in range(n):
                y[a] += changes[_STAGES - 1, a]
            time, last_step = time + step, step
            step *= min(8.0, 0.85 * (error + 1e-30) ** (-1 / 6))
