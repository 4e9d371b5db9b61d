"""A perceptron whose labels are inverted at random.

Hebb's rule averages the false labels away. Rules that correct each mistake chase them, and keep an
error, until a schedule lowers their rate.
"""

import numpy as np

import tutelage as tl


def annealed(time, scale=10.0):
    return scale / (scale + time)


problem = tl.Problem(
    teacher=tl.Committee(activation="sign", flip=0.1),
    student=tl.Committee(activation="sign"),
    rule=tl.rules.Rosenblatt(),
    start=tl.Overlaps(Q=1.0, R=0.0),
)
RULES = {
    "Hebb": tl.rules.Hebb(),
    "Rosenblatt": tl.rules.Rosenblatt(),
    "Rosenblatt, annealed": tl.rules.Rosenblatt(learning_rate=annealed),
}


def main(until=1e4, size=500, runs=8):
    figure, (left, right) = tl.panels(1, 2)
    for name, rule in RULES.items():
        own = problem.replace({"rule": rule, "spherical": name != "Hebb"})
        simulated = tl.simulate(own, until, size=size, runs=runs, rng=0)
        tl.plot(tl.solve(own, until), simulated, ax=left, label=name)

    flips = np.linspace(0, 0.45, 10)
    limits = tl.sweep(tl.fate, problem, {"teacher.flip": np.linspace(0, 0.45, 46)}).error
    same = {"times": [500], "size": size, "runs": runs, "rng": 0}
    final = tl.sweep(tl.simulate, problem, {"teacher.flip": flips[1:]}, **same).error[..., -1]
    right.plot(limits["teacher.flip"], limits, label="theory")
    right.errorbar(
        flips[1:], final.mean("run"), final.std("run") / runs**0.5, fmt="o", label="runs"
    )
    tl.style_axes(right, xlabel="share of flipped labels", ylabel="Rosenblatt's final error")
    print(*tl.save_figure(figure, "flipped_labels"))
    return limits, final


if __name__ == "__main__":
    main()
