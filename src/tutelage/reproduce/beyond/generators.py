"""Bit generators with more than two weights."""

import math

import numpy as np
import pandas as pd
from matplotlib import colormaps

import tutelage as tl
from tutelage.reproduce import Claim, Finding

DESCENTS = ("natural", "ordinary")


def _teacher(N: int, beta: float, rng: int = 0) -> tl.BitGenerator:
    weights = np.random.default_rng([N, rng]).standard_normal(N)
    return tl.BitGenerator(weights / np.linalg.norm(weights), beta)


def larger_orders(quick: bool = False) -> Finding:
    """Natural against ordinary descent for N = 3 to 16

    One Gaussian teacher of norm 1 for each N, β = 2, one predicted bit and α = 1. E∞ is the error
    of the teacher's noise-free copy, which no student can beat.
    """
    orders = [3, 4, 6] if quick else list(range(3, 17))
    figure, axes = tl.panels(1, 2)
    data, rows = {}, []
    for N, colour in zip(
        orders, colormaps["viridis"](np.linspace(0, 0.9, len(orders))), strict=True
    ):
        teacher, row = _teacher(N, beta=2), {"N": float(N)}
        copy = tl.BitGenerator(1e9 * np.array(teacher.weights))
        least = tl.geometry(tl.SequenceProblem(teacher, copy)).error
        for ax, descent in zip(axes, DESCENTS, strict=True):
            problem = tl.SequenceProblem(teacher, tl.BitGenerator([0] * N, 2), descent=descent)
            data[f"{descent}_{N}"] = flow = tl.solve(problem, times=np.geomspace(0.1, 1e6, 141))
            label = f"$N = {N}$" if N in (3, 6, 9, 12, 16) else None
            ax.loglog(flow.time, flow.error - least, color=colour, linewidth=1.1, label=label)
            row[descent] = max(flow.error[-1].item() - least, 0)
        rows.append(row)
    for ax, descent in zip(axes, DESCENTS, strict=True):
        tl.style_axes(
            ax, f"{descent} descent", ylim=(1e-12, 1), xlabel="time $t$", ylabel=r"$E - E_\infty$"
        )

    table = pd.DataFrame(rows)
    share = (table.natural < table.ordinary).mean()
    text = (
        "Natural descent saves time beyond N = 2: the share of orders in which it leads at t = 10⁶."
    )
    claim = Claim("Wagenaar, outlook", text, "conjectured", share, share == 1)
    return Finding(figure, {**data, "last_excess": table}, [claim])


def online(quick: bool = False) -> Finding:
    """Natural against ordinary descent online

    One step for each new bit of a Gaussian teacher with N = 10 and β = 1, at the default learning
    rates. Each loss is shown above its least possible value.
    """
    N, until = 10, 1e4 if quick else 1e6
    teacher, times = _teacher(N, beta=1), np.geomspace(10, until, 41).round()
    copy = tl.BitGenerator(1e9 * np.array(teacher.weights))
    figure, axes = tl.panels(1, 2)
    data, last = {}, {}
    for ax, loss, best in zip(axes, ("log", "error"), (teacher, copy), strict=True):
        least = tl.geometry(tl.SequenceProblem(teacher, best, loss=loss)).error
        for descent in DESCENTS:
            problem = tl.SequenceProblem(
                teacher, tl.BitGenerator([0] * N), descent=descent, loss=loss
            )
            data[f"{loss}_{descent}"] = runs = tl.simulate(problem, times=times, runs=32, rng=0)
            runs["above_least"] = runs.error - least
            tl.plot(runs, variable="above_least", ax=ax)
            last[loss, descent] = runs.above_least[:, -1].mean().item()
    axes[0].plot(times, N / (2 * times), "k:", label="the Cramér–Rao bound $N/2t$")
    for ax, name in zip(axes, ("log loss", "error"), strict=True):
        tl.style_axes(ax, yscale="log", ylabel=f"{name} above its least")

    gain, other_gain = (last[x, "ordinary"] / last[x, "natural"] for x in ("log", "error"))
    claims = [
        Claim(
            "Wagenaar, outlook",
            "A rough metric beats none online: the ratio of the final excess log losses.",
            "an open question",
            gain,
            gain > 1,
            f"For the thesis's error it is {other_gain:.2g}. "
            "Tuning ordinary descent's rate narrows the gap, as the manual shows.",
        ),
        Claim.near(
            "The Cramér–Rao bound",
            "Natural descent on the log loss is efficient: 2t/N times its excess.",
            1,
            last["log", "natural"] * 2 * until / N,
            4 * math.sqrt(2 / (32 * N)),  # four standard errors of a mean of χ²/N
        ),
    ]
    return Finding(figure, {**data}, claims)


def cycle_lengths(quick: bool = False) -> Finding:
    """Cycle lengths against N

    The period that a noise-free generator with Gaussian weights reaches from a random window, for
    200 generators at each N. It grows like N, although there are 2ᴺ windows.
    """
    orders = [8, 16, 32] if quick else [4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]
    rows = [
        {"N": N, "period": _teacher(N, math.inf, rng).cycles(samples=1, rng=rng).period.item()}
        for N in orders
        for rng in range(200)
    ]
    table = pd.DataFrame(rows)
    low, median, high = (table.groupby("N").period.quantile(share) for share in (0.1, 0.5, 0.9))

    figure, (ax,) = tl.panels()
    ax.fill_between(orders, low, high, color=tl.COLOURS[0], alpha=0.22, linewidth=0)
    ax.loglog(orders, median, "o-", markersize=4, label="median and 10–90%")
    ax.plot(orders, 2 * np.array(orders), "k:", label="$2N$")
    tl.style_axes(ax, xlabel="order $N$", ylabel="period")
    ax.set_xticks(orders[::2], map(str, orders[::2]))

    slope = np.polyfit(np.log(orders), np.log(median), 1)[0]
    text = "Cycles have various lengths: the exponent with which their median grows in N."
    varies = (high > low).all()
    claim = Claim("Wagenaar, introduction", text, "various lengths", slope, varies)
    return Finding(figure, {"periods": table}, [claim])
