"""What the driver asks of an engine."""

from abc import ABC, abstractmethod

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.sources import Source
from tutelage._committee.simulation.training import Log, Training
from tutelage._numerics.arrays import Floats, Integers, Words


class Engine(ABC):
    """One thread's way to take runs through their examples.

    Attributes:
        lanes: The most runs that it takes at once.
        changing: The arrays that hold where they are.
    """

    lanes = 1
    changing: tuple[np.ndarray, ...]

    @abstractmethod
    def __init__(self, problem: Problem, size: int, source: Source, training: Training) -> None: ...

    @staticmethod
    @abstractmethod
    def method(problem: Problem, size: int, source: Source) -> str:
        """What results call it."""

    @staticmethod
    @abstractmethod
    def memory(problem: Problem, size: int, source: Source) -> float:
        """The bytes that one thread needs."""

    @abstractmethod
    def place(self, lane: int, factor: Floats, generator: np.random.Generator) -> None:
        """Start a run from a factor of its overlaps, as in `draws.py`."""

    @abstractmethod
    def advance(self, streams: Words, log: Log, budget: int) -> int:
        """Do about `budget` episodes and records, or fewer if the runs end or one fails."""

    def take_up(self, weights: Floats) -> None:
        """Start a run from all of its vectors, component by component."""
        raise NotImplementedError

    def weights(self, log: Log) -> Floats:
        """Those vectors at the last mark of a log that has just been filled."""
        raise NotImplementedError


def in_random_directions(
    factor: Floats, dimensions: Integers, generator: np.random.Generator
) -> Floats:
    """Vectors/√N with the factor's overlaps. Along the axes they would have no Gaussian fields."""
    vectors = np.empty((factor.shape[1], dimensions.sum()))
    starts = np.cumsum(dimensions) - dimensions
    for size in np.unique(dimensions).tolist():
        blocks, columns = np.flatnonzero(dimensions == size), min(size, factor.shape[2])
        # einsum, because the rounding of BLAS depends on its own number of threads.
        frames = generator.standard_normal((len(blocks), columns, size))
        for _ in range(2):  # The second round of orthonormalisation removes the first's rounding.
            lower = np.linalg.cholesky(np.einsum("ain,ajn->aij", frames, frames))
            frames = np.einsum("aij,ajn->ain", np.linalg.inv(lower), frames)
        own = np.einsum("aij,ajn->ian", factor[blocks, :, :columns], frames)
        vectors[:, starts[blocks, None] + np.arange(size)] = own
    return vectors
