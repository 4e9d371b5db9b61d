"""Online learning as one would write it in JAX: a scan over examples, in float32."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import erf

EXAMPLES = 16384


def rosenblatt(x: Array, y: Array) -> Array:
    return jnp.sign(y) * (x * y <= 0)


def erf_sgd(x: Array, y: Array) -> Array:
    difference = erf(y / 2**0.5).sum() - erf(x / 2**0.5).sum()
    return 0.5 * difference * (2 / jnp.pi) ** 0.5 * jnp.exp(-x * x / 2)


def draw(key: Array, count: int, size: int, inputs: str) -> Array:
    if inputs == "gaussian":
        return jax.random.normal(key, (count, size))
    words = jax.random.bits(key, (count, -(-size // 32), 1), jnp.uint32)
    bits = (words >> jnp.arange(32, dtype=jnp.uint32)) & 1
    return 1 - 2 * bits.reshape(count, -1)[:, :size].astype(jnp.float32)


def job(units: int, inputs: str, size: int, runs: int, block: int) -> Callable[[], object]:
    """A compiled job of EXAMPLES examples in all, whose inputs are drawn `block` at a time."""
    rule, scale = rosenblatt if units == 1 else erf_sgd, size**-0.5
    student_key, teacher_key, key = jax.random.split(jax.random.key(0), 3)
    start = jax.random.normal(student_key, (units, size))
    teacher = jax.random.normal(teacher_key, (units, size))

    def learn_example(student: Array, xi: Array) -> tuple[Array, None]:
        step = rule(student @ xi * scale, teacher @ xi * scale)
        return student + jnp.outer(step * scale, xi), None

    def learn_block(student: Array, key: Array) -> tuple[Array, None]:
        return jax.lax.scan(learn_example, student, draw(key, block, size, inputs))

    def run(key: Array) -> Array:
        return jax.lax.scan(learn_block, start, jax.random.split(key, EXAMPLES // runs // block))[0]

    keys = key if runs == 1 else jax.random.split(key, runs)
    compiled = jax.jit(run if runs == 1 else jax.vmap(run)).lower(keys).compile()
    return lambda: compiled(keys).block_until_ready()


def variants(units: int, inputs: str, size: int) -> list[Callable[[], object]]:
    """One long run, and 32 runs side by side. Which is faster depends on the case."""
    return [job(units, inputs, size, runs=1, block=64), job(units, inputs, size, runs=32, block=4)]
