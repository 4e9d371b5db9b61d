"""Minima, traps and maps of bit generators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import from_zero, gaussian_generator
from scipy import ndimage

import tutelage as tl

INSIDE = st.floats(-0.98, 0.98).filter(lambda x: abs(x) > 0.02)


def plane(x_plus, x_minus, **settings):
    return from_zero(tl.BitGenerator.from_x(x_plus, x_minus), **settings)


def error_on_a_grid(teacher, steps, x):
    """Equation (3.1) from the recursion for the mean spins, over the student's (x⁺, x⁻)."""

    def means(plus, minus):
        up, down = 1, 1
        for _ in range(steps):
            up, down = (((1 + own) * up - (1 - own) * down) / 2 for own in (plus, minus))
            yield up, down

    share = (1 + teacher[1]) / (2 - teacher[0] + teacher[1])
    pairs = zip(means(*teacher), means(x[:, None], x), strict=True)
    return 0.5 - sum(share * a[0] * b[0] + (1 - share) * a[1] * b[1] for a, b in pairs) / (
        2 * steps
    )


@given(INSIDE, INSIDE, st.integers(1, 5))
def test_the_stable_points_are_the_minima_on_a_fine_grid(x_plus, x_minus, steps):
    x_minus += 1e-3 * np.pi  # off the lines on which two corners tie
    errors = error_on_a_grid((x_plus, x_minus), steps, np.linspace(-1, 1, 401))
    minima = np.sort(errors[errors == ndimage.minimum_filter(errors, 3, mode="nearest")])
    points = tl.fixed_points(plane(x_plus, x_minus, horizon=steps))
    np.testing.assert_allclose(points.error[points.stable], minima, atol=2e-5)


def test_a_corners_eigenvalues_are_the_rates_of_equation_2_7():
    best = tl.fixed_points(plane(0.6, -0.3, learning_rate=2.0)).isel(point=0)
    assert best.state.values.tolist() == [1, -1]
    np.testing.assert_allclose(best.eigenvalues, [-0.6, -1.2], rtol=1e-12)


def test_natural_descent_is_trapped_where_ordinary_descent_is_not():
    natural, ordinary = (
        tl.fate(plane(-0.5, -0.99, horizon=2, descent=d)) for d in ("natural", "ordinary")
    )
    assert (natural.outcome, ordinary.outcome) == ("stuck", "learns")
    assert [natural.error, ordinary.error] == pytest.approx([0.00993, 0.00828], abs=5e-6)


def test_the_threshold_of_the_trap_and_the_birth_of_its_minimum():
    problem = plane(-0.5, -0.99, horizon=2)
    edge = tl.threshold(problem, "teacher.x_plus").value.item()
    ends = [
        tl.solve(problem.replace({"teacher.x_plus": edge + d}), times=[1e5]).weights[0, 1].item()
        for d in (-1e-4, 1e-4)
    ]
    best = tl.fixed_points(problem.replace({"teacher.x_plus": edge})).state[0].values
    assert best.tolist() == [-1, -1]
    assert abs(ends[0]) < 0.5 * abs(ends[1])  # Both fields fall, or they part.
    birth = tl.bifurcations(problem, "teacher.x_plus", (-0.99, 0)).value.item()
    minima = [
        tl.fixed_points(problem.replace({"teacher.x_plus": birth + d})).stable.sum()
        for d in (-1e-6, 1e-6)
    ]
    assert minima == [1, 2]


@pytest.mark.parametrize(
    ("horizon", "expected"), [(2, [38.5, 6.7, 6.8, 3.9]), (4, [58.8, 15.0, 5.0, 4.0])]
)
@pytest.mark.slow
def test_the_shares_of_teacher_space(horizon, expected):
    """The expected shares are good to about half a point. The grid misses the symmetric lines."""
    x = (np.arange(64) + 0.5) / 32 - 1
    problem, grid = plane(0, 0, horizon=horizon), {"teacher.x_plus": x, "teacher.x_minus": x + 1e-3}
    points = tl.sweep(tl.fixed_points, problem, grid)
    fates = tl.sweep(tl.fate, problem, {"descent": ["natural", "ordinary"], **grid})
    shares = [
        ((points.stable == 1).sum("point") > 1).mean(),
        (abs(points.state.isel(point=0)) < 1).any("coordinate").mean(),
        *(~fates.learns).mean(list(grid)),
    ]
    assert 100 * np.array(shares) == pytest.approx(expected, abs=0.6)


