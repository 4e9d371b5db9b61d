"""Committees of sign units under AR-Hebb, with hidden-instance feedback, L = 5 and a₂ = 1."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _problem(K: int, M: int, R: float, rate: float = 0.05) -> tl.Problem:
    teacher, student = tl.Committee(M, "sign"), tl.Committee(K, "sign")
    return tl.Problem(teacher, student, tl.rules.ARHebb(5, rate), tl.Overlaps(Q=1.0, R=R))


def _cosines(result: xr.Dataset) -> xr.DataArray:
    return result.R / np.sqrt(result.Q.where(result.unit == result.other_unit).sum("other_unit"))


def symmetric_plateau(quick: bool = False) -> Finding:
    """The symmetric plateau

    K = M = 2, L = 5 and λ = 0.05, from Q = T = 1 and R = R₀ times the identity. On the plateau each
    student unit is equally close to both of the teacher's. Panel (b) is for R₀ = 0.01.
    """
    figure, (left, right) = tl.panels(1, 2)
    data = {f"theory_{R}": tl.solve(_problem(2, 2, R), until=1e12) for R in (0.3, 0.1, 0.03, 0.01)}
    tl.plot(*data.values(), ax=left)
    tl.style_axes(left, yscale="linear", ylim=(0, 0.5))
    cosines = _cosines(data["theory_0.01"])[1:]
    for m in (0, 1):
        right.semilogx(cosines.time, cosines[:, 0, m], label=f"$m = {m + 1}$")
    tl.style_axes(right, xlabel=left.get_xlabel(), ylabel=r"$R_{1m}/\sqrt{Q_{11}}$")

    ends = np.array([tl.escape_times(theory, 0.14).escape_time for theory in data.values()])
    claim = Claim(
        "Bergmann, symmetric plateau",
        "Less symmetric starts give shorter plateaus: the least ratio of one end to the next.",
        "above 1",
        (ends[1:] / ends[:-1]).min(),
        (np.diff(ends) > 0).all(),
        f"The error passes 0.14 at log₁₀ α = {', '.join(f'{x:.1f}' for x in np.log10(ends))}.",
    )
    return Finding(figure, {**data}, [claim])


def _mismatch(problem: tl.Problem, quick: bool) -> tuple[Figure, xr.Dataset, xr.Dataset]:
    theory = tl.solve(problem, until=1e10)
    runs = tl.simulate(problem, until=1e2 if quick else 5e3, size=500, runs=8, rng=0)
    figure, (left, right) = tl.panels(1, 2)
    tl.plot(theory, runs, ax=left)
    cosines = _cosines(theory)[1:]
    for k, m in np.ndindex(cosines.shape[1:]):
        right.semilogx(cosines.time, cosines[:, k, m], label=f"$k = {k + 1}$, $m = {m + 1}$")
    tl.style_axes(right, xlabel=left.get_xlabel(), ylabel=r"$R_{km}/\sqrt{Q_{kk}}$")
    return figure, theory, runs


def _converges(source: str, problem: tl.Problem, limit: float, remark: str) -> Claim:
    error = tl.fate(problem).error
    text = "The student converges: its final error."
    return Claim(source, text, "a limit", error, abs(error - limit) < 1e-4, remark)


def unrealizable(quick: bool = False) -> Finding:
    """One unit learns from two

    L = 5 and λ = 0.05, from Q = T = 1 and R = (0.1, 0).
    """
    problem = _problem(K=1, M=2, R=0.1)
    figure, theory, runs = _mismatch(problem, quick)

    printed = 1 / 4 + 2 / 4 - np.sqrt(2) / 2 + 2 * np.arccos(0.5) / (np.pi * np.sqrt(2))
    claims = [
        _converges(
            "Bergmann, unrealizable learning", problem, (2 - 2**0.5) / 4, "It is (2 − √2)/4."
        ),
        Claim.near(
            "Bergmann (1)",
            "The error for K = 1, M = 2, Q = T = 1 and R = (0.5, 0.5).",
            printed,
            tl.drift(problem.replace({"start.R": [[0.5, 0.5]]})).error,
            1e-9,
            "A misprint: the sums over the teacher's units run to M, not K.",
        ),
    ]
    return Finding(figure, {"theory": theory, "runs": runs}, claims)


def overrealizable(quick: bool = False) -> Finding:
    """Two units learn from one

    L = 5 and λ = 0.05, from Q = T = 1 and R = (0.1, 0). Both units turn towards the teacher's.
    """
    problem = _problem(K=2, M=1, R=0.1)
    figure, theory, runs = _mismatch(problem, quick)
    remark = "It is (√2 − 1)²/4 and not 0, because the student's output has the factor 1/√K."
    claim = _converges("Bergmann, overrealizable learning", problem, (2**0.5 - 1) ** 2 / 4, remark)
    return Finding(figure, {"theory": theory, "runs": runs}, [claim])


def fixed_points(quick: bool = False) -> Finding:
    """A committee has many fixed points

    Those that a search finds at L = 5 and λ = 0.03, by their error. Copies with their units
    permuted count once. One attractor at finite Q traps the student.
    """
    figure, axes = tl.panels(1, 2)
    data = {}
    for ax, K in zip(axes, (1, 2), strict=True):
        data[f"units_{K}"] = points = tl.fixed_points(_problem(K, K, R=0.1, rate=0.03))
        for is_infinite, marker, text in [(False, "o", "finite $Q$"), (True, "x", "infinite $Q$")]:
            own = points.sel(point=points.at_infinity == is_infinite)
            ax.plot(own.error, own.unstable_directions, marker, fillstyle="none", label=text)
        tl.style_axes(
            ax, f"$K = M = {K}$", xlabel=r"error $\varepsilon$", ylabel="unstable directions"
        )
    for ax in axes:
        ax.set(xlim=axes[1].get_xlim(), ylim=axes[1].get_ylim())

    count, single = points.sizes["point"], data["units_1"].sizes["point"]
    trap, source = points.error[points.stable].max(), "Bergmann, conclusion"
    claims = [
        Claim(
            source,
            "Committees have many fixed points: how many we find for K = M = 2.",
            "many",
            count,
            count > 2 * single,
            f"The perceptron has {single}.",
        ),
        Claim(
            source,
            "Some may disturb learning: the worst attractor's error.",
            "above 0",
            trap,
            trap > 0,
        ),
    ]
    return Finding(figure, {**data}, claims)
