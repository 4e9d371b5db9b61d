import numpy as np
import pytest
import xarray as xr
from problems import from_zero, gaussian_generator

import tutelage as tl

TEACHER = gaussian_generator(3, 1.2, 1)


@pytest.mark.parametrize("settings", [{"horizon": [0.2, 0.3, 0.5]}, {"loss": "log"}], ids=str)
@pytest.mark.parametrize("spherical", [False, True])
def test_small_ordinary_steps_follow_the_flow(settings, spherical):
    student = tl.BitGenerator([0.2, 0.1, -0.3, 0.1], 0.8, bias=0.1)
    problem = tl.SequenceProblem(
        TEACHER, student, descent="ordinary", learning_rate=2e-5, spherical=spherical, **settings
    )
    runs = tl.simulate(problem, times=[2e4, 1e5], runs=30, rng=0)

    def worst_score(rate):
        theory = tl.solve(problem.replace({"learning_rate": rate}), times=[2e4, 1e5])
        return abs(tl.compare(theory, runs, "weights").z_score).max()

    assert worst_score(2e-5) < 4.5
    assert worst_score(2.2e-5) > 4.5


@pytest.mark.parametrize(("horizon", "spherical"), [(1, False), (3, False), (2, True)])
def test_small_natural_steps_follow_the_natural_flow_up_to_the_ridge(horizon, spherical):
    student = tl.BitGenerator([0.2, 0.1, -0.3], 0.5)
    problem = tl.SequenceProblem(TEACHER, student, horizon, learning_rate=5e-6, spherical=spherical)
    weights = tl.simulate(problem, times=[2e5], runs=30, rng=0).weights.squeeze()

    def gap(descent):
        flow = tl.solve(problem.replace({"descent": descent}), times=[2e5]).weights.squeeze()
        # The ridge of 0.01 stands beside a metric whose least eigenvalue is about 0.3.
        allowed = 4.5 * weights.std("run") / np.sqrt(30) + 0.03 * abs(flow - problem.start).max()
        return (abs(weights.mean("run") - flow) / allowed).max()

    assert gap("natural") < 1 < gap("ordinary")


def test_natural_descent_on_the_log_loss_reaches_the_cramer_rao_bound():
    runs = tl.simulate(from_zero(gaussian_generator(10), loss="log"), times=[2e5], runs=100, rng=0)
    assert runs.excess.mean() == pytest.approx(10 / 4e5, abs=4 * runs.excess.std().item() / 10)


@pytest.mark.parametrize("descent", ["natural", "ordinary"])
@pytest.mark.parametrize("settings", [{}, {"horizon": 4}, {"loss": "log"}], ids=str)
@pytest.mark.parametrize(("order", "beta"), [(1, 1.0), (5, 10.0), (40, 3.0), (40, float("inf"))])
def test_the_defaults_learn_and_do_not_diverge(order, beta, settings, descent):
    student = tl.BitGenerator([0] * order, 2.0)
    problem = tl.SequenceProblem(
        gaussian_generator(order, beta), student, descent=descent, **settings
    )
    runs = tl.simulate(problem, times=[0, 3e4], runs=3, rng=0)
    assert (runs.status == "ok").all()
    assert (runs.error[:, 1] < 0.85 * runs.error[:, 0]).all()


def test_a_run_depends_on_its_seed_and_number_alone(tmp_path):
    problem = from_zero(gaussian_generator(30, 2.0), horizon=2)
    reference = tl.simulate(problem, times=[7, 20_000], runs=3, rng=1, threads=1)
    other = tl.simulate(problem, times=[0, 7, 7.5, 9000, 20_000, 21_000], runs=4, rng=1, threads=2)
    xr.testing.assert_equal(other.sel(run=[0, 1, 2], time=[7, 20_000]), reference)
    tl.save(reference, tmp_path / "runs.nc")
    xr.testing.assert_identical(tl.rerun(tl.load(tmp_path / "runs.nc")), reference)


def test_held_out_scores_agree_with_exact_ones():
    problem = from_zero(gaussian_generator(6, 1.5), horizon=2)
    exact, sampled = (tl.simulate(problem, times=[500], rng=0, samples=n) for n in (None, 10**5))
    for name in ("error", "excess"):
        assert abs(exact[name] - sampled[name]) < 4.5 * sampled[f"{name}_standard_error"] < 0.02


def test_a_wild_learning_rate_is_reported():
    problem = from_zero(TEACHER, descent="ordinary", learning_rate=1e25)
    with pytest.warns(tl.DivergenceWarning):
        runs = tl.simulate(problem, times=[0, 10], rng=0)
    assert (runs.status.item(), runs.diverged_at.item()) == ("diverged", 1)
    assert runs.error[0, 1].isnull()
