"""The flow of one sign unit whose rule has a closed form, compiled. It may have many cells.

It is followed in ln tan(θ/2) and ln q, which keep every angle and every norm accurate.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numba import carray

from tutelage._committee.averages.perceptron import (
    ClosedForm,
    has_closed_form,
    perceptron_method,
    with_flips,
)
from tutelage._committee.model.starts import Overlaps
from tutelage._committee.problem import Problem
from tutelage._committee.theory.flow import CommitteeFlow
from tutelage._committee.theory.scaled import PROBED_NORMS, is_steady
from tutelage._dynamics.collocation import compile_velocity, follow_many
from tutelage._dynamics.flow import Flow, Variables
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import Namespace, named, routine

_TOLERANCE = 1e-9
_FINEST = 1e-25  # angle
_SIGN, _CLOCK, _DECAY, _SPHERE, _RULE = range(5)  # places in a cell's table


def closed_form_of(problem: Problem) -> ClosedForm | None:
    """The rule's closed form, if it applies and the start has an angle and a norm."""
    start = problem.start
    if not (isinstance(start, Overlaps) and has_closed_form(problem)) or problem.rule.schedules():
        return None
    Q, R, T = _overlaps(start)
    return problem.rule.closed_form() if R * R < (1 - 1e-9) * Q * T else None


def _overlaps(start: Overlaps) -> list[float]:
    return [x[0][0] if isinstance(x, tuple) else x for x in (start.Q, start.R, start.T)]


@cache
def _velocity(function: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    rule = Namespace(name, averages=routine(named(with_flips(routine(function)), name)))

    def velocity(y: Any, numbers: Any, out: Any, length: int) -> int:
        table, norm = carray(numbers, length), math.exp(min(y[1], 230.0))
        tangent = math.exp(y[0])
        sine, cosine = 2 / (tangent + 1 / tangent), -math.tanh(y[0])
        towards, sideways, noise = rule.averages(2 * math.atan(tangent), norm, table[_RULE:])
        clock = table[_SIGN] * (1 + table[_CLOCK] * norm)
        across = sideways / norm + noise / (2 * norm * norm * sine)
        out[0] = clock * (cosine * across / sine - towards / norm)
        growth = cosine * towards / norm + sine * across - table[_DECAY]
        out[1] = 0.0 if table[_SPHERE] else clock * growth
        return 0

    return compile_velocity(velocity, name)


class PerceptronFlow(CommitteeFlow):
    """The regions are those of the first problem."""

    is_compiled, horizon, finest_angle = True, 1e18, 1e-5

    def __init__(self, problems: Sequence[Problem], tolerance: float = _TOLERANCE) -> None:
        method = perceptron_method(problems[0])
        forms: list[Any] = [problem.rule.closed_form() for problem in problems]
        assert method
        super().__init__(problems[0], method)
        self.problems, self.cells, self.tolerance = problems, len(problems), tolerance
        self.averages, self.resolution = forms[0].averages, _FINEST
        self.tables = np.array(
            [
                [1, 0, own.rule.weight_decay, own.spherical, own.teacher.flip, *form.numbers]
                for own, form in zip(problems, forms, strict=True)
            ]
        )
        self.Q, self.R, self.T = np.array([_overlaps(p.start) for p in problems]).T  # type: ignore[arg-type]
        self.error_scales = np.array([problem.error_scale for problem in problems])

    @cached_property
    def _can_grow(self) -> list[bool]:
        """`Scaled.can_grow` for each cell."""
        return [
            not (table[_DECAY] or table[_SPHERE])
            and is_steady(*(self.averages(1.0, q, table[_RULE + 1 :])[2] for q in PROBED_NORMS))
            for table in self.tables.tolist()
        ]

    def replicas(self) -> list[Flow]:
        return [PerceptronFlow(self.problems, 30 * _TOLERANCE)]

    def start(self) -> Floats:
        U = self.R / self.T
        return np.column_stack([U, self.Q - U * self.R, np.ones(self.cells), np.zeros(self.cells)])

    def _follow(
        self, tables: Floats, starts: Floats, cells: Integers, times: Floats, finest: float
    ) -> tuple[Floats, Floats, Floats]:
        """cos θ, sin θ and ln q."""
        along, across = starts[:, 0] * np.sqrt(self.T[cells]), np.sqrt(starts[:, 1])
        slopes = np.arcsinh(-along / np.maximum(across, 1e-150))
        y = np.column_stack([slopes, starts[:, 3] + np.log(np.hypot(along, across))])
        y = follow_many(
            _velocity(self.averages), tables, cells, y, times, self.tolerance, math.log(finest)
        )
        return -np.tanh(y[..., 0]), 1 / np.cosh(np.minimum(y[..., 0], 300)), y[..., 1]

    def trajectories(
        self, starts: Floats, cells: Integers, times: Floats, backward: bool = False
    ) -> Floats:
        tables = self.tables.copy()
        tables[:, _SIGN] = -1 if backward else 1
        tables[:, _CLOCK] = self._can_grow
        cosines, sines, logs = self._follow(tables, starts, cells, times, _FINEST / 100)
        return np.stack([cosines / np.sqrt(self.T[cells, None]), sines**2, 1 + 0 * logs, logs], -1)

    def errors(self, states: Floats, cells: Integers) -> Floats:
        angles = np.arctan2(np.sqrt(states[:, 1].clip(0)), states[:, 0] * np.sqrt(self.T[cells]))
        return 4 * self.error_scales[cells] * angles / np.pi

    def solutions(self, times: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        cells = np.arange(self.cells)
        cosines, sines, logs = self._follow(self.tables, self.start(), cells, times, 1e-300)
        norms = np.exp(np.where(np.abs(logs) < 100, logs, np.nan))  # `solve` says why it stops.
        R = norms * cosines * np.sqrt(self.T[:, None])
        variables: Variables = {
            "error": (
                ("time",),
                4 * self.error_scales[:, None] * np.arctan2(sines, cosines) / np.pi,
            ),
            "Q": (("time", "unit", "other_unit"), norms[..., None, None] ** 2),
            "R": (("time", "unit", "teacher_unit"), R[..., None, None]),
            "output_weights": (("time", "unit"), np.ones((*R.shape, 1))),
            "T": (("teacher_unit", "other_teacher_unit"), self.T[:, None, None]),
        }
        units = "unit", "other_unit", "teacher_unit", "other_teacher_unit"
        return variables, {"time": times, **dict.fromkeys(units, np.arange(1))}
