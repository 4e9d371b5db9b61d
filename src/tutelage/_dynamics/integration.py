"""Integration of flows that may be stiff, over many decades of time and of scale."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import ode

from tutelage._numerics.arrays import Floats

_LABORIOUS = 200
_RESCALE = 30.0  # the change in a scale at which the integrator gets new tolerances
_TOO_MUCH_WORK = -1  # LSODA's return code


class Obstacle(Exception):
    """Raised by a flow that cannot be followed further. The message gives the cause."""


@dataclass(frozen=True)
class Equation:
    """An initial value problem.

    Attributes:
        start: The state at the first time.
        velocity: (time, state) → the state's rate of change.
        scales: state → for each coordinate, the size below which it counts as small.
        tolerance: state → the error allowed in one step, relative to a coordinate plus its scale.
        is_final: state → whether nothing but rounding can still change it. Asked only if the steps
            have become laborious, which that rounding can cause.
        patience: How many legs may run out of steps while the time does not even double.
        time: The first time. Any earlier one is given the first state.
    """

    start: Floats
    velocity: Callable[[float, Floats], Floats]
    scales: Callable[[Floats], Floats]
    tolerance: Callable[[Floats], float]
    is_final: Callable[[Floats], bool] = lambda state: False
    patience: int = 8
    time: float = 0.0


class Path(NamedTuple):
    """The states at the times that were reached, and why, when and where the flow stopped."""

    states: Floats
    obstacle: Obstacle | None
    time: float
    last: Floats


class _Stepper:
    """LSODA, which is restarted whenever the flow outgrows its absolute tolerances."""

    def __init__(self, equation: Equation) -> None:
        self.equation, self.time, self.state = equation, equation.time, equation.start
        self.solver: Any = None
        self.evaluations = 0  # in the latest leg
        self.wall = math.inf  # LSODA overshoots its goal, and must see no time past this.
        self.stalled_legs, self.stalled_since = 0, 0.0  # since the first time

    def _restart(self) -> None:
        # Time counts from here, or a small first step would vanish beside a large time.
        self.origin = origin = self.time
        self.scales = self.equation.scales(self.state)
        self.tolerance = tolerance = self.equation.tolerance(self.state)
        velocity = self.equation.velocity

        def shifted(elapsed: float, state: Floats) -> Floats:
            self.evaluations += 1
            self.attempt = time = origin + elapsed if origin + elapsed < self.wall else self.wall
            try:
                return velocity(time, state)
            except SystemError as error:
                # Numba wraps a Ctrl-C that lands in its own code, and SciPy would misreport that.
                cause: BaseException = error
                while cause.__cause__:
                    cause = cause.__cause__
                raise cause from None

        def jacobian(elapsed: float, state: Floats) -> Floats:
            # LSODA's own differences shrink with a coordinate, until they see only rounding.
            steps = 0.01 * tolerance**0.5 * (np.abs(state) + self.scales)
            moved = np.array([shifted(elapsed, other) for other in state + np.diag(steps)])
            return (moved - shifted(elapsed, state)).T / steps

        self.solver = ode(shifted, jacobian).set_integrator(
            "lsoda",
            rtol=tolerance,
            atol=tolerance * self.scales,
            nsteps=int(25 * tolerance ** (-1 / 6)),
        )
        self.solver.set_initial_value(self.state, 0.0)

    def advance(self, target: float) -> None:
        """Move `time` and `state` to the target."""
        goal = target
        while self.time < target:
            if self.evaluations > _LABORIOUS and self.equation.is_final(self.state):
                self.time = target
                return
            self.attempt, self.evaluations = self.time, 0
            if self.solver is None:
                self._restart()
            state = self.solver.integrate(goal - self.origin).copy()
            if self.solver.successful():
                reached = goal
            else:
                reached, code = self.origin + self.solver.t, self.solver.get_return_code()
                self.solver, self.stalled_legs = None, self.stalled_legs + 1
                if self.stalled_legs > self.equation.patience or (
                    code != _TOO_MUCH_WORK and reached == self.time
                ):
                    self.state = state
                    raise Obstacle(
                        "its steps became too small. The drift is singular or jumps here."
                    )
            change = self.equation.scales(state) / self.scales
            change.sort()  # For so few numbers, that is quicker than min and max.
            least, most = change[0], change[-1]
            if least < _RESCALE**-2 and reached - self.time > 1e-12 * reached:
                goal, self.solver = (self.time + reached) / 2, None  # that leg was too coarse
                continue
            if max(1 / least, most, self.equation.tolerance(state) / self.tolerance) > _RESCALE:
                self.solver = None
            if (elapsed := reached - self.equation.time) > 2 * self.stalled_since:
                self.stalled_legs, self.stalled_since = 0, elapsed
            goal = min(target, 3 * reached - 2 * self.time) if self.solver else target
            self.time, self.state = reached, state


def follow(
    equation: Equation,
    times: Floats,
    report: Callable[[], object] = lambda: None,
    turns: Iterable[float] = (),
    has_ended: Callable[[Floats], bool] = lambda state: False,
) -> Path:
    """Follow a flow through increasing times, and call `report` at each.

    No step leaps over one of the `turns`, which are increasing times. A recorded state for which
    `has_ended` holds is repeated for all later times.
    """
    stepper, states = _Stepper(equation), np.empty((len(times), len(equation.start)))
    walls = itertools.chain((t for t in turns if t > equation.time), itertools.repeat(math.inf))
    stepper.wall = next(walls)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lsoda:")  # The stepper reads the return code instead.
        for index, time in enumerate(times.tolist()):
            try:
                # Legs of at most a decade, so that the scales are looked at often enough.
                while stepper.time < time:
                    leg = max(9 * (stepper.time - equation.time), 1e-3, 1e-12 * stepper.time)
                    stepper.advance(min(time, stepper.wall, stepper.time + leg))
                    if stepper.time == stepper.wall:
                        stepper.wall, stepper.solver = next(walls), None
            except Obstacle as obstacle:
                return Path(states[:index], obstacle, stepper.attempt, stepper.state)
            states[index] = stepper.state
            report()
            if has_ended(stepper.state):
                states[index:] = stepper.state
                break
    return Path(states, None, stepper.time, stepper.state)
