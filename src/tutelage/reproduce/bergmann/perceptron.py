"""Learning curves of a sign perceptron under AR-Hebb, with hidden-instance feedback and a₂ = 1."""

import numpy as np

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _problem(rate: float, length: int = 10, norm: float = 100) -> tl.Problem:
    unit = tl.Committee(activation="sign")
    return tl.Problem(unit, unit, tl.rules.ARHebb(length, rate), tl.Overlaps(Q=norm**2, R=0.0))


def coarse_graining(quick: bool = False) -> Finding:
    """Simulation beside coarse graining

    The two-phase algorithm with ±1 inputs, against the equations for Q and R. L = 5, √Q₀ = 10 and
    R₀ = 0. The lowest λ is below λ_c, so that student forgets what it had learnt.
    """
    figure, (left, right) = tl.panels(1, 2)
    until, scores = 300 if quick else 2000, []
    data = {}
    for rate in (0.01, 0.04, 0.1):
        problem = _problem(rate, length=5, norm=10)
        theory = tl.solve(problem, until)
        runs = tl.simulate(problem, until, size=500, runs=16, inputs="binary", rng=0)
        data[f"theory_{rate}"], data[f"runs_{rate}"] = theory, runs
        tl.plot(theory, runs, label=f"λ = {rate}", ax=left)
        tl.plot(theory, runs, label=f"λ = {rate}", variable="Q", ax=right)
        scores.append(tl.compare(theory, runs).z_score.sel(time=slice(1, None)))
    tl.style_axes(left, xlim=(1, until), yscale="linear", ylim=(0, 0.52))
    tl.style_axes(right, xlim=(1, until))

    spread = np.sqrt(np.mean(np.square(scores)))
    text = (
        "The equations describe the simulation: the root mean square z-score, which chance makes 1."
    )
    claim = Claim("Bergmann, simulation and coarse graining", text, "agreement", spread, spread < 2)
    return Finding(figure, {**data}, [claim])


def asymptotics(quick: bool = False) -> Finding:
    """The power law above λ_c

    L = 10, √Q₀ = 100 and R₀ = 0. Above λ_c the error goes to 0, but the more slowly the larger λ
    is. Dotted lines have the published slope.
    """
    figure, (ax,) = tl.panels()
    data, claims, source = {}, [], "Bergmann, asymptotics"
    for rate in (0.01, 0.0125, 0.02, 0.05):
        data[f"theory_{rate}"] = theory = tl.solve(_problem(rate), until=1e12)
        tl.plot(theory, label=f"λ = {rate}", ax=ax)
        if tl.fate(_problem(rate)).learns:
            exponent, late = 1 / (2 * rate * 10**2), np.array([1e8, 1e12])
            ax.plot(late, 1.4 * theory.error[-1].item() * (late / 1e12) ** -exponent, "k:")
            until = 1e4 * 1e4 ** (1 / exponent)  # The smaller it is, the later the law sets in.
            fit = tl.fit_decay(tl.solve(_problem(rate), until), law="power")
            text = f"ε falls with the exponent 1/(2λL²), at λ = {rate}."
            claims.append(Claim.near(source, text, exponent, fit.exponent, 0.01))
    tl.style_axes(ax, xlim=(1, 1e12))

    weak = tl.fit_decay(tl.solve(_problem(0.05, length=3), until=1e20), law="power").exponent
    claims.append(
        Claim.near(
            source,
            "The exponent 1/(2λL²), read as true for any λ above λ_c: at L = 3 and λ = 0.05.",
            1 / (2 * 0.05 * 3**2),
            weak,
            0.01,
            "It needs λL² > 1, as in the slide's figure. Below that the exponent stays at ½.",
        )
    )
    return Finding(figure, {**data}, claims)


def saddle_plateau(quick: bool = False) -> Finding:
    """The plateau at the saddle point

    L = 10, √Q₀ = 100 and R₀ = 0, with λ just above (solid) and below (dashed) λ_c. The closer
    it is, the longer the student stays at the saddle before it learns or falls back.
    """
    critical = tl.threshold(_problem(0.01), "rule.hebb_rate").value.item()
    points = tl.fixed_points(_problem(critical))
    saddle = points.error[~points.at_infinity & ~points.stable].min()

    figure, (ax,) = tl.panels()
    data = {}
    for colour, power in zip(tl.COLOURS, (3, 5, 7), strict=False):
        for side, sign, dashes in [("above", 1, "-"), ("below", -1, "--")]:
            problem = _problem(critical * (1 + sign * 10.0**-power))
            data[f"{side}_{power}"] = theory = tl.solve(problem, times=np.arange(3000, 5001, 2))
            label = rf"$\lambda/\lambda_c = 1 \pm 10^{{-{power}}}$" if sign > 0 else None
            ax.plot(theory.time, theory.error, dashes, color=colour, label=label)
    ax.axhline(saddle.item(), color="k", linestyle=":", linewidth=1, label="the saddle")
    tl.style_axes(ax, ylim=(0, 0.68), xlabel=r"time $\alpha$", ylabel=r"error $\varepsilon$")

    level = tl.plateaus(data["above_7"], span=1.05).level.item()
    text = "The plateau is a saddle point: its level over the saddle's error."
    claim = Claim.near("Bergmann, saddle-point plateau", text, 1, level / saddle, 0.01)
    return Finding(figure, {**data}, [claim])
