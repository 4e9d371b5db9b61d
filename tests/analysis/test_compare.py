"""Theory beside simulation, in numbers."""

import numpy as np
import pytest
from problems import perceptron

import tutelage as tl

PROBLEM = perceptron(tl.rules.Rosenblatt())


def with_a_lost_run(runs):
    damaged = runs.copy(deep=True)
    damaged.error.loc[{"run": 3, "time": slice(10, None)}] = np.nan
    damaged.diverged_at[3] = 10
    return damaged


def test_compare_accepts_the_right_theory_and_rejects_a_wrong_one(theory, runs):
    table = tl.compare(theory, runs)
    errors = runs.error.values[:, -1]
    assert table["mean"][-1] == pytest.approx(errors.mean())
    assert table.standard_error[-1] == pytest.approx(errors.std(ddof=1) / np.sqrt(40))
    assert np.isnan(table.z_score[0])
    assert abs(table.z_score).max() < 4.5
    wrong = tl.solve(PROBLEM.replace({"rule.learning_rate": 1.1}), until=50)
    assert abs(tl.compare(wrong, runs).z_score).max() > 8
    assert tl.compare(theory, runs, "R").z_score.dims == ("time", "unit", "teacher_unit")


def test_compare_counts_diverged_runs_and_does_not_average_them_away(theory, runs):
    table = tl.compare(theory, with_a_lost_run(runs))
    assert (table.diverged == (table.time >= 10)).all()
    assert (table["mean"].isnull() == (table.time >= 10)).all()


def test_compare_pairs_runs_with_their_own_random_starts():
    problem = PROBLEM.replace({"start": tl.RandomStart()})
    arguments = {"times": [0.01], "size": 1000, "runs": 20}
    runs = tl.simulate(problem, rng=0, **arguments)
    own, other = (tl.compare(tl.solve(problem, rng=seed, **arguments), runs) for seed in (0, 1))
    assert own.standard_error < other.standard_error / 5


def test_compare_refuses_what_it_cannot_compare(theory, runs):
    with pytest.raises(tl.InputError, match="in that order"):
        tl.compare(runs, theory)
    with pytest.raises(tl.InputError, match="share no time"):
        tl.compare(tl.solve(PROBLEM, times=[0, 1.2345]), runs)
    with pytest.raises(tl.InputError, match="not a tutelage result"):
        tl.compare(theory.error, runs)
