"""AR-Hebb on two clusters: the least λ that escapes guessing, against the clusters' separation.

The clusters are at ±d along an axis that has the overlap 0.5 with the teacher. Below λ_c
the student stays near guessing. Above it the clusters draw the student towards their axis, so its
error is much lower, but does not reach 0.
"""

import numpy as np

import tutelage as tl

unit = tl.Committee()
start = tl.Overlaps(Q=1, R=0, teacher_centres=0.5)


def problem(separation, hebb_rate=0.1):
    rule = tl.rules.ARHebb(episode_length=10, hebb_rate=hebb_rate, feedback="average_error")
    return tl.Problem(unit, unit, rule, start, inputs=tl.Mixture([[separation], [-separation]]))


def critical(separation):
    return tl.threshold(problem(separation), "rule.hebb_rate", (0.2, 0.3), below=0.35).value.item()


def main(separations=(0.0, 1.0, 2.0, 3.0), size=10_000, until=300):
    figure, (left, right) = tl.panels(1, 2)
    values = np.array([critical(d) for d in separations])
    left.plot(separations, values, "o-")
    tl.style_axes(left, xlabel="separation $d$", ylabel=r"$\lambda_c$")

    results = []
    for factor in (0.8, 1.2):
        own = problem(separations[-1], round(factor * values[-1], 3))
        results += [tl.solve(own, until), tl.simulate(own, until, size=size, runs=4, rng=0)]
    tl.plot(*results, ax=right)
    tl.style_axes(right, ylim=(0, 0.75))
    print(*tl.save_figure(figure, "clustered_ar_hebb"))
    return values, results


if __name__ == "__main__":
    main()
