"""The description of a bit generator, and what one generator can tell by itself."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr
from pydantic import BeforeValidator, Field

from tutelage._bit_generator.model import cycles, generation, windows
from tutelage._bit_generator.model.bits import as_bits
from tutelage._bit_generator.model.generation import Bits
from tutelage._bit_generator.model.windows import MOST_EXACT_ORDER, Windows
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.errors import InputError
from tutelage._core.fields import LARGEST, Count, Positive, Real, Whole, numbers
from tutelage._core.limits import require_memory
from tutelage._core.options import Seed
from tutelage._numerics import markov
from tutelage._numerics.arrays import Floats
from tutelage._numerics.streams import run_generator, state_of

MOST_ORDER = 10**5
SAMPLED_ALTERNATIVE = (
    "estimate by sampling instead, with generate or tl.geometry(..., samples=10**5)"
)


def _inverse_temperature(value: Any) -> Any:
    if isinstance(value, int | float) and LARGEST < value < math.inf:
        raise ValueError(f"should be at most {LARGEST:g}, or inf for no noise")
    if isinstance(value, int | float) and not value >= 0:
        raise ValueError("should be 0 or more; to invert the bits, negate the weights")
    return value


_X = ("x_plus", "x_minus")
_Inside = Annotated[Real, Field(gt=-1, lt=1)]


@description
class _Coordinates(Description):
    x_plus: _Inside
    x_minus: _Inside
    beta: Positive = 1.0

    @property
    def weights(self) -> tuple[float, float]:
        plus, minus = math.atanh(self.x_plus) / self.beta, math.atanh(self.x_minus) / self.beta
        return (plus + minus) / 2, (plus - minus) / 2


@description
class _Draws(Description):
    length: Annotated[Whole, Field(ge=0)] = 0
    samples: Annotated[Count, Field(le=10**6)] = 1
    rng: Seed = None


@description
class BitGenerator(Description):
    """Kanter's generator: P(next = ±1) = (1 ± tanh βh)/2, with h = bias + Σ_i w_i σ_{−i}.

    A *window* is the last N bits, newest first, like the weights.

    Args:
        weights: w. `weights[0]` multiplies the newest bit.
        beta: β. With `math.inf` the next bit is sign(h), and a coin toss where h = 0.
        bias: A constant in the field.
    """

    weights: Annotated[Any, numbers(1, "a list of numbers")]
    beta: Annotated[float, BeforeValidator(_inverse_temperature), Field(ge=0)] = 1.0
    bias: Real = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.weights, tuple) or self.order > MOST_ORDER:
            raise InputErrors([("weights", f"should be a list of 1 to {MOST_ORDER} numbers")])

    @property
    def order(self) -> int:
        """N, the number of weights."""
        return len(self.weights)

    @classmethod
    def from_x(cls, x_plus: float, x_minus: float, beta: float = 1.0) -> Self:
        """The generator of order 2 with Wagenaar's coordinates x± = tanh β(w₁ ± w₂)."""
        x = _Coordinates(x_plus, x_minus, beta)
        return cls(x.weights, x.beta)

    def _x(self, sign: int) -> float:
        if self.order != 2:
            raise InputErrors(
                [("", f"x_plus and x_minus need 2 weights, not {self.order}; use weights")]
            )
        return (
            math.tanh(self.beta * field)
            if (field := self.weights[0] + sign * self.weights[1])
            else 0.0
        )

    @property
    def x_plus(self) -> float:
        """tanh β(w₁ + w₂), at order 2."""
        return self._x(1)

    @property
    def x_minus(self) -> float:
        """tanh β(w₁ − w₂), at order 2."""
        return self._x(-1)

    def value_of(self, name: str) -> Any:
        return getattr(self, name) if name in _X else Description.value_of(self, name)

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A revalidated copy. At order 2, `x_plus` and `x_minus` can be set too."""
        others = {name: value for name, value in changes.items() if name not in _X}
        changed = Description.replace(self, others) if others else self
        if len(others) == len(changes):
            return changed
        x = _Coordinates(
            changes.get("x_plus", changed.x_plus),
            changes.get("x_minus", changed.x_minus),
            changed.beta,
        )
        return type(self)(x.weights, changed.beta, changed.bias)

    def to_dict(self) -> dict[str, Any]:
        return {**self.arguments(), "beta": "inf" if math.isinf(self.beta) else self.beta}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if "weights" not in data and data.keys() & {"x_plus", "x_minus"}:
            return cls.from_x(**_Coordinates(**data).arguments())
        return cls(**data)

    def stream(self, length: int, rng: Any = None, window: Any = None) -> Iterator[Bits]:
        """The bits of `generate` in pieces, so that memory does not grow with their number."""
        draws = _Draws(length=length, rng=rng)
        generator = run_generator(draws.rng, 0)
        window = generator.integers(2, size=self.order) if window is None else window
        start, state = as_bits("window", window, self.order), state_of(generator)
        return generation.chunks(self.weights, self.bias, self.beta, start, draws.length, state)

    def generate(self, length: int, rng: Any = None, window: Any = None) -> Bits:
        """The `length` bits after a window, which is random by default, as ±1 in int8.

        With one seed, a longer sequence starts with the shorter one.
        """
        pieces, length = self.stream(length, rng, window), _Draws(length=length).length
        require_memory(length, f"length = {length}", "take the bits in pieces, from stream")
        bits, done = np.empty(length, np.int8), 0
        for piece in pieces:
            bits[done : (done := done + len(piece))] = piece
        return bits

    def log_probability(self, path: Any, window: Any) -> float:
        """The logarithm of the chance that the bits of `path`, oldest first, follow a window."""
        bits, start = as_bits("path", path), as_bits("window", window, self.order)
        if not len(bits):
            return 0.0
        h = np.convolve(np.concatenate([start[::-1], bits[:-1]]), self.weights, "valid") + self.bias
        decided = np.abs(h) > windows.TIE * (np.abs(self.weights).sum() + abs(self.bias))
        margins = np.multiply(self.beta, h * bits, where=decided, out=np.zeros(len(h)))
        return float(-np.logaddexp(0, -2 * margins).sum())

    def probability(self, path: Any, window: Any) -> float:
        """The chance that the bits of `path` follow a window (Wagenaar's equation 1.5)."""
        return math.exp(self.log_probability(path, window))

    def stationary(self) -> Floats:
        """The long-run probability of each of the 2^N windows. Entries above 1e-280 are accurate.

        In window number k, the bit at lag i + 1 is +1 if bit i of k is set. The array is read-only.
        """
        return _stationary(self)

    def cycles(self, samples: int | None = None, rng: Any = None) -> xr.Dataset:
        """The cycles without noise: each one's `period`, its `basin` and a `window` on it.

        The basin is the share of all windows that lead to the cycle. Past order 24, give a number
        of random windows to follow as `samples`.
        """
        if samples is None:
            require_exact(self.order, "follow random windows instead, with cycles(samples=1000)")
            return cycles.all_cycles(np.array(self.weights), self.bias)
        draws, cold = _Draws(samples=samples, rng=rng), self.replace({"beta": math.inf})
        require_memory(10.0 * draws.samples * self.order, f"samples = {samples}", "take fewer")
        starts = 2 * run_generator(draws.rng, 0).integers(2, size=(draws.samples, self.order)) - 1

        def follow(window: Bits, length: int) -> Bits:
            one, other = (cold.generate(length, seed, window) for seed in (0, 1))
            if (one != other).any():
                raise InputError(
                    "Some fields are 0, so there are no fixed cycles; change a weight."
                )
            return one

        return cycles.sampled_cycles(follow, starts.astype(np.int8))


def require_exact(order: int, remedy: str, limit: int = MOST_EXACT_ORDER) -> None:
    """Raise unless all windows of this order can be listed."""
    if order > limit:
        raise InputError(f"The order N = {order} is past the exact limit of {limit}; {remedy}.")


@lru_cache(maxsize=2)
def _stationary(generator: BitGenerator) -> Floats:
    require_exact(generator.order, SAMPLED_ALTERNATIVE)
    if math.isinf(generator.beta):
        raise InputError(
            "A noise-free generator has no single stationary distribution, since it stays on "
            "whichever cycle it reaches; use cycles, a finite beta or a finite training sample, or "
            f"{SAMPLED_ALTERNATIVE}."
        )
    chain = Windows(max(generator.order, 2), is_halved=not generator.bias)
    require_memory(100.0 * chain.size, f"The order N = {chain.order}", SAMPLED_ALTERNATIVE)
    p, q = np.empty((2, chain.size))
    windows.chances(generator.beta * chain.coefficients(generator.weights, generator.bias), p, q)
    up, twist = 2 * np.arange(chain.size, dtype=np.int32) % chain.size, np.int32(chain.moves[0])
    likely = np.where(p >= q, up, up ^ twist)
    try:
        probabilities = chain.to_public(markov.stationary(likely, likely ^ twist, np.minimum(p, q)))
    except markov.Untrusted as reason:
        raise InputError(
            f"The stationary distribution cannot be trusted at beta = {generator.beta:g}, because "
            f"{reason}; lower beta, or {SAMPLED_ALTERNATIVE}."
        ) from None
    probabilities = probabilities.reshape(-1, 1 << generator.order).sum(axis=0)
    probabilities.flags.writeable = False
    return probabilities
