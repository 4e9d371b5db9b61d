"""How far the simulators are from what one core can do.

The peak is the core's rate of float64 multiply-adds in a matrix product. The plain algorithm needs
(2K + M) N of them for each example: the fields, and the step. The chain needs those in its own few
dimensions, and also Gaussian numbers and the rule, which are timed here by themselves.
"""

from timing import best_seconds, row, table  # isort: skip

import numba
import numpy as np
from simulate import EXAMPLES, SIZE, job

import tutelage as tl
from tutelage._numerics.intrinsics import aligned_zeros
from tutelage._numerics.special import erf_and_slope
from tutelage._numerics.streams import fill_normal, run_generator, state_of

COUNT = 2**20


@numba.njit
def activations(x):
    total = 0.0
    for value in x:
        activity, slope = erf_and_slope(value)
        total += activity + slope
    return total


@numba.njit
def normals(out, places, state):
    for _ in range(COUNT // len(places)):
        fill_normal(out, places, state)


if __name__ == "__main__":
    A, x = np.ones((1000, 1000)), np.random.default_rng(0).standard_normal(COUNT)
    out, places, state = (
        aligned_zeros(256),
        np.arange(256, dtype=np.uint64),
        state_of(run_generator(0, 0)),
    )
    product, normal, erf = best_seconds(
        lambda: A @ A, lambda: normals(out, places, state), lambda: activations(x)
    )
    normal, erf = (
        normal / COUNT * 1e9,
        erf / COUNT * 1e9,
    )  # in ns, as `product` is for one multiply-add
    print(
        f"\n{1 / product:.1f} multiply-adds a ns, {normal:.1f} ns a Gaussian, {erf:.1f} ns an erf"
    )
    table("Inputs", "K = M", "ns per example", "Arithmetic alone", "Ratio")
    for inputs, examples in EXAMPLES.items():
        for K in (1, 2, 4, 16):
            rule, fewer = tl.rules.Hebb() if K == 1 else tl.rules.SGD(0.5 / K), 1 + 9 * (K > 4)
            until = examples / SIZE / fewer
            own = (
                best_seconds(job(rule, K, inputs, until=until), rounds=3)[0]
                * fewer
                / examples
                * 1e9
            )
            least = 3 * K * (SIZE if inputs == "binary" else 2 * K + 1) * product
            least += (2 * K + 1) * normal * (inputs == "gaussian") + 2 * K * erf * (K > 1)
            row(inputs, K, f"{own:.0f}", f"{least:.0f}", f"{own / least:.1f}")
