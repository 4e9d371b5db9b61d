"""The distribution of the inputs: ξ = m_c/√N + Σ^½ z, for a cluster c and unit Gaussians z."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, PlainValidator

from tutelage._core.description import Description, InputErrors, description, kind_named
from tutelage._core.errors import InputError
from tutelage._core.fields import LARGEST, Count, NonNegative, Real, numbers
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.nodes import Nodes

MOST_MODES, MOST_CLUSTERS, MOST_AXES = 10**7, 256, 64
FEW = 32  # eigenspaces, up to which a theory keeps each one
NODES = 12  # to a decade, for more than that. The error is then about 3e-7 of the curve.
_ROUNDING = 1e-9  # of a sum that should be 1, and of a multiplicity that should be whole
_List = Annotated[Any, numbers(1, "a list of numbers")]


class Blocks(NamedTuple):
    """The eigenspaces of Σ, or the nodes that stand for them.

    Attributes:
        fractions: Their dimensions over N.
        teacher_norms: Their parts of B·B/N, for a teacher whose fields have the variance 1.
    """

    eigenvalues: Floats
    fractions: Floats
    teacher_norms: Floats

    @classmethod
    def of(cls, eigenvalues: Floats, fractions: Floats, shares: Floats | None) -> Blocks:
        """From the eigenspaces' shares in the variance of the teacher's fields."""
        if shares is None:
            return cls(eigenvalues, fractions, fractions / (fractions @ eigenvalues))
        return cls(eigenvalues, fractions, shares / np.where(eigenvalues > 0, eigenvalues, 1))

    @property
    def mean(self) -> float:
        """The mean eigenvalue."""
        return float(self.fractions @ self.eigenvalues)

    def at(self, nodes: Nodes) -> Blocks:
        """The same, compressed."""
        return Blocks(nodes.eigenvalues, *nodes.compress(np.column_stack(self[1:])).T.copy())

    def dimensions(self, size: int) -> Integers:
        """The multiplicities at a size N."""
        wanted = self.fractions * size
        counts = np.rint(wanted).astype(np.int64)
        if (misfits := np.abs(wanted - counts) > _ROUNDING * wanted).any():
            place = misfits.argmax()
            text = f"= {size} gives the fraction {self.fractions[place]:.6g} of the inputs"
            raise InputErrors(
                [
                    (
                        "size",
                        f"{text} {wanted[place]:.6g} dimensions; choose one that makes all whole",
                    )
                ]
            )
        return counts


def _weights(name: str, values: Any, count: int, each: str) -> Floats:
    """Numbers that share out a whole."""
    array = np.atleast_1d(values)
    if len(array) != count:
        raise InputErrors(
            [(name, f"has {len(array)} entries; give one for each of the {count} {each}")]
        )
    if array.min() < 0 or abs(array.sum() - 1) > _ROUNDING:
        fault = "has a negative entry" if array.min() < 0 else f"sum to {array.sum():.10g}"
        raise InputErrors([(name, f"{fault}; give numbers from 0 up that sum to 1")])
    return array / array.sum()


class Inputs(Description):
    """A distribution. As plain data it has a `kind`.

    Attributes:
        blocks: The eigenspaces.
        dimension: N, if the distribution has only one.
        points, chances: Each cluster's centre along the axes, and its probability.
    """

    kinds: ClassVar[dict[str, Any]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind, Inputs.kinds[kind] = kind, cls

    @property
    def blocks(self) -> Blocks:
        raise NotImplementedError

    @property
    def dimension(self) -> int | None:
        return None

    @property
    def points(self) -> Floats:
        return np.empty((1, 0))

    @property
    def chances(self) -> Floats:
        return np.ones(1)

    @property
    def targets(self) -> Floats | None:
        """Each cluster's label, if it has one."""
        return None

    def require_size(self, size: int) -> None:
        """Raise unless inputs can have this many components."""
        if size != (self.dimension or size):
            text = f"= {size} differs from the {self.dimension} dimensions of the inputs"
            raise InputErrors([("size", f"{text}; leave it out, or make it {self.dimension}")])
        self.blocks.dimensions(size)

    @cached_property
    def nodes(self) -> Nodes | None:
        """What a theory keeps of many eigenspaces."""
        eigenvalues = self.blocks.eigenvalues
        nodes = Nodes(eigenvalues, NODES) if len(eigenvalues) > FEW else None
        return nodes if nodes and len(nodes.eigenvalues) < len(eigenvalues) else None

    @cached_property
    def kept_blocks(self) -> Blocks:
        """The blocks of a theory."""
        return self.blocks.at(self.nodes) if self.nodes else self.blocks

    def without_nodes(self) -> Self:
        """A copy whose theory keeps every eigenspace."""
        other = copy.copy(self)
        vars(other).update(nodes=None, kept_blocks=self.blocks)
        return other

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **super().to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        values = dict(data)
        return kind_named("kind", values.pop("kind", None), cls.kinds)(**values)


