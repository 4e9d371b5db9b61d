"""The XOR mixture: four clusters that no single unit can tell apart, learnt by a small committee.

The clusters at ±m₁ have the label 1, and those at ±m₂ have −1. An erf unit is odd, so the committee
needs its biases to give opposite clusters one label.
"""

import tutelage as tl

xor = tl.Mixture([[2, 0], [-2, 0], [0, 2], [0, -2]], labels=[1, 1, -1, -1], covariance=0.25)
rule = tl.rules.SGD(learning_rate=0.5, output_rate=0.2, bias_rate=1.0)


def problem(units):
    biases = [(-1) ** (k // 2) * 0.5 for k in range(units)]
    student = tl.Committee(units, "erf", [(-1) ** k * 0.5 for k in range(units)], biases=biases)
    return tl.Problem(None, student, rule, tl.RandomStart(Q=0.1), inputs=xor)


def main(units=(1, 4), size=20_000, until=300):
    figure, (left, right) = tl.panels(1, 2)
    same = {"until": until, "size": size, "runs": 2, "rng": 0}
    results = {K: (tl.solve(problem(K), **same), tl.simulate(problem(K), **same)) for K in units}
    for K, pair in results.items():
        tl.plot(*pair, ax=left, label=f"K = {K}")

    theory, runs = (result.student_centres.sel(run=0) for result in results[units[-1]])
    right.plot(*theory.transpose("axis", ...), linewidth=1.6)
    right.plot(*runs.transpose("axis", ...), "k", linewidth=0.5)
    right.plot([], [], "k", linewidth=0.5, label="a run, beside its theory")
    tl.style_axes(right, xlabel="each unit along $m_1$", ylabel="along $m_2$")
    print(*tl.save_figure(figure, "xor_mixture"))
    return results


if __name__ == "__main__":
    main()
