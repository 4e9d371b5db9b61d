"""Integration of flows that may be stiff, over many decades of time and of scale."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.integrate import ode

from tutelage._numerics.arrays import Floats

_FIRST_STRETCH = 1e-3  # of time. Each later one ends at ten times the time so far.
_TIME_RESOLUTION = 1e-12  # relative. A shorter stretch would be lost in the time's rounding.
_INSTANT = 1e-140  # LSODA squares a time. Up to this one, an Euler step is exact instead.
_RESCALE = 30.0  # the change in a scale at which LSODA restarts with new tolerances
_LABORIOUS = 200  # evaluations in one stretch, more than a smooth flow at rest would need
# A stall shows that the velocity's rounding exceeds the absolute tolerances. Each one
# widens them by the factor, up to this share of the scales.
_SLACKENING, _LOOSEST = 30.0, 1e-5
_MOST_DENSE = 5000  # coordinates. A larger Jacobian would take over 200 MB, so LSODA gets none.
_TOO_MUCH_WORK = -1  # LSODA's return code


class Obstacle(Exception):
    """Raised by a flow that cannot be followed further. The message gives the cause.

    Attributes:
        time, state: Where that happened, and the last good state. `follow` fills them in.
    """

    time: float
    state: Floats


class Divergence(Obstacle):
    """The weights have left the range in which the flow can be computed."""

    def __init__(self) -> None:
        super().__init__("the weights diverge. A lower learning rate may help.")


@dataclass(frozen=True)
class Equation:
    """A differential equation, with the accuracy that its solutions need.

    Attributes:
        velocities: (time, a row for each state) → their rates of change.
        scales: state → for each coordinate, the size below which it counts as small.
        tolerance: state → the error allowed in one step, relative to a coordinate plus its scale.
        is_final: (time, state) → whether nothing but rounding can still change the state. Asked
            only if the steps have become laborious, which that rounding can cause.
        breaks: Increasing times that no step may leap over.
        patience: How many stretches may run out of steps while the time does not even double.
        nearby: A quicker `velocities` for a state and its close neighbours, if there is one.
    """

    velocities: Callable[[float, Floats], Floats]
    scales: Callable[[Floats], Floats]
    tolerance: Callable[[Floats], float]
    is_final: Callable[[float, Floats], bool] = lambda time, state: False
    breaks: Sequence[float] | Floats = ()
    patience: int = 8
    nearby: Callable[[float, Floats], Floats] | None = None


def difference_step(tolerance: float) -> float:
    """The relative step for differences of a velocity that is smooth enough for this tolerance."""
    return 0.01 * math.sqrt(tolerance)


def jacobian(velocities: Callable[[Floats], Floats], state: Floats, steps: Floats) -> Floats:
    """Forward differences, from one batch of states."""
    rates = velocities(np.vstack([state, state + np.diag(steps)]))
    return (rates[1:] - rates[0]).T / steps


def leading_rate(equation: Equation, time: float, state: Floats) -> tuple[float, float]:
    """The largest real part of the Jacobian's eigenvalues, and the least that differs from 0."""
    if len(state) > _MOST_DENSE:
        return 0.0, 0.0
    step, sizes = difference_step(equation.tolerance(state)), np.abs(state) + equation.scales(state)
    matrix = jacobian(lambda states: equation.velocities(time, states), state, step * sizes)
    if not np.isfinite(matrix).all():
        return 0.0, 0.0
    values = np.linalg.eigvals(matrix * sizes / sizes[:, None])
    return float(values.real.max()), float(100 * step * np.abs(values).max())


class _WorkArrays:
    """LSODA's work arrays, which all solvers share in turn.

    SciPy 1.17 and 1.18 never free an array that LSODA has seen. So each new solver hands in its
    own before its first step.
    """

    idle: list[_WorkArrays] = []  # noqa: RUF012

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {"rwork": np.empty(0), "iwork": np.empty(0, np.int32)}

    def lend(self, solver: Any) -> None:
        integrator, options = solver._integrator, slice(20)
        for name, kept in self.arrays.items():
            fresh = getattr(integrator, name)
            if len(kept) < len(fresh):
                kept.resize(0, refcheck=False)
                self.arrays[name] = kept = fresh
            kept[options] = fresh[options]
            integrator.call_args = [kept if x is fresh else x for x in integrator.call_args]


