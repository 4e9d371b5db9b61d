import math

import enumeration
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import BIT_GENERATOR, gaussian_generator

import tutelage as tl
from tutelage import closed_forms

inside = st.floats(-0.95, 0.95)
pairs = st.tuples(inside, inside)


def assert_close(values, expected, tolerance):
    assert np.abs(values - np.array(expected)).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize(
    "case", BIT_GENERATOR["cases"], ids=lambda c: f"{c['name']}-{c['N']}-{c['n']}"
)
def test_reference_cases(case):
    teacher, student = (
        tl.BitGenerator(case[name], case["beta"]) for name in ("teacher", "student")
    )
    geometry = tl.geometry(tl.SequenceProblem(teacher, student, case["horizon_weights"]))
    for name in ("natural_gradient", "error", "excess", "metric", "gradient"):
        if case[name] is not None:
            assert_close(getattr(geometry, name), case[name], 1e-9)
    if case.get("stationary"):
        assert teacher.stationary() == pytest.approx(case["stationary"], rel=1e-9, abs=0)


def mismatched(teacher=3, student=3, teacher_bias=0.0, student_bias=0.0, **settings):
    first = gaussian_generator(teacher, 1.3, 1, teacher_bias)
    return tl.SequenceProblem(first, gaussian_generator(student, 0.8, 2, student_bias), **settings)


SAMPLE = "0110100011101011100100001"
GENERAL = {
    "a longer teacher": mismatched(4, 2, horizon=[0.2, 0.5, 0.3]),
    "a longer student": mismatched(1, 4, horizon=2),
    "a biased teacher": mismatched(2, 3, teacher_bias=0.4, horizon=3),
    "a biased student": mismatched(3, 1, student_bias=-0.5, horizon=2),
    "log loss": mismatched(teacher_bias=0.2, loss="log"),
    "a sample": mismatched(sample=SAMPLE),
    "a sample for one weight": mismatched(student=1, sample=SAMPLE, horizon=2),
    "a sample with a horizon and a bias": mismatched(student_bias=0.3, sample=SAMPLE, horizon=3),
    "a sample with log loss": mismatched(sample=SAMPLE, loss="log"),
}


@pytest.mark.parametrize("name", GENERAL)
def test_the_geometry_is_that_of_an_enumeration_of_paths(name):
    problem = GENERAL[name]
    geometry, cases = tl.geometry(problem), enumeration.examples(problem)

    def error(student):
        return enumeration.error(problem, student, cases)

    gradient = enumeration.derivative(error, problem.student)
    metric = enumeration.metric(problem.student, cases)
    assert geometry.error == pytest.approx(error(problem.student), rel=1e-12)
    assert_close(geometry.gradient, gradient, 1e-8)
    assert_close(geometry.metric, metric, 1e-8)
    assert_close(geometry.natural_gradient, np.linalg.solve(metric, gradient), 1e-7)
    if problem.sample is None or problem.loss == "error":
        best = (
            problem.teacher
            if problem.loss == "log"
            else problem.student.replace({"beta": math.inf})
        )
        assert geometry.excess == pytest.approx(error(problem.student) - error(best), rel=1e-10)


def test_a_zero_field_is_a_fair_coin_in_the_excess():
    problem = mismatched(horizon=3).replace({"student.weights": [0.1, 0.2, 0.3]})
    cases, tied = enumeration.examples(problem), tl.BitGenerator([1, 2, 3], math.inf)
    expected = enumeration.error(problem, problem.student, cases) - enumeration.error(
        problem, tied, cases
    )
    assert tl.geometry(problem).excess == pytest.approx(expected, rel=1e-10)


def test_geometries_do_not_disturb_each_other():
    one, other = (tl.geometry(GENERAL[name]) for name in ("a longer teacher", "a longer student"))
    assert one.error != other.error
    assert (one.gradient == tl.geometry(GENERAL["a longer teacher"]).gradient).all()


def test_a_larger_order_solves_its_metric():
    geometry = tl.geometry(mismatched(13, 15, horizon=3))
    assert_close(geometry.metric @ geometry.natural_gradient, geometry.gradient, 1e-10)


def generator_at(x, beta):
    return (
        tl.BitGenerator.from_x(*x, beta)
        if len(x) == 2
        else tl.BitGenerator(np.arctanh(x) / beta, beta)
    )


@given(pairs, pairs, st.integers(1, 2), st.integers(1, 6))
def test_the_closed_forms_of_the_geometry(x, X, order, horizon):
    x, X = x[:order], X[:order]
    problem = tl.SequenceProblem(generator_at(X, 0.7), generator_at(x, 1.4))
    assert tl.geometry(problem).error == pytest.approx(closed_forms.error(x, X), rel=1e-11)
    metric = tl.geometry(problem.replace({"horizon": horizon})).metric
    assert_close(metric, closed_forms.weight_metric(x, X, 1.4, horizon), 1e-11)
    if order == 2:
        shares = problem.teacher.stationary()
        assert 2 * shares[:2] == pytest.approx(closed_forms.input_distribution(X), rel=1e-11)


