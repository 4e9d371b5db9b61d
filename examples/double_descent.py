"""Double descent: a linear unit that reuses a N stored examples with noisy labels.

Slow SGD from J = 0 ends at the least-squares solution of the smallest norm. Its error is
1 − a + σ² a/(1 − a) below a = 1, and σ²/(a − 1) above. In between it just fits the noise.
"""

import numpy as np

import tutelage as tl

NOISE = 0.5
teacher, student = tl.Committee(activation="linear", noise=NOISE), tl.Committee(activation="linear")
problem = tl.Problem(teacher, student, tl.rules.SGD(0.05), tl.Overlaps(Q=0), error_scale=1)


def least_squares(a):
    """The error, and the error on the stored examples."""
    error = np.where(a < 1, 1 - a + NOISE**2 * a / (1 - a), NOISE**2 / (a - 1))
    return error, NOISE**2 * np.maximum(1 - 1 / a, 0)


def main(sets=(0.2, 0.4, 0.6, 0.8, 0.9, 1.1, 1.25, 1.5, 2, 3), size=100, runs=8, until=20_000):
    figure, (ax,) = tl.panels(1, 1)
    grid = {"training_set": sets}
    last = tl.sweep(tl.simulate, problem, grid, times=[until], size=size, runs=runs, rng=0).isel(
        time=0
    )
    fine = np.linspace(0.01, 3, 600)
    for name, known in zip(("error", "training_error"), least_squares(fine), strict=True):
        bars = last[name].std("run", ddof=1) / np.sqrt(runs)
        points = ax.errorbar(
            sets, last[name].mean("run"), bars, fmt="o", label=name.replace("_", " ")
        )
        ax.plot(fine, known, color=points[0].get_color())
    ax.plot([], [], "k", label="least squares")
    tl.style_axes(
        ax, xlabel="stored examples / $N$", ylabel=r"$\langle (s - t)^2 \rangle$", ylim=(-0.1, 3.5)
    )
    print(*tl.save_figure(figure, "double_descent"))
    return last


if __name__ == "__main__":
    main()
