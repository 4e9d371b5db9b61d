"""Where learning starts: given overlaps, or a student drawn at random."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from tutelage._committee.model.draws import factor_of, gaussian_rows
from tutelage._committee.model.inputs import Blocks
from tutelage._committee.model.setting import Setting
from tutelage._core.description import Description, InputErrors, description, kind_named
from tutelage._core.fields import Count, Positive, numbers
from tutelage._core.limits import require_memory
from tutelage._core.options import Timed
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.covariance import coefficients, correlation, triangular_factor
from tutelage._numerics.streams import run_generator

Matrix = Annotated[Any, numbers(2, "a number, or a matrix as a list of rows")]
_Parts = Annotated[Any, numbers((2, 3), "a number, a matrix, or a matrix for each eigenspace")]
# From a run's generator and place: its factor (see `draws.py`), output weights and biases.
type Draw = Callable[[np.random.Generator, int], tuple[Floats, Floats, Floats]]

Size = Annotated[Count, Field(le=10**15)]

_ROUNDING = 1e-12


def _matrix(name: str, value: Any, rows: int, columns: int) -> Floats:
    matrix = np.array(value)
    if matrix.ndim == 0:
        return matrix * np.eye(rows, columns)
    if matrix.shape[-2:] != (rows, columns):
        text = (
            f"is {matrix.shape[-2]} × {matrix.shape[-1]}, and the numbers of units need {rows} × "
        )
        raise InputErrors(
            [(name, f"{text}{columns}; a number stands for a multiple of the identity")]
        )
    return matrix


def _total(parts: Floats) -> Floats:
    return parts.sum(axis=0) if parts.ndim == 3 else parts


def gram_of(name: str, value: Any, units: int) -> Floats:
    """Q or T, once it is known to be the Gram matrix of some weights."""
    if isinstance(value, float) and value > 0:
        return value * np.eye(units)
    return _checked_gram(name, value, units).copy()


@lru_cache(maxsize=4)  # A sweep or a branch asks thousands of times.
def _checked_gram(name: str, value: Any, units: int) -> Floats:
    matrix = _total(_matrix(name, value, units, units))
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
    """Whether a matrix, or each of a stack, is the Gram matrix of some vectors."""
    if matrix[matrix.diagonal(0, -2, -1) <= 0].any():
        return False
    return bool(np.linalg.eigvalsh(correlation(matrix)).min() >= -_ROUNDING * matrix.shape[-1])


class Origin(NamedTuple):
    """The state from which a theory starts.

    Attributes:
        gram: The Gram matrix of the tracked vectors in each of the theory's blocks.
        mean_square: ⟨(s − t)²⟩, if an earlier result knew it. Near perfect learning it tells what
            the rounded overlaps do not.
        pattern: Matrices with the symmetry of `gram`, if rounding may have spoilt that.
    """

    gram: Floats
    v: Floats
    biases: Floats
    time: float = 0.0
    mean_square: float | None = None
    pattern: Floats | None = None

    @property
    def symmetry(self) -> Floats:
        """The matrices whose equal entries must stay equal."""
        return self.gram if self.pattern is None else self.pattern


class Start(Description):
    """A way to start. As plain data it is `Overlaps` if it has an R or the student's centres."""

    kinds: ClassVar[dict[str, Any]] = {}
    T: Any

    def __init_subclass__(cls, name: str) -> None:
        Start.kinds[name] = cls

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        values = dict(data)
        name = values.pop(
            "name", "overlaps" if values.keys() & {"R", "student_centres"} else "random"
        )
        return kind_named("name", name, cls.kinds)(**values)

    def teacher_overlaps(self, setting: Setting) -> Floats:
        """T as a matrix. A cluster's label has a 0."""
        return gram_of("T", self.T, setting.teacher.units) if setting.teacher else np.zeros((1, 1))

    def squared_norms(self, setting: Setting) -> Floats:
        """The students' Q_kk, or their means. Raises if the start does not fit the setting."""
        raise NotImplementedError

    def typical(self, setting: Setting) -> Origin:
        """The origin, or else one that stands for those of all runs."""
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

    def origin(self, setting: Setting) -> Origin | None:
        """The state that all runs start from, if there is one."""
        return None

    def origins(self, setting: Setting, size: int, runs: int, seed: int) -> list[Origin]:
        """The states from which `simulate` starts its runs."""
        if origin := self.origin(setting):
            return [origin]
        draw, nodes = self.drawer(setting, size), setting.inputs.nodes
        drawn = (draw(run_generator(seed, run), run) for run in range(runs))
        return [
            Origin(nodes.compress(Z @ Z.mT) if nodes else Z @ Z.mT, v, biases)
            for Z, v, biases in drawn
        ]

    def drawer(self, setting: Setting, size: int) -> Draw:
        """The function that gives each run its start."""
        raise NotImplementedError

    def explicit_weights(self, run: int) -> Floats | None:
        """A run's vectors, if they are known component by component."""
        return None


