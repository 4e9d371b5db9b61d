"""The best online rule for a perceptron, whose error falls like 0.883/α.

With λ = tan θ for the angle θ to the teacher, a label t has the chance Φ(u), where u = t x/(λ√Q).
The step that turns the student fastest is F = t λ√Q φ(u)/Φ(u), and it gives dθ/dα = −λ⁻¹⟨F²⟩/(2Q).
For small θ that is −θ² I/√(2π), with I = ∫φ²/Φ du = 0.9032. So ε = θ/π tends to √(2/π)/(I α).
"""

import math

from scipy.integrate import quad
from scipy.stats import norm

import tutelage as tl


@tl.rule(overlaps=True)
def optimal(unit):
    Q, R = unit.Q[0, 0], unit.R[0, 0]
    width = math.sqrt(Q * (Q - R * R)) / R
    u = unit.label * unit.field / width
    ratio = math.sqrt(2 / math.pi) * math.exp(-u * u / 2) / math.erfc(-u / math.sqrt(2))
    return unit.label * width * ratio


unit = tl.Committee(activation="sign")
problem = tl.Problem(unit, unit, optimal(), tl.Overlaps(Q=0.04, R=0.04))
CONSTANT = math.sqrt(2 / math.pi) / quad(lambda u: norm.pdf(u) ** 2 / norm.cdf(u), -20, 20)[0]


def main(until=1e4, size=1000, runs=16):
    figure, (left, right) = tl.panels(1, 2)
    for rule in (tl.rules.Hebb(), tl.rules.AdaTron(), optimal()):
        own = problem.replace({"rule": rule})
        theory = tl.solve(own, until)
        simulated = tl.simulate(own, until, size=size, runs=runs, rng=0)
        tl.plot(theory, simulated, ax=left)

    table = tl.compare(theory, simulated).sel(time=slice(1, None))
    right.plot(table.time, table.time * table.theory, label="theory")
    few = table.isel(time=slice(None, None, 8))
    right.errorbar(
        few.time, few.time * few["mean"], few.time * few.standard_error, fmt="o", label="runs"
    )
    right.axhline(CONSTANT, color="k", linestyle=":", label=f"{CONSTANT:.4f}")
    tl.style_axes(
        right,
        xscale="log",
        xlabel=r"time $\alpha$",
        ylabel=r"$\alpha\varepsilon$ of the optimal rule",
    )
    print(*tl.save_figure(figure, "optimal_perceptron"))
    return theory, table


if __name__ == "__main__":
    main()
