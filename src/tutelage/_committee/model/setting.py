"""What a start must fit: the two networks and the inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage._committee.model.inputs import Inputs
from tutelage._committee.model.network import Committee
from tutelage._numerics.arrays import Floats

# A cluster's label acts as a teacher whose one field has that mean, and no variance.
_CLUSTER_LABEL = Committee(1, "linear")


@dataclass(frozen=True, eq=False)
class Setting:
    """The tracked vectors are the centres' axes, the teacher's units and the student's, in turn."""

    student: Committee
    teacher: Committee | None
    inputs: Inputs
    spherical: bool

    @property
    def labeller(self) -> Committee:
        """The network that gives the labels."""
        return self.teacher or _CLUSTER_LABEL

    @cached_property
    def counts(self) -> tuple[int, int, int]:
        """The numbers of axes, of teacher units and of student units."""
        teachers = self.teacher.units if self.teacher else 0
        return self.inputs.points.shape[1], teachers, self.student.units

    @cached_property
    def rows(self) -> tuple[slice, slice, slice]:
        """Where those three are among the vectors."""
        A, M, K = self.counts
        return slice(A), slice(A, A + M), slice(A + M, A + M + K)

    def means(self, along_axes: Floats, biases: Floats) -> Floats:
        """The means of the labeller's fields and then the student's, over (..., cluster, field).

        Args:
            along_axes: The products of the teacher's and the student's vectors with the axes.
            biases: The student's.
        """
        means, K = self.inputs.points @ along_axes.mT, self.student.units
        students = means[..., -K:] + biases[..., None, :]
        if (targets := self.inputs.targets) is None:
            return np.concatenate([means[..., :-K] + self.labeller.offsets, students], axis=-1)
        return np.concatenate([0 * students[..., :1] + targets[:, None], students], axis=-1)
