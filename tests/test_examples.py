"""The field's standard experiments, at small sizes, against what is known of each."""

import math
import runpy

import numpy as np
import pytest
from matplotlib import pyplot
from problems import ROOT
from scipy.optimize import brentq, minimize_scalar

import tutelage as tl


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
