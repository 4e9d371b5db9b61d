"""AR-Hebb's averages for committees, from moments over a single example.

With h = (t − s)/2, both feedbacks are e = (Σ_l u_l/L)^p: the average error has u = |h| and p = 1,
the hidden instance u = h and p = 2. The examples of an episode are independent, so the binomial
theorem leaves only moments of one example's u, and the cost does not depend on L.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.averages.general.method import drift_of, sampled_method
from tutelage._committee.averages.hard_error import pattern_fields
from tutelage._committee.averages.method import RULE, Averager, Averages, Method
from tutelage._committee.averages.products import Geometry, products
from tutelage._committee.averages.quadrants import Quadrants, has_quadrants
from tutelage._committee.averages.sampling import Sampler, symmetries
from tutelage._committee.model.fields import Fields
from tutelage._committee.problem import Problem
from tutelage._committee.rules.built_in.ar_hebb import ARHebb
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled
from tutelage._numerics.lines import Lines
from tutelage._numerics.orthants import (
    MOST_SIGNS,
    distinct_directions,
    pattern_probabilities,
    pattern_pulls,
)
from tutelage._numerics.sign_moments import plan, sign_moments

_MOST_ERF_UNITS = 12


class Moments(NamedTuple):
    """Averages over one example with the activities g, each for the powers i = 0, 1, ... of u.

    Attributes:
        plain: ⟨uⁱ⟩, up to 2p.
        pairs: ⟨uⁱ g gᵀ⟩, up to 2p.
        drifts: The drift of the step uⁱ g, up to p.
    """

    plain: Floats
    pairs: Floats
    drifts: Floats


type _MomentsOf = Callable[[Fields, Floats], Moments]  # at given parameters


def _averages(rule: ARHebb, parameters: Floats, moments: Moments) -> Averages:
    p, (L, a1, a2) = rule.power, parameters[RULE:].tolist()
    # Moments of the sum over the other L − 1 examples, by the recursion for a power of a series.
    own, rest = moments.plain.tolist(), [1.0]
    for n in range(1, 2 * p + 1):
        terms = (math.comb(n, i) * (L * i - n) / n * own[i] * rest[n - i] for i in range(1, n + 1))
        rest.append(sum(terms))

    def given_own(n: int) -> Floats:
        """The coefficients of uⁱ in the mean of (Σ u/L)ⁿ over the other examples."""
        terms = [math.comb(n, i) * rest[n - i] / L**n for i in range(n + 1)]
        return np.array(terms + [0.0] * (2 * p - n))

    rate, unlearning = a1 * given_own(0), a2 * given_own(p)
    square = a1 * (rate - 2 * unlearning) + a2**2 * given_own(2 * p)
    drift = moments.drifts.T @ (rate - unlearning)[: p + 1]
    return Averages(drift.T.copy(), moments.pairs.T @ square, np.zeros(moments.pairs.shape[1]))


def _terms(rule: ARHebb, outputs: Floats, labels: Floats) -> Floats:
    """u for each example."""
    half = (labels - outputs) / 2
    return half if rule.power == 2 else np.abs(half)


def _sign_moments(problem: Problem, rule: ARHebb) -> _MomentsOf:
    """A sum over all patterns of the units' signs."""
    space, batches, p = problem.space, Batches(problem), rule.power
    K, M = problem.student.units, problem.labeller.units
    is_polynomial = p == 2 and not (problem.labeller.is_hard or problem.student.is_hard)
    degrees = (6, 3) if is_polynomial else (MOST_SIGNS, MOST_SIGNS)
    tables: dict[bytes, tuple[Floats, Floats]] = {}

    def moments(fields: Fields, parameters: Floats) -> Moments:
        weights = space.weights(fields)
        units, mapping, sources = distinct_directions(weights)
        if (key := mapping.tobytes() + fields.v.tobytes()) not in tables:
            tables.clear()
            examples = batches.observe(pattern_fields(mapping), fields.v)
            powers = (
                _terms(rule, examples.outputs, examples.labels) ** np.arange(2 * p + 1)[:, None]
            )
            tables[key] = powers, powers[:, None] * examples.responses[:, :K].T
        powers, steps = tables[key]
        chances = pattern_probabilities(units[None], degrees[0])[0]
        gains = np.zeros((p + 1, K, M + K))
        gains[..., sources] = steps[: p + 1] @ pattern_pulls(units, degrees[1]).T
        gains[..., sources] /= (units * weights[sources]).sum(axis=1)
        return Moments(powers @ chances, steps @ (steps[0] * chances).T, gains @ fields.basis())

    return moments


def _quadrant_moments(problem: Problem, rule: ARHebb) -> _MomentsOf:
    """For one sign unit with means."""
    batches, powers = Batches(problem), np.arange(2 * rule.power + 1)[:, None]

    def moments(fields: Fields, parameters: Floats) -> Moments:
        quadrants = Quadrants(problem, fields, parameters)
        _, responses, outputs, labels = batches.observe(quadrants.corners(1.0), fields.v)
        terms = _terms(rule, outputs, labels) ** powers
        plain, steps = terms @ quadrants.chances, terms[: rule.power + 1] * responses[:, 0]
        return Moments(plain, plain[:, None, None], quadrants.drift(steps, 0 * steps)[:, None])

    return moments


