"""Averages that must be exact, and inexact ones that must say how far off they can be."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import committee, generic_overlaps, on_sphere, one_unit

import tutelage as tl
from tutelage.rules import SGD


@tl.activation
def cubic(x):
    return (x**3 - 3 * x) / math.sqrt(6), (3 * x * x - 3) / math.sqrt(6)


@tl.rule
def own_sgd(unit, rate=1e-4):
    return rate * (unit.label - unit.output) * unit.slope


@tl.rule
def sign_of_residual(unit):
    return 0.3 * np.sign(unit.label - unit.output) * unit.slope


def cubic_problem(rule, activation, R):
    return on_sphere(committee(rule, activation, 2, 2, tl.Overlaps(1.0, R), weights=1.0))


@pytest.mark.parametrize("activation", [cubic, tl.hermite([0, 0, 0, 1])], ids=["user's", "hermite"])
def test_a_cubic_committee_has_no_drift_from_sampling(activation):
    theory = tl.solve(cubic_problem(SGD(1e-4), activation, 0.01), 1e6, stop_below=0.25)
    assert theory.method == "exact"
    assert theory.stopped_at == pytest.approx(366_776, abs=1)
    assert tl.fate(cubic_problem(SGD(1e-4), activation, 0.0)).error == pytest.approx(1)


@pytest.mark.slow
def test_a_users_rule_that_sampling_cannot_resolve_is_refused():
    with pytest.raises(tl.FlowError, match="do not resolve"):
        tl.solve(cubic_problem(own_sgd(), cubic, 0.01), 1e6, stop_below=0.25)


@settings(max_examples=8)
@given(st.integers(0, 999))
def test_the_polynomials_averages_are_those_of_a_gauss_rule(seed):
    series, start = [0.2, 0.5, -0.4, 0.3], generic_overlaps(2, 1, seed)
    drift = tl.drift(committee(SGD(0.3), tl.hermite(series), 2, 1, start, weights=1.0))
    g = np.polynomial.HermiteE(series / np.sqrt([1, 1, 2, 6]))
    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    chances = np.einsum("i,j,k", *3 * [weights / weights.sum()]).ravel()
    Q, R, T = (np.array(x) for x in (start.Q, start.R, start.T))
    factor = np.linalg.cholesky(np.block([[T, R.T], [R, Q]]))
    y, x = np.split(factor @ np.reshape(np.meshgrid(*3 * [nodes]), (3, -1)), [1])
    residual = g(y).sum(axis=0) - g(x).sum(axis=0)
    F = 0.3 * residual * g.deriv()(x)
    assert drift.error == pytest.approx(chances @ residual**2 / 4, rel=1e-11)
    np.testing.assert_allclose(drift.dR, F * chances @ y.T, rtol=1e-10)
    np.testing.assert_allclose(drift.dQ, F * chances @ (x + F).T + x * chances @ F.T, rtol=1e-10)


def test_a_hermite_activation_is_plain_data_that_runs_agree_with():
    problem = one_unit(SGD(0.05), tl.hermite([0, 1, 0.5]), R=0.2)
    assert tl.Problem.from_json(problem.to_json()) == problem
    runs = tl.simulate(problem, times=[3, 10], size=20_000, runs=20, rng=0)
    assert abs(tl.compare(tl.solve(problem, times=[3, 10]), runs).z_score).max() < 5
    assert "ermite" in tl.summary(runs)


def test_first_order_terms_are_exact_for_any_activation():
    problem = committee(SGD(0.5), "tanh", 2, 2, tl.Overlaps(1.0, 0.0))
    rough, fine = tl.drift(problem), tl.drift(problem, method="general", effort=64)
    assert rough.dR_uncertainty == 0
    assert abs(rough.dR - fine.dR).max() < fine.dR_uncertainty < 1e-4
    assert rough.dR[0, 0] == pytest.approx(rough.dR.values[0, 1], rel=1e-14)


def test_a_rule_with_an_edge_in_the_residual_settles_where_runs_do():
    problem = one_unit(sign_of_residual(weight_decay=0.01), "relu", noise=0.3)
    theory = tl.solve(problem, times=[100.0])
    table = tl.compare(theory, tl.simulate(problem, times=[100.0], size=5000, runs=20, rng=0))
    allowed = 5 * table.standard_error + table.theory_uncertainty
    assert abs(table["mean"] - table.theory) < allowed < 0.05 * 0.0095
    assert tl.fate(problem).error == pytest.approx(0.0095, rel=0.02)


def test_what_is_derived_from_an_inexact_theory_bounds_its_error():
    exact = committee(SGD(1.0), "erf", 2, 2, tl.Overlaps(1.0, 1e-4), weights=1.0, noise=0.1)
    theories = [tl.solve(exact, 1000, method=method) for method in ("general", "auto")]
    for job, name in [
        (lambda theory: tl.escape_times(theory, 0.003), "escape_time"),
        (tl.plateaus, "level"),
        (tl.fit_decay, "limit"),
        (tl.fit_decay, "time_constant"),
    ]:
        rough, right = map(job, theories)
        assert abs(rough[name] - right[name]) < rough[f"{name}_uncertainty"] < 0.2 * right[name]
