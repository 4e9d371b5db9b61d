"""Small vector operations for kernels."""

import math

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import inline


@inline
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def angle_between(a: Floats, b: Floats) -> float:
    """The angle between two unit vectors, accurate also where they are nearly parallel."""
    difference = total = 0.0
    for i in range(len(a)):
        difference += (a[i] - b[i]) ** 2
        total += (a[i] + b[i]) ** 2
    return 2 * math.atan2(math.sqrt(difference), math.sqrt(total))


@inline
def normalise(vector: Floats) -> float:
    """Scale a vector to length 1, unless it is 0, and return its former length."""
    length = math.sqrt(dot(vector, vector))
    for i in range(len(vector) if length else 0):
        vector[i] /= length
    return length


@inline
def residual(vector: Floats, unit: Floats, out: Floats) -> None:
    """The part of a vector at right angles to a unit vector."""
    along = dot(vector, unit)
    for i in range(len(vector)):
        out[i] = vector[i] - along * unit[i]