class _Stepper:
    """LSODA, which is restarted whenever the flow outgrows its absolute tolerances."""

    def __init__(self, equation: Equation, time: float, state: Floats, work: _WorkArrays) -> None:
        self.equation, self.time, self.state, self.work = equation, time, state, work
        self.first_time = self.attempt = time
        self.breaks = iter([*(float(own) for own in equation.breaks if own > time), math.inf])
        self.next_break = next(self.breaks)  # LSODA overshoots, and must see no time past this.
        self.solver: Any = None
        self.evaluations = 0  # in the latest stretch
        self.stalls, self.stalled_since = 0, 0.0  # since the first time
        self.slack = 1.0  # on the absolute tolerances

    def _restart(self) -> None:
        # Time counts from here, or a small first step would vanish beside a large time.
        self.origin = origin = self.time
        self.scales = self.equation.scales(self.state)
        self.tolerance = tolerance = self.equation.tolerance(self.state)
        velocities, last_time = self.equation.velocities, self.next_break

        def velocity(elapsed: float, state: Floats) -> Floats:
            self.evaluations += 1
            self.attempt = time = origin + elapsed if origin + elapsed < last_time else last_time
            try:
                return velocities(time, state[None])[0]
            except SystemError as error:
                # Numba wraps a Ctrl-C that lands in its own code, and SciPy would misreport that.
                cause: BaseException = error
                while cause.__cause__:
                    cause = cause.__cause__
                raise cause from None

        def dense(elapsed: float, state: Floats) -> Floats:
            # LSODA's own differences shrink with a coordinate, until they see only rounding.
            steps = difference_step(tolerance) * (np.abs(state) + self.scales)
            time, self.evaluations = min(origin + elapsed, last_time), self.evaluations + len(state)
            return jacobian(partial(self.equation.nearby or velocities, time), state, steps)

        # A method of order 5 needs a number of steps that grows like this.
        options = {"nsteps": int(25 * tolerance ** (-1 / 6))}
        if len(self.state) <= _MOST_DENSE:
            self.solver = ode(velocity, dense)
        else:
            self.solver = ode(velocity, lambda elapsed, state: np.zeros((1, len(state))))
            options |= {"lband": 0, "uband": 0}
        absolute = max(tolerance, min(tolerance * self.slack, _LOOSEST)) * self.scales
        self.solver.set_integrator("lsoda", rtol=tolerance, atol=absolute, **options)
        self.solver.set_initial_value(self.state, 0.0)
        self.work.lend(self.solver)

    def _integrate(self, goal: float) -> tuple[float, Floats]:
        """The time that LSODA reaches on its way to the goal, and the state there."""
        self.evaluations = 0
        if self.solver is None:
            self._restart()
        if goal < _INSTANT:
            rates = self.equation.velocities(self.time, self.state[None])[0]
            return goal, self.state + (goal - self.time) * rates
        state = self.solver.integrate(goal - self.origin).copy()
        if (code := self.solver.get_return_code()) > 0:
            return goal, state
        reached, self.solver, self.stalls = self.origin + self.solver.t, None, self.stalls + 1
        self.slack *= _SLACKENING
        is_stuck = code != _TOO_MUCH_WORK and reached == self.time
        if is_stuck or self.stalls > self.equation.patience:
            self.state = state
            raise Obstacle("its steps became too small. The drift is singular or jumps here.")
        return reached, state

    def advance(self, target: float) -> None:
        """Move `time` and `state` to the target."""
        goal = target
        while self.time < target:
            if self.evaluations > _LABORIOUS and self.equation.is_final(self.time, self.state):
                self.time = target
                return
            # At most a decade, so that the scales are looked at often enough.
            elapsed, shortest = self.time - self.first_time, _TIME_RESOLUTION * self.time
            stretch = max(9 * elapsed, _FIRST_STRETCH, shortest)
            reached, state = self._integrate(min(goal, self.time + stretch, self.next_break))
            if not self.evaluations and reached == target < self.next_break:  # within a step
                self.time, self.state = reached, state
                return
            change = self.equation.scales(state) / self.scales
            change.sort()  # For so few numbers, that is quicker than min and max.
            least, most = change[0], change[-1]
            if least < _RESCALE**-2 and reached - self.time > _TIME_RESOLUTION * reached:
                goal, self.solver = (self.time + reached) / 2, None  # That stretch was too coarse.
                continue
            if max(1 / least, most, self.equation.tolerance(state) / self.tolerance) > _RESCALE:
                self.solver = None
            if reached == self.next_break:
                self.next_break, self.solver = next(self.breaks), None
            if reached - self.first_time > 2 * self.stalled_since:
                self.stalls, self.stalled_since = 0, reached - self.first_time
            is_shortened = goal < target and self.solver
            goal = min(target, 3 * reached - 2 * self.time) if is_shortened else target
            self.time, self.state = reached, state


def follow(equation: Equation, time: float, state: Floats, times: Floats) -> Iterator[Floats]:
    """The states at increasing times, from a state at a time. Earlier times get that state."""
    try:
        work = _WorkArrays.idle.pop()
    except IndexError:
        work = _WorkArrays()
    stepper = _Stepper(equation, time, state, work)
    # The stepper reads the return code instead. A context would outlast this generator's turns.
    warnings.filterwarnings("ignore", "lsoda: ", UserWarning, "tutelage|scipy")
    try:
        for target in times.tolist():
            stepper.advance(target)
            yield stepper.state
    except Obstacle as obstacle:
        obstacle.time, obstacle.state = max(stepper.attempt, stepper.time), stepper.state
        raise
    finally:
        _WorkArrays.idle.append(work)
