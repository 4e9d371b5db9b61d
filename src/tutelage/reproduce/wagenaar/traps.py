"""Students that pass a local minimum, or end in it."""

import numpy as np
import xarray as xr

import tutelage as tl
from tutelage.reproduce import Claim, Finding

DESCENTS = ("natural", "ordinary")


def _problem(x_plus: float, descent: str = "natural") -> tl.SequenceProblem:
    teacher = tl.BitGenerator.from_x(x_plus, -0.99)
    return tl.SequenceProblem(teacher, tl.BitGenerator([0, 0]), horizon=2, descent=descent)


def _least_error(problem: tl.SequenceProblem) -> xr.DataArray:
    return tl.fixed_points(problem).error.min()


def figure_3_7(quick: bool = False) -> Finding:
    """A plateau beside a local minimum

    Natural descent for two predicted bits, with x̃⁺ = −0.85 and x̃⁻ = −0.99. The student is drawn
    towards the local minimum at (1, −1), which hides under the saddle beside it, and then
    turns back.
    """
    problem = _problem(-0.85)
    portrait, flow = tl.portrait(problem), tl.solve(problem, times=np.linspace(0, 300, 601))
    above = flow.error - _least_error(problem)

    figure, (left, right) = tl.panels(1, 2)
    tl.plot(portrait, ax=left)
    right.plot(flow.time, above)
    tl.style_axes(right, yscale="log", ylim=(1e-9, 1), xlabel="time $t$", ylabel=r"$E - E_\infty$")

    rests, source = tl.plateaus(above), "Wagenaar, figure 3.7"
    duration = (rests.end - rests.start).sum()
    quality = tl.fit_decay(above, law="exponential").quality
    claims = [
        Claim(
            source, "The error rests on a plateau: for how long.", "long", duration, duration > 50
        ),
        Claim.near(source, "After it the fall is exponential: the fit's quality.", 1, quality, 0.1),
    ]
    return Finding(figure, {"portrait": portrait, "flow": flow}, claims)


def figure_3_8(quick: bool = False) -> Finding:
    """Natural descent gets stuck where ordinary descent does not

    Two bits are predicted, with x̃⁺ = −0.5, x̃⁻ = −0.99 and α = β = 1.
    """
    figure, (*planes, curves) = tl.panels(1, 3)
    least, data, above = _least_error(_problem(-0.5)), {}, {}
    for ax, descent in zip(planes, DESCENTS, strict=True):
        problem = _problem(-0.5, descent)
        data[f"{descent}_portrait"], data[descent] = tl.portrait(problem), tl.solve(problem, 1e8)
        tl.plot(data[f"{descent}_portrait"], ax=ax)
        tl.style_axes(ax, f"{descent} descent")
        above[descent] = data[descent].error[1:] - least
        curves.loglog(above[descent].time, above[descent], label=f"{descent} descent")
    tl.style_axes(curves, xlabel="time $t$", ylabel=r"$E - E_\infty$")

    natural, ordinary, source = above["natural"], above["ordinary"], "Wagenaar, figure 3.8"
    lead = (ordinary / natural).max()
    claims = [
        Claim(
            source, "Natural descent is stuck: E − E∞.", "above 0", natural[-1], natural[-1] > 1e-4
        ),
        Claim(
            source,
            "Ordinary descent is not stuck: E − E∞ at t = 10⁸.",
            0,
            ordinary[-1],
            ordinary[-1] < 1e-7,
        ),
        Claim(
            source, "For a while natural descent leads: by what factor.", "above 1", lead, lead > 1
        ),
    ]
    return Finding(figure, {**data}, claims)


def figure_3_9(quick: bool = False) -> Finding:
    """The metric moves the border between two basins

    The thesis has a sketch. These are the true basins for the teacher of figure 3.8: the minima are
    the same for both descents, but the origin changes sides.
    """
    figure, axes = tl.panels(1, 2)
    maps = {}
    for ax, descent in zip(axes, DESCENTS, strict=True):
        maps[descent] = tl.basins(_problem(-0.5, descent), resolution=41 if quick else None)
        tl.plot(maps[descent], ax=ax)
        tl.style_axes(ax, f"{descent} descent")

    moved = (maps["natural"].basin != maps["ordinary"].basin).mean()
    x = (np.arange(count := 24 if quick else 60) + 0.5) * 2 / count - 1
    grid = {"descent": DESCENTS, "teacher.x_plus": x, "teacher.x_minus": x}
    maps["fates"] = fates = tl.sweep(tl.fate, _problem(-0.5), grid)
    natural, ordinary = (fates.outcome == "stuck").mean(list(grid)[1:]).values
    claims = [
        Claim(
            "Wagenaar, figure 3.9",
            "The border moves: the share of starts that change their basin.",
            "above 0",
            moved,
            moved > 0.01,
        ),
        Claim(
            "Wagenaar, abstract",
            "Natural descent is stuck more often: the ratio of the two shares of teachers.",
            "slightly more",
            natural / ordinary,
            natural > ordinary,
            f"The shares are {natural:.1%} and {ordinary:.1%}, for two predicted bits.",
        ),
    ]
    return Finding(figure, {**maps}, claims)
