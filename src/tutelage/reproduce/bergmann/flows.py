"""The sign perceptron's whole flow under AR-Hebb with a₂ = 1, and its thresholds."""

import numpy as np
import xarray as xr

import tutelage as tl
from tutelage.reproduce import Claim, Finding

PUBLISHED = {  # λ_c for each L, at √Q₀ = 1, 10, 100 and 10⁴
    3: (3.231e-2, 1.242e-2, 1.831e-3, 1.833e-5),
    5: (3.322e-2, 1.828e-2, 5.550e-3, 8.580e-5),
    7: (2.991e-2, 1.954e-2, 9.424e-3, 4.543e-4),
    10: (2.510e-2, 1.848e-2, 1.171e-2, 2.708e-3),
}


def _problem(rate: float, length: int = 10, feedback: str = "hidden_instance") -> tl.Problem:
    unit, rule = tl.Committee(activation="sign"), tl.rules.ARHebb(length, rate, feedback=feedback)
    return tl.Problem(unit, unit, rule, tl.Overlaps(Q=1.0, R=0.0))


def _finite_points(portrait: xr.Dataset) -> int:
    return int(np.isfinite(portrait.position).all("axis").sum())


def trajectories(quick: bool = False) -> Finding:
    """Phase trajectories

    L = 10 and λ = 0.02, with hidden-instance feedback. The angle θ/π is the error. Students that
    start large enough pass above the saddle and learn, and the others end in the attractor.
    """
    norms = np.geomspace(0.3, 100, 6)
    limits = (0, 0.55), (0.04, 300)
    portrait = tl.portrait(_problem(0.02), [(0.5, norm) for norm in norms], limits=limits)
    figure, (ax,) = tl.panels()
    tl.plot(portrait, ax=ax)

    text = "Below the bifurcation two fixed points occur: their number at finite Q."
    claim = Claim.near("Bergmann, conclusion", text, 2, _finite_points(portrait), 0)
    return Finding(figure, {"portrait": portrait}, [claim])


def flows(quick: bool = False) -> Finding:
    """The flows at λ = 0.3 and λ = 0.1

    The slides give neither L nor the feedback. These two rates lie on both sides of the bifurcation
    only for average-error feedback, so we infer that, and take L = 10.
    """
    figure, axes = tl.panels(1, 2)
    data, claims = {}, []
    for ax, rate, count in zip(axes, (0.3, 0.1), (0, 2), strict=True):
        problem = _problem(rate, feedback="average_error")
        starts = [(0.5, norm) for norm in (0.1, 1, 10, 100)]
        data[f"flow_{rate}"] = portrait = tl.portrait(
            problem, starts, limits=((0, 0.55), (0.03, 300))
        )
        tl.plot(portrait, ax=ax)
        tl.style_axes(ax, rf"$\lambda = {rate}$")
        text = f"The number of fixed points at finite Q, for λ = {rate}."
        claims.append(Claim.near("Bergmann, flow", text, count, _finite_points(portrait), 0))
    return Finding(figure, {**data}, claims)


def _thresholds(lengths: list[int], norms: np.ndarray) -> xr.Dataset:
    grid = {"rule.episode_length": lengths, "start.Q": norms**2.0}
    return tl.sweep(tl.threshold, _problem(0.01), grid, parameter="rule.hebb_rate")


def critical_rate(quick: bool = False) -> Finding:
    """λ_c against L and Q₀

    Hidden-instance feedback, and R₀ = 0. λ_c is the rate above which one start learns. λ* is the
    bifurcation, above which all do.
    """
    lengths = [3, 10] if quick else [2, 3, 4, 5, 7, 10, 14, 20, 30]
    by_length = _thresholds(lengths, np.array([1, 10, 100, 1e4]))
    by_norm = _thresholds(list(PUBLISHED), np.geomspace(0.1, 1e4, 4 if quick else 31))
    folds = [tl.bifurcations(_problem(0.01, L), "rule.hebb_rate", (0.01, 0.04)) for L in lengths]
    stars = [fold.value[fold.kind == "fold"].item() for fold in folds]

    figure, (left, right) = tl.panels(1, 2)
    for rates, norm in zip(by_length.value.T, ("1", "10", "100", "10^4"), strict=True):
        left.loglog(lengths, rates, "o-", markersize=3, label=rf"$\sqrt{{Q_0}} = {norm}$")
    left.plot(lengths, stars, "k--", label=r"$\lambda^*$")
    tl.style_axes(left, xlabel="episode length $L$", ylabel=r"$\lambda_c$")
    left.set_xticks([2, 3, 5, 10, 20, 30], ["2", "3", "5", "10", "20", "30"])
    for rates, L in zip(by_norm.value, PUBLISHED, strict=True):
        right.loglog(by_norm["start.Q"] ** 0.5, rates, label=f"$L = {L}$")
    right.plot(
        np.tile([1, 10, 100, 1e4], 4), np.ravel([*PUBLISHED.values()]), "kx", label="published"
    )
    tl.style_axes(right, xlabel=r"initial norm $\sqrt{Q_0}$", ylabel=r"$\lambda_c$")

    star, critical = stars[lengths.index(10)], by_length.value[lengths.index(10), 2].item()
    starts = {"start.Q": np.geomspace(1, 1e6, 13), "start.R": np.linspace(-0.9, 0.9, 7)}
    above_star, above_critical = (
        tl.sweep(tl.fate, _problem(1.01 * rate), starts).learns.mean() for rate in (star, critical)
    )
    source = "Bergmann, conclusion"
    text = "learning always converges: the share of 91 starts, at L = 10."
    claims = [
        Claim.near(source, f"Above the bifurcation {text}", 1, above_star, 0),
        Claim.near(
            source,
            f"Above the table's λ_c for √Q₀ = 100 {text}",
            1,
            above_critical,
            0,
            f"The slides call both λ_c, but it is {critical:.4g} and the bifurcation {star:.4g}.",
        ),
    ]
    return Finding(figure, {"by_length": by_length, "by_norm": by_norm}, claims)


def critical_table(quick: bool = False) -> Finding:
    """The table of λ_c

    Hidden-instance feedback, R₀ = 0 and T = 1, which we infer from the table itself. A cell holds
    if it is right to one unit of its last digit.
    """
    norms = np.array([1, 10, 100, 10_000])
    found, published = _thresholds(list(PUBLISHED), norms), np.array([*PUBLISHED.values()])
    table = found.value.to_pandas().set_axis([f"√Q₀ = {norm}" for norm in norms], axis="columns")

    figure, (ax,) = tl.panels()
    claims = []
    for L, ours, theirs, marker in zip(
        PUBLISHED, found.value.values, published, "os^D", strict=True
    ):
        ax.loglog(norms, abs(theirs / ours - 1), marker, label=f"$L = {L}$")
        for norm, own, other in zip(norms, ours, theirs, strict=True):
            holds = abs(own - other) <= 10 ** (np.floor(np.log10(other)) - 3)
            remark = (
                ""
                if holds
                else f"Ours is {own / other - 1:+.1%} from it, for no cause that we know."
            )
            text = f"λ_c at L = {L} and √Q₀ = {norm}."
            claims.append(Claim("Bergmann, table of λ_c", text, other, own, holds, remark))
    ax.axhspan(0, 5e-4, color="0.92", zorder=0, label="rounding to four digits")
    tl.style_axes(
        ax, xlabel=r"initial norm $\sqrt{Q_0}$", ylabel=r"$|$published $\lambda_c$ / ours $- 1|$"
    )
    return Finding(
        figure, {"thresholds": found, "table": table.rename_axis("L").reset_index()}, claims
    )
