"""Structured inputs: the theory for many modes, the chain for a few, and the dense engine."""

from timing import best_seconds, row, table  # isort: skip

import time
from functools import partial

import numpy as np
from baselines import simulate_jax, spectrum_numpy

import tutelage as tl

RATE, SIZE, TIMES = 0.2, 1000, np.geomspace(1e-3, 1000, 25)
UNIT, PAIR = (tl.Committee(units, "erf", 1.0) for units in (1, 2))


def curve(modes: int, network: tl.Committee = UNIT, Q: float = 0.0) -> np.ndarray:
    """From a new description, so that the compression is timed too."""
    start, inputs = tl.Overlaps(Q, 0.1 * Q), tl.PowerLaw(modes, 1.5, 1.75)
    problem = tl.Problem(network, network, tl.rules.SGD(RATE), start, inputs=inputs)
    return tl.solve(problem, times=TIMES, progress=False).error.values


def power_laws() -> None:
    table("Modes", "One unit, s", "From Q = 1, s", "K = M = 2, s")
    for modes in (10**2, 10**3, 10**4, 10**5, 10**6):
        jobs = (partial(curve, modes, *own) for own in ((), (UNIT, 1.0), (PAIR, 1.0)))
        row(modes, *(f"{x:.2f}" for x in best_seconds(*jobs, rounds=1, clock=time.process_time)))


def against_every_mode() -> None:
    """The flow is stiff, but an implicit method would need a dense Jacobian of 3 GB."""
    ranks = np.arange(1.0, 10**4 + 1)
    eigenvalues, shares = ranks**-1.5 / np.mean(ranks**-1.5), ranks**-1.75 / np.sum(ranks**-1.75)
    began = time.process_time()
    plain = spectrum_numpy.errors(eigenvalues, shares, RATE, TIMES, 1e-12, "RK45")
    seconds = time.process_time() - began
    (own,) = best_seconds(partial(curve, len(ranks)), clock=time.process_time)
    table("10⁴ modes, s", "Every mode, s", "Ratio", "Largest relative difference")
    gap = np.abs(curve(len(ranks)) / plain - 1).max()
    row(f"{own:.2f}", f"{seconds:.0f}", f"{seconds / own:.0f}", f"{gap:.0e}")


def job(inputs: object, size: int, examples: float, network: tl.Committee = PAIR, **more: object):
    rule = tl.rules.SGD(0.5) if network.activation == "erf" else tl.rules.Rosenblatt()
    problem = tl.Problem(network, network, rule, tl.RandomStart(), inputs=inputs)
    arguments = {"times": [examples / size / 8], "size": size, "runs": 8, "threads": 1, **more}
    return partial(tl.simulate, problem, rng=0, progress=False, **arguments)


def chain() -> None:
    table("Eigenspaces", "ns per example, N = 1024", "N = 2³⁰", "Times the isotropic cost")
    plain = job(None, 1024, 2e6)
    for count in (2, 8, 32):
        inputs = tl.Spectrum(np.linspace(0.5, 1.5, count))
        jobs = plain, job(inputs, 1024, 2e6), job(inputs, 2**30, 2e6)
        base, small, large = (x / 2e6 * 1e9 for x in best_seconds(*jobs, clock=time.process_time))
        row(count, f"{small:.0f}", f"{large:.0f}", f"{small / base:.1f}")


def dense() -> None:
    table("Rule", "Dense engine, ns per example", "JAX", "Ratio")
    for name, network in {
        "Rosenblatt": tl.Committee(),
        "SGD, erf, K = M = 2": PAIR,
        "SGD, erf, K = M = 4": tl.Committee(4, "erf", 1.0),
    }.items():
        others = simulate_jax.variants(network.units, "gaussian", SIZE)  # without a spectrum's cost
        own = job(tl.PowerLaw(SIZE, 0.5), SIZE, 2e5, network)
        own, *others = best_seconds(own, *others, clock=time.process_time)
        own, other = own / 2e5 * 1e9, min(others) / simulate_jax.EXAMPLES * 1e9
        row(name, f"{own:.0f}", f"{other:.0f}", f"{other / own:.1f}")


if __name__ == "__main__":
    power_laws()
    against_every_mode()
    chain()
    dense()