@description
class Spectrum(Inputs, kind="spectrum"):
    """Gaussian inputs with a covariance, which is never rescaled.

    Args:
        eigenvalues: Its distinct eigenvalues.
        fractions: Their multiplicities over N. By default they are equal.
        teacher_shares: How they split the variance of the teacher's fields. By default the teacher
            favours no direction.
        size: N, if the spectrum belongs to just one.
    """

    eigenvalues: _List
    fractions: _List | None = None
    teacher_shares: _List | None = None
    size: Count | None = None

    def __post_init__(self) -> None:
        values = np.atleast_1d(self.eigenvalues)
        if values.min() < 0 or values.max() < 1 / LARGEST or len(values) > MOST_MODES:
            text = f"should be up to {MOST_MODES} variances, with none negative and not all 0"
            raise InputErrors(
                [("eigenvalues", f"from {values.min():g} to {values.max():g} {text}")]
            )
        if not self.blocks.fractions.all():
            raise InputErrors([("fractions", "has a 0; leave that eigenvalue out")])
        if self.teacher_shares is not None and self.blocks.teacher_norms[values == 0].any():
            raise InputErrors([("teacher_shares", "should be 0 where an eigenvalue is 0")])
        if self.size:
            self.blocks.dimensions(self.size)

    @cached_property
    def blocks(self) -> Blocks:
        values, shares = np.atleast_1d(self.eigenvalues), self.teacher_shares
        count, fractions = len(values), self.fractions
        fractions = np.full(count, 1 / count) if fractions is None else fractions
        if shares is not None:
            shares = _weights("teacher_shares", shares, count, "eigenvalues")
        return Blocks.of(values, _weights("fractions", fractions, count, "eigenvalues"), shares)

    @property
    def dimension(self) -> int | None:
        return self.size

    @classmethod
    def from_data(cls, X: Any) -> Self:
        """The spectrum of the centred rows of a matrix, with N its number of columns."""
        eigenvalues, _ = principal_components(X)
        return cls(eigenvalues, size=len(eigenvalues))


def principal_components(X: Any) -> tuple[Floats, Floats]:
    """The falling eigenvalues of the rows' covariance, and the centred rows in its eigenbasis."""
    try:
        rows = np.asarray(X, float)
    except TypeError, ValueError:
        raise InputError(
            "The data should be a matrix of numbers, with a row for each example."
        ) from None
    if rows.ndim != 2 or len(rows) < 2 or not rows.size:
        raise InputError(f"The data have the shape {rows.shape}; give two or more rows of inputs.")
    if not (is_finite := np.abs(rows) <= LARGEST).all():
        row, column = np.argwhere(~is_finite)[0]
        raise InputError(
            f"The data have {rows[row, column]} (NaN or too large) at [{row}, {column}]; fill it "
            "in, or drop that row."
        )
    rows = rows - rows.mean(axis=0)
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    values[values < values[-1] * len(values) * np.finfo(float).eps] = 0  # which is rounding
    return values[::-1].copy(), rows @ vectors[:, ::-1] * (values[::-1] > 0)


@description
class PowerLaw(Inputs, kind="power_law"):
    """Gaussian inputs with the eigenvalues λ_i ∝ i^−capacity, whose mean is 1.

    Args:
        modes: N, the number of eigenvalues.
        capacity: Their exponent.
        source: Mode i has a share ∝ i^−source in the variance of the teacher's fields. By default
            the teacher favours no direction, which is `source = capacity`.
    """

    modes: Annotated[Count, Field(le=MOST_MODES)]
    capacity: Annotated[NonNegative, Field(le=10)]
    source: Annotated[Real, Field(ge=-10, le=30)] | None = None

    @cached_property
    def blocks(self) -> Blocks:
        ranks = np.arange(1.0, self.modes + 1)
        values = ranks**-self.capacity
        shares = values if self.source is None else ranks**-self.source
        fractions = np.full(self.modes, 1 / self.modes)
        return Blocks.of(values / values.mean(), fractions, shares / shares.sum())

    @property
    def dimension(self) -> int:
        return self.modes


def _covariance(value: Any) -> float | Spectrum | PowerLaw:
    value = Inputs.from_dict({"kind": "spectrum", **value}) if isinstance(value, Mapping) else value
    if isinstance(value, Spectrum | PowerLaw):
        return value
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 1 / LARGEST < value < LARGEST
    ):
        raise ValueError("should be a positive variance, or a tl.Spectrum")
    return float(value)


@description
class Mixture(Inputs, kind="mixture"):
    """Gaussian clusters with one covariance.

    Args:
        centres: Row c is the centre m_c/√N, along a few orthonormal axes.
        probabilities: The clusters'. By default they are equal.
        labels: If given, an example's label is its cluster's, and the problem has `teacher=None`.
        covariance: Within each cluster: a variance, or a `Spectrum`.
    """

    centres: Annotated[Any, numbers(2, "a matrix with a row for each cluster, such as [[1], [-1]]")]
    probabilities: _List | None = None
    labels: _List | None = None
    covariance: Annotated[float | Spectrum | PowerLaw, PlainValidator(_covariance)] = 1.0

    def __post_init__(self) -> None:
        clusters, axes = self.points.shape
        if clusters > MOST_CLUSTERS or axes > MOST_AXES:
            text = f"has {clusters} rows and {axes} columns, and the limits are {MOST_CLUSTERS} and"
            raise InputErrors(
                [("centres", f"{text} {MOST_AXES}; give them in a basis of their span")]
            )
        if self.targets is not None and len(self.targets) != clusters:
            text = f"has {len(self.targets)} entries; give one for each of the {clusters} clusters"
            raise InputErrors([("labels", text)])
        _ = self.chances

    @cached_property
    def _within(self) -> Inputs:
        return self.covariance if isinstance(self.covariance, Inputs) else Spectrum(self.covariance)

    @property
    def blocks(self) -> Blocks:
        return self._within.blocks

    @property
    def dimension(self) -> int | None:
        return self._within.dimension

    @cached_property
    def points(self) -> Floats:
        return np.atleast_2d(self.centres)

    @cached_property
    def chances(self) -> Floats:
        count = len(self.points)
        given = np.full(count, 1 / count) if self.probabilities is None else self.probabilities
        return _weights("probabilities", given, count, "clusters")

    @cached_property
    def targets(self) -> Floats | None:
        return None if self.labels is None else np.atleast_1d(self.labels)


ISOTROPIC = Spectrum(1.0)
