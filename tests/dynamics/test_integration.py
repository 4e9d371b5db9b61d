"""The integrator that both families share."""

import gc
import math
import tracemalloc

import numpy as np
import pytest

from tutelage._dynamics.integration import Equation, Obstacle, follow


def equation(velocity, tolerance=1e-11, scale=lambda y: abs(y) + 1e-200):
    return Equation(lambda time, y: velocity(y), scale, lambda y: tolerance)


def test_a_decay_over_eighty_decades_keeps_its_relative_accuracy():
    path = follow(equation(lambda y: -y), 0.0, np.ones(1), np.array([0.0, 1e-200, 200.0]))
    assert np.ravel(list(path)) == pytest.approx([1, 1, math.exp(-200)], rel=1e-6, abs=0)


def test_a_singularity_is_an_obstacle_at_its_time():
    singular = equation(lambda y: -0.5 / y, 1e-10, np.ones_like)
    path = follow(singular, 0.0, np.ones(1), np.array([0.75, 2.0]))
    assert next(path) == pytest.approx([0.5])
    with pytest.raises(Obstacle) as caught:
        next(path)
    assert caught.value.time == pytest.approx(1, abs=1e-3)


def test_interleaved_paths_do_not_share_their_work_arrays():
    times = np.linspace(0, 5, 11)
    paths = [follow(equation(lambda y, k=k: -k * y), 0.0, np.ones(1), times) for k in (1, 2)]
    states = np.array(list(zip(*paths, strict=True)))[:, :, 0]
    assert states == pytest.approx(np.exp(-np.outer(times, [1, 2])), rel=1e-7)


def test_memory_stays_level_over_many_restarts():
    def retained(paths):
        for _ in range(paths):  # Each restarts a dozen times, with work arrays of 0.3 MB.
            list(follow(equation(lambda y: -y), 0.0, np.ones(200), np.array([40.0])))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, later = retained(1), retained(3)
    finally:
        tracemalloc.stop()
    assert later - first < 200_000
