"""A student with more units than its noisy teacher, with both layers trained.

Several student units come to share each teacher unit, and average out each other's noise. So the
final error falls with K.
"""

import tutelage as tl

problem = tl.Problem(
    teacher=tl.Committee(units=2, activation="erf", output_weights=3.0, noise=0.3),
    student=tl.Committee(units=2, activation="erf"),
    rule=tl.rules.SGD(learning_rate=0.1, output_rate=0.1),
    start=tl.RandomStart(output_std=1.0),
    error_scale=0.5,
)


def main(units=(2, 3, 4, 6, 8, 12), size=1000, runs=8, until=3000):
    grid, same = {"student.units": units}, {"until": until, "size": size, "runs": runs, "rng": 0}
    theory = tl.sweep(tl.solve, problem, grid, **same).error
    simulated = tl.sweep(tl.simulate, problem, grid, **same).error

    figure, (left, right) = tl.panels(1, 2)
    for K, colour in zip(units[::2], tl.COLOURS, strict=False):
        first = {"student.units": K, "run": 0}
        left.plot(theory.time, theory.sel(first), color=colour, label=f"$K = {K}$")
        left.plot(theory.time, simulated.sel(first), "o", color=colour, mfc="w", markevery=6)
    tl.style_axes(
        left, xscale="log", yscale="log", xlabel=r"time $\alpha$", ylabel="error, one run"
    )

    final = simulated.isel(time=-1)
    right.plot(units, theory.isel(time=-1).mean("run"), label="theory from the same starts")
    spread = final.std("run") / runs**0.5
    right.errorbar(units, final.mean("run"), spread, fmt="o", label=f"{runs} runs at $N = {size}$")
    tl.style_axes(right, xlabel="student units $K$", ylabel="final error", ylim=(0, None))
    print(*tl.save_figure(figure, "overparameterised"))
    return theory, simulated


if __name__ == "__main__":
    main()
