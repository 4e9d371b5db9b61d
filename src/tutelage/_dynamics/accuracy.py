"""How well an inexact flow knows its results, from the distance of its replicas.

A replica has a quarter of the points, so its error is at least twice as large as the result's.
"""

import numpy as np

from tutelage._numerics.arrays import Floats

# A result is resolved if its replicas typically come this close to it, relatively. Its own error
# is then half that or less.
RESOLVED = 0.1
_REFINEMENT, _MOST_REFINED = 4, 16  # factors on the effort, for each attempt and for all together
MOST_EFFORT = 1024


def efforts(first: int) -> list[int]:
    """The efforts to try in turn, until a result is resolved."""
    tried = [first]
    while _REFINEMENT * tried[-1] <= min(_MOST_REFINED * first, MOST_EFFORT):
        tried.append(_REFINEMENT * tried[-1])
    return tried


def typical(distances: Floats) -> Floats:
    """The root mean square over the replicas, which are the first axis."""
    return np.sqrt(np.mean(np.square(distances), axis=0))


def uncertainty(distances: Floats) -> Floats:
    """The stated bound on a result's error, which is four or more of its standard errors."""
    return 2 * typical(distances)
