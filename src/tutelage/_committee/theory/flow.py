"""The flow of any committee. A state holds all entries of U, P and v, and then each unit's ℓ."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from tutelage._committee.averages.error import error_of_weights
from tutelage._committee.averages.method import Averages, Method, State
from tutelage._committee.model.starts import Origin
from tutelage._committee.problem import Problem
from tutelage._committee.theory import regions
from tutelage._committee.theory.coordinates import Coordinates
from tutelage._committee.theory.motion import Divergence, committee_equation
from tutelage._committee.theory.regions import CommitteeRegion, Key
from tutelage._committee.theory.scaled import SATURATED, Scaled
from tutelage._core.errors import InputError
from tutelage._dynamics.flow import Flow, Plane, Variables
from tutelage._dynamics.integration import Equation, Path, follow
from tutelage._numerics.arrays import Floats, Integers

MOST_SEARCHED_UNITS = 16
_TOLERANCE = 1e-9
_LATE = 1e8  # by when any rate above 1/horizon has moved the state by 1e-7
_LARGEST_LOG = 200.0  # ℓ levels off here, or the units' differences in it would lose their digits


class CommitteeFlow(Flow):
    """The flow that a method's averages give."""

    goal_is_zero, horizon, finest_angle = True, 1e15, 0.1
    turns: Iterable[float] = ()

    def __init__(self, problem: Problem, method: Method, tolerance: float = _TOLERANCE) -> None:
        self.problem, self.scaled = problem, Scaled(problem, method)
        self.method, self.is_exact = method.name, method.name == "exact"
        self.has_start = problem.origin is not None
        self.tolerance = max(tolerance, method.tolerance)
        # The error of a jumping output grows with the angle, and any other with its square.
        jumps = problem.student.is_scale_free
        self.resolution = problem.error_scale * (1e-10 if self.is_exact and not jumps else 1e-5)
        if not (teacher := problem.teacher).is_hard:  # A faint teacher makes all errors small.
            fields = 1 if teacher.activation == "sign" else min(1, self.scaled.teacher.T.max())
            self.resolution *= min(1, float(fields * teacher.readout @ teacher.readout)) or 1

    def replicas(self) -> list[Flow]:
        methods = self.scaled.method.replicas or [self.scaled.method]
        return [CommitteeFlow(self.problem, method, 30 * _TOLERANCE) for method in methods]

    def _split(self, states: Floats) -> tuple[State, Floats]:
        K = self.scaled.K
        return self.scaled.views(states[..., :-K]), states[..., -K:]

    def start(self) -> Floats:
        if (origin := self.problem.origin) is None:
            raise InputError(
                "Where this start leads differs from run to run; give the problem a start such as "
                "tl.Overlaps(Q=1, R=0.01), with R about 1/√N, or continue a single run."
            )
        start = Coordinates(self.problem, origin)
        return np.append(start.start[start.classes], np.zeros(self.scaled.K))[None]

    def _equation(self, start: Floats, sign: float) -> tuple[Equation, Integers]:
        """The equation for one entry of each class, and each entry's place in it."""
        scaled, (state, logs) = self.scaled, self._split(start)
        method = scaled.method._replace(tolerance=self.tolerance)
        if scaled.can_grow:
            sizes = np.sqrt(scaled.teacher.squares(state) + np.exp(-2 * logs))
            state, logs = state.sized(1 / sizes), logs + np.log(sizes)
        # Overlaps that are equal but for the rounding of these steps must count as equal.
        R = state.U @ scaled.teacher.T
        sizes, Q = np.exp(logs - logs.max()), R @ state.U.T + state.P
        Q, R = _evened(Q * sizes * sizes[:, None]), _evened(R * sizes[:, None])
        coordinates = Coordinates(self.problem, Origin(Q, R, state.v))
        vector, count = coordinates.pack(*state), len(coordinates.start)
        _, units, places = np.unique(
            coordinates.classes[-scaled.K :], return_index=True, return_inverse=True
        )
        now, growth = logs.copy(), np.zeros(scaled.K)

        def averages(time: float, state: State) -> Averages:
            at_fixed_logs, rates = scaled.averages(state, now)
            growth[:] = rates / (scaled.teacher.squares(state) + np.exp(-2 * now))
            return scaled.shrunk(at_fixed_logs, state, growth)

        own = method._replace(averages=averages, step_square=0.0) if scaled.can_grow else method
        inner = committee_equation(coordinates, own)

        def velocity(time: float, y: Floats) -> Floats:
            now[:] = np.maximum(y[count:][places], -1)
            rates, least = inner.velocity(time, y[:count]), now.argmin()
            surplus = max(growth[least], 0) * min(now[least] / _LARGEST_LOG, 2) ** 16
            return sign * np.append(rates, growth[units] - surplus)

        equation = replace(
            inner,
            start=np.append(vector, logs[units]),
            velocity=velocity,
            # Just past a loss of stability, rounding stalls the steps at a state that has rested.
            patience=1 if self.is_exact and not scaled.can_grow else inner.patience,
            scales=lambda y: np.append(inner.scales(y[:count]), np.ones(len(units))),
            tolerance=lambda y: inner.tolerance(y[:count]),
            is_final=lambda y: not scaled.can_grow and inner.is_final(y[:count]),
        )
        return equation, np.append(coordinates.classes, count + places)

    def trajectories(
        self, starts: Floats, cells: Integers, times: Floats, backward: bool = False
    ) -> Floats:
        states = np.full((len(starts), len(times), starts.shape[1]), np.nan)
        for start, row in zip(starts, states, strict=True):
            equation, places = self._equation(start, -1.0 if backward else 1.0)

            passed: list[Floats] = []

            def has_ended(
                y: Floats, places: Integers = places, passed: list[Floats] = passed
            ) -> bool:
                passed.append(y[places])
                state = passed[-1][None]
                if backward:  # which can lead to overlaps that no weights have
                    return bool(self._split(state)[0].P.diagonal(0, 1, 2).min() < 0)
                is_learnt = self.errors(state, cells[:1])[0] < self.resolution / 2
                return (
                    bool(is_learnt) or self._is_aligned(state) or self._stands_still(passed, times)
                )

            path = follow(equation, times, turns=self.turns, has_ended=has_ended)
            row[: len(path.states)] = path.states[:, places]
            if path.obstacle and self._diverges(start, path, places):
                row[len(path.states) :] = np.inf
            elif path.obstacle and self._has_rested(row, times, len(path.states)):
                row[len(path.states) :] = row[len(path.states) - 1]
        return states

    def _is_aligned(self, state: Floats) -> bool:
        """Whether all units are infinite and along the teacher's, so that only rounding is left."""
        logs, along, *_ = self._shape(state)
        return bool(logs.min() > 2 * SATURATED and np.abs(along).max(axis=2).min() > 1 - 1e-15)

    def _diverges(self, start: Floats, path: Path, places: Integers) -> bool:
        """An exploding error can defeat the stepper long before it overflows."""
        if isinstance(path.obstacle, Divergence):
            return True
        first, last = self.errors(np.array([start, path.last[places]]), np.zeros(2, int))
        return bool(last > 1e6 * max(first, self.resolution * 1e4))

    def _stands_still(self, passed: list[Floats], times: Floats) -> bool:
        """Whether a path has not moved for four decades. On a kink, going on would be a crawl."""
        now = times[len(passed) - 1]
        if now < _LATE or times[0] > now / 1e4:
            return False
        recent = np.array(passed[np.searchsorted(times, now / 1e4, "right") - 1 :])
        errors = self.errors(recent, np.zeros(len(recent), int))
        moves = np.ptp(self.signature(recent), axis=0)
        return bool(moves.max() < 1e-7 and np.ptp(errors) < 1e-7 * errors[-1])

    def _has_rested(self, states: Floats, times: Floats, count: int) -> bool:
        """Whether a path stood still for its last decade, so that only rounding stalled it."""
        recent = states[:count][times[:count] > times[max(count - 1, 0)] / 20]
        if len(recent) < 3 or times[count - 1] < 1e4:
            return False
        errors = self.errors(recent, np.zeros(len(recent), int))
        return bool(np.ptp(errors) < 1e-3 * errors[-1])

    def errors(self, states: Floats, cells: Integers) -> Floats:
        state, logs = self._split(states)
        state = state.sized(np.exp(np.minimum(logs, 2 * SATURATED)))
        weights = self.scaled.teacher.stacked(state)
        return error_of_weights(self.problem, weights, state.v, self.scaled.method.scrambling)

    def _shape(self, states: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each unit's ln √Q_kk, its cosines with the teacher's units and the student's, and v."""
        (state, logs), T = self._split(states), self.scaled.teacher.T
        norms = np.sqrt(np.maximum(self.scaled.teacher.squares(state), 0)) + 1e-300
        U, P, v = state.sized(np.where(norms > 1e-8, 1 / norms, 0))
        R = U @ T
        return logs + np.log(norms), R / np.sqrt(T.diagonal()), R @ U.swapaxes(1, 2) + P, v

    @property
    def coordinates(self) -> np.ndarray:
        students, teachers = range(1, self.scaled.K + 1), range(1, self.scaled.M + 1)
        names = [f"norm_{k}" for k in students]
        names += [f"rho_{k}_{m}" for k in students for m in teachers]
        names += [f"cosine_{k}_{j}" for k in students for j in students if k < j]
        return np.array(names + [f"v_{k}" for k in students if self.scaled.is_trained])

    def describe(self, states: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        (logs, along, among, v), K, M = self._shape(states), self.scaled.K, self.scaled.M
        norms = np.where(logs > 2 * SATURATED, np.inf, np.exp(np.minimum(logs, 100)))[:, :, None]
        pairs, trained = np.triu_indices(K, 1), range(K * self.scaled.is_trained)
        columns = [norms[:, :, 0], along.reshape(-1, K * M), among[:, *pairs], v[:, trained]]

        def overlaps(cosines: Floats, sizes: Floats) -> Floats:
            return cosines * np.where(np.isinf(sizes) & (np.abs(cosines) < 1e-7), 0, sizes)

        lengths = np.sqrt(self.scaled.teacher.T.diagonal())
        variables: Variables = {
            "state": (("coordinate",), np.hstack(columns)),
            "Q": (("unit", "other_unit"), overlaps(among, norms * norms.swapaxes(1, 2))),
            "R": (("unit", "teacher_unit"), overlaps(along, norms * lengths)),
            "output_weights": (("unit",), v),
        }
        units = {"unit": np.arange(K), "other_unit": np.arange(K), "teacher_unit": np.arange(M)}
        return variables, {"coordinate": self.coordinates, **units}

    def signature(self, states: Floats) -> Floats:
        logs, along, among, v = self._shape(states)
        sizes = np.logaddexp(np.minimum(logs, 2 * SATURATED), -4) / 3
        parts = sizes, along, along.sum(axis=1), along.sum(axis=2), among, v
        return np.hstack([np.sort(part.reshape(len(states), part[:1].size)) for part in parts])

    def region(self, key: Hashable) -> CommitteeRegion:
        assert isinstance(key, Key)
        return CommitteeRegion(self.scaled, key, self.finest_angle)

    @cached_property
    def _finite(self) -> Key:
        return Key((False,) * self.scaled.K)

    def searches(self, effort: int) -> Iterator[tuple[Hashable, Floats]]:
        scaled, generator = self.scaled, np.random.default_rng(0)
        if scaled.K + scaled.M > MOST_SEARCHED_UNITS:
            raise InputError(
                f"Fixed points are sought for up to {MOST_SEARCHED_UNITS} units in all; for more, "
                "tl.fate gives the one that a start leads to."
            )
        plenty = 1 if not self.is_exact else 2 if scaled.can_grow else 8  # by the cost of a guess
        for classes in regions.symmetries(scaled):
            count = effort * (4 if classes else 16) * plenty
            for infinite in regions.infinite_sets(scaled):
                units = classes[-scaled.K :] if classes else range(scaled.K)
                if len(set(zip(units, infinite, strict=True))) == len(set(units)):
                    key = Key(infinite, classes)
                    share = 2 if scaled.K == 1 and any(infinite) else 1
                    yield key, regions.guesses(self.region(key), count // share, generator)
        yield from self._on_the_way()

    def _on_the_way(self) -> Iterator[tuple[Hashable, Floats]]:
        """States that learning passes, so that no plateau and no end of the start is missed."""
        if not self.has_start:
            return
        path = self.trajectories(self.start(), np.zeros(1, int), np.geomspace(1, 1e12, 25))[0]
        path = path[np.isfinite(path).all(axis=1)]
        has_moved = np.abs(np.diff(self.signature(path), axis=0, prepend=np.inf)).max(axis=1) > 1e-2
        state, logs = self._split(path[has_moved])
        is_infinite = (logs > SATURATED / 2) & self.scaled.can_grow
        largest = logs.max(axis=1, keepdims=True)
        points = self.scaled.entries(*state.sized(np.exp(logs - is_infinite * largest)))
        for infinite in np.unique(is_infinite, axis=0):
            key = Key(tuple(infinite.tolist()))
            yield key, self.region(key).nearest(points[(is_infinite == infinite).all(axis=1)])

    def plane(self) -> Plane | None:
        scaled = self.scaled
        if scaled.K * scaled.M > 1 or scaled.is_trained or self.problem.spherical:
            return None
        length = np.sqrt(scaled.teacher.T[0, 0])

        def to_region(points: Floats) -> Floats:
            angles, norms = np.pi * points[:, 0], points[:, 1]
            v = np.full(len(points), scaled.readout[0])
            return np.column_stack(
                [norms * np.cos(angles) / length, (norms * np.sin(angles)) ** 2, v]
            )

        def from_states(states: Floats) -> Floats:
            along, across = states[:, 0] * length, np.sqrt(np.maximum(states[:, 1], 0))
            norms = np.hypot(along, across) * np.exp(np.minimum(states[:, 3], 100))
            return np.column_stack([np.arctan2(across, along) / np.pi, norms])

        return Plane(
            ("angle", "norm"), ((0, 1), None), self.region(self._finite), to_region, from_states
        )


def _evened(values: Floats) -> Floats:
    """The values, with those that differ only by rounding made equal."""
    flat = values.ravel()
    return flat[np.argmax(np.abs(flat[:, None] - flat) <= 2e-15 * np.abs(flat), axis=1)].reshape(
        values.shape
    )
