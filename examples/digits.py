"""Handwritten digits as inputs, beside the Gaussian theory for their spectrum.

The 1797 images of 8 × 8 pixels come with scikit-learn, which this script needs. They are from the
UCI repository (Alpaydin and Kaynak 1998). A random erf teacher gives the labels.
"""

from sklearn.datasets import load_digits

import tutelage as tl

X = load_digits().data
X = X / X.std(axis=0).mean()
unit = tl.Committee(activation="erf")
problem = tl.Problem(
    unit, unit, tl.rules.SGD(0.2), tl.Overlaps(Q=0), inputs=tl.Spectrum.from_data(X)
)


def main(until=1000, runs=16):
    figure, (left, right) = tl.panels(1, 2)
    left.plot(range(1, 62), problem.inputs.eigenvalues[:61], "o")  # Three pixels never change.
    tl.style_axes(left, xscale="log", yscale="log", xlabel="mode", ylabel="eigenvalue")

    theory, same = tl.solve(problem, until), {"until": until, "runs": runs, "rng": 0}
    gaussian, digits = tl.simulate(problem, **same), tl.simulate(problem, inputs=X, **same)
    tl.plot(theory, gaussian, digits, ax=right)
    print(*tl.save_figure(figure, "digits"))
    return theory, gaussian, digits


if __name__ == "__main__":
    main()
