"""Fixed points, thresholds and bifurcations of committees, against closed forms and references."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import AR_HEBB, FEEDBACKS, SGD, committee, margin, perceptron
from scipy import optimize

import tutelage as tl

C = math.sqrt(2 / math.pi)


def saad_solla(rate, K, R=0.1):
    problem = committee(tl.rules.SGD(rate), "erf", K, K, tl.Overlaps(1.0, R), weights=1.0)
    return problem.replace({"error_scale": 0.5})


def errors_at_rest(L, z):
    """The roots of λS = (L − 1)θ/π − (sec θ − 1)/2, as errors."""

    def excess(angle):
        return (L - 1) * angle / math.pi - (1 / math.cos(angle) - 1) / 2 - z

    top = optimize.minimize_scalar(lambda angle: -excess(angle), bounds=(0, 1.57)).x
    sides = [(0, top), (top, math.pi / 2 - 1e-9)] if excess(top) > 0 else []
    return [optimize.brentq(excess, *side, xtol=1e-15) / math.pi for side in sides]


@settings(max_examples=25)
@given(st.integers(2, 30), st.floats(-4, 0.7), st.sampled_from(list(FEEDBACKS.values())))
def test_a_perceptron_has_the_fixed_points_of_the_closed_form(L, exponent, feedback):
    z, S = 10**exponent, L ** (2 if feedback == "hidden_instance" else 1)
    points = tl.fixed_points(perceptron(tl.rules.ARHebb(L, z / S, feedback=feedback)))
    finite, expected = points.sel(point=~points.at_infinity), errors_at_rest(L, z)
    np.testing.assert_allclose(finite.error, expected, rtol=1e-7)
    assert finite.unstable_directions.values.tolist() == [1, 0][: len(expected)]
    perfect = points.isel(point=0)
    assert (perfect.error, perfect.stable, perfect.at_infinity) == (0, True, True)
    assert np.inf == perfect.Q
    # θ² shrinks like exp(−cτ/S) and q grows like exp(cλτ), which is the law ε ∝ α^(−1/2z).
    np.testing.assert_allclose(perfect.eigenvalues, sorted([-C / S, -C * z / S])[::-1], rtol=1e-3)


def test_the_eigenvalues_are_the_rates_that_solve_shows():
    problem = perceptron(tl.rules.ARHebb(6, 0.015))
    saddle = tl.fixed_points(problem).isel(point=1)
    near = problem.replace({"start.Q": saddle.Q.item(), "start.R": saddle.R.item() * (1 + 1e-7)})
    gaps = tl.solve(near, times=[250, 300]).error.values - saddle.error.item()
    assert math.log(gaps[1] / gaps[0]) / 50 == pytest.approx(
        saddle.eigenvalues[0].real.item(), rel=1e-2
    )


@pytest.mark.parametrize(
    "rule", [tl.rules.Rosenblatt(), tl.rules.AdaTron(), tl.rules.Hebb()], ids=str
)
def test_perfect_learning_is_stable_even_where_no_eigenvalue_says_so(rule):
    points = tl.fixed_points(perceptron(rule))
    assert points.error[points.stable].values.tolist() == [0]
    assert tl.fate(perceptron(rule)).outcome == "learns"


@pytest.mark.parametrize("case", SGD["symmetric_plateau"], ids=lambda case: str(case["eta"]))
def test_the_symmetric_plateau_and_its_escape_eigenvalue(case):
    points = tl.fixed_points(saad_solla(case["eta"], 2))
    plateau = points.isel(
        point=int(abs(points.Q - case["C"]).max(["unit", "other_unit"]).argmin("point"))
    )
    np.testing.assert_allclose(plateau.Q, case["Q"], rtol=1e-7)
    np.testing.assert_allclose(plateau.R, case["R"], rtol=1e-7)
    assert plateau.error == pytest.approx(case["eg"], rel=1e-7)
    assert plateau.eigenvalues[0].real == pytest.approx(case["escape_eigenvalue"], rel=1e-5)
    assert not plateau.stable
    # The two ways to pair student and teacher units are one point.
    assert points.error[points.stable].values.tolist() == [0]


def test_learning_rests_on_a_plateau_whose_units_differ():
    """The reference's plateau has identical units, which noise drives apart. This one has not."""
    problem = saad_solla(0.5, 2, R=0.0)
    rest, points = tl.solve(problem, times=[1e5]).squeeze(), tl.fixed_points(problem)
    visited = points.isel(point=int(abs(points.error - rest.error).argmin("point")))
    np.testing.assert_allclose(visited.Q, rest.Q, rtol=1e-7)
    start = tl.Overlaps(rest.Q.values, rest.R.values + 1e-7 * np.eye(2))
    theory = tl.solve(problem.replace({"start": start}), times=[100, 200])
    split = (theory.R[:, 0, 0] - theory.R[:, 0, 1]).values
    assert math.log(split[1] / split[0]) / 100 == pytest.approx(
        visited.eigenvalues[0].real.item(), rel=1e-3
    )
    assert visited.unstable_directions == 1