def _shared_out(
    setting: Setting, blocks: Blocks, Q: Floats, R: Floats, T: Floats, centres: Floats
) -> Floats:
    """The Gram matrices in each block. Q, R and T are totals, or else each block's part.

    The teacher, and the student's part along it, have the teacher's shares. All else favours no
    direction.
    """
    (axes, teachers, students), count = setting.rows, len(blocks.fractions)
    own, even = blocks.teacher_norms[:, None, None], blocks.fractions[:, None, None]
    eigenvalues = np.where(blocks.eigenvalues > 0, blocks.eigenvalues, np.inf)[:, None, None]
    gram = np.zeros((count, students.stop, students.stop))
    gram[:, teachers, teachers] = T / eigenvalues if T.ndim == 3 else own * T
    gram[:, students, teachers] = R / eigenvalues if R.ndim == 3 else own * R
    if Q.ndim == 3:
        gram[:, students, students] = Q / eigenvalues
    elif count == 1 or not R.any():
        gram[:, students, students] = even * (Q / blocks.mean)
    else:
        cross = gram[:, students, teachers]
        along = coefficients(cross, gram[:, teachers, teachers]) @ cross.mT
        rest = Q - np.tensordot(blocks.eigenvalues, along, 1)
        gram[:, students, students] = along + even * (rest / blocks.mean)
    gram[:, :, axes] = even * np.vstack([np.eye(axes.stop), centres])
    return np.tril(gram) + np.tril(gram, -1).mT


def _along_axes(name: str, value: Any, units: int, setting: Setting) -> Floats:
    if value and not (units and setting.counts[0]):
        lacking = "clusters" if units else "teacher"
        raise InputErrors([(name, f"is given, but the problem has no {lacking}; leave it out")])
    return _matrix(name, value, units, setting.counts[0])


def factor_shape(setting: Setting, size: int) -> tuple[Integers, int]:
    """The eigenspaces' dimensions, and a factor's columns."""
    dimensions, rows = setting.inputs.blocks.dimensions(size), sum(setting.counts)
    columns = min(rows, int(dimensions.max()))
    needed = 8.0 * len(dimensions) * rows * (4 * rows + 4 * columns)
    require_memory(needed, f"A start in {len(dimensions)} eigenspaces", "use fewer, or fewer units")
    return dimensions, columns