@pytest.mark.parametrize(("order", "corners"), [(1, 2), (3, 14), (4, 104)])
def test_every_descent_ends_at_a_listed_minimum(order, corners):
    problem = from_zero(gaussian_generator(order, 2.0), horizon=3)
    points = tl.fixed_points(problem)
    assert (abs(points.state) == 1).all("coordinate").sum() == corners  # threshold functions
    starts = np.random.default_rng(0).normal(0, 1.5, (12, order))
    ends = [
        tl.solve(problem.replace({"student.weights": w}), times=[1e6]).error.item() for w in starts
    ]
    misses = abs(np.subtract.outer(ends, points.error[points.stable].values))
    assert misses.min(axis=1).max() < 1e-9


def test_the_sphere_and_the_log_loss_have_finite_minima():
    teacher = gaussian_generator(3, 2.0)
    best = tl.fixed_points(from_zero(teacher, loss="log"))
    assert best.error == pytest.approx(
        tl.geometry(tl.SequenceProblem(teacher, teacher, loss="log")).error
    )
    problem = tl.SequenceProblem(teacher, tl.BitGenerator([1, 0, 0]), horizon=2, spherical=True)
    end = tl.solve(problem, times=[1e4]).error.item()
    assert tl.fixed_points(problem).error[0] == pytest.approx(end, rel=1e-9)


@settings(max_examples=15)
@given(
    INSIDE, INSIDE, st.integers(1, 6), st.sampled_from(["natural", "ordinary"]), st.floats(0.3, 3)
)
def test_the_compiled_stepper_agrees_with_scipy(x_plus, x_minus, horizon, descent, beta):
    student = tl.BitGenerator([0.3, -0.1], beta)
    problem = plane(0, x_minus, horizon=horizon, descent=descent).replace({"student": student})
    swept = tl.sweep(tl.solve, problem, {"teacher.x_plus": [x_plus]}, until=1e8, workers=1)
    single = tl.solve(problem.replace({"teacher.x_plus": x_plus}), until=1e8)
    for name in ("error", "excess"):
        np.testing.assert_allclose(swept[name][0], single[name], rtol=0, atol=2e-7)
    np.testing.assert_allclose(swept.weights[0], single.weights, rtol=1e-5, atol=1e-5)


def test_the_drawn_metric_is_equation_2_4():
    field = tl.metric_field(plane(0.6, -0.3), resolution=4)
    tilt = 0.15 / (1 - 0.45)
    for axis, sign in (("x_plus", 1), ("x_minus", -1)):
        expected = (1 - field[axis] ** 2) / (0.5 + sign * tilt / 2)
        assert abs(field.inverse_metric.sel(axis=axis) / expected - 1).max() < 1e-12
    assert len(tl.plot(field).collections[0].get_paths()) == 16


def test_a_cold_teachers_tiny_errors_are_told_apart():
    def problem(beta):
        teacher, student = (tl.BitGenerator(w, beta) for w in ([0.9, 0.4], [-1, 0]))
        return tl.SequenceProblem(teacher, student, horizon=2)

    points = tl.fixed_points(problem(5))
    assert points.state[points.stable].values.tolist() == [[1, 1], [1, -1]]
    assert tl.fate(problem(8)).outcome == "stuck"


def test_a_narrow_minimum_on_the_sphere_is_found():
    teacher, student = (tl.BitGenerator(w, 3) for w in ([0.2, 0.8, 1], [-1.4, 2, 0.9]))
    problem = tl.SequenceProblem(teacher, student, horizon=2, spherical=True)
    end = tl.solve(problem, times=[1e6]).error.item()
    assert tl.fixed_points(problem).error[0] == pytest.approx(end, rel=1e-6)