def test_a_sign_committee_has_its_plateau_at_infinity_and_its_trap_before():
    problem = committee(tl.rules.ARHebb(5, 0.04), "sign", 2, 2, tl.Overlaps(1.0, 0.1))
    points, end = tl.fixed_points(problem), tl.solve(problem, times=[1e6]).error.item()
    np.testing.assert_allclose(points.error[points.stable], [0, end], atol=1e-7)
    assert tl.fate(problem).error == pytest.approx(end, rel=1e-6)
    symmetric = problem.replace({"start.R": 0.0, "start.Q": 1e4, "rule.hebb_rate": 0.05})
    level = tl.solve(symmetric, times=[1e22]).error.item()
    plateau = points.isel(point=int(abs(points.error - level).argmin("point")))
    assert plateau.error == pytest.approx(level, abs=1e-4)
    assert (plateau.at_infinity, plateau.unstable_directions) == (True, 1)
    assert not tl.fate(symmetric).learns  # Rounding must not break the symmetry.


@pytest.mark.parametrize(
    "case", AR_HEBB["lambda_c"], ids=lambda c: f"{c['feedback']}-{c['L']}-{c['sqrt_Q0']}"
)
def test_the_critical_hebbian_rate(case):
    rule = tl.rules.ARHebb(case["L"], 0.01, feedback=FEEDBACKS[case["feedback"]])
    found = tl.threshold(perceptron(rule, Q=case["sqrt_Q0"] ** 2), "rule.hebb_rate")
    assert found.value == pytest.approx(case["value"], rel=1e-5)
    assert found.learns_above
    assert found.uncertainty < 1e-6 * found.value


@settings(max_examples=10)
@given(st.integers(3, 20), st.floats(0, 5), st.floats(-0.9, 0.9), st.floats(0.1, 10))
def test_solve_learns_on_one_side_of_any_threshold_and_not_on_the_other(L, exponent, rho, T):
    Q = 10**exponent
    problem = perceptron(tl.rules.ARHebb(L, 0.01), Q, rho * math.sqrt(Q * T), T)
    value = tl.threshold(problem, "rule.hebb_rate").value.item()
    below, above = (
        tl.solve(problem.replace({"rule.hebb_rate": value * factor}), times=[1e14]).Q.item()
        for factor in (1 - 1e-4, 1 + 1e-4)
    )
    assert below < 1e3 < 1e12 < above


def test_a_threshold_in_the_start_inverts_that_in_the_rate():
    problem = perceptron(tl.rules.ARHebb(7, 0.01), Q=400.0)
    rate = tl.threshold(problem, "rule.hebb_rate").value.item()
    found = tl.threshold(problem.replace({"rule.hebb_rate": rate, "start.Q": 1.0}), "start.Q")
    assert found.value == pytest.approx(400, rel=1e-6)


def test_other_thresholds():
    assert tl.threshold(
        perceptron(tl.rules.AdaTron()), "rule.learning_rate"
    ).value == pytest.approx(3, rel=1e-5)
    found = tl.threshold(saad_solla(1.0, 1), "rule.learning_rate", (3, 5))
    assert abs(found.value - SGD["critical_learning_rate"]["1"]) <= found.uncertainty < 1e-4
    assert not found.learns_above
    # Under decay, Hebb's error ends at arctan(√(πγ/4))/π.
    found = tl.threshold(
        perceptron(tl.rules.Hebb(weight_decay=0.1)), "rule.weight_decay", below=0.2
    )
    assert found.value == pytest.approx(4 / math.pi * math.tan(0.2 * math.pi) ** 2, rel=1e-7)
    whole = tl.threshold(perceptron(tl.rules.ARHebb(3, 0.028)), "rule.episode_length")
    lengths = [int(whole.value.item() + half) for half in (-0.5, 0.5)]
    fates = [tl.fate(perceptron(tl.rules.ARHebb(L, 0.028))).learns for L in lengths]
    assert fates == [~whole.learns_above, whole.learns_above]