@description
class Overlaps(Start, name="overlaps"):
    """Every run starts with exactly these overlaps.

    Each is a matrix, or a number that stands for that multiple of the (rectangular) identity. For
    structured inputs, Q, R and T are the covariances of the fields within a cluster. With a leading
    axis they are each eigenspace's part of that.

    Args:
        Q: J_k·J_j/N, between student units.
        R: J_k·B_m/N, with a row for each student unit and a column for each teacher unit.
        T: B_m·B_n/N, between teacher units.
        student_centres, teacher_centres: Each unit's J/√N or B/√N along a `Mixture`'s axes.
    """

    _optional = "student_centres", "teacher_centres"
    Q: _Parts
    R: _Parts = 0.0
    T: _Parts = 1.0
    student_centres: Matrix = 0.0
    teacher_centres: Matrix = 0.0

    def _given(self, setting: Setting, blocks: Blocks) -> list[Floats]:
        """Q, R, T and the products with the axes."""
        _, M, K = setting.counts
        shapes = {"Q": (K, K), "R": (K, M), "T": (M, M)}
        parts = [_matrix(name, getattr(self, name), *shape) for name, shape in shapes.items()]
        for name, own in zip(shapes, parts, strict=True):
            if own.ndim == 3 and len(own) != len(blocks.fractions):
                text = f"has {len(own)} parts; give one for each of the {len(blocks.fractions)}"
                raise InputErrors([(name, f"{text} eigenspaces, or else the total")])
        teachers = _along_axes("teacher_centres", self.teacher_centres, M, setting)
        students = _along_axes("student_centres", self.student_centres, K, setting)
        return [*parts, np.vstack([teachers, students])]

    def _gram(self, setting: Setting, blocks: Blocks) -> Floats:
        return _shared_out(setting, blocks, *self._given(setting, blocks))

    def _pattern(self, setting: Setting) -> Floats:
        """The Gram matrices as they would be if all eigenspaces were alike."""
        given = self._given(setting, setting.inputs.blocks)
        count = max(len(own) if own.ndim == 3 else 1 for own in given)
        Q, R, T = (np.broadcast_to(own, (count, *own.shape[-2:])) for own in given[:3])
        return _shared_out(setting, Blocks(*np.ones((3, count))), Q, R, T, given[3])

    @property
    def _has_parts(self) -> bool:
        return any(isinstance(x, tuple) and np.ndim(x) == 3 for x in (self.Q, self.R, self.T))

    def squared_norms(self, setting: Setting) -> Floats:
        _, M, K = setting.counts
        if not M and np.any(self.R):
            raise InputErrors([("R", "is given, but the problem has no teacher; leave it out")])
        Q, T = gram_of("Q", self.Q, K), self.teacher_overlaps(setting)
        R = _total(_matrix("R", self.R, K, len(T)))
        is_plain = isinstance(self.Q, float) and isinstance(self.T, float)
        if not (
            (is_plain and np.vdot(R, R) < self.Q * self.T) or _is_gram(np.block([[Q, R], [R.T, T]]))
        ):
            bound = np.sqrt(np.outer(Q.diagonal(), T.diagonal()))
            worst = np.unravel_index(np.argmax(np.abs(R) - bound), R.shape)
            if abs(R[worst]) > bound[worst]:
                cause = f"has the entry {R[worst]:.12g}, beyond √(Q T) = {bound[worst]:.12g}"
            else:
                cause = "gives [[Q, R], [Rᵀ, T]] a negative eigenvalue"
            raise InputErrors(
                [("R", f"{cause}, so no weights have these overlaps; shrink R or raise Q")]
            )
        if self.student_centres or self.teacher_centres or self._has_parts:
            _require_possible(self._gram(setting, setting.inputs.blocks))
        return Q.diagonal()

    @property
    def has_runs(self) -> bool:
        return False

    def typical(self, setting: Setting) -> Origin:
        inputs, student = setting.inputs, setting.student
        if inputs.nodes and self._has_parts:
            gram = inputs.nodes.compress(self._gram(setting, inputs.blocks))
        else:
            gram = self._gram(setting, inputs.kept_blocks)
        pattern = self._pattern(setting) if len(gram) > 1 else None
        return Origin(gram, student.readout, student.offsets, pattern=pattern)

    origin = typical

    def drawer(self, setting: Setting, size: int) -> Draw:
        blocks, student, shape = setting.inputs.blocks, setting.student, factor_shape(setting, size)
        factor = factor_of(self._gram(setting, blocks), [*setting.counts], blocks, *shape)
        return lambda generator, place: (factor(generator), student.readout, student.offsets)


def _require_possible(gram: Floats) -> None:
    if not _is_gram(gram):
        text = "no weights have these overlaps, since a Gram matrix has a negative eigenvalue; "
        raise InputErrors([("", f"{text}shrink the centres' overlaps or R, or raise Q and T")])


@description
class RandomStart(Start, name="random"):
    """Each run draws a student with Gaussian weights, so R is of order 1/√N.

    Args:
        Q: The mean of Q_kk, which for isotropic inputs is the variance of each weight. On the
            sphere it decides the norm exactly. A matrix correlates the units.
        T: The teacher's overlaps, which every run has exactly.
        output_std: If given, the student's output weights are drawn too, with this standard
            deviation.
        teacher_centres: As in `Overlaps`.
    """

    _optional = ("teacher_centres",)
    Q: Matrix = 1.0
    T: Matrix = 1.0
    output_std: Positive | None = None
    teacher_centres: Matrix = 0.0

    @property
    def _mean(self) -> Overlaps:
        return Overlaps(self.Q, 0.0, self.T, teacher_centres=self.teacher_centres)

    def squared_norms(self, setting: Setting) -> Floats:
        if self.output_std and setting.student.output_weights is not None:
            raise InputErrors(
                [("output_std", "would replace student.output_weights; give only one")]
            )
        return self._mean.squared_norms(setting)

    def typical(self, setting: Setting) -> Origin:
        return self._mean.typical(setting)

    def drawer(self, setting: Setting, size: int) -> Draw:
        (A, M, K), blocks, student = setting.counts, setting.inputs.blocks, setting.student
        shape, variances = factor_shape(setting, size), gram_of("Q", self.Q, K) / blocks.mean
        gram = self._mean._gram(setting, blocks)[:, : A + M, : A + M]
        fixed = factor_of(gram, [A, M], blocks, *shape)
        mixing = triangular_factor(variances) / size**0.5

        def draw(generator: np.random.Generator, place: int) -> tuple[Floats, Floats, Floats]:
            first, rows = fixed(generator), mixing @ gaussian_rows(generator, A + M, K, *shape)
            if setting.spherical:
                rows *= np.sqrt(variances.diagonal() / (rows**2).sum(axis=(0, 2)))[:, None]
            v = generator.normal(0, self.output_std, K) if self.output_std else student.readout
            return np.concatenate([first, rows], axis=1), v, student.offsets

        return draw
