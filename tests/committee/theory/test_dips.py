"""Errors that sink far below rounding, and come back when the parameters change."""

import math

import numpy as np
import pytest
from problems import committee, generic_overlaps, one_unit

import tutelage as tl
from tutelage.rules import SGD


def test_an_error_returns_when_the_rate_passes_its_critical_value():
    problem = one_unit(SGD(lambda time: 1 if time < 200 else 6), "erf")
    assert tl.solve(problem, 300).error[-1] == pytest.approx(0.03584, abs=5e-6)
    fate = tl.fate(problem)
    assert fate.outcome == "stuck"
    assert fate.error == pytest.approx(tl.fate(one_unit(SGD(6), "erf")).error.item(), rel=1e-6)


@pytest.mark.parametrize(("slope", "until"), [(0.03, 100), (0.003, 1000)])
def test_a_linear_unit_follows_its_closed_form_through_the_dip(slope, until):
    theory = tl.solve(one_unit(SGD(lambda time: slope * time), "linear"), until)
    # dε/dα = (η² − 2η) ε
    exact = 0.5 * np.exp(slope**2 * theory.time**3 / 3 - slope * theory.time**2)
    assert exact.min() < 1e-19
    np.testing.assert_allclose(theory.error, exact, rtol=1e-4)


def test_a_continued_start_remembers_how_deep_its_dip_was():
    first = tl.solve(one_unit(SGD(1.0), "linear"), 100)
    later = tl.solve(one_unit(SGD(3.0), "linear").continue_from(first), times=[130])
    assert later.error.item() == pytest.approx(0.5 * math.exp(-100 + 3 * 30), rel=1e-4)


def test_a_start_that_has_learnt_has_the_thresholds_of_perfect_learning():
    problem = one_unit(SGD(1.0), "erf")
    problem = problem.continue_from(tl.solve(problem, 100))
    found = tl.threshold(problem, "rule.learning_rate")
    assert abs(found.value - math.pi * math.sqrt(5 / 3)) < found.uncertainty < 1e-4
    with pytest.raises(tl.Undecided, match="No threshold"):
        tl.threshold(problem, "rule.weight_decay")


def test_a_dip_whose_depth_is_unknown_is_an_error_and_not_0():
    rule = SGD(lambda time: 0.5 if time < 200 else 3)
    with pytest.raises(tl.FlowError, match="Many students are perfect"):
        tl.solve(committee(rule, "linear", 2, 1, generic_overlaps(2, 1)), 400)


def test_a_committee_that_has_learnt_stays_there_for_any_time():
    problem = committee(SGD(1.0), "erf", 2, 2, tl.Overlaps(1.0, 0.01), weights=1.0)
    assert tl.solve(problem, 1e12).error[-1] == 0
