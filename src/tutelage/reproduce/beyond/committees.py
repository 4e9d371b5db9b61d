"""Thresholds and plateaus of committees."""

import numpy as np
import xarray as xr

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _saad_solla(rate: float, start: tl.Overlaps) -> tl.Problem:
    network = tl.Committee(2, "erf", output_weights=1.0)
    return tl.Problem(network, network, tl.rules.SGD(rate), start, error_scale=0.5)


def committee_threshold(quick: bool = False) -> Finding:
    """λ* for a committee

    The fixed points of AR-Hebb with sign units, L = 5 and hidden-instance feedback. Above the last
    fold of an attractor nothing at finite Q traps the student.
    """
    figure, axes = tl.panels(1, 2)
    data, stars = {}, []
    for ax, K in zip(axes, (1, 2), strict=True):
        network = tl.Committee(K, "sign")
        problem = tl.Problem(network, network, tl.rules.ARHebb(5, 0.04), tl.Overlaps(Q=1.0, R=0.1))
        between = (0.045, 0.047) if quick and K > 1 else (0.02, 0.06)
        data[f"units_{K}"] = found = tl.bifurcations(problem, "rule.hebb_rate", between)
        stars.append(found.value[found.changes_stability].max().item())
        tl.plot(found, ax=ax)
        tl.style_axes(ax, rf"$K = M = {K}$, $\lambda^* = {stars[-1]:.5f}$", xlabel=r"$\lambda$")

    trap = tl.fate(problem)
    nudged = trap.R.values + 1e-3 * np.eye(2)  # The trap is symmetric, and so is the plateau.
    trapped = problem.replace({"start": tl.Overlaps(trap.Q.values, nudged)})
    below, above = (
        tl.fate(trapped.replace({"rule.hebb_rate": stars[1] * x})) for x in (0.99, 1.01)
    )
    claim = Claim(
        "Bergmann, conclusion",
        "A committee has such a bifurcation too: λ* for K = M = 2.",
        "not given",
        stars[1],
        above.learns and not below.learns,
        f"From the trap, 1% below it: {below.outcome.item()}. 1% above: {above.outcome.item()}.",
    )
    return Finding(figure, {**data}, [claim])


def saad_solla(quick: bool = False) -> Finding:
    """The Saad–Solla plateau

    SGD with erf units, K = M = 2 and η = 0.5, from Q = 0.25 and R = 0.01 times the identity. The
    student units first share both of the teacher's, and then specialise.
    """
    problem, times = _saad_solla(0.5, tl.Overlaps(Q=0.25, R=0.01)), np.linspace(0, 350, 351)
    theory = tl.solve(problem, times=times)
    runs = tl.simulate(problem, times=times, size=2_000 if quick else 50_000, runs=8, rng=0)
    figure, (left, right) = tl.panels(1, 2)
    tl.plot(theory, runs, ax=left)
    tl.plot(theory, runs, variable="R", ax=right)

    slow = tl.solve(_saad_solla(1e-3, tl.Overlaps(Q=0.25, R=0.0)), times=[1e8])
    text = "As η → 0 the plateau's error is K/6 − (K²/π) arcsin(1/2K): its level at η = 0.001."
    closed_form = 2 / 6 - 4 / np.pi * np.arcsin(1 / 4)
    claim = Claim.near("The closed form for small η", text, closed_form, slow.error[0], 0.01)
    return Finding(figure, {"theory": theory, "runs": runs}, [claim])


def escape_times(quick: bool = False) -> Finding:
    """Finite N cuts a plateau short

    SGD with erf units, K = M = 2 and η = 1.5, from Q = 1 and R = 0. That start is symmetric, so the
    theory stays on its plateau for ever. A run leaves it through noise of size 1/√N, which grows at
    the plateau's unstable rate r. It has escaped when its error is half the plateau's.
    """
    problem = _saad_solla(1.5, tl.Overlaps(Q=1.0, R=0.0))
    sizes, times = [100, 300, 1000] if quick else [100, 1000, 10_000, 100_000], np.arange(221)
    theory, points = tl.solve(problem, times=times), tl.fixed_points(problem)
    plateau = points.isel(point=abs(points.error - theory.error[-1]).argmin("point"))
    rate = plateau.eigenvalues[0].real.item()

    figure, (left, middle, right) = tl.panels(1, 3)
    results = []
    for size, colour in zip(sizes, tl.COLOURS, strict=False):
        runs = tl.simulate(problem, times=times, size=size, runs=32, rng=size)
        results.append(tl.escape_times(runs, below=plateau.error.item() / 2))
        left.semilogy(times, runs.error[:6].T, color=colour, linewidth=0.7)
        middle.ecdf(results[-1].escape_time, color=colour, label=f"$N = {size}$")
    left.plot(times, theory.error, "k", label=r"$N \to \infty$")
    escapes = xr.concat(results, xr.DataArray(sizes, dims="size"), combine_attrs="override")

    x, y = np.log(sizes).repeat(32), escapes.escape_time.values.ravel()
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    means, errors = escapes.escape_time.mean("run"), escapes.escape_time.std("run") / 31**0.5
    right.errorbar(sizes, means, errors, fmt="o", color="k", markersize=4, label="mean of 32 runs")
    right.plot(
        sizes, y.mean() + (np.log(sizes) - x.mean()) / (2 * rate), "k:", label=r"slope $1/2r$"
    )
    tl.style_axes(left, ylim=(1e-3, 0.3), xlabel=r"time $\alpha$", ylabel=r"error $\varepsilon$")
    tl.style_axes(
        middle, ylim=(0, 1.02), xlabel=r"escape time $\alpha$", ylabel="share of runs escaped"
    )
    tl.style_axes(right, xscale="log", xlabel="size $N$", ylabel=r"escape time $\alpha$")

    text = "The escape time grows like ln N/(2r): its slope in ln N."
    doubt = covariance[0, 0] ** 0.5
    holds, remark = abs(slope - 1 / (2 * rate)) < 4 * doubt, f"Its standard error is {doubt:.2g}."
    claim = Claim("The theory's eigenvalue", text, 1 / (2 * rate), slope, holds, remark)
    return Finding(figure, {"theory": theory, "escapes": escapes}, [claim])
