"""The exact error and its geometry, in O(n 2^N).

Given a window, the student's and the teacher's futures are independent. So the error needs only the
student's mean spin at each step from each window, which is a backward pass. The gradient needs one
adjoint pass, and the metric the student's visits ρ to each window: G = 4β² Σ ρ p q σσᵀ.
"""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

from tutelage._bit_generator.geometry import natural
from tutelage._bit_generator.geometry.targets import Targets, spin_chances
from tutelage._bit_generator.model import windows
from tutelage._bit_generator.model.generator import require_exact
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.jit import kernel

_SMALL_ERROR = 1e-3  # Below this, ½ minus a correlation has lost too many digits.
# Past this field, the windows' weights in the metric fall like a high power and not exponentially.
# That keeps their order, and ties between huge fields wider than the fields' rounding.
_HUGE_FIELD = 1e5


@kernel
def correlate(
    values: tuple[Floats, Floats],
    moves: tuple[Floats, Floats],
    targets: Floats,
    twist: int,
    parity: float,
    means: Floats,
    room: tuple[Floats, Floats],
    gain: Floats,
) -> float:
    """The correlation Σ_k targets[k]·means[k + 1], for the mean spins under the chances `values`.

    `gain` becomes what the correlation gains for each window per unit of its chance of +1, when the
    chances `moves` lead to that window. `means[0]` must hold the newest spin.
    """
    steps, half, correlation = len(targets), np.uint64(len(gain) // 2), 0.0
    for k in range(steps):
        windows.expect(values[0], values[1], means[k], means[k], twist, parity, means[k + 1])
        for u in range(len(gain)):
            correlation += targets[k, u] * means[k + 1, u]
    adjoint, spare = room
    for u in range(len(gain)):
        gain[u] = adjoint[u] = 0.0
    for k in range(steps - 1, -1, -1):
        mean, target = means[k], targets[k]
        for u in range(half):
            difference = mean[u + u] - parity * mean[(u + u) ^ np.uint64(twist)]
            low, high = adjoint[u] + target[u], adjoint[u + half] + target[u + half]
            gain[u] += low * difference
            gain[u + half] += high * difference
            spare[u], spare[u + half] = low, high
        if k:
            windows.push(moves[0], moves[1], spare, twist, parity, adjoint)
    return correlation


class Point:
    """The quantities at one student, each computed when first asked for.

    Its arrays live in `room`, so it is valid only until another point uses the same room.

    Args:
        scaled_fields: βh for each window, if they are known better than the weights give them.
    """

    def __init__(
        self,
        problem: SequenceProblem,
        targets: Targets,
        weights: Floats,
        room: Workspace,
        scaled_fields: Floats | None = None,
    ) -> None:
        self.problem, self.targets, self.weights, self.room = problem, targets, weights, room
        self.chain, self.beta = targets.chain, problem.student.beta
        self.coefficients = self.beta * self.chain.coefficients(weights, problem.student.bias)
        self.p, self.q = self._array("p"), self._array("q")
        if scaled_fields is None:
            windows.chances(self.coefficients, self.p, self.q)
        else:
            self.h = scaled_fields
            windows.chances_of_fields(scaled_fields, self.p, self.q)

    def _array(self, name: str) -> Floats:
        return self.room(name, self.chain.size)

    @cached_property
    def h(self) -> Floats:
        """βh for each window."""
        return windows.fields(self.coefficients)

    def _correlation(self, values: tuple[Floats, Floats], name: str) -> tuple[float, Floats]:
        means = self.room("means", len(self.targets.means) + 1, self.chain.size)
        gain = self._array(name)
        means[0, ::2], means[0, 1::2] = 1, -self.chain.moves[1]
        room = self._array("one"), self._array("other")
        moves = self.p, self.q
        return correlate(
            values, moves, self.targets.means, *self.chain.moves, means, room, gain
        ), gain

    @cached_property
    def _own_correlation(self) -> tuple[float, Floats]:
        return self._correlation((self.p, self.q), "gain")

    @cached_property
    def error(self) -> float:
        """The error, or the log loss."""
        if self.problem.loss == "log":
            up, down = self.targets.outcomes()
            return float(
                up[0] @ np.logaddexp(0, -2 * self.h) + down[0] @ np.logaddexp(0, 2 * self.h)
            )
        if (error := (1 - self._own_correlation[0]) / 2) > _SMALL_ERROR:
            return error
        up, down = self.targets.outcomes()
        own_up, own_down = spin_chances(self.chain, self.p, self.q, len(up))
        return float(np.vdot(up, own_down) + np.vdot(down, own_up))

    @cached_property
    def excess(self) -> float:
        """The error less that of the noise-free copy, or the log loss less its least value."""
        if self.problem.loss == "log":
            shares = np.maximum(self.targets.shares, 1e-300)
            outcomes = self.targets.outcomes()[:, 0]
            return max(0.0, self.error + sum(xlogy(x, x / shares).sum() for x in outcomes))
        # Changing p into the noise-free d for one visit after another, nothing cancels.
        d = (1 + np.sign(self.h)) / 2
        gain = self._correlation((d, 1 - d), "noise-free gain")[1]
        return float(np.sign(self.h) * np.minimum(self.p, self.q) @ gain) / 2

    @cached_property
    def gradient(self) -> Floats:
        """The derivative of the error by each weight."""
        slopes, moments = self._array("one"), np.empty(len(self.coefficients))
        if self.problem.loss == "log":
            up, down = self.targets.outcomes()[:, 0]
            slopes[:] = 2 * (up * self.q - down * self.p)
        else:
            np.multiply(self._own_correlation[1], self.p, slopes)
            slopes *= self.q
        windows.first_moments(slopes, moments)
        return -self.beta * moments[self.chain.lags(len(self.weights))]

    @cached_property
    def _visits(self) -> Floats:
        visits, now, rooms = self._array("visits"), self.targets.shares, ("one", "other")
        visits[:] = now
        for k in range(1, len(self.targets.means)):
            windows.push(
                self.p, self.q, now, self.chain.moves[0], 1.0, now := self._array(rooms[k % 2])
            )
            visits += now
        return visits

    @cached_property
    def metric(self) -> Floats:
        """The Fisher information of the student's path of n steps."""
        amounts = np.multiply(self._visits, self.p, self._array("one"))
        amounts *= self.q
        moments, lags = np.empty((len(self.coefficients),) * 2), self.chain.lags(len(self.weights))
        windows.second_moments(amounts, moments)
        return 4 * self.beta**2 * moments[lags, lags]

    @cached_property
    def log_weights(self) -> Floats:
        """ln(ρ p q) for each window."""
        size = np.abs(self.h)
        if size.max() > _HUGE_FIELD:
            size = np.minimum(size, _HUGE_FIELD) + _HUGE_FIELD * np.log(
                np.maximum(size / _HUGE_FIELD, 1)
            )
        with np.errstate(divide="ignore"):
            return np.log(self._visits * np.maximum(self.p, self.q) ** 2) - 2 * size

    def natural_fit(self, on_sphere: bool = False) -> natural.Fit:
        """β times the natural gradient, within the sphere's tangent plane if asked."""
        remedy = "use descent = 'ordinary', or simulate"
        require_exact(
            self.chain.order,
            f"that is the natural gradient's, so {remedy}",
            natural.MOST_NATURAL_ORDER,
        )
        visits = np.maximum(self._visits, 1e-320)
        if self.problem.loss == "log":
            p, q = np.maximum(self.p, 1e-300), np.maximum(self.q, 1e-300)
            up, down = self.targets.outcomes()[:, 0]
            targets = (down / q - up / p) / (2 * visits)
            if np.abs(targets).max() > 1e250:
                raise InputError(
                    "The student is so sure of a wrong bit that the natural gradient of its log "
                    "loss overflows; use smaller weights or steps, or descent = 'ordinary'."
                )
        else:
            targets = -self._own_correlation[1] / (4 * visits)
        normal = self.weights if on_sphere else None
        return natural.fit(self.chain, len(self.weights), self.log_weights, targets, normal)

    @cached_property
    def natural_gradient(self) -> Floats:
        """The inverse metric times the gradient."""
        return self.natural_fit().vector / self.beta
