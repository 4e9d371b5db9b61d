"""The cost of an example through `simulate`, beside JAX."""

from timing import best_seconds, row, table  # isort: skip

import time
from collections.abc import Callable
from typing import Any

from baselines import simulate_jax

import tutelage as tl

SIZE = 1000
EXAMPLES = {"gaussian": 10**7, "binary": 2 * 10**6}


@tl.rule
def own_rosenblatt(unit: tl.Unit, learning_rate: float = 1.0) -> float:
    return learning_rate * unit.label if unit.output * unit.label <= 0 else 0.0


@tl.rule
def own_sgd(unit: tl.Unit, learning_rate: float = 0.5) -> float:
    return learning_rate * (unit.label - unit.output) * unit.slope


def job(rule: Any, units: int, inputs: str, **changes: Any) -> Callable[[], object]:
    network = tl.Committee(units, "sign" if units == 1 else "erf", output_weights=1.0)
    problem = tl.Problem(network, network, rule, tl.RandomStart())
    arguments = {"until": EXAMPLES[inputs] / SIZE, "size": SIZE, "threads": 1, **changes}
    return lambda: tl.simulate(problem, inputs=inputs, rng=0, progress=False, **arguments)


def against_jax() -> None:
    table("Inputs", "Rule", "ns per example", "JAX", "Ratio")
    for inputs, examples in EXAMPLES.items():
        for units in (1, 2, 4):
            rule = tl.rules.Rosenblatt() if units == 1 else tl.rules.SGD(0.5)
            jobs = job(rule, units, inputs), *simulate_jax.variants(units, inputs, SIZE)
            own, *others = best_seconds(*jobs, clock=time.process_time)
            own, other = own / examples * 1e9, min(others) / simulate_jax.EXAMPLES * 1e9
            name = "Rosenblatt" if units == 1 else f"SGD, erf, K = M = {units}"
            row(inputs, name, f"{own:.0f}", f"{other:.0f}", f"{other / own:.1f}")


def against_itself() -> None:
    table("Ratio of times", *EXAMPLES)
    rosenblatt, sgd = (tl.rules.Rosenblatt(), 1, {}), (tl.rules.SGD(0.5), 2, {})
    one, two = ((tl.rules.Rosenblatt(), 1, {"runs": 2, "threads": threads}) for threads in (1, 2))
    for name, pair in {
        "One thread to two": (one, two),
        "AR-Hebb at L = 10 to Rosenblatt": ((tl.rules.ARHebb(10, 0.03), 1, {}), rosenblatt),
        "A user's Rosenblatt to the built-in one": ((own_rosenblatt(), 1, {}), rosenblatt),
        "A user's SGD to the built-in one": ((own_sgd(), 2, {}), sgd),
    }.items():
        ratios = []
        for inputs in EXAMPLES:
            first, second = best_seconds(
                *(job(r, units, inputs, **more) for r, units, more in pair)
            )
            ratios.append(f"{first / second:.2f}")
        row(name, *ratios)


def other_sizes() -> None:
    table("ns per example", *EXAMPLES)
    rosenblatt, sgd = tl.rules.Rosenblatt(), tl.rules.SGD(0.1)
    for name, (rule, units, size, until, runs) in {
        "Rosenblatt, N = 37": (rosenblatt, 1, 37, 1e5, 1),
        "Rosenblatt, N = 10⁵": (rosenblatt, 1, 10**5, 0.2, 1),
        "Rosenblatt, N = 100, 10⁴ runs to α = 10": (rosenblatt, 1, 100, 10, 10**4),
        "AR-Hebb, L = 200, N = 1000": (tl.rules.ARHebb(200, 0.01), 1, 1000, 1000, 1),
        "SGD, K = M = 16, N = 1000": (sgd, 16, 1000, 200, 1),
    }.items():
        jobs = [job(rule, units, inputs, size=size, until=until, runs=runs) for inputs in EXAMPLES]
        row(
            name, *(f"{s / (size * until * runs) * 1e9:.0f}" for s in best_seconds(*jobs, rounds=2))
        )


if __name__ == "__main__":
    against_jax()
    against_itself()
    other_sizes()
