"""The rules with a label for each example, and what is left of them without one."""

import numpy as np

import tutelage as tl
from tutelage.reproduce import Claim, Finding

UNIT = tl.Committee(activation="sign")


def hebb_rosenblatt(quick: bool = False) -> Finding:
    """Hebb's and Rosenblatt's rules

    A sign perceptron with ±1 inputs, from R₀ = 0. Hebb starts at Q₀ = 0, which the closed form
    assumes, and Rosenblatt at Q₀ = 1. Dotted lines are the published asymptotes.
    """
    hebb = tl.Problem(UNIT, UNIT, tl.rules.Hebb(), tl.Overlaps(Q=0.0, R=0.0))
    rosenblatt = tl.Problem(UNIT, UNIT, tl.rules.Rosenblatt(), tl.Overlaps(Q=1.0, R=0.0))
    laws = [("Hebb", hebb, 1 / 2, (2 * np.pi) ** -0.5, "ε √α")]
    laws += [("Rosenblatt", rosenblatt, 1 / 3, (2 / 3) ** (1 / 3) / np.pi, "ε ∛α")]

    figure, (ax,) = tl.panels()
    data, claims, late = {}, [], np.geomspace(0.5, 1e4)
    for name, problem, exponent, factor, product in laws:
        theory = tl.solve(problem, until=1e4)
        runs = tl.simulate(problem, 1e2 if quick else 3e3, size=400, runs=8, inputs="binary", rng=0)
        data[f"{name}_theory"], data[f"{name}_runs"] = theory, runs
        tl.plot(theory, runs, label=name, ax=ax)
        ax.plot(late, factor * late**-exponent, "k:", linewidth=1)
        measured = tl.solve(problem, times=[1e12]).error[0] * 1e12**exponent
        text = f"The asymptote: {product} at α = 10¹²."
        claims.append(Claim.near(f"Bergmann, {name} learning", text, factor, measured, 1e-3))

    closed_form = np.arccos((1 + np.pi / 10) ** -0.5) / np.pi
    at_five = tl.solve(hebb, times=[5]).error[0]
    rho = 0.5
    drift = tl.drift(rosenblatt.replace({"start.R": rho}))
    claims += [
        Claim.near(
            "Bergmann, Hebb learning", "The closed form, at α = 5.", closed_form, at_five, 1e-6
        ),
        Claim.near(
            "Bergmann (2)",
            "Rosenblatt's dρ/dα, at Q = 1 and ρ = 0.5.",
            (1 - rho**2 - rho * np.arccos(rho)) / np.sqrt(2 * np.pi),
            drift.dR.item() - rho * drift.dQ.item() / 2,
            1e-6,
            "A misprint: the second term is ρ arccos ρ/(2πQ).",
        ),
    ]
    return Finding(figure, {**data}, claims)


def standard_rules(quick: bool = False) -> Finding:
    """Either half of the rule fails alone

    A sign perceptron from Q₀ = 1 and R₀ = 0.3 hears only a hidden-instance score after each L = 5
    examples. Hebbian steps alone (a₂ = 0) keep the first guess, and reinforcement alone (a₁ = 0),
    which at L = 1 is Rosenblatt's rule, forgets it. The slides do not say which rules they tried.
    """
    rules = {
        "Hebbian steps alone": tl.rules.ARHebb(5, hebb_rate=0.06, unlearning_rate=0),
        "reinforcement alone": tl.rules.ARHebb(5, hebb_rate=0),
        "both": tl.rules.ARHebb(5, hebb_rate=0.06),
    }
    figure, (ax,) = tl.panels()
    data, claims = {}, []
    for name, rule in rules.items():
        problem = tl.Problem(UNIT, UNIT, rule, tl.Overlaps(Q=1.0, R=0.3))
        theory = tl.solve(problem, until=1e5)
        runs = tl.simulate(problem, until=1e2 if quick else 3e3, size=400, runs=8, rng=0)
        data[f"{name.split()[0]}_theory"], data[f"{name.split()[0]}_runs"] = theory, runs
        tl.plot(theory, runs, label=name, ax=ax)
        end, should_learn = tl.fate(problem), name == "both"
        text = f"With {name} the student {'learns' if should_learn else 'fails'}: its final error."
        published = 0 if should_learn else "above 0"
        claims.append(
            Claim("Bergmann, conclusion", text, published, end.error, end.learns == should_learn)
        )
    tl.style_axes(ax, yscale="linear", ylim=(0, 0.55))
    return Finding(figure, {**data}, claims)
