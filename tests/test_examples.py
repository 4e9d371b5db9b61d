"""The field's standard experiments, at small sizes, against what is known of each."""

import math
import runpy

import numpy as np
import pytest
from matplotlib import pyplot
from problems import ROOT
from scipy.optimize import brentq, minimize_scalar

import tutelage as tl

pytestmark = pytest.mark.slow


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs an example's `main`, with its sweeps in this process, and checks that it draws."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tl, "sweep", lambda *a, sweep=tl.sweep, **k: sweep(*a, workers=1, **k))

    def run(name, **sizes):
        script = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        results = script["main"](**sizes)
        assert (tmp_path / f"{name}.png").stat().st_size > 20_000
        return script, results

    yield run
    pyplot.close("all")


def assert_grows_like_log(stopped, slope):
    """From the smaller size to the larger, within 4 standard errors. No growth at all is not."""
    gains = stopped.diff("size").squeeze()
    expected, spread = (
        slope * np.diff(np.log(stopped["size"])).item(),
        gains.std() / gains.size**0.5,
    )
    assert abs(gains.mean() - expected) < 4 * spread < gains.mean()


def test_the_escape_from_the_plateau_takes_ln_n(example):
    assert_grows_like_log(*example("plateau", sizes=(200, 4000), runs=24)[1])


def test_phase_retrieval_takes_n_ln_n_examples(example):
    assert_grows_like_log(*example("phase_retrieval", sizes=(500, 20_000), runs=32)[1])


def test_a_wider_student_ends_with_a_lower_error(example):
    _, (theory, runs) = example("overparameterised", units=(2, 6), size=400, runs=4, until=2000)
    final, late = theory.isel(time=-1).mean("run"), runs.sel(time=slice(1500, None)).mean("time")
    assert final[1] < 0.7 * final[0]
    assert (abs(late.mean("run") - final) < 5 * late.std("run", ddof=1) / 2).all()


def test_forgetting_is_worst_for_tasks_of_middling_similarity(example):
    _, results = example("forgetting", similarities=(0.0, 0.5, 1.0), size=500, runs=2)
    for errors in results:
        unrelated, middling, same = errors["first"][:, -1].values
        assert middling > 10 * max(unrelated, same)
        assert (errors["second"][:, -1] < 1e-3).all()


def test_the_reinforcement_perceptrons_phases_end_at_the_folds_of_its_equation(example):
    def penalty_at_rest(rho):
        """Where dρ/dα = 0, for the reward 1 and episodes of 12."""
        right = 1 - math.acos(rho) / math.pi
        pull = right**11 * (1 - rho**2) / math.sqrt(2 * math.pi)
        return brentq(
            lambda b: (1 + b) * pull - rho * ((1 - b * b) * right**12 + b * b) / 24, 0, 99
        )

    lowest = minimize_scalar(penalty_at_rest, bounds=(0.01, 0.5)).fun
    highest = -minimize_scalar(lambda rho: -penalty_at_rest(rho), bounds=(0.5, 0.95)).fun
    _, folds = example("reinforcement", rewards=(1.0,), size=50, until=2000)
    assert folds.value.values[0] == pytest.approx([lowest, highest], rel=1e-3)


def test_the_optimal_perceptron_reaches_the_derived_constant(example):
    script, (theory, table) = example("optimal_perceptron", until=2000, size=200, runs=16)
    assert script["CONSTANT"] == pytest.approx(0.88, abs=0.005)
    # 1/ε grows like α/constant, up to an offset and corrections of order 1/α.
    late = 1 / theory.error.sel(time=[1000, 2000]).values
    assert 1000 / (late[1] - late[0]) == pytest.approx(script["CONSTANT"], rel=2e-3)
    assert abs(table.z_score.sel(time=[100, 2000])).max() < 4


def test_flipped_labels_leave_rosenblatt_with_an_error(example):
    _, (limits, final) = example("flipped_labels", until=30, size=300, runs=12)
    theory = limits.sel({"teacher.flip": final["teacher.flip"]}, method="nearest").values
    assert (abs(final.mean("run") - theory) < 5 * final.std("run", ddof=1) / 12**0.5).all()
    assert limits[0] == 0
    assert (np.diff(limits) > 0).all()


def test_scaling_exponents_follow_the_known_law(example):
    script, (found, results) = example("scaling_laws", sources=(2, 2.5, 6), size=200)
    known = script["known_exponent"](np.array([[1.5], [2.0]]), np.array([2, 2.5, 6]))
    assert found == pytest.approx(known, abs=0.02)
    assert abs(tl.compare(*results[:2]).z_score.sel(time=[1, 100])).max() < 4


def test_correlated_inputs_change_the_time_on_the_plateau(example):
    _, (theory, stopped) = example("correlated_plateau", spreads=(0.0, 0.6), runs=8)
    allowed = 4 * stopped.std("run", ddof=1) / 8**0.5
    assert (abs(stopped.mean("run") - theory) < allowed).all()
    assert theory[0] - theory[1] > allowed.max()


def test_a_committee_learns_xor_and_one_unit_does_not(example):
    _, results = example("xor_mixture", until=150)
    for single, committee in zip(results[1], results[4], strict=True):
        assert committee.error[:, -1].max() < 0.03 < 0.15 < single.error[:, -1].min()


def test_runs_on_clusters_escape_only_above_the_threshold(example):
    script, (values, results) = example("clustered_ar_hebb", separations=(0.0, 2.0))
    plain = script["problem"](0.0).replace({"inputs": None, "start.teacher_centres": 0})
    assert values[0] == pytest.approx(
        tl.threshold(plain, "rule.hebb_rate", (0.2, 0.3)).value.item(), 1e-3
    )
    below, above = (runs.error[:, -1] for runs in results[1::2])
    assert above.max() < 0.35 < below.min()


def test_digits_are_learnt_like_gaussian_inputs_with_their_spectrum(example):
    _, (theory, *simulations) = example("digits", until=100)
    for runs in simulations:
        table = tl.compare(theory, runs).sel(time=[1, 10, 100])
        allowed = 4 * table.standard_error + table.theory_uncertainty
        assert (abs(table["mean"] - table.theory) < allowed).all()
        assert (allowed < 0.5 * table.theory).all()


def test_the_error_peaks_where_the_stored_examples_are_just_fitted(example):
    script, last = example("double_descent", sets=(0.5, 0.9, 2))
    known, errors = script["least_squares"](np.array([0.5, 2]))[0], last.error[::2]
    assert (abs(errors.mean("run") - known) < 4 * errors.std("run", ddof=1) / 8**0.5).all()
    assert last.error[1].mean() > 2 * known.max()
