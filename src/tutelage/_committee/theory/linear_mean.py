"""The exact mean over runs at a finite N, for linear units under SGD.

Only w = Σ v_k J_k learns, towards t = Σ u_m B_m. In eigenspace a, a batch of b examples moves its
mean by the share ν = b η |v|² λ_a/N of the gap. The mean of e_a = |w − t|²/N there is that gap's
square plus a variance, which the batch turns into

    (1 − γ/N − ν)² variance + (ν²/b) (e_a + n_a (Σ λ e + σ²)/λ_a)

This is linear, so repeated squaring takes it over any number of batches.
"""

from typing import Any

import numpy as np

from tutelage._committee.dataset import from_gram
from tutelage._committee.model.layout import Layout
from tutelage._committee.model.starts import Origin
from tutelage._committee.problem import Problem
from tutelage._committee.rules.built_in.sgd import SGD
from tutelage._committee.theory.field import LARGEST_OVERLAP
from tutelage._committee.theory.finite_size import coarser, drawn_origins
from tutelage._dynamics.integration import Divergence, Obstacle
from tutelage._numerics.arrays import Floats

MOST_EXACT_MODES = 256  # The cost grows like their cube.
_PARTS = 6
_LOOKS = 400  # for the first batch after which the error is below a level


def has_linear_mean(problem: Problem) -> bool:
    """Whether the recursion applies. Within a batch, decay would change the weights."""
    rule, networks = problem.rule, (problem.labeller, problem.student)
    if not isinstance(rule, SGD) or rule.output_rate or rule.schedules():
        return False
    is_linear = all(net.activation == "linear" and not net.is_hard for net in networks)
    is_frozen = not (rule.weight_decay and rule.episode_length > 1)
    return is_linear and is_frozen and not (problem.has_means or problem.spherical)


def with_all_modes(problem: Problem) -> Problem:
    """The problem without nodes, if it has few enough eigenspaces and its start has them all."""
    inputs = problem.setting.inputs
    count, earlier = len(inputs.blocks.fractions), getattr(problem.start, "eigenvalues", None)
    if not inputs.nodes or count > MOST_EXACT_MODES or (earlier and len(earlier) < count):
        return problem
    return problem.replace({"inputs": inputs.without_nodes()})


def _powers(shrinkage: Floats, counts: Floats) -> Floats:
    """(1 − shrinkage)^count, with all the digits of a small shrinkage."""
    logs = np.log1p(np.maximum(np.where(shrinkage < 1, -shrinkage, shrinkage - 2), -1 + 1e-16))
    return np.where((shrinkage > 1) & (counts % 2 == 1), -1, 1) * np.exp(counts * logs)


def _iterated(shrinkage: Floats, rest: Floats, start: Floats, counts: Floats) -> Floats:
    """x ← (1 − shrinkage) x + rest x, so many times for each row. Nothing in it cancels."""
    rows, length = np.tile(start, (len(counts), 1)), 1.0
    while length <= counts.max(initial=0):
        diagonal, is_due = _powers(shrinkage, np.array(length)), counts // length % 2 == 1
        rows[is_due] = diagonal * rows[is_due] + rows[is_due] @ rest.T
        rest, length = rest @ rest + (diagonal[:, None] + diagonal) * rest, 2 * length
    return rows


