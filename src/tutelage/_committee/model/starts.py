"""Where learning starts: given overlaps, or a student drawn at random."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from tutelage._committee.model.network import Committee
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.fields import Count, Positive, choose, numbers
from tutelage._core.options import Timed
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import correlation, triangular_factor
from tutelage._numerics.streams import run_generator

Matrix = Annotated[Any, numbers(2, "a number, or a matrix as a list of rows")]
# From a run's generator and place: the triangular factor of [B; J], and the output weights.
Draw = Callable[[np.random.Generator, int], tuple[Floats, Floats]]

Size = Annotated[Count, Field(le=10**15)]

_ROUNDING = 1e-12


def require_size(student: Committee, teacher: Committee, size: int) -> None:
    """Raise unless all units can be linearly independent."""
    if size < (units := student.units + teacher.units):
        text = f"= {size} is below the {units} units of student and teacher together (N < K + M)"
        raise InputErrors([("size", f"{text}; raise it to at least {units}")])


def _matrix(name: str, value: Any, rows: int, columns: int) -> Floats:
    matrix = np.array(value)
    if matrix.ndim == 0:
        return matrix * np.eye(rows, columns)
    if matrix.shape != (rows, columns):
        text = f"is {matrix.shape[0]} × {matrix.shape[1]}, and the numbers of units need {rows} × "
        raise InputErrors(
            [(name, f"{text}{columns}; a number stands for a multiple of the identity")]
        )
    return matrix


def _gram(name: str, value: Any, units: int) -> Floats:
    """Q or T, once it is known to be the Gram matrix of some weights."""
    if isinstance(value, float) and value > 0:
        return value * np.eye(units)
    return _checked_gram(name, value, units).copy()


@lru_cache(maxsize=4)  # A sweep or a branch asks thousands of times.
def _checked_gram(name: str, value: Any, units: int) -> Floats:
    matrix = _matrix(name, value, units, units)
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise InputErrors([(name, "is not symmetric; make it equal to its transpose")])
    if (smallest := matrix.diagonal().min()) < 0 or (name == "T" and smallest == 0):
        raise InputErrors(
            [(name, f"has the squared norm {smallest:g}; make its diagonal positive")]
        )
    if not _is_gram(matrix):
        text = "has a negative eigenvalue, so no weights have it; shrink its off-diagonal entries"
        raise InputErrors([(name, text)])
    return (matrix + matrix.T) / 2


def _is_gram(matrix: Floats) -> bool:
    if matrix[matrix.diagonal() == 0].any():
        return False
    return bool(np.linalg.eigvalsh(correlation(matrix))[0] >= -_ROUNDING * len(matrix))


class Origin(NamedTuple):
    """The state from which a theory starts.

    Attributes:
        mean_square: ⟨(s − t)²⟩, if an earlier result knew it. Near perfect learning it tells what
            the rounded overlaps do not.
    """

    Q: Floats
    R: Floats
    v: Floats
    time: float = 0.0
    mean_square: float | None = None


class Start(Description):
    """A way to start. As plain data it is `Overlaps` if it has an R, unless a name says which."""

    kinds: ClassVar[dict[str, Any]] = {}
    T: Any

    def __init_subclass__(cls, name: str) -> None:
        Start.kinds[name] = cls

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        values = dict(data)
        name = values.pop("name", "overlaps" if "R" in values else "random")
        try:
            kind = cls.kinds[choose(name, cls.kinds)]
        except ValueError as error:
            raise InputErrors([("name", f"= {name!r} {error}")]) from None
        return kind(**values)

    def teacher_overlaps(self, teacher: Committee) -> Floats:
        """T as a matrix."""
        return _gram("T", self.T, teacher.units)

    def squared_norms(self, student: Committee, teacher: Committee) -> Floats:
        """The students' Q_kk, or their means. Raises if the start does not fit the networks."""
        raise NotImplementedError

    @property
    def has_runs(self) -> bool:
        """Whether each run has a start of its own."""
        return True

    @property
    def first_time(self) -> float:
        """The time at which the first run starts."""
        return 0.0

    def recorded_times(self, options: Timed) -> Floats:
        """The times of a job that starts here."""
        return options.recorded_times()

    def inherited(self) -> dict[str, int]:
        """The arguments of a job that the start has fixed."""
        return {}

    def run_numbers(self, runs: int) -> np.ndarray:
        """The labels of the runs."""
        return np.arange(runs)

    def clocks(self, runs: int, size: int) -> tuple[Floats, Floats]:
        """Each run's first time, and the examples that it has seen by then."""
        return np.zeros(runs), np.zeros(runs)

    def origin(self, student: Committee, teacher: Committee) -> Origin | None:
        """The state that all runs start from, if there is one."""
        return None

    def origins(
        self,
        student: Committee,
        teacher: Committee,
        spherical: bool,
        size: int,
        runs: int,
        seed: int,
    ) -> list[Origin]:
        """The states from which `simulate` starts its runs."""
        if origin := self.origin(student, teacher):
            return [origin]
        draw, M = self.drawer(student, teacher, spherical, size), teacher.units
        drawn = (draw(run_generator(seed, run), run) for run in range(runs))
        return [Origin(A[M:] @ A[M:].T, A[M:] @ A[:M].T, v) for A, v in drawn]

    def drawer(self, student: Committee, teacher: Committee, spherical: bool, size: int) -> Draw:
        """The function that gives each run its start."""
        raise NotImplementedError