def _erf_moments(problem: Problem) -> _MomentsOf:
    """The hidden instance is a polynomial in error functions, and odd powers of h average to 0."""
    space, K, M = problem.space, problem.student.units, problem.labeller.units
    erf = problem.student.g
    work, students = plan(M + K, 6, repeats=True), range(M, M + K)
    both = np.array(list(itertools.product(students, students)))
    expansions = {}  # of h^i: its terms' factors, their multiplicities, and their places
    for i in (0, 2, 4):
        terms = list(itertools.combinations_with_replacement(range(M + K), i))
        ways = [
            math.factorial(i) / math.prod(map(math.factorial, Counter(t).values())) for t in terms
        ]
        factors = np.array(terms, np.int64).reshape(len(terms), i)
        with_pair = np.concatenate(
            [np.tile(factors, (K * K, 1, 1)), both[:, None].repeat(len(terms), 1)], 2
        )
        expansions[i] = factors, np.array(ways), work.places(factors), work.places(with_pair)

    def moments(fields: Fields, parameters: Floats) -> Moments:
        weights = space.weights(fields)
        c = np.concatenate([problem.labeller.readout, -fields.v]) / 2
        norms = np.linalg.norm(weights, axis=1)
        widths = np.hypot(1, norms)
        scaled = weights / widths[:, None]
        means = sign_moments(scaled @ scaled.T, work, widths**-2)
        plain, pairs = np.zeros(5), np.zeros((5, K, K))
        for i, (factors, ways, alone, with_pair) in expansions.items():
            coefficients = ways * c[factors].prod(axis=1)
            plain[i] = means[alone] @ coefficients
            pairs[i].flat = means[with_pair] @ coefficients

        # Stein's lemma. The slope g′(z_j) is a Gaussian factor, which shrinks direction j.
        units = weights / np.where(norms, norms, np.inf)[:, None]
        along = (units @ weights.T)[:, :, None] * units[:, None]
        across = (weights - along) * (1 - np.eye(M + K))[:, :, None]
        given = 1 + products(
            erf, erf, M, Geometry.of_vectors(across + along / widths[:, None, None])
        )
        with_h, slopes = given @ c, np.sqrt(2 / np.pi) / widths
        gains = np.zeros((3, K, M + K))
        gains[0, :, M:] = np.diag(slopes[M:])
        gains[2] = 2 * with_h[:, M:].T * c * slopes + gains[0] * (with_h @ c)
        return Moments(plain, pairs, gains @ fields.basis())

    return moments


def ar_hebb_method(problem: Problem, effort: int) -> Method:
    """Exact averages where the moments have them, and else moments from weighted examples."""
    teacher, student, rule = problem.labeller, problem.student, problem.rule
    assert isinstance(rule, ARHebb)
    size, is_clean = teacher.units + student.units, not (teacher.noise or teacher.flip)
    kind = student.activation if is_clean and student.activation == teacher.activation else None
    is_soft = not (teacher.is_hard or student.is_hard)
    kind = None if problem.has_means else kind
    if has_quadrants(problem):
        moments = _quadrant_moments(problem, rule)
    elif kind == "sign" and size <= MOST_SIGNS:
        moments = _sign_moments(problem, rule)
    elif kind == "erf" and rule.power == 2 and is_soft and size <= _MOST_ERF_UNITS:
        moments = _erf_moments(problem)
    else:
        return _sampled_method(problem, rule, effort)

    def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
        return _averages(rule, parameters, moments(fields, parameters))

    return Method("exact", averages, tolerance=1e-10, finest_angle=1e-5)


@compiled
def _weigh(u: Floats, responses: Floats, weights: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """`Moments.plain` and `pairs` of weighted examples. Leaves the weighted uⁱ g_k in `steps`."""
    K = responses.shape[1] // 2
    p = steps.shape[1] // K - 1
    plain, pairs = np.zeros(2 * p + 1), np.zeros((2 * p + 1, K, K))
    for row in range(len(u)):
        weight = weights[row]
        for i in range(2 * p + 1):
            plain[i] += weight
            for k in range(K):
                if i <= p:
                    steps[row, i * K + k] = weight * responses[row, k]
                for j in range(K):
                    pairs[i, k, j] += weight * responses[row, k] * responses[row, j]
            weight *= u[row]
    return plain, pairs


def _sampled_method(problem: Problem, rule: ARHebb, effort: int) -> Method:
    space, K = problem.space, problem.student.units
    sampler = Sampler(problem, symmetries(problem), levels=[0.0])

    def averager(lines: Lines, scrambling: int) -> Averager:
        def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
            sampler.use_parameters(parameters)
            weights = space.weights(fields)
            sample = sampler.sample(lines, weights, fields.v, fields.means)
            _, responses, outputs, labels = sample.examples
            steps = sampler.workspace("steps", len(labels), (rule.power + 1) * K)
            plain, pairs = _weigh(
                _terms(rule, outputs, labels), responses, sample.points.weights, steps
            )
            drifts = drift_of(steps, sample, space, weights).reshape(rule.power + 1, K, -1)
            return _averages(rule, parameters, Moments(plain, pairs, drifts))

        return averages

    return sampled_method("general", sampler, 0, effort, averager)
