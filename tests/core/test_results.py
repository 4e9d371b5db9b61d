"""Saving, comparing and plotting."""

import os

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from problems import committee, generic_overlaps, perceptron

import tutelage as tl

PROBLEM = perceptron(tl.rules.Rosenblatt())


@pytest.fixture(scope="module")
def theory():
    return tl.solve(PROBLEM, until=50)


@pytest.fixture(scope="module")
def runs():
    return tl.simulate(PROBLEM, until=50, size=2000, runs=40, rng=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def with_a_lost_run(runs):
    damaged = runs.copy(deep=True)
    damaged.error.loc[{"run": 3, "time": slice(10, None)}] = np.nan
    damaged.diverged_at[3] = 10
    return damaged


def test_results_load_as_they_were_saved(tmp_path, theory, runs):
    for result in (theory, runs, runs.sel(run=3), tl.drift(PROBLEM), tl.compare(theory, runs)):
        tl.save(result, tmp_path / "new" / "result.nc")
        xr.testing.assert_identical(tl.load(tmp_path / "new" / "result.nc"), result)
    assert os.listdir(tmp_path / "new") == ["result.nc"]  # noqa: PTH208


def test_a_failed_save_keeps_the_older_file(tmp_path, theory, runs, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    tl.save(theory, tmp_path / "result.nc")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tl.save(runs, tmp_path / "result.nc")
    xr.testing.assert_identical(tl.load(tmp_path / "result.nc"), theory)
    assert len(list(tmp_path.iterdir())) == 1


def test_unusable_files_are_named_as_such(tmp_path, theory):
    path = tmp_path / "result.nc"
    with pytest.raises(tl.InputError, match="no file"):
        tl.load(path)
    tl.save(theory.assign_attrs(format_version=2), path)
    with pytest.raises(tl.InputError, match=r"format 2.*upgrade"):
        tl.load(path)
    tl.save(theory, path)
    whole = path.read_bytes()
    one_wrong_number = whole.replace(theory.error.values[40].tobytes(), np.float64(0.1).tobytes())
    for content in (b"", b"text", whole[: len(whole) // 2], one_wrong_number):
        path.write_bytes(content)
        with pytest.raises(tl.InputError, match="damaged"):
            tl.load(path)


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


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_plot_draws_the_theory_through_the_runs_band(theory, runs):
    ax = pyplot.subplots()[1]
    assert tl.plot(theory, runs, ax=ax) is ax
    line, markers, *_ = ax.lines
    assert (line.get_ydata() == theory.error).all()
    assert markers.get_ydata() == pytest.approx(runs.error.mean("run").values)
    assert line.get_color() == markers.get_color()
    band = ax.collections[0].get_paths()[0]
    assert band.contains_point((10, theory.error.sel(time=10).item()))
    assert r"\frac{1}{4}" in ax.get_ylabel()


def test_plot_tells_problems_apart_and_keeps_text_as_text(theory):
    other = tl.solve(PROBLEM.replace({"rule.learning_rate": 2}), until=50)
    ax = tl.plot(theory, other, label=r"_$\nonsense$")
    ax.figure.canvas.draw()
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert r"_\$\nonsense\$: $\eta$ = 2" in legend(ax)[1]


def test_a_second_call_on_the_same_axes_knows_the_first(theory):
    other = tl.solve(PROBLEM.replace({"error_scale": 1.0}), until=50)
    ax = tl.plot(other, ax=tl.plot(theory))
    assert legend(ax) == ["error_scale = 0.25", "error_scale = 1"]
    assert ax.get_ylabel() == "error"


def test_a_legend_explains_colours_and_markers_once(theory, runs):
    other = PROBLEM.replace({"rule.learning_rate": 2})
    ax = tl.plot(theory, runs, label="slow")
    tl.plot(tl.solve(other, until=50), label="fast", ax=ax)
    assert legend(ax)[:3] == ["slow", "fast", "theory"]
    assert len(legend(ax)) == 4


def test_a_theory_and_its_runs_keep_labels_and_colours_of_their_own(theory, runs):
    figure, (ax,) = tl.panels(size=(3, 2))
    tl.plot(theory, ax=ax, label="Theorie", color="red")
    tl.plot(runs, ax=ax, label="Simulation", color="red")
    assert (legend(ax), ax.lines[0].get_color()) == (["Theorie", "Simulation"], "red")
    tl.style_axes(ax, legend=["", "runs"])
    assert (legend(ax), figure.get_figwidth()) == (["runs"], 3)


def test_escape_times_over_the_size_are_drawn_and_summed_up():
    same = {"until": 20, "runs": 3, "rng": 0, "workers": 1}
    sweeps = [tl.sweep(job, PROBLEM, {"size": [50, 99]}, **same) for job in (tl.solve, tl.simulate)]
    theory, runs = (tl.escape_times(own, 0.3) for own in sweeps)
    assert legend(tl.plot(theory, runs)) == ["theory", "mean of the runs"]
    assert legend(tl.plot(*sweeps)) == ["$N$ = 50", "$N$ = 99", "theory", "mean of the runs"]
    mean = runs.escape_time.sel(size=99).mean().item()
    assert f"size = 99: 3 of 3 fell below 0.3, at time {mean:.5g} ±" in tl.summary(runs)


def test_plot_shows_divergence(runs):
    assert "1 of 40 runs diverged" in legend(tl.plot(with_a_lost_run(runs)))


def test_plot_draws_each_order_parameter():
    problem = committee(tl.rules.SGD(1.0), "erf", 2, 2, generic_overlaps(2, 2), weights=1.0)
    runs = tl.simulate(problem, times=np.linspace(0, 5, 30), size=50, runs=3, rng=0)
    assert legend(tl.plot(runs, variable="Q"))[:3] == ["$Q_{11}$", "$Q_{12}$", "$Q_{22}$"]
    curves = [line for line in tl.plot(runs, variable="R").lines if len(line.get_ydata())]
    assert curves[1].get_ydata() == pytest.approx(runs.R.values[:, :, 0, 1].mean(axis=0))
    with pytest.raises(tl.InputError, match="did you mean 'R'"):
        tl.plot(runs, variable="r")
