"""Linear algebra for one run in each lane. An index counts the vectors of a contiguous array."""

from typing import Any

from tutelage._numerics.arrays import Floats
from tutelage._numerics.intrinsics import broadcast, if_zero, lane_sum, load, signed_root, store
from tutelage._numerics.jit import inline


@inline
def dot(A: Floats, a: int, B: Floats, b: int, count: int) -> Any:
    """The product of `count` entries of A from a with those of B from b."""
    even = odd = broadcast(0.0)  # Two sums halve the wait for each other's results.
    for j in range(0, count - 1, 2):
        even += load(A, a + j) * load(B, b + j)
        odd += load(A, a + j + 1) * load(B, b + j + 1)
    if count % 2:
        even += load(A, a + count - 1) * load(B, b + count - 1)
    return even + odd


@inline
def add(A: Floats, a: int, factor: Any, B: Floats, b: int, count: int) -> None:
    for j in range(count):
        store(A, a + j, load(A, a + j) + factor * load(B, b + j))


@inline
def scale(A: Floats, a: int, count: int, factor: Any) -> None:
    for j in range(a, a + count):
        store(A, j, factor * load(A, j))


@inline
def triangulate(A: Floats, start: int, first: int, rows: int, columns: int, is_due: Any) -> None:
    """Make a matrix lower triangular from row `first` on, in the lanes where `is_due` is 1.

    Householder reflections do that, and leave all products of rows as they are.
    """
    zero, one = broadcast(0.0), broadcast(1.0)
    for row in range(first, min(rows, columns)):
        at, count = start + row * columns + row, columns - row
        head = load(A, at)
        norm = signed_root(dot(A, at, A, at, count), head) * is_due
        gain = if_zero(norm, zero, one / (norm * (head + norm)))
        diagonal = if_zero(norm, head, zero - norm)
        store(A, at, head + norm)  # The row is now the mirror's normal.
        for other in range(at + columns, at + (rows - row) * columns, columns):
            is_twin = if_zero(load(A, other) - head, is_due, zero)
            has_twin = lane_sum(is_twin) != 0
            for j in range(1, count if has_twin else 0):
                is_twin = if_zero(load(A, other + j) - load(A, at + j), is_twin, zero)
            add(A, other, zero - gain * dot(A, other, A, at, count), A, at, count)
            for j in range(count if has_twin else 0):  # Rounding would part identical units.
                store(A, other + j, if_zero(is_twin, load(A, other + j), zero if j else diagonal))
        store(A, at, diagonal)
        for j in range(1, count):
            store(A, at + j, zero)
