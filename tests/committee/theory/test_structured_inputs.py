"""The theory for spectra, clusters and biases, against references, plain equations and runs."""

import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import (
    ROOT,
    annealed,
    assert_agrees_with_simulation,
    committee,
    generic_overlaps,
    margin,
    on_sphere,
    one_unit,
    perceptron,
    reward,
    watchful,
)
from scipy.integrate import solve_ivp

import tutelage as tl

rules = tl.rules
REFERENCES = json.loads((ROOT / "tests/data/inputs.json").read_text())
TWO = tl.Spectrum([2.5, 0.5], [0.25, 0.75])
CLUSTERS = tl.Mixture([[1.0, 0.3], [-0.6, 0.8], [0, -1]], [0.5, 0.3, 0.2], covariance=TWO)
LABELLED = CLUSTERS.replace({"labels": [1, -1, -1]})


def on(inputs, problem, **changes):
    return problem.replace({"inputs": inputs, **changes})


def soft(rule, activation, K=2, M=2, **teacher):
    return committee(rule, activation, K, M, generic_overlaps(K, M), **teacher)


def unsupervised(student, rule):
    start = tl.Overlaps(1.0, student_centres=0.3 * np.eye(student.units, 2) - 0.1)
    return tl.Problem(None, student, rule, start, inputs=LABELLED)


def placed(problem, **changes):
    centres = {"start.teacher_centres": 0.3, "start.student_centres": 0.1, "teacher.biases": 0.4}
    return on(CLUSTERS, problem, **centres, **changes)


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: case["name"])
def test_reference_curves(case):
    theory = tl.solve(tl.Problem.from_dict(case["problem"]), times=case["times"], size=case["size"])
    assert theory.method == "exact"
    assert theory.error.values == pytest.approx(case["errors"], abs=case["within"], rel=0)