@description
class Overlaps(Start, name="overlaps"):
    """Every run starts with exactly these overlaps.

    Each is a matrix, or a number that stands for that multiple of the (rectangular) identity.

    Args:
        Q: J_k·J_j/N, between student units.
        R: J_k·B_m/N, with a row for each student unit and a column for each teacher unit.
        T: B_m·B_n/N, between teacher units.
    """

    Q: Matrix
    R: Matrix
    T: Matrix = 1.0

    def matrices(self, student: Committee, teacher: Committee) -> tuple[Floats, Floats, Floats]:
        """Q, R and T at the networks' sizes."""
        R = _matrix("R", self.R, student.units, teacher.units)
        return _gram("Q", self.Q, student.units), R, self.teacher_overlaps(teacher)

    def squared_norms(self, student: Committee, teacher: Committee) -> Floats:
        Q, R, T = self.matrices(student, teacher)
        is_plain = isinstance(self.Q, float) and isinstance(self.T, float)
        if (is_plain and np.vdot(R, R) < self.Q * self.T) or _is_gram(np.block([[Q, R], [R.T, T]])):
            return Q.diagonal()
        bound = np.sqrt(np.outer(Q.diagonal(), T.diagonal()))
        worst = np.unravel_index(np.argmax(np.abs(R) - bound), R.shape)
        if abs(R[worst]) > bound[worst]:
            cause = f"has the entry {R[worst]:.12g}, beyond √(Q T) = {bound[worst]:.12g}"
        else:
            cause = "gives [[Q, R], [Rᵀ, T]] a negative eigenvalue"
        raise InputErrors(
            [("R", f"{cause}, so no weights have these overlaps; shrink R or raise Q")]
        )

    @property
    def has_runs(self) -> bool:
        return False

    def origin(self, student: Committee, teacher: Committee) -> Origin:
        return Origin(*self.matrices(student, teacher)[:2], student.readout)

    def drawer(self, student: Committee, teacher: Committee, spherical: bool, size: int) -> Draw:
        Q, R, T = self.matrices(student, teacher)
        start = triangular_factor(np.block([[T, R.T], [R, Q]])), student.readout
        return lambda generator, place: start


@description
class RandomStart(Start, name="random"):
    """Each run draws a student with Gaussian weights, so R is of order 1/√N.

    Args:
        Q: The variance of each weight, which is the mean of Q_kk, or on the sphere
            exactly Q_kk. A matrix correlates the units.
        T: The teacher's overlaps, which every run has exactly.
        output_std: If given, the student's output weights are drawn too, with this standard
            deviation.
    """

    Q: Matrix = 1.0
    T: Matrix = 1.0
    output_std: Positive | None = None

    def squared_norms(self, student: Committee, teacher: Committee) -> Floats:
        self.teacher_overlaps(teacher)
        if self.output_std and student.output_weights is not None:
            raise InputErrors(
                [("output_std", "would replace student.output_weights; give only one")]
            )
        return _gram("Q", self.Q, student.units).diagonal()

    def drawer(self, student: Committee, teacher: Committee, spherical: bool, size: int) -> Draw:
        norms = np.sqrt(self.squared_norms(student, teacher))
        K, M = student.units, teacher.units
        template = np.zeros((M + K, M + K))
        template[:M, :M] = triangular_factor(self.teacher_overlaps(teacher))
        mixing = triangular_factor(_gram("Q", self.Q, K)) / np.sqrt(size)
        lower, degrees, readout = np.tri(K, M + K, M - 1), size - M - np.arange(K), student.readout

        def draw(generator: np.random.Generator, place: int) -> tuple[Floats, Floats]:
            # Bartlett's decomposition: Gaussian vectors, in the basis that they and B span.
            coordinates = generator.standard_normal((K, M + K)) * lower
            coordinates[:, M:] += np.diag(np.sqrt(generator.chisquare(degrees)))
            factor = template.copy()
            factor[M:] = mixing @ coordinates
            if spherical:
                factor[M:] *= (norms / np.linalg.norm(factor[M:], axis=1))[:, None]
            return factor, generator.normal(0, self.output_std, K) if self.output_std else readout

        return draw
