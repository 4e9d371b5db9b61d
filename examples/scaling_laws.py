"""Scaling laws: how fast a linear unit's error falls under power-law inputs.

Mode i has the eigenvalue i^−a (capacity) and the share i^−s of the teacher (source). The error
falls like α^−min((s − 1)/a, 2 − 1/a). On the second branch, SGD's own noise sets the pace.
"""

import numpy as np

import tutelage as tl

unit = tl.Committee(activation="linear")
problem = tl.Problem(unit, unit, tl.rules.SGD(0.2), tl.Overlaps(Q=0))


def known_exponent(capacity, source):
    return np.minimum((source - 1) / capacity, 2 - 1 / capacity)


def exponent(capacity, source, modes):
    """The slope at the time when the 1000th mode is being learnt."""
    inputs = tl.PowerLaw(modes, capacity, source)
    time = 1000**capacity / (0.4 * inputs.blocks.eigenvalues[0])
    errors = tl.solve(problem.replace({"inputs": inputs}), times=[time, 2 * time], size=modes).error
    return np.log2(errors[0] / errors[1]).item()


def main(capacities=(1.5, 2.0), sources=(1.5, 2, 2.5, 3, 4, 5, 6), modes=10**6, size=1000):
    figure, (left, right) = tl.panels(1, 2)
    results = []
    for source in (1.5, 2.5, 4):
        own = problem.replace({"inputs": tl.PowerLaw(size, capacities[0], source)})
        results += [tl.solve(own, 100, size=size), tl.simulate(own, 100, runs=8, rng=0)]
    tl.plot(*results, ax=left)

    found = np.array([[exponent(a, s, modes) for s in sources] for a in capacities])
    for capacity, row in zip(capacities, found, strict=True):
        (points,) = right.plot(sources, row, "o", label=f"capacity {capacity}")
        fine = np.linspace(sources[0], sources[-1], 200)
        right.plot(fine, known_exponent(capacity, fine), color=points.get_color())
    right.plot([], [], "k", label="the known law")
    tl.style_axes(right, xlabel="source $s$", ylabel="exponent of the error")
    print(*tl.save_figure(figure, "scaling_laws"))
    return found, results


if __name__ == "__main__":
    main()