@given(pairs, st.sampled_from([(1, 1), (1, -1), (-1, 1)]))
def test_the_closed_forms_of_the_mean_spins(x, window):
    paths = enumeration.all_windows(4)
    chances = [enumeration.path_chance(generator_at(x, 1.0), window, path) for path in paths]
    products = paths * np.column_stack([np.full(16, window[0]), paths[:, :-1]])
    assert closed_forms.mean_spins(x, window, 4) == pytest.approx(chances @ paths, abs=1e-12)
    assert closed_forms.mean_products(x, window, 4) == pytest.approx(chances @ products, abs=1e-12)


def test_the_optimal_error_has_the_corrected_denominator():
    assert closed_forms.optimal_error((0.6, -0.3)) == pytest.approx(0.254545, abs=1e-6)


def test_the_high_temperature_metric_is_right_to_first_order():
    def relative_gap(beta):
        problem = mismatched(4, 6, horizon=3).replace({"teacher.beta": beta, "student.beta": beta})
        return (
            abs(tl.geometry(problem).metric - closed_forms.high_temperature_metric(problem)).max()
            / beta**2
        )

    assert relative_gap(1e-3) / relative_gap(1e-4) == pytest.approx(100, rel=0.01)


def test_the_long_horizon_limit():
    single = tl.SequenceProblem(generator_at([0.8], 1.0), generator_at([-0.5], 1.0))
    assert closed_forms.long_horizon_limit(single) == pytest.approx(-0.4 / 2.8, rel=1e-13)
    scaled = 500 * (0.5 - tl.geometry(mismatched(4, 5, horizon=500)).error)
    assert closed_forms.long_horizon_limit(mismatched(4, 5)) == pytest.approx(scaled, rel=1e-10)


@pytest.mark.parametrize("name", [name for name in GENERAL if "sample" not in name])
def test_sampling_agrees_with_the_exact_geometry_within_its_standard_errors(name):
    problem = GENERAL[name]
    sampled, exact = tl.geometry(problem, samples=10**6, rng=0), tl.geometry(problem)
    wrong = tl.geometry(problem.replace({"student.beta": 1.6}))
    for quantity in ("error", "excess", "gradient", "metric", "natural_gradient"):
        allowed = 4.5 * sampled.standard_error(quantity) + 1e-10
        assert np.all(abs(getattr(sampled, quantity) - getattr(exact, quantity)) < allowed)
        assert np.any(abs(getattr(sampled, quantity) - getattr(wrong, quantity)) > allowed)


def test_sampling_reaches_an_order_of_two_thousand_with_honest_standard_errors():
    # A generator that uses only its oldest lag is 2000 interleaved generators of order 1.
    teacher, student = (tl.BitGenerator([0] * 1999 + [weight]) for weight in (0.8, 0.3))
    sampled = tl.geometry(tl.SequenceProblem(teacher, student, 2), samples=20_000, rng=0)
    expected = np.zeros(2000)
    expected[-1] = -np.tanh(0.8) / np.cosh(0.3) ** 2 / 2
    assert sampled.error == pytest.approx(closed_forms.error(np.tanh(0.3), np.tanh(0.8)))
    scores = (sampled.gradient - expected)[:-1] / sampled.standard_error("gradient")[:-1]
    assert sampled.gradient[-1] == pytest.approx(
        expected[-1], abs=4.5 * sampled.standard_error("gradient")[-1] + 1e-12
    )
    assert scores.std() == pytest.approx(math.sqrt(31 / 29), abs=0.1)  # Student's t


@pytest.mark.parametrize(
    "student",
    [tl.BitGenerator([1, 2, 3]), tl.BitGenerator([0.9, -0.4, 0.2], beta=10)],
    ids=["with ties", "cold"],
)
def test_sampling_stays_honest_for_awkward_students(student):
    problem = tl.SequenceProblem(tl.BitGenerator([0.9, -0.4, 0.2], beta=2), student, 2)
    sampled, exact = tl.geometry(problem, samples=10**5, rng=0), tl.geometry(problem)
    for name in ("excess", "gradient", "natural_gradient"):
        gap = abs(getattr(sampled, name) - getattr(exact, name))
        assert np.all(gap < 4.5 * sampled.standard_error(name))


def test_sampling_says_when_the_teacher_does_not_mix():
    problem = tl.SequenceProblem(tl.BitGenerator([1.0], 7, 0.1), tl.BitGenerator([0.5]))
    with pytest.warns(UserWarning, match="random starts"):
        tl.geometry(problem, samples=10**4, rng=0)
