"""The flow of a student with two weights in its two fields, compiled. It may have many cells."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import carray

from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.model.windows import Windows
from tutelage._bit_generator.theory.flow import GeneratorFlow
from tutelage._bit_generator.theory.gradients import (
    GAIN,
    VISITS,
    P,
    Q,
    fill_table,
    scores,
    tables_of,
)
from tutelage._core.table import Variables
from tutelage._dynamics.collocation import compile_velocity, follow_many
from tutelage._dynamics.flow import Flow
from tutelage._numerics.arrays import Floats, Integers

_TOLERANCE = 1e-8  # of a step
_COLDEST = 100.0  # β Σ|w| of a teacher. A colder one's rare bits underflow in this closed form.
_NATURAL, _ORDINARY, _HASTENED = range(3)
_CHAIN = Windows(2, is_halved=True)
_TWIST, _PARITY = _CHAIN.moves


def batch_key(problem: SequenceProblem) -> Hashable:
    """What problems share if one flow can stand for them all, or else None.

    That takes two weights and two windows, whose fields are then free coordinates.
    """
    teacher, student = problem.teacher, problem.student
    is_plain = problem.loss == "error" and problem.sample is None and not problem.spherical
    is_plane = student.order == 2 == teacher.order and not (student.bias or teacher.bias)
    is_warm = teacher.beta * sum(map(abs, teacher.weights)) < _COLDEST
    return (problem.horizon, problem.descent) if is_plain and is_plane and is_warm else None


def flow_of(problems: Sequence[SequenceProblem]) -> Flow:
    """The flow of one problem, or of several with one `batch_key`."""
    return (PlaneFlow if batch_key(problems[0]) else GeneratorFlow)(problems)


@cache
def _velocity() -> Any:
    def velocity(y: Any, numbers: Any, out: Any, length: int) -> int:
        rate, kind, table = numbers[0], numbers[1], carray(numbers, (length // 2, 2))[1:]
        h = carray(out, 2)
        for u in range(2):
            h[u] = min(max(y[u], -300.0), 300.0)  # so that pq does not underflow
        fill_table(h, table, _TWIST, _PARITY)
        spreads = table[P, 0] * table[Q, 0], table[P, 1] * table[Q, 1]
        clock = 1 / (spreads[0] + spreads[1]) if kind == _HASTENED else 1.0
        for u in range(2):
            mobility = 1 / (4 * table[VISITS, u]) if kind == _NATURAL else 2 * spreads[u] * clock
            out[u] = rate * mobility * table[GAIN, u]
        return 0

    return compile_velocity(velocity)


class PlaneFlow(GeneratorFlow):
    """Ordinary descent travels by a clock that makes up for its slowing down."""

    is_compiled = True

    def __init__(self, problems: Sequence[SequenceProblem], tolerance: float = _TOLERANCE) -> None:
        super().__init__(problems)
        self.tolerance, self.horizon = tolerance, 1e12

    def replicas(self) -> list[Flow]:
        return [PlaneFlow(self.problems, 30 * _TOLERANCE)]

    def _targets(self) -> tuple[Windows, Floats]:
        """`targets_of` for all teachers at once. Two windows' shares balance two fluxes."""
        teachers = [problem.teacher for problem in self.problems]
        first, second = np.transpose([t.weights for t in teachers]) * [t.beta for t in teachers]
        odds = np.exp(-2 * np.column_stack([first + second, first - second]))
        p, q = 1 / (1 + odds), odds / (1 + odds)
        shares = np.column_stack([p[:, 1], q[:, 0]]) / (p[:, 1:] + q[:, :1])
        mean, targets = np.ones_like(p), []
        for weight in self.problem.horizon_weights:
            mean = p * mean[:, :1] - q * mean[:, 1:]
            targets.append(weight * shares * mean)
        return _CHAIN, tables_of(shares, np.stack(targets, axis=1), _PARITY)

    def _follow(
        self, rates: Floats, kind: int, starts: Floats, cells: Integers, times: Floats
    ) -> Floats:
        head = np.column_stack([rates, np.full(self.cells, _NATURAL if self.is_natural else kind)])
        tables = np.concatenate([head[:, None], self.tables], axis=1)
        return follow_many(_velocity(), tables, cells, starts, times, self.tolerance)

    def trajectories(
        self, starts: Floats, cells: Integers, times: Floats, backward: bool = False
    ) -> Floats:
        return self._follow(
            np.full(self.cells, -1.0 if backward else 1.0), _HASTENED, starts, cells, times
        )

    def solutions(self, times: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        fields = self._follow(self.rates, _ORDINARY, self.start(), np.arange(self.cells), times)
        error, excess = scores(fields, self.tables, _TWIST, _PARITY)
        plus, minus = fields[..., 0], fields[..., 1]
        weights = np.stack([plus + minus, plus - minus], -1) / (2 * self.betas[:, None, None])
        # A tiny error has lost its digits here, so `solve` takes such a cell over.
        error[error < 1e-7] = np.nan
        variables: Variables = {
            "error": (("time",), error),
            "excess": (("time",), excess),
            "weights": (("time", "lag"), weights),
        }
        return variables, {"time": times, "lag": np.arange(1, 3)}
