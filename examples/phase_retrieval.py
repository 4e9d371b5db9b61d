"""Phase retrieval: learning t = y² by SGD on the sphere takes of order N ln N examples.

The overlap starts near 1/√N and follows dρ/dα = λ ρ (1 − ρ²), with λ = 4η (1 − 6η). So it takes the
time ln N/(2λ) to grow.
"""

import numpy as np

import tutelage as tl

RATE = 1 / 12  # the fastest
unit = tl.Committee(activation="square")
problem = tl.Problem(unit, unit, tl.rules.SGD(RATE), tl.RandomStart(), spherical=True)
LEVEL = 0.5  # half of the first error, where ρ² = ½


def main(sizes=(100, 1000, 10**4, 10**5, 10**6), runs=16):
    figure, (left, right) = tl.panels(1, 2)
    same = {"times": np.linspace(0, 60, 121), "size": sizes[-2], "runs": 4, "rng": 0}
    theory, simulated = tl.solve(problem, **same), tl.simulate(problem, **same)
    left.plot(simulated.time, abs(simulated.R.squeeze().T))
    left.set_prop_cycle(color=tl.COLOURS)
    left.plot(theory.time, abs(theory.R.squeeze().T), ":")
    title = f"four runs at $N = {sizes[-2]}$, and dotted their theory"
    tl.style_axes(left, title, yscale="log", xlabel=r"time $\alpha$", ylabel=r"overlap $|\rho|$")

    grid, same = {"size": sizes}, {"until": 300, "runs": runs, "rng": 0}
    stopped = tl.sweep(tl.simulate, problem, grid, stop_below=LEVEL, **same).stopped_at
    theory = tl.escape_times(tl.sweep(tl.solve, problem, grid, **same), LEVEL).escape_time
    slope, logs, means = 1 / (8 * RATE * (1 - 6 * RATE)), np.log(sizes), stopped.mean("run")
    right.errorbar(sizes, means, stopped.std("run") / runs**0.5, fmt="o", label=f"{runs} runs")
    right.plot(sizes, theory.mean("run"), label="theory from the same starts")
    right.plot(sizes, means[-1].item() + slope * (logs - logs[-1]), "k:", label=r"$\ln N/2\lambda$")
    tl.style_axes(
        right, xscale="log", xlabel="size $N$", ylabel=r"examples / $N$ until $\rho^2 = 1/2$"
    )
    print(*tl.save_figure(figure, "phase_retrieval"))
    return stopped, slope


if __name__ == "__main__":
    main()
