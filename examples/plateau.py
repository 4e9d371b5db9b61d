"""The plateau of a soft committee from random starts, and an escape time that grows like ln N.

A random student favours one teacher unit over the other by about 1/√N. On the plateau that
difference grows at the rate λ of the unstable direction, so the escape takes ln N/(2λ).
The conventions are Saad and Solla's.
"""

import numpy as np

import tutelage as tl

network = tl.Committee(units=2, activation="erf", output_weights=1.0)
problem = tl.Problem(network, network, tl.rules.SGD(1.0), tl.RandomStart(), error_scale=0.5)
LEVEL = 0.01


def main(sizes=(100, 1000, 10_000, 100_000), runs=20):
    figure, (left, right) = tl.panels(1, 2)
    same = {"until": 250, "size": sizes[-2], "runs": 4, "rng": 0}
    tl.plot(tl.solve(problem, **same), tl.simulate(problem, **same), ax=left)
    left.set_ylim(1e-4, 1)

    grid, same = {"size": sizes}, {"until": 1000, "runs": runs, "rng": 0}
    stopped = tl.sweep(tl.simulate, problem, grid, stop_below=LEVEL, **same).stopped_at
    theory = tl.escape_times(tl.sweep(tl.solve, problem, grid, **same), LEVEL).escape_time
    points = tl.fixed_points(problem)
    plateau = points.sel(point=points.unstable_directions == 1).isel(point=0)
    slope = 0.5 / plateau.eigenvalues[0].item().real

    means, logs = stopped.mean("run"), np.log(sizes)
    right.errorbar(sizes, means, stopped.std("run") / np.sqrt(runs), fmt="o", label="runs")
    right.plot(sizes, theory.mean("run"), label="theory from the same starts")
    right.plot(sizes, means[-1].item() + slope * (logs - logs[-1]), "k:", label=r"$\ln N/2\lambda$")
    tl.style_axes(right, xscale="log", xlabel="size $N$", ylabel=f"time to the error {LEVEL}")
    print(*tl.save_figure(figure, "plateau"))
    return stopped, slope


if __name__ == "__main__":
    main()
