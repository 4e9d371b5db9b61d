"""The descriptions of inputs, and what they refuse."""

import numpy as np
import pytest
from problems import one_unit

import tutelage as tl

PROBLEM = one_unit(tl.rules.SGD(0.5), "erf")
PAIR = tl.Mixture([[1.0], [-1.0]])


def simulate(size=10, **changes):
    return tl.simulate(PROBLEM.replace(changes), 1, size=size)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: tl.Spectrum([1, -0.1]), "eigenvalues from -0.1 .*none negative"),
        (lambda: tl.Spectrum([1, 2], [0.5, 0.6]), "fractions sum to 1.1"),
        (lambda: tl.Spectrum([1, 2], [1.0]), "one for each of the 2"),
        (lambda: tl.Spectrum([1, 0], teacher_shares=[0.5, 0.5]), "0 where an eigenvalue is 0"),
        (lambda: tl.PowerLaw(10**9, 1.5), "modes"),
        (lambda: tl.Mixture([1.0, -1.0]), "a row for each cluster"),
        (lambda: tl.Mixture([[1.0], [-1.0]], labels=[1, -1, 1]), "each of the 2 clusters"),
        (lambda: tl.Spectrum.from_data([[1, 2], [3, np.nan]]), r"nan .*\[1, 1\]"),
        (lambda: simulate(inputs=tl.Spectrum([1, 2, 3])), "size = 10 .*makes all whole"),
        (lambda: simulate(inputs=tl.PowerLaw(50, 1)), "differs from the 50"),
        (lambda: simulate(inputs=PAIR, **{"start.student_centres": 1.1}), "no weights have"),
        (lambda: simulate(**{"start.student_centres": 0.1}), "has no clusters"),
        (lambda: simulate(inputs=PAIR.replace({"labels": [1, 0]})), "teacher=None"),
        (lambda: simulate(teacher=None), "labels must come from the inputs"),
        (lambda: simulate(10**6, training_set=1e5), "training_set = 100000 .*GB of memory"),
        (lambda: tl.simulate(PROBLEM, 1, size=5, inputs=PAIR), "belongs to the problem"),
    ],
)
def test_bad_inputs_name_the_cause(attempt, message):
    with pytest.raises(tl.InputError, match=message):
        attempt()


@pytest.mark.parametrize(
    "inputs", [tl.PowerLaw(40, 1.5, 2), PAIR.replace({"covariance": tl.Spectrum([1, 2])})]
)
def test_inputs_survive_json(inputs):
    problem = PROBLEM.replace({"inputs": inputs, "training_set": 2, "student.biases": 0.5})
    assert tl.Problem.from_json(problem.to_json()) == problem


def test_a_spectrum_from_data_is_that_of_the_centred_rows():
    X = np.random.default_rng(0).standard_normal((30, 4)) * [1, 2, 3, 0] + 5
    expected = np.linalg.eigvalsh(np.cov(X.T, bias=True))[::-1]
    assert tl.Spectrum.from_data(X).eigenvalues == pytest.approx(expected, abs=1e-12)


def test_a_sweep_reaches_the_numbers_of_the_inputs():
    problem = PROBLEM.replace({"inputs": tl.PowerLaw(20, 1.0), "start": tl.RandomStart()})
    swept = tl.sweep(tl.solve, problem, {"inputs.capacity": [0.5, 2.0]}, times=[3], workers=1)
    seed = tl.provenance(swept)["arguments"]["rng"]
    alone = tl.solve(problem.replace({"inputs.capacity": 2.0}), times=[3], rng=seed)
    cell = swept.sel({"inputs.capacity": 2.0})
    assert cell.error.item() == alone.error.item()
    assert cell.eigenvalue.values == pytest.approx(alone.eigenvalue.values)