def test_no_horizon_limits_the_slowest_power_law():
    problem = perceptron(tl.rules.ARHebb(10, 3.0))
    assert tl.solve(problem, times=[1e30]).error > 0.3
    assert tl.fate(problem).learns


def hidden_instance(outputs, labels):
    return ((labels - outputs).sum() / (2 * len(labels))) ** 2


@tl.rule(feedback=hidden_instance)
def unspecific(unit, rate=0.02):
    return (rate - unit.feedback) * unit.activity


def test_a_users_rule_has_its_threshold_within_its_stated_uncertainty():
    case = next(
        c for c in AR_HEBB["lambda_c"] if (c["feedback"], c["L"], c["sqrt_Q0"]) == ("HI", 5, 10)
    )
    found = tl.threshold(perceptron(unspecific(episode_length=5), Q=100.0), "rule.rate")
    assert abs(found.value - case["value"]) <= found.uncertainty < 0.015 * case["value"]
    assert found.method == "general"


def test_a_users_rule_has_its_fixed_points_within_their_uncertainty():
    points = tl.fixed_points(perceptron(unspecific(episode_length=5)))
    finite = points.sel(point=~points.at_infinity)
    assert (abs(finite.error - errors_at_rest(5, 0.5)) <= finite.error_uncertainty).all()
    assert finite.stable.values.tolist() == [False, True]
    assert (finite.error_uncertainty < 0.01).all()


@pytest.mark.parametrize("case", AR_HEBB["lambda_star"], ids=lambda c: f"{c['feedback']}-{c['L']}")
def test_the_fold(case):
    rule = tl.rules.ARHebb(case["L"], 0.01, feedback=FEEDBACKS[case["feedback"]])
    found = tl.bifurcations(perceptron(rule), "rule.hebb_rate", (0.02, 0.3))
    assert found.kind.values.tolist() == ["fold"]
    assert found.value == pytest.approx(case["value"], rel=1e-10)
    assert found.error == pytest.approx(case["eps_g"], rel=1e-6)


def test_a_change_of_stability_without_an_eigenvalue_is_found():
    found = tl.bifurcations(perceptron(tl.rules.AdaTron()), "rule.learning_rate", (1, 5))
    assert found.value.item() == pytest.approx(3, rel=1e-5)


@pytest.mark.parametrize("decay", [1e-3, 1e-8])
def test_a_large_norm_that_decay_holds_is_a_finite_point(decay):
    points = tl.fixed_points(perceptron(tl.rules.Hebb(weight_decay=decay)))
    expected = math.atan(math.sqrt(math.pi * decay / 4)) / math.pi
    assert points.error.item() == pytest.approx(expected, rel=1e-5)
    assert (points.stable.item(), points.at_infinity.item()) == (True, False)


def test_an_error_that_only_fades_is_not_taken_for_0():
    linear = committee(tl.rules.SGD(0.5, weight_decay=0.5), "linear", 1, 1, tl.Overlaps(1.0, 0.0))
    with pytest.raises(tl.Undecided, match="1e-07 and at"):
        tl.threshold(linear, "rule.weight_decay", (1e-7, 1e-4))
    with pytest.raises(tl.Undecided, match="only fades"):
        tl.threshold(linear, "rule.weight_decay", (0, 1e-4))
    assert tl.fate(linear.replace({"start.T": 1e-10})).outcome == "stuck"
    slow = linear.replace({"rule.learning_rate": 2.01, "rule.weight_decay": 0})
    assert tl.fate(slow).outcome == "diverges"


@pytest.mark.parametrize("K", [1, 2])
def test_the_critical_learning_rate(K):
    found = tl.bifurcations(saad_solla(1.0, K), "rule.learning_rate", (1.5, 4.5 if K == 1 else 2.8))
    assert found.kind.values.tolist() == ["stability change"]
    assert found.value == pytest.approx(SGD["critical_learning_rate"][str(K)], rel=1e-7)


