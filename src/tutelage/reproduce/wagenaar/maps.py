"""Maps over all teachers with two weights. The student starts at 0, and α = β = 1."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tutelage as tl
from tutelage.reproduce import Claim, Finding

NATURAL_LABELS = {"error": r"final error $E_\infty$", "time_constant": r"learning time $\tau$"}


def _problem(horizon: int, descent: str = "natural") -> tl.SequenceProblem:
    return tl.SequenceProblem(tl.BitGenerator([0, 0]), tl.BitGenerator([0, 0]), horizon, descent)


def _teachers(quick: bool, more_rows: int = 0) -> dict[str, np.ndarray]:
    """The centres of equal cells. Their number is even, so that no x̃ is 0 and learns nothing."""
    count = 24 if quick else 100
    x, y = ((2 * np.arange(n) + 1) / n - 1 for n in (count, count + more_rows))
    return {"teacher.x_plus": x, "teacher.x_minus": y}


def _flows(problem: tl.SequenceProblem, last: float, quick: bool) -> xr.Dataset:
    count = 500 if problem.descent == "natural" else 80  # An exponential is over in a short time.
    return tl.sweep(tl.solve, problem, _teachers(quick), times=np.geomspace(1, last, count))


def _maps(fits: xr.Dataset, labels: dict[str, str]) -> Figure:
    """Two variables side by side, with a line around the teachers whose student is stuck."""
    figure, axes = tl.panels(1, 2)
    for ax, (variable, label) in zip(axes, labels.items(), strict=True):
        tl.plot(fits[variable], ax=ax)
        if "stuck" in fits:
            x, y = (fits[name] for name in fits.stuck.dims)
            ax.contour(x, y, fits.stuck.T, [0.5], colors=tl.COLOURS[1], linewidths=1.2)
            ax.plot([], [], color=tl.COLOURS[1], label="ends in a local minimum")
        tl.style_axes(ax, colorbar=label)
    return figure


def figure_2_2(quick: bool = False) -> Finding:
    """The final error and the learning time of natural descent, for one predicted bit

    τ is fitted to each teacher's flow, as in E − E∞ ∝ exp(−t/τ).
    """
    flows = _flows(_problem(horizon=1), 1e4, quick)
    fits = tl.fit_decay(flows, "excess", law="exponential", limit=0)
    fits["error"] = flows.error.isel(time=-1, drop=True)

    figure = _maps(fits, NATURAL_LABELS)

    slower = np.minimum(abs(fits["teacher.x_plus"]), abs(fits["teacher.x_minus"]))
    product = (fits.time_constant * slower).median()
    text = "The smaller of |x̃±| governs the learning time: the median of τ min |x̃±|."
    return Finding(
        figure, {"fits": fits}, [Claim.near("Wagenaar, figure 2.2", text, 1, product, 0.01)]
    )


def figure_3_1(quick: bool = False) -> Finding:
    """Teachers whose error has several minima, or its least on an edge

    Two bits are predicted. All corners, edges and the inside of the student's square are searched.
    """
    # Unequal axes miss the line x̃⁺ = −x̃⁻, on which a whole edge is level.
    points = tl.sweep(tl.fixed_points, _problem(horizon=2), _teachers(quick, more_rows=2))
    best = points.state.isel(point=0)  # They are sorted by their error.
    points["several"] = (points.stable == 1).sum("point") > 1
    points["on_edge"] = (abs(best) < 1).any("coordinate")

    figure, (left, right) = tl.panels(1, 2)
    tl.plot(points.several, label="several minima", ax=left)
    tl.plot(points.on_edge, label="least on an edge", ax=right)

    share, source = points.several.mean(), "Wagenaar, figure 3.1"
    smaller = np.minimum(abs(points["teacher.x_plus"]), abs(points["teacher.x_minus"]))
    farthest = (points.on_edge * smaller).max()
    claims = [
        Claim(
            source,
            "There are local minima for most teachers: their share of the square.",
            "most",
            share,
            share > 0.5,
            f"Only {share.item():.1%} of the square has more than one minimum.",
        ),
        Claim(
            source,
            "The least error is at a corner unless one x̃± is near 0: the largest such min |x̃±|.",
            "near 0",
            farthest,
            farthest < 0.5,
            f"It is on an edge for {points.on_edge.mean().item():.1%} of the teachers.",
        ),
    ]
    return Finding(figure, {"minima": points[["several", "on_edge"]]}, claims)


def _natural_maps(source: str, horizon: int, quick: bool) -> Finding:
    problem = _problem(horizon)
    fits = tl.fit_decay(_flows(problem, 1e5, quick), law="exponential")
    ends = tl.sweep(tl.fate, problem, _teachers(quick))
    fits["error"], fits["stuck"] = ends.error, ends.outcome == "stuck"
    figure = _maps(fits, NATURAL_LABELS)

    share, stuck = (fits.law == "exponential").mean(), fits.stuck.mean()
    on_the_line = np.isfinite(np.fliplr(fits.error.values).diagonal()).mean()
    claims = [
        Claim(
            source,
            "The error falls exponentially: the share of teachers.",
            "generic",
            share,
            share > 0.9,
        ),
        Claim(
            source, "Some students end in a local minimum: their share.", "some", stuck, stuck > 0
        ),
        Claim(
            source,
            "The white line at x̃⁺ = −x̃⁻ is only numerical: the share of regular flows on it.",
            1,
            on_the_line,
            on_the_line == 1,
        ),
    ]
    return Finding(figure, {"fits": fits}, claims)


def _ordinary_maps(source: str, horizon: int, quick: bool) -> Finding:
    problem = _problem(horizon, "ordinary")
    fits = tl.fit_decay(_flows(problem, 1e4, quick), law="power")
    fits["stuck"] = tl.sweep(tl.fate, problem, _teachers(quick)).outcome == "stuck"
    figure = _maps(fits, {"time_constant": "learning time $T$", "exponent": "exponent $a$"})

    median, stuck = fits.exponent.median(), fits.stuck.mean()
    claims = [
        Claim.near(
            source, "The error falls as a power of t: the median exponent.", 1, median, 0.05
        ),
        Claim(
            source, "Some students end in a local minimum: their share.", "some", stuck, stuck > 0
        ),
    ]
    return Finding(figure, {"fits": fits}, claims)


def figure_3_3(quick: bool = False) -> Finding:
    """Natural descent for two predicted bits

    τ is fitted to the end of each flow, as in E − E∞ ∝ exp(−t/τ). Hatched cells fit no such law.
    """
    return _natural_maps("Wagenaar, figure 3.3", 2, quick)


def figure_3_4(quick: bool = False) -> Finding:
    """Ordinary descent for two predicted bits

    E − E∞ = (t/T)⁻ᵃ is fitted from t = 10³ to 10⁴. Hatched cells fit no such law yet, mostly
    because the student is still passing a local minimum.
    """
    return _ordinary_maps("Wagenaar, figure 3.4", 2, quick)


def figure_3_5(quick: bool = False) -> Finding:
    """Natural descent for four predicted bits

    τ is fitted to the end of each flow, as in E − E∞ ∝ exp(−t/τ). Hatched cells fit no such law.
    """
    return _natural_maps("Wagenaar, figure 3.5", 4, quick)


def figure_3_6(quick: bool = False) -> Finding:
    """Ordinary descent for four predicted bits

    E − E∞ = (t/T)⁻ᵃ is fitted from t = 10³ to 10⁴. Hatched cells fit no such law yet.
    """
    return _ordinary_maps("Wagenaar, figure 3.6", 4, quick)


def exponent_range(quick: bool = False) -> Finding:
    """Ordinary descent's exponent narrows to 1

    The exponent of E − E∞ over all teachers, for two predicted bits, fitted in three windows of
    time. The thesis could not tell whether it differs from 1.
    """
    flows = _flows(_problem(2, "ordinary"), 1e6, quick)
    figure, (ax,) = tl.panels()
    fits = {}
    for power in (3, 4, 6):
        window = 10.0 ** (power - 1), 10.0**power
        fits[f"to_1e{power}"] = fit = tl.fit_decay(flows, law="power", window=window)
        exponents = np.sort(fit.exponent.values, axis=None)
        shares = np.linspace(0, 1, exponents.size)
        ax.plot(exponents, shares, label=f"$t = 10^{power - 1}$ to $10^{power}$")
    ax.axvspan(0.95, 1.05, color="0.92", zorder=0, label="the thesis's range")
    tl.style_axes(ax, xlim=(0.85, 1.15), xlabel="exponent $a$", ylabel="share of teachers below")

    inside, median = (abs(fits["to_1e4"].exponent - 1) < 0.05).mean(), fit.exponent.median()
    source = "Wagenaar, conclusions"
    claims = [
        Claim(
            source,
            "The exponent is between 0.95 and 1.05: the share of teachers, up to t = 10⁴.",
            "the bulk",
            inside,
            inside > 0.75,
        ),
        Claim.near(
            source,
            "The exponent need not differ from 1: its median up to t = 10⁶.",
            1,
            median,
            1e-3,
        ),
    ]
    return Finding(figure, {**fits}, claims)
