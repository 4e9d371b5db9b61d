"""Learning curves and overlaps in figures."""

import numpy as np
import pytest
from matplotlib import pyplot
from problems import committee, generic_overlaps, perceptron

import tutelage as tl

PROBLEM = perceptron(tl.rules.Rosenblatt())


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def with_a_lost_run(runs):
    damaged = runs.copy(deep=True)
    damaged.error.loc[{"run": 3, "time": slice(10, None)}] = np.nan
    damaged.diverged_at[3] = 10
    return damaged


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
