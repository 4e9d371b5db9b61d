"""`vector_field`, `solve(stop_below=)`, and the edges of what `solve` takes."""

import math

import numpy as np
import pytest
from problems import committee, generic_overlaps, margin, on_sphere, one_unit, perceptron
from scipy.integrate import solve_ivp

import tutelage as tl
from tutelage.rules import SGD

WIDE = committee(SGD(0.5, 0.01, 0.2), "erf", 3, 2, generic_overlaps(3, 2), noise=0.2)
CASES = {
    "both layers": WIDE,
    "sphere and schedule": on_sphere(one_unit(SGD(lambda time: 1 / (1 + time)), "relu")),
    "a user's rule": perceptron(margin()),
}


@pytest.mark.parametrize("name", CASES)
def test_scipy_integrates_the_field_to_what_solve_gives(name):
    field, theory = tl.vector_field(CASES[name]), tl.solve(CASES[name], times=[5.0]).isel(time=0)
    end = solve_ivp(field, (0, 5), field.start, rtol=1e-8, atol=1e-10).y[:, -1]
    assert field.error(end) == pytest.approx(theory.error.item(), rel=1e-4)
    for variable in ("Q", "R", "output_weights"):
        np.testing.assert_allclose(field.unpack(end)[variable], theory[variable], atol=1e-4)


def test_the_field_takes_columns_and_other_parameters():
    field = tl.vector_field(WIDE)
    states = np.column_stack([field.start, 0.9 * field.start])
    np.testing.assert_array_equal(field(0, states)[:, 1], field(0, states[:, 1]))
    changes = {"rule.learning_rate": 0.3, "teacher.noise": 0.5}
    other = tl.vector_field(WIDE.replace(changes))
    np.testing.assert_allclose(field(0, field.start, changes), other(0, other.start), rtol=1e-12)
    np.testing.assert_allclose(field.pack(WIDE.start.Q, WIDE.start.R), field.start, atol=1e-14)
    with pytest.raises(tl.InputError, match="column for each"):
        field(0, states.T)


def test_a_linear_units_jacobian_has_the_closed_forms_rates():
    field = tl.vector_field(one_unit(SGD(0.4), "linear"))
    rates = np.sort(np.linalg.eigvals(field.jacobian(0, field.start)))
    assert rates == pytest.approx([0.4**2 - 0.8, -0.4], rel=1e-5)


def test_a_theory_stops_at_the_very_time_and_can_go_on_from_there():
    problem = one_unit(SGD(1.0), "linear")
    theory = tl.solve(problem, 100, stop_below=1e-3)
    assert theory.stopped_at == pytest.approx(math.log(500), rel=1e-8)
    assert (theory.error.isnull() == (theory.time > theory.stopped_at)).all()
    assert tl.escape_times(theory, 1e-3).escape_time == theory.stopped_at
    assert "error below 0.001 at time 6.214608" in tl.summary(theory)
    later = tl.solve(problem.continue_from(theory), times=[10])
    assert later.error.item() == pytest.approx(0.5 * math.exp(-10), rel=1e-6)
    assert tl.rerun(theory).identical(theory)
    assert tl.solve(problem, 1, stop_below=1e-3).stopped_at.isnull()


def test_stops_can_be_swept_and_drawn():
    grid = {"rule.learning_rate": [0.5, 1.0]}
    swept = tl.sweep(
        tl.solve, one_unit(SGD(1.0), "linear"), grid, until=50, stop_below=0.01, workers=1
    )
    assert swept.stopped_at.values == pytest.approx(math.log(50) / np.array([0.75, 1]), rel=1e-8)
    starts = one_unit(SGD(1.0), "linear").replace({"start": tl.RandomStart()})
    theory = tl.solve(starts, 50, size=100, runs=3, rng=0, stop_below=0.01)
    assert "3 of 3 runs stopped" in tl.summary(theory)
    assert tl.plot(theory).lines


def test_output_weights_can_be_reset_for_a_continuation():
    first = tl.solve(WIDE, 20)
    kept, reset = (
        tl.solve(WIDE.continue_from(first, reset_outputs=flag), 21).output_weights[0].values
        for flag in (False, True)
    )
    assert kept == pytest.approx(first.output_weights[-1].values)
    assert reset == pytest.approx(WIDE.student.readout)
    assert kept != pytest.approx(reset, abs=0.01)


def test_a_tiny_first_time_is_the_start():
    errors = tl.solve(one_unit(SGD(1.0), "erf"), times=[1e-200, 1]).error
    assert errors[0] == pytest.approx(1 / 6)


@pytest.mark.parametrize("units", [300, 1024])
def test_a_committee_too_wide_for_the_theory_is_refused(units):
    with pytest.raises(tl.InputError, match="use fewer"):
        tl.solve(committee(SGD(1.0), "erf", units, 2, tl.Overlaps(1.0, 0.0)), 1)


def test_a_stop_is_the_last_point_of_its_curve():
    theory = tl.solve(one_unit(SGD(1.0), "linear"), times=[0, 1, 20], stop_below=1e-3)
    assert tl.plot(theory).lines[0].get_xydata()[-1] == pytest.approx([math.log(500), 1e-3])
    steep = tl.solve(on_sphere(one_unit(SGD(1 / 12), "square", 1e-9)), 1000, stop_below=0.3)
    assert tl.escape_times(steep, 0.5).escape_time == pytest.approx(124.34, abs=0.005)
