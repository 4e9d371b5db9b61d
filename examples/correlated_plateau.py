"""A soft committee's plateau, against the spread of the inputs' eigenvalues.

Half of the eigenvalues are 1 + d and half are 1 − d. The strong directions part the student's
units sooner, so the plateau shortens. The weak ones then slow the rest of the way.
"""

import numpy as np

import tutelage as tl

network = tl.Committee(units=2, activation="erf", output_weights=1.0)
start = tl.Overlaps(Q=1, R=0.02)
problem = tl.Problem(network, network, tl.rules.SGD(0.5), start, error_scale=0.5)
LEVEL = 0.01


def main(spreads=(0.0, 0.2, 0.4, 0.6, 0.8), size=20_000, runs=4):
    figure, (left, right) = tl.panels(1, 2)
    grid = {"inputs": [tl.Spectrum([1 + d, 1 - d]) for d in spreads]}
    for d in (spreads[0], spreads[-1]):
        own = problem.replace({"inputs": tl.Spectrum([1 + d, 1 - d])})
        curves = tl.solve(own, 500), tl.simulate(own, 500, size=size, rng=0)
        tl.plot(*curves, ax=left, label=f"d = {d}")
    left.set_ylim(1e-4, 1)

    same = {"until": 1000, "stop_below": LEVEL}
    theory = tl.sweep(tl.solve, problem, grid, **same).stopped_at
    stopped = tl.sweep(tl.simulate, problem, grid, size=size, runs=runs, rng=0, **same).stopped_at
    bars = stopped.std("run", ddof=1) / np.sqrt(runs)
    right.errorbar(spreads, stopped.mean("run"), bars, fmt="o", label="runs")
    right.plot(spreads, theory, label="theory")
    tl.style_axes(right, xlabel="spread $d$", ylabel=f"time to the error {LEVEL}")
    print(*tl.save_figure(figure, "correlated_plateau"))
    return theory, stopped


if __name__ == "__main__":
    main()
