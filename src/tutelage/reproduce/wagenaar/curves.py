"""The learning curves of chapters 1 and 2, where the thesis has closed forms."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _both_descents(teacher: tl.BitGenerator) -> tuple[Figure, xr.Dataset, xr.Dataset]:
    problem = tl.SequenceProblem(teacher, tl.BitGenerator([0] * teacher.order))
    natural = tl.solve(problem, until=1e3)
    ordinary = tl.solve(problem.replace({"descent": "ordinary"}), until=1e6)

    figure, (early, late) = tl.panels(1, 2)
    tl.plot(natural, ordinary, ax=early)
    tl.style_axes(early, xscale="linear", xlim=(0, 30))
    tl.plot(natural, ordinary, variable="excess", ax=late)
    times = np.geomspace(1, 1e6)
    late.plot(times, 1 / (4 * times), "k:", label=r"$1/4\alpha\beta^2 t$")
    tl.style_axes(late, ylim=(1e-10, 1), ylabel=r"$E - E_\infty$")
    return figure, natural, ordinary


def _tail(source: str, ordinary: xr.Dataset) -> Claim:
    product = ordinary.time[-1] * ordinary.excess[-1]
    return Claim.near(
        source, "Ordinary descent ends as 1/(4αβ²t): t (E − E∞).", 0.25, product, 1e-3
    )


def chapter_1(quick: bool = False) -> Finding:
    """Learning curves for one input bit

    The teacher has x̃ = 0.8, the student starts at 0, and α = β = 1. Natural descent nears the
    optimum exponentially, and ordinary descent like 1/t.
    """
    X, x = 0.8, 0.5
    teacher = tl.BitGenerator([np.arctanh(X)])
    figure, natural, ordinary = _both_descents(teacher)
    decay = tl.fit_decay(natural, "excess", law="exponential")

    halfway = tl.SequenceProblem(teacher, tl.BitGenerator([np.arctanh(x)]))
    speed = -tl.geometry(halfway).natural_gradient[0] * (1 - x**2)
    excess = tl.solve(halfway, times=[20]).excess[0]
    lead = (ordinary.error - natural.error)[1:].min()
    source = "Wagenaar (1.11)", "Wagenaar (1.12)"
    claims = [
        Claim.near(source[1], "E∞ = ½ − ½|x̃|.", (1 - X) / 2, natural.error[-1], 1e-9),
        Claim.near(source[1], "The time constant is 1/(α|x̃|).", 1 / X, decay.time_constant, 1e-3),
        _tail("Wagenaar (1.14)", ordinary),
        Claim(
            "Wagenaar, section 1.4",
            "Natural descent leads at all times: its least lead.",
            "above 0",
            lead,
            lead > 0,
        ),
        Claim.near(
            source[0],
            "dx/dt = ½αx̃/(1 − x²), at x = 0.5.",
            X / 2 / (1 - x**2),
            speed,
            1e-6,
            "A misprint: 1 − x² multiplies. The solution that follows it is right.",
        ),
        Claim.near(
            source[1],
            "E − E∞ = |x̃| exp(−|x̃|αt), at t = 20 from x = 0.5.",
            X * np.exp(-20 * X),
            excess,
            1e-3,
            "The exponent needs t − t₀, so the printed form is right only from x = 0.",
        ),
    ]
    return Finding(figure, {"natural": natural, "ordinary": ordinary}, claims)


def chapter_2(quick: bool = False) -> Finding:
    """Learning curves for two input bits

    The teacher has x̃⁺ = 0.6 and x̃⁻ = −0.3, the student starts at 0, and α = β = 1. The smaller of
    the two sets the pace of natural descent.
    """
    plus, minus = 0.6, -0.3
    teacher = tl.BitGenerator.from_x(plus, minus)
    figure, natural, ordinary = _both_descents(teacher)
    decay, end = tl.fit_decay(natural, "excess", law="exponential"), natural.error[-1]

    equal = 1 / 2 + (plus + minus) / (2 - plus + minus) / 2
    first_form = (1 - equal * abs(plus) - (1 - equal) * abs(minus)) / 2
    second_form = (1 - ((1 + minus) * abs(plus) + (1 - plus) * abs(minus)) / (2 - plus - minus)) / 2
    gain = (ordinary.excess / natural.excess).sel(time=100)
    measured, source = teacher.stationary()[[0, 3]].sum(), "Wagenaar (2.7)"
    claims = [
        Claim.near("Wagenaar (2.3)", "The chance of two equal spins.", equal, measured, 1e-9),
        Claim.near(source, "τ = 1/(α min |x̃±|).", 1 / abs(minus), decay.time_constant, 1e-2),
        Claim.near(source, "E∞, by its first form.", first_form, end, 1e-9),
        Claim.near(
            source,
            "E∞, by its second form.",
            second_form,
            end,
            1e-9,
            "A misprint: the denominator is 2 − (x̃⁺ − x̃⁻), here and in A±.",
        ),
        _tail("Wagenaar (2.11)", ordinary),
        Claim(
            "Wagenaar, section 2.4",
            "Natural descent is far better: the ratio of E − E∞ at t = 100.",
            "dramatic",
            gain,
            gain > 1e3,
        ),
    ]
    return Finding(figure, {"natural": natural, "ordinary": ordinary}, claims)
