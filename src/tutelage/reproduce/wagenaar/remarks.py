"""What the thesis claims only in words."""

import itertools
import math

import numpy as np
import pandas as pd

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _bits_needed(teacher: tl.BitGenerator) -> int:
    """The least p for which a student that knows N + p bits of a cycle goes on without a fault."""
    N, bits = teacher.order, teacher.generate(3000, rng=0)[1000:]
    for p in itertools.count(1):
        start, sample = tl.BitGenerator([0] * N), bits[: N + p]
        problem = tl.SequenceProblem(teacher, start, descent="ordinary", loss="log", sample=sample)
        student = tl.BitGenerator(tl.solve(problem, times=[1e4]).weights[0].values, math.inf)
        if (student.generate(len(bits) - N, rng=0, window=bits[:N][::-1]) == bits[N:]).all():
            break
    return p


def noise_free_sample(quick: bool = False) -> Finding:
    """How many bits a noise-free student needs

    Teachers have Gaussian weights and have reached their cycle. A student descends the log loss on
    N + p bits until it has them all right, and must then write the next 2000 bits by itself.
    """
    generator, rows = np.random.default_rng(0), []
    for N in (6,) if quick else (6, 9, 12):
        for weights in generator.standard_normal((40, N)):
            rows.append({"N": N, "p": _bits_needed(tl.BitGenerator(weights, beta=math.inf))})
    table = pd.DataFrame(rows)

    figure, (ax,) = tl.panels()
    for order, own in table.groupby("N"):
        ax.ecdf(own.p / own.N, label=f"$N = {order}$")
    ax.axvline(1, color="k", linestyle=":", label="$p = N$")
    tl.style_axes(
        ax,
        ylim=(0, 1.02),
        xlabel="predictable bits in the sample, $p/N$",
        ylabel="share of teachers learnt",
    )

    median, share = (table.p / table.N).median(), (table.p < table.N).mean()
    source = "Wagenaar, introduction"
    claims = [
        Claim(
            source,
            "After N + p bits, p < N, a student predicts the rest: the median p/N that it takes.",
            "below 1",
            median,
            median < 1,
        ),
        Claim(
            source,
            "Some p < N is enough, read as true of every teacher: the share for which it is.",
            1,
            share,
            share == 1,
            f"It is only typical: the hardest teacher takes p/N = {(table.p / table.N).max():.2g}.",
        ),
    ]
    return Finding(figure, {"teachers": table}, claims)


def schedule(quick: bool = False) -> Finding:
    """A schedule for the rate only changes the clock

    Natural descent for the teacher (0.9, −0.4, 0.2) and two predicted bits, with the rate α changed
    after each unit of time. Against ∫α dt all schedules give one curve, so none can reach an error
    that a constant rate does not.
    """
    times = np.arange(1.0, 13 if quick else 31)
    schedules = {"constant": 0 * times + 1, "falling": 3 / times, "rising": times / 10}
    schedules["waving"] = 1 + 0.9 * np.sin(times / 2)
    start = tl.SequenceProblem(tl.BitGenerator([0.9, -0.4, 0.2]), tl.BitGenerator([0, 0, 0]), 2)

    figure, (left, right) = tl.panels(1, 2)
    table, worst = pd.DataFrame({"time": times}), 0.0
    for (name, rates), marker in zip(schedules.items(), "os^D", strict=True):
        problem, errors = start, []
        for rate in rates:
            end = tl.solve(problem.replace({"learning_rate": rate}), times=[1]).squeeze()
            problem = problem.replace({"student.weights": end.weights.values})
            errors.append(end.error.item())
        table[f"{name} rate"], table[f"{name} error"] = rates, errors
        worst = max(
            worst, np.abs(tl.solve(start, times=rates.cumsum()).error.values - errors).max()
        )
        left.plot(times, errors, marker=marker, markersize=3, linewidth=1, label=name)
        right.plot(rates.cumsum(), errors, marker, markersize=3, label=name)
    tl.style_axes(left, xlabel="time $t$", ylabel="error $E$")
    tl.style_axes(right, xlabel=r"$\int \alpha \, dt$", ylabel="error $E$")

    claim = Claim(
        "Wagenaar, section 1.1",
        "A schedule cannot improve natural descent: the largest change of E at equal ∫α dt.",
        0,
        worst,
        worst < 1e-7,
        "This is so for any gradient flow. It is not so for online learning.",
    )
    return Finding(figure, {"curves": table}, [claim])


def long_horizon(quick: bool = False) -> Finding:
    """Predicting far ahead

    The teacher is (0.9, −0.4). As the horizon n grows every student's error tends to ½, but
    n (½ − E) still tells them apart. Dotted lines are its exact limits.
    """
    teacher, horizons = tl.BitGenerator([0.9, -0.4]), 2 ** np.arange(11)
    figure, (left, right) = tl.panels(1, 2)
    table = pd.DataFrame({"horizon": horizons})
    for weights in [(0.9, -0.4), (1.8, -0.8), (0.3, 0.3)]:
        problems = [tl.SequenceProblem(teacher, tl.BitGenerator(weights), int(n)) for n in horizons]
        table[str(weights)] = errors = np.array([tl.geometry(own).error for own in problems])
        left.semilogx(horizons, errors, "o-", markersize=3, label=f"$w = {weights}$")
        (line,) = right.semilogx(horizons, horizons * (0.5 - errors), "o-", markersize=3)
        limit = tl.closed_forms.long_horizon_limit(problems[0])
        right.axhline(limit, color=line.get_color(), linestyle=":")
    tl.style_axes(left, xlabel="horizon $n$", ylabel="error $E$")
    tl.style_axes(right, xlabel="horizon $n$", ylabel=r"$n\,(\frac{1}{2} - E)$")

    last, source = table.iloc[-1, 1:], "Wagenaar, section 4.2.3"
    spread = horizons[-1] * (last.max() - last.min())
    claims = [
        Claim.near(
            source, "The error becomes trivial: its least at n = 1024.", 0.5, last.min(), 0.01
        ),
        Claim(
            source,
            "A long horizon makes learning irrelevant: the spread of n (½ − E) between students.",
            0,
            spread,
            spread < 1e-3,
            "The first few bits stay predictable, so nE keeps a landscape on which to learn.",
        ),
    ]
    return Finding(figure, {"errors": table}, claims)
