"""The Fisher metric over the student's plane."""

import numpy as np
import xarray as xr

import tutelage as tl
from tutelage.reproduce import Claim, Finding


def _field(teacher: tuple[float, float], horizon: int) -> tuple[xr.Dataset, float]:
    """The inverse metric from all paths, and its largest relative distance from the formula's."""
    problem = tl.SequenceProblem(tl.BitGenerator.from_x(*teacher), tl.BitGenerator([0, 0]), horizon)
    field = tl.metric_field(problem)
    formula = [
        [tl.closed_forms.metric((x, y), teacher, horizon).diagonal() for x in field.x_plus.values]
        for y in field.x_minus.values
    ]
    return field, np.abs(field.inverse_metric.values * formula - 1).max()


def figure_2_1(quick: bool = False) -> Finding:
    """The metric for one predicted bit

    Each box's width and height go with g⁺⁺ and g⁻⁻ of the inverse metric. The teacher has
    x̃⁺ = 0.5 and x̃⁻ = −0.5, for which all windows are equally likely.
    """
    field, distance = _field((0.5, -0.5), horizon=1)
    figure, (ax,) = tl.panels()
    tl.plot(field, ax=ax)

    spread = field.inverse_metric.sel(axis="x_plus").std("x_minus").max()
    source = "Wagenaar (2.4)"
    claims = [
        Claim(source, "The metric: our largest relative difference.", 0, distance, distance < 1e-9),
        Claim(source, "g⁺⁺ depends only on x⁺: its spread along x⁻.", 0, spread, spread < 1e-9),
    ]
    return Finding(figure, {"metric": field}, claims)


def figure_3_2(quick: bool = False) -> Finding:
    """The metric for two and four predicted bits

    The boxes are those of figure 2.1, and the teachers those of the thesis. The student's own bits
    now decide which windows it sees, so g⁺⁺ depends on x⁻ too.
    """
    figure, axes = tl.panels(2, 2)
    fields, distances = {}, []
    cases = [(horizon, teacher) for horizon in (2, 4) for teacher in [(0.9, 0), (-0.9, 0.9)]]
    for ax, letter, (horizon, teacher) in zip(axes, "abcd", cases, strict=True):
        fields[letter], distance = _field(teacher, horizon)
        distances.append(distance)
        tl.plot(fields[letter], ax=ax)
        tl.style_axes(ax, rf"$n = {horizon}$, $\tilde x^\pm = {teacher}$")

    worst, text = max(distances), "The metric for any n: our largest relative difference."
    return Finding(figure, {**fields}, [Claim("Wagenaar (3.3)", text, 0, worst, worst < 1e-9)])
