"""The flow of one sign unit whose rule has a closed form, in polar coordinates and compiled.

They are ln tan(θ/2) and ln q, which keep every angle and every norm accurate. The flow may have
many cells, each with its own row of parameters.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import carray

from tutelage._committee.averages.method import DECAY, RULE, parameter_values
from tutelage._committee.averages.perceptron import closed_form_of, compiled_form, perceptron_method
from tutelage._committee.model.starts import Overlaps
from tutelage._committee.problem import Problem
from tutelage._committee.rules.base import ClosedForm
from tutelage._committee.theory.flow import CommitteeFlow, polar_parts
from tutelage._committee.theory.growth import PROBED_NORMS, is_steady
from tutelage._core.table import Variables
from tutelage._dynamics.collocation import compile_velocity, follow_many
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import Namespace

_LEAST_SINE = 3e-5  # of the start's angle. A smaller one has few digits in Q and R.
_FINEST_ANGLE = 1e-29  # at which a flow rests, since its error is 0 to within its rounding
_LARGEST_LOG = 230.0  # Past this |ln q| a rule's steps are a plain power of q, or they overflow.
_REPORTED_LOG = 100.0  # Past this one, `solve` says why it stops.
_SIGN, _CLOCK, _SPHERE, _PARAMETERS = range(4)  # places in a cell's table


def polar_form_of(problem: Problem) -> ClosedForm | None:
    """The rule's closed form, if it applies and the start has an angle and a norm."""
    if not isinstance(problem.start, Overlaps) or problem.rule.schedules() or not problem.is_plain:
        return None
    if not (closed_form := closed_form_of(problem)):
        return None
    Q, R, T = _overlaps(problem.start)
    return closed_form if R * R < (1 - _LEAST_SINE**2) * Q * T else None


def _overlaps(start: Any) -> list[float]:
    return [np.ravel(x)[0] if isinstance(x, tuple) else x for x in (start.Q, start.R, start.T)]


@cache
def _velocity(form: Namespace) -> Any:
    def velocity(y: Any, numbers: Any, out: Any, length: int) -> int:
        table, norm = carray(numbers, length), math.exp(min(max(y[1], -_LARGEST_LOG), _LARGEST_LOG))
        tangent, parameters = math.exp(y[0]), table[_PARAMETERS:]
        sine, cosine = 2 / (tangent + 1 / tangent), -math.tanh(y[0])
        towards, sideways, noise = form.polar(2 * math.atan(tangent), norm, parameters)
        clock = table[_SIGN] * (1 + table[_CLOCK] * norm)
        across = sideways / norm + noise / (2 * norm * norm * sine)
        out[0] = clock * (cosine * across / sine - towards / norm)
        growth = cosine * towards / norm + sine * across - parameters[DECAY]
        out[1] = 0.0 if table[_SPHERE] else clock * growth
        return 0

    return compile_velocity(velocity, form.__name__)


class PolarFlow(CommitteeFlow):
    """The problems share T and their closed form. The regions are those of the first."""

    is_compiled, horizon, finest_angle = True, 1e18, 1e-5
    resolution = 1e-25

    def __init__(self, problems: Sequence[Problem]) -> None:
        method, closed_form = perceptron_method(problems[0]), closed_form_of(problems[0])
        assert method and closed_form
        super().__init__(problems[0], method)
        self.cells, self.closed_form = len(problems), closed_form
        self.parameters = np.array([[*parameter_values(own, 0.0).values()] for own in problems])
        self.is_spherical = np.array([own.spherical for own in problems])
        self.error_scales = np.array([own.error_scale for own in problems])
        self.Q, self.R, _ = np.array([_overlaps(own.start) for own in problems]).T
        self.T = self.layout.T[0, 0, 0]

    def _states(self, U: Floats, P: Floats, logs: Floats) -> Floats:
        blocks = (own[..., None, None, None] for own in (U, P))
        return self.layout.join(*blocks, np.ones((*U.shape, 1)), 0, logs[..., None])

    def start(self) -> Floats:
        return self._states(
            self.R / self.T, self.Q - self.R / self.T * self.R, np.zeros(self.cells)
        )

    def _follow(
        self,
        sign: float,
        clocks: Any,
        starts: Floats,
        cells: Integers,
        times: Floats,
        finest: float,
    ) -> tuple[Floats, Floats, Floats]:
        """cos θ, sin θ and ln q."""
        tables = np.empty((self.cells, _PARAMETERS + self.parameters.shape[1]))
        tables[:, _SIGN], tables[:, _CLOCK], tables[:, _SPHERE] = sign, clocks, self.is_spherical
        tables[:, _PARAMETERS:] = self.parameters
        along, across, logs = polar_parts(self.layout, starts)
        y = np.column_stack(
            [
                np.arcsinh(-along / np.maximum(across, 1e-150)),
                logs + np.log(np.hypot(along, across)),
            ]
        )
        velocity = _velocity(compiled_form(self.closed_form))
        y = follow_many(velocity, tables, cells, y, times, self.tolerance, math.log(finest))
        return -np.tanh(y[..., 0]), 1 / np.cosh(np.minimum(y[..., 0], _LARGEST_LOG)), y[..., 1]

    def trajectories(
        self, starts: Floats, cells: Integers, times: Floats, backward: bool = False
    ) -> Floats:
        is_unbounded = [  # as `Growth` has it, but for each cell
            not (own[DECAY] or is_spherical)
            and is_steady(*(self.closed_form(1.0, q, own[RULE:])[2] for q in PROBED_NORMS))
            for own, is_spherical in zip(self.parameters.tolist(), self.is_spherical, strict=True)
        ]
        sign = -1 if backward else 1
        cosines, sines, logs = self._follow(sign, is_unbounded, starts, cells, times, _FINEST_ANGLE)
        return self._states(cosines / math.sqrt(self.T), sines**2, logs)

    def errors(self, states: Floats, cells: Integers) -> Floats:
        along, across, _ = polar_parts(self.layout, states)
        return 4 * self.error_scales[cells] * np.arctan2(across, along) / np.pi

    def solutions(self, times: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        cells = np.arange(self.cells)
        cosines, sines, logs = self._follow(1, False, self.start(), cells, times, 1e-300)
        norms = np.exp(np.where(np.abs(logs) < _REPORTED_LOG, logs, np.nan))
        R = norms * cosines * math.sqrt(self.T)
        errors = 4 * self.error_scales[:, None] * np.arctan2(sines, cosines) / np.pi
        variables: Variables = {
            "error": (("time",), errors),
            "Q": (("time", "unit", "other_unit"), norms[..., None, None] ** 2),
            "R": (("time", "unit", "teacher_unit"), R[..., None, None]),
            "output_weights": (("time", "unit"), np.ones((*R.shape, 1))),
            "T": (("teacher_unit", "other_teacher_unit"), np.full((self.cells, 1, 1), self.T)),
        }
        units = "unit", "other_unit", "teacher_unit", "other_teacher_unit"
        return variables, {"time": times, **dict.fromkeys(units, np.arange(1))}