CLOSED_FORMS = {
    "erf": placed(soft(rules.SGD(0.8, 0.1, 0.3, bias_rate=0.5), "erf", 3, noise=0.3)),
    "erf on labels": unsupervised(tl.Committee(2, "erf", biases=0.2), rules.SGD(1, bias_rate=1)),
    "square": placed(soft(rules.SGD(0.02, output_rate=0.1, bias_rate=0.5), "square")),
    "linear on labels": unsupervised(tl.Committee(1, "linear"), rules.SGD(0.5, bias_rate=1)),
    "hebb": placed(perceptron(rules.Hebb(bias_rate=0.3), R=0.3, flip=0.1)),
    "rosenblatt": placed(perceptron(rules.Rosenblatt(bias_rate=1), R=-0.3, noise=0.4)),
    "adatron": placed(perceptron(rules.AdaTron(bias_rate=1), R=0.6, noise=0.2, flip=0.1)),
    "adatron on labels": unsupervised(tl.Committee(biases=0.5), rules.AdaTron(bias_rate=1)),
    "ar-hebb": placed(perceptron(rules.ARHebb(4, 0.3, bias_rate=1), R=0.3, flip=0.1)),
}
OTHERS = {
    "a schedule": on(TWO, soft(rules.SGD(annealed), "erf")),
    "teacher shares": on(TWO.replace({"teacher_shares": [0.1, 0.9]}), soft(rules.SGD(1), "relu")),
    "a sign committee": on(TWO, soft(rules.ARHebb(3, 0.5), "sign")),
    "the sphere": on_sphere(placed(perceptron(rules.Rosenblatt(bias_rate=1)))),
    "a user's rule": placed(perceptron(margin(bias_rate=0.5))),
    "a user's feedback": unsupervised(tl.Committee(), reward(episode_length=3)),
    "a rule of the overlaps": on_sphere(on(TWO, one_unit(watchful(), "erf", R=0.3))),
    "tanh with means": placed(one_unit(rules.SGD(0.7, bias_rate=1), "tanh")),
    "relu on labels": unsupervised(tl.Committee(1, "relu"), rules.SGD(0.5, bias_rate=1)),
    "a zero eigenvalue": on(tl.Spectrum([2, 0]), one_unit(rules.SGD(1, 0.2), "erf")),
    "from zero": on(TWO, perceptron(rules.Hebb(), Q=0.0)),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
@pytest.mark.slow
def test_closed_forms_with_means_agree_with_the_general_method(name):
    own, general = (
        tl.drift(CLOSED_FORMS[name]),
        tl.drift(CLOSED_FORMS[name], method="general", effort=32),
    )
    assert (own.method, general.method) == ("exact", "general")
    for variable in own.keys() & {"dQ", "dR", "d_biases", "d_student_centres"}:
        allowed = 2 * general[f"{variable}_uncertainty"]
        assert (
            abs(own[variable] - general[variable]).max()
            <= allowed
            < 0.02 * abs(own[variable]).max()
        )


@pytest.mark.parametrize("name", CLOSED_FORMS | OTHERS)
@pytest.mark.slow
def test_theory_agrees_with_simulation(name):
    assert_agrees_with_simulation((CLOSED_FORMS | OTHERS)[name], runs=16)


@settings(max_examples=10)
@given(st.floats(0.1, 10), st.lists(st.floats(0.1, 1), min_size=1, max_size=4))
def test_a_multiple_of_the_identity_only_rescales_the_rate(variance, weights):
    inputs = tl.Spectrum([variance] * len(weights), np.divide(weights, sum(weights)))
    plain, scaled = soft(rules.SGD(0.7), "erf"), on(inputs, soft(rules.SGD(0.7 / variance), "erf"))
    expected, found = (tl.solve(own, times=[1, 20])[["error", "Q", "R"]] for own in (plain, scaled))
    xr.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("R", [0, 1e-12])
@pytest.mark.slow
def test_a_plateau_keeps_its_symmetry_and_its_length(R):
    plain = committee(
        rules.SGD(1.0), "erf", 2, 2, tl.Overlaps(1.0, [[0.1 + R, 0.1], [0.1, 0.1]]), 1.0
    )
    curves = [
        tl.solve(own, until=2000, stop_below=1e-3)
        for own in (plain, on(tl.Spectrum([1, 1, 1]), plain))
    ]
    assert bool(curves[0].stopped_at.isnull()) == (R == 0)
    assert curves[1].stopped_at.item() == pytest.approx(
        curves[0].stopped_at.item(), rel=5e-3, nan_ok=True
    )


def test_nodes_stand_for_every_mode_within_the_stated_error():
    generator = np.random.default_rng(0)
    values, shares = 10 ** generator.uniform(-3, 1, 400), generator.dirichlet(np.ones(400))
    problem = on(
        tl.Spectrum(values, teacher_shares=shares),
        one_unit(rules.SGD(0.5), "linear"),
        **{"start.Q": 0},
    )
    theory = tl.solve(problem, times=[0.1, 3, 100, 1000])

    def velocity(time, parts):
        return -values * parts + 0.25 * values**2 / 400 * parts.sum()

    parts = solve_ivp(velocity, (0, 1000), shares, t_eval=theory.time, rtol=1e-10, atol=1e-16).y
    assert theory.sizes["eigenspace"] <= 48
    assert (
        abs(theory.error - parts.sum(axis=0) / 4) < theory.error_uncertainty + 1e-8 * theory.error
    ).all()
    assert (theory.error_uncertainty < 1e-4 * theory.error).all()


@pytest.mark.parametrize(
    ("rule", "inputs"),
    [
        (rules.SGD(0.4), None),
        (rules.SGD(0.3, weight_decay=0.4), tl.Spectrum([3, 1, 0], [0.25, 0.5, 0.25])),
        (rules.SGD(0.2, episode_length=5), tl.PowerLaw(12, 1.0, 1.5)),
    ],
)
def test_linear_units_get_the_exact_mean_at_a_size(rule, inputs):
    problem = on(inputs, committee(rule, "linear", 2, 1, generic_overlaps(2, 1), noise=0.5))
    runs, mean = (
        tl.simulate(problem, times=[1, 5], size=12, runs=3000, rng=0),
        tl.solve(problem, times=[1, 5], size=12),
    )
    for name in ("error", "Q", "R"):
        table = tl.compare(mean, runs, name)
        allowed = 4 * table.standard_error + table.get("theory_uncertainty", 0)
        assert (abs(table["mean"] - table.theory) < allowed).all()
    assert abs(tl.compare(tl.solve(problem, times=[1, 5]), runs).z_score).max() > 4


def test_the_exact_mean_goes_on_stops_and_diverges():
    problem = on(tl.PowerLaw(1000, 1.2), one_unit(rules.SGD(0.3), "linear"))
    first, whole = (tl.solve(problem, times=times, size=1000) for times in ([2], [2, 9]))
    assert tl.solve(problem.continue_from(first), times=[9]).error == pytest.approx(
        whole.error[-1].item()
    )
    stop = tl.solve(problem, until=100, size=1000, stop_below=0.01).stopped_at.item()
    before, after = tl.solve(problem, times=[stop - 1e-3, stop], size=1000).error
    assert before > 0.01 > after
    with pytest.raises(tl.FlowError, match="diverge"):
        tl.solve(problem.replace({"rule.learning_rate": 5.0}), until=100, size=1000)


@pytest.mark.parametrize(
    "problem",
    [
        one_unit(rules.SGD(1.0), "erf"),
        one_unit(rules.SGD(0.4), "linear", noise=0.3),
        perceptron(rules.Rosenblatt()),
    ],
)
@pytest.mark.slow
def test_the_uncertainty_covers_runs_where_a_few_modes_dominate(problem):
    problem, times = on(tl.PowerLaw(50, 1.5, 2.0), problem), [0.1, 0.5, 2, 10]
    table = tl.compare(
        tl.solve(problem, times=times), tl.simulate(problem, times=times, runs=800, rng=0)
    )
    gaps = abs(table["mean"] - table.theory)
    assert (gaps < table.theory_uncertainty + 3 * table.standard_error).all()
    assert (gaps > 3 * table.standard_error).any()  # so it is needed
    assert table.theory_uncertainty.max() < table.theory.max()  # and says something


@pytest.mark.slow
def test_overlaps_by_eigenspace_add_up_and_start_a_problem():
    problem = OTHERS["teacher shares"]
    theory = tl.solve(problem, times=[1, 3])
    xr.testing.assert_allclose(theory.Q_by_eigenspace.sum("eigenspace"), theory.Q)
    assert theory.T_by_eigenspace[0].values == pytest.approx(0.1 * theory["T"].values)
    start = tl.Overlaps(*(theory.isel(time=0)[f"{name}_by_eigenspace"].values for name in "QRT"))
    again = tl.solve(problem.replace({"start": start}), times=[2])
    assert again.error.item() == pytest.approx(theory.error[-1].item(), rel=1e-6)


@pytest.mark.parametrize("name", ["erf", "erf on labels", "rosenblatt"])
@pytest.mark.slow
def test_a_continued_or_a_public_flow_is_the_same_flow(name):
    problem = CLOSED_FORMS[name]
    whole, field = tl.solve(problem, times=[1, 3]), tl.vector_field(problem)
    continued = tl.solve(problem.continue_from(whole.isel(time=[0])), times=[3])
    unpacked = field.unpack(solve_ivp(field, (0, 3), field.start, rtol=1e-9, atol=1e-11).y[:, -1])
    for variable in ("error", "Q", "biases", "student_centres"):
        for other in (continued[variable].values[0], unpacked[variable].values):
            assert other == pytest.approx(whole[variable].values[-1], abs=1e-7)


@pytest.mark.slow
def test_a_tiny_error_keeps_its_digits_in_a_spectrum():
    rates = np.array([2.5, 0.5])
    matrix = np.diag(-2 * 0.5 * rates) + 0.25 * np.outer([0.25, 0.75] * rates**2, [1, 1])
    errors = tl.solve(on(TWO, one_unit(rules.SGD(0.5), "linear")), times=[200, 300]).error.values
    assert np.log(errors[1] / errors[0]) / 100 == pytest.approx(
        np.linalg.eigvals(matrix).max(), 1e-5
    )


@pytest.mark.slow
def test_the_analysis_sees_the_spectrum():
    problem = on(TWO, one_unit(rules.SGD(0.5), "linear"))
    edge = tl.threshold(problem, "rule.learning_rate", (0.5, 4))
    assert edge.value.item() == pytest.approx(2.0, rel=1e-3)  # 2 over the mean eigenvalue
    noisy = problem.replace({"teacher.noise": 0.5})
    floor = 0.25 * 0.25 * 0.5 / (2 - 0.5)
    assert tl.fate(noisy).error.item() == pytest.approx(floor, rel=1e-5)
    points = tl.fixed_points(noisy)
    assert points.error.values[points.stable] == pytest.approx([floor], rel=1e-6)


@pytest.mark.slow
def test_hebb_on_two_labelled_clusters_ends_at_the_best_classifier():
    inputs = tl.Mixture([[1.0], [-1.0]], labels=[1, -1])
    problem = tl.Problem(None, tl.Committee(), rules.Hebb(), tl.Overlaps(1.0), inputs=inputs)
    best, end = 0.15865525393145707, tl.fate(problem)  # Φ(−1)
    assert (end.outcome.item(), end.error.item()) == ("stuck", pytest.approx(best, rel=1e-5))
    assert end.state.sel(coordinate="centre_1_1").item() == pytest.approx(1, abs=1e-3)
    assert tl.fixed_points(problem).error.min().item() == pytest.approx(best, rel=1e-6)


@pytest.mark.slow
def test_a_trained_bias_finds_the_teachers():
    problem = one_unit(rules.SGD(1.0, bias_rate=1.0), "erf", biases=0.7)
    end = tl.fate(problem)
    assert (end.outcome.item(), end.biases.item()) == ("learns", pytest.approx(0.7, abs=1e-4))
    assert tl.fate(problem.replace({"rule.bias_rate": 0})).outcome == "stuck"


def test_what_has_no_theory_or_analysis_is_refused():
    problem = one_unit(rules.SGD(0.5), "erf")
    with pytest.raises(tl.InputError, match=r"training_set.*use simulate"):
        tl.solve(problem.replace({"training_set": 2}), 1)
    with pytest.raises(tl.InputError, match="up to 32 eigenspaces"):
        tl.fate(on(tl.PowerLaw(100, 1.5), problem))