def test_a_diverging_flow_is_said_to_diverge():
    problem = committee(tl.rules.SGD(2.5), "linear", 1, 1, tl.Overlaps(1.0, 0.0))
    end = tl.fate(problem)
    assert (end.outcome, end.error) == ("diverges", np.inf)
    assert tl.threshold(problem, "rule.learning_rate").value == pytest.approx(2, rel=1e-5)


@tl.rule
def scheduled(unit):
    return unit.label / (1 + unit.time)


HEBB = perceptron(tl.rules.Hebb())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: tl.threshold(HEBB, "rule.learning_rate"), tl.Undecided, "learns at"),
        (lambda: tl.threshold(HEBB, "rule.learningrate"), tl.InputError, "did you mean"),
        (lambda: tl.threshold(HEBB, "student.activation"), tl.InputError, "not a single number"),
        (lambda: tl.threshold(HEBB, "start.Q", (1, 1)), tl.InputError, "two different"),
        (lambda: tl.bifurcations(HEBB, "rule.episode_length", (1, 9)), tl.InputError, "whole"),
        (lambda: tl.bifurcations(HEBB, "rule.learning_rate", (-1, 1)), tl.InputError, "greater"),
        (lambda: tl.fate(HEBB.replace({"start": tl.RandomStart()})), tl.InputError, "Overlaps"),
        (lambda: tl.fixed_points(perceptron(scheduled())), tl.InputError, "depends on the time"),
        (lambda: tl.fixed_points(margin), tl.InputError, "tl.Problem"),
        (lambda: tl.fixed_points(saad_solla(1.0, 9)), tl.InputError, "up to 16 units"),
        (lambda: tl.portrait(saad_solla(1.0, 2)), tl.InputError, "no plane"),
    ],
)
def test_what_cannot_be_analysed_is_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_separatrix_parts_the_basins_where_the_threshold_does(tmp_path):
    problem = perceptron(tl.rules.ARHebb(7, 0.02), Q=100.0)
    norm = math.sqrt(tl.threshold(problem, "start.Q").value)
    result = tl.basins(problem, resolution=81)
    angles, norms = result.separatrices[int(result.separatrices[:, -1, 0].argmax("side"))].values.T
    assert np.interp(0.5, angles, norms) == pytest.approx(norm, rel=1e-3)
    column = result.basin.sel(angle=0.5, method="nearest")
    assert ((result.error[column] == 0) == (column.norm > norm)).all()
    texts = [text.get_text() for text in tl.plot(result).get_legend().get_texts()]
    assert {"separatrix", "saddle", "attractor", "ends at error 0"} <= set(texts)
    tl.save(result, tmp_path / "basins.nc")
    assert tl.load(tmp_path / "basins.nc").identical(tl.rerun(result))


@pytest.mark.parametrize("job", ["fixed_points", "fate", "threshold", "bifurcations"])
def test_an_analysis_is_saved_summarised_and_repeated(job, tmp_path):
    arguments = {"threshold": ["rule.hebb_rate"], "bifurcations": ["rule.hebb_rate", (0.02, 0.05)]}
    result = getattr(tl, job)(perceptron(tl.rules.ARHebb(6, 0.015)), *arguments.get(job, []))
    tl.save(result, tmp_path / "result.nc")
    assert tl.load(tmp_path / "result.nc").identical(tl.rerun(result))
    assert ("0.422427" if job not in arguments else "rule.hebb_rate = 0.03") in tl.summary(result)


def test_a_limit_that_rounding_keeps_the_flow_from_is_extrapolated():
    """Two units grow without bound, opposite to each other."""
    start = tl.Overlaps(0.7, [[0.006, 0.003], [-0.004, -0.005], [-0.006, 0.005]])
    problem = committee(tl.rules.SGD(3.0), "erf", 3, 2, start, 1.0)
    theory, end = tl.solve(problem, until=3e6), tl.fate(problem)
    assert end.outcome == "stuck"
    assert end.error == pytest.approx(tl.fit_decay(theory).limit.item(), rel=0.01)
    assert end.error < 0.97 * theory.error[-1]
