"""`continue_from`, `error` and `stop_below`."""

import numpy as np
import plain
import pytest
import xarray as xr
from problems import annealed, committee, generic_overlaps, matrices, perceptron

import tutelage as tl

rules = tl.rules
BOTH_LAYERS = committee(rules.SGD(0.8, 0.05, 0.5), "erf", 3, 2, generic_overlaps(3, 2))
# Two tasks in one teacher, whose two units are here the same, so that T is singular.
TWO_TASKS = BOTH_LAYERS.replace(
    {"teacher.output_weights": [1.0, 0.0], "start": tl.RandomStart(T=np.ones((2, 2)))}
)


def test_a_theory_in_two_parts_is_the_whole_with_the_clock_kept():
    problem = BOTH_LAYERS.replace({"rule.learning_rate": annealed})
    whole = tl.solve(problem, times=[5, 12, 30])
    rest = tl.solve(problem.continue_from(whole.sel(time=5)), times=[5, 12, 30])
    xr.testing.assert_allclose(rest, whole, rtol=1e-8)
    assert tl.solve(problem.continue_from(whole), until=40).time[[0, 1, -1]].values.tolist() == [
        30,
        30.1,
        40,
    ]
    assert tl.rerun(rest).equals(rest)


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
def test_each_run_goes_on_from_its_own_end_under_a_changed_teacher(inputs):
    first = tl.simulate(TWO_TASKS, times=[3], size=2000, runs=12, rng=0, inputs=inputs)
    second = TWO_TASKS.replace({"teacher.output_weights": [0, -1.0]}).continue_from(first)
    runs = tl.simulate(second, times=[3, 4, 6], rng=0)
    assert runs.method == first.method
    for name in ("Q", "R", "output_weights", "examples"):
        xr.testing.assert_allclose(runs[name].sel(time=3), first[name].sel(time=3), atol=1e-12)
    assert abs(tl.compare(tl.solve(second, times=[4, 6]), runs).z_score).max() < 5
    unchanged = tl.solve(TWO_TASKS.continue_from(first), times=[4, 6])
    assert abs(tl.compare(unchanged, runs).z_score).min() > 5


def test_the_same_seed_does_not_repeat_the_examples():
    problem = perceptron(rules.Hebb())
    first = tl.simulate(problem, times=[1], size=100, runs=400, rng=0)
    second = tl.simulate(problem.continue_from(first), times=[2], rng=0)
    gains = first.R.values.ravel(), second.R.values.ravel() - first.R.values.ravel()
    assert abs(np.corrcoef(*gains)[0, 1]) < 4 / np.sqrt(400)


def test_learnt_output_weights_go_on_unless_the_student_gets_new_ones():
    first = tl.solve(BOTH_LAYERS, times=[5])
    second = BOTH_LAYERS.continue_from(first)
    assert tl.solve(second, times=[5]).output_weights.equals(first.output_weights)
    new_head = second.replace({"student.output_weights": [0.1, 0.2, 0.3]})
    assert tl.solve(new_head, times=[5]).output_weights[0].values.tolist() == [0.1, 0.2, 0.3]
    assert tl.fate(second).error == pytest.approx(tl.fate(BOTH_LAYERS).error.item(), 1e-6)


def test_a_continuation_whose_sizes_differ_is_refused():
    first = tl.simulate(BOTH_LAYERS, times=[1], size=20, runs=2, rng=0)
    second = BOTH_LAYERS.continue_from(first)
    faults = {
        "student of 3 units, and this one has 2": lambda: committee(
            rules.SGD(1), "erf", 2, 2, tl.RandomStart()
        ).continue_from(first),
        "size = 30 differs from the 20": lambda: tl.simulate(second, until=2, size=30),
        "runs = 3 differs from the 2": lambda: tl.solve(second, until=2, runs=3),
        "until should come after 1": lambda: tl.simulate(second, until=0.5),
        "change the earlier problem": lambda: second.replace({"start.T": 1.0}),
        "T differs": lambda: TWO_TASKS.continue_from(first),
        "1 of the 2 runs have no state": lambda: BOTH_LAYERS.continue_from(
            first.assign(Q=first.Q.where(first.run == 0))
        ),
    }
    for message, job in faults.items():
        with pytest.raises(tl.InputError, match=message):
            job()


def test_a_result_is_scored_against_other_output_weights():
    runs = tl.simulate(BOTH_LAYERS, times=[0, 2], size=30, runs=2, rng=0)
    xr.testing.assert_allclose(tl.error(runs), runs.error)
    other = BOTH_LAYERS.replace({"teacher.output_weights": [0.0, -1.5]})
    expected, spread = plain.sampled_error(other, *matrices(other))
    assert (abs(tl.error(runs, teacher=[0, -1.5]).sel(time=0) - expected) < 4 * spread).all()
    assert tl.error(runs, teacher=other.teacher).equals(tl.error(runs, [0, -1.5]))
    legend = tl.plot(runs, tl.error(runs, [0, -1.5])).get_legend()
    assert "output_weights = [0.0, -1.5]" in legend.get_texts()[1].get_text()
    with pytest.raises(tl.InputError, match="3 entries for units = 2"):
        tl.error(runs, teacher=[1, 2, 3])


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
@pytest.mark.parametrize(
    "rule", [rules.Rosenblatt(), rules.Rosenblatt(episode_length=3)], ids=["1", "3"]
)
def test_a_run_stops_at_the_very_episode_that_a_record_of_all_episodes_shows(rule, inputs):
    problem, size, level = perceptron(rule), 200, 0.06
    times = np.arange(0, 24_001, rule.episode_length) / size
    same = {"size": size, "runs": 6, "rng": 1, "inputs": inputs}
    dense = tl.simulate(problem, times=times, **same)
    runs = tl.simulate(problem, times=times[::400], stop_below=level, **same)
    assert (dense.error < level).any("time").all()
    first = dense.isel(time=(dense.error < level).argmax("time"))
    assert runs.stopped_at.values == pytest.approx(first.time.values, abs=1e-12)
    assert (runs.final_Q.values == first.Q.values).all()
    assert (runs.status == "stopped").all()
    kept = dense.error.sel(time=runs.time).where(runs.time <= runs.stopped_at)
    np.testing.assert_array_equal(runs.error, kept)
    assert tl.escape_times(runs, level).escape_time.equals(runs.stopped_at)


def test_stopped_runs_are_reported_and_go_on_from_their_own_times():
    problem = perceptron(rules.Rosenblatt())
    runs = tl.simulate(problem, until=20, size=100, runs=12, rng=0, stop_below=0.09)
    stopped = int((runs.status == "stopped").sum())
    assert 0 < stopped < 12
    assert f"{stopped} of 12 runs stopped below 0.09" in tl.summary(runs)
    assert tl.escape_times(runs, 0.09).escaped.sum() == stopped
    assert not tl.compare(tl.solve(problem, until=20), runs).diverged.any()
    with pytest.raises(tl.InputError, match="stopped before"):
        tl.escape_times(runs, 0.01)

    frozen = problem.replace({"rule.learning_rate": 0}).continue_from(runs)
    with pytest.raises(tl.InputError, match="until should reach 20"):
        tl.simulate(frozen, until=19.9)
    for later in (tl.simulate(frozen, until=30, rng=0), tl.solve(frozen, until=30)):
        assert (later.error.isnull() == (later.time < runs.stopped_at.fillna(20))).all()
        assert later.error.sel(time=30).values == pytest.approx(runs.final_error.values)