def _variables(
    problem: Problem, layout: Layout, origin: Origin, size: int, batches: Floats
) -> dict[str, Floats]:
    """Those of a result, after these numbers of batches."""
    (eigenvalues, fractions, _), B, v, T = layout.blocks, layout.B, origin.v, layout.T
    rule, u, length = problem.rule.numbers(0), problem.labeller.readout, v @ v
    U, P, *_ = layout.views(layout.from_gram(origin.gram, v, origin.biases))
    gain, decay = rule["learning_rate"] * length / size, problem.rule.weight_decay / size
    pull = rule["episode_length"] * gain * eigenvalues
    shrinkage = pull + decay
    # The mean gap is (1 − shrinkage)^n times the first of these, plus the second.
    lasting = -u * (decay / np.where(shrinkage, shrinkage, 1))[:, None]
    fading = v @ U - u - lasting
    pairs = (fading, fading), (fading, 2 * lasting), (lasting, lasting)
    square, cross, constant = (np.einsum("am,amn,an->a", x, T, y) for x, y in pairs)
    square += v @ P @ v

    # The state: the variances, the squared first part, the cross terms if they exist, and 1.
    parts = [square, *[cross] * bool(decay)]
    twice = shrinkage * (2 - shrinkage)
    gaps = np.hstack([*[np.eye(B)] * (1 + len(parts)), constant[:, None]])
    noise = eigenvalues @ gaps + problem.labeller.noise**2 * (
        np.arange(gaps.shape[1]) == gaps.shape[1] - 1
    )
    rest = np.zeros((gaps.shape[1],) * 2)
    rest[:B] = (gain * pull)[:, None] * (
        eigenvalues[:, None] * gaps + size * np.outer(fractions, noise)
    )
    shrinkages = np.concatenate([twice, twice, *[shrinkage] * bool(decay), [0]])
    states = _iterated(shrinkages, rest, np.concatenate([np.zeros(B), *parts, [1]]), batches)

    kept = _powers(np.array(decay), batches)[:, None, None, None]
    along = np.outer(v, v) / (length or 1)
    faded = _powers(shrinkage, batches[:, None])[:, :, None, None]
    mixing = kept * (np.eye(len(v)) - along) + faded * along
    U = mixing @ U + (1 - faded) * v[:, None] * (u + lasting)[:, None] / (length or 1)
    P = mixing @ P @ mixing + states[:, :B, None, None] * along / (length or 1)
    gram, v = layout.bordered(U @ T, U @ T @ U.mT + P), np.tile(v, (len(batches), 1))
    errors = problem.error_scale * np.maximum(states @ (eigenvalues @ gaps), 0)
    return {"error": errors, **from_gram(problem, eigenvalues, gram, v, origin.biases)}


class LinearMeans:
    """What `Curves` has, for the mean over the runs of one size."""

    def __init__(
        self, problem: Problem, origin: Origin, size: int, times: Floats, level: float | None
    ) -> None:
        # If runs draw their start, its mean is known only as well as its parts agree.
        if parts := drawn_origins(problem, origin, size, _PARTS):
            origin = origin._replace(gram=np.mean([own.gram for own in parts], axis=0))
        self.problem, self.size, self.starts = problem, size, [(problem.layout(origin), origin)]
        self.starts += [
            coarser(problem, own) for own in parts or [origin] * bool(problem.setting.inputs.nodes)
        ]
        L = problem.rule.episode_length
        (seen, due) = (np.floor(own * size * (1 + 1e-15)) for own in (origin.time, times))
        batches = np.maximum((due - seen) // L, 0)
        self.obstacle: Obstacle | None = None
        last = self._first_below(level, batches[-1]) if level and len(times) else np.inf
        versions = [self._after(np.minimum(batches, last), start) for start in self.starts]
        count = int(np.logical_and.accumulate(versions[0]["error"] < LARGEST_OVERLAP).sum())
        if count < len(times):
            self.obstacle = Divergence()
            self.obstacle.time = times[count]
        self.times, is_blank = times[:count], (times < origin.time) | (batches > last)
        self.stop: dict[str, Any] = {
            "stopped_at": (seen + last * L) / size if last < np.inf else np.float64(np.nan)
        }
        self.stop |= {
            f"final_{name}": own[count - 1].copy() for name, own in versions[0].items() if len(own)
        }
        for array in (array for version in versions for array in version.values()):
            array[is_blank] = np.nan
        self.versions = [{name: own[:count] for name, own in one.items()} for one in versions]

    def _after(self, batches: Floats, start: tuple[Layout, Origin]) -> dict[str, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            return _variables(self.problem, *start, self.size, batches)

    def _first_below(self, level: float, most: float) -> float:
        looks = np.unique(np.rint(np.geomspace(1, most + 1, _LOOKS)) - 1)
        while (is_below := self._after(looks, self.starts[0])["error"] < level).any():
            place = int(is_below.argmax())
            before, after = looks[max(place - 1, 0)], looks[place]
            if after - before <= max(1, 1e-12 * after):
                return after
            looks = np.unique(np.rint(np.linspace(before, after, _LOOKS)))
        return np.inf
