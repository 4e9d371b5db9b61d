"""The start that takes up each run of an earlier result where it ended."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr

from tutelage._committee.model.network import Committee
from tutelage._committee.model.starts import Draw, Matrix, Origin, Size, Start
from tutelage._core.description import InputErrors, description
from tutelage._core.errors import InputError
from tutelage._core.fields import numbers
from tutelage._core.options import Timed
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import triangular_factor

LOST_IN_OVERLAPS = 1e-12  # a smaller ⟨(s − t)²⟩ has under four digits in rounded Q and R
_ForEachRun = Annotated[Any, numbers(1, "a number for each run")]
_Matrices = Annotated[Any, numbers(3, "a matrix for each run")]


@description
class Continuation(Start, name="continuation"):
    """What `Problem.continue_from` makes of a result. Each array has an entry for each run.

    Attributes:
        run: The runs' numbers, or None after a theory from one start, which any run can take up.
        size, examples, inputs: N, and the number and kind of the examples so far, if known.
        nominal_weights: The earlier problem's `student.output_weights`. While the student still
            names these, it goes on with the `output_weights` that it has learnt.
        reset_outputs: Whether the student starts from its own output weights in any case.
        mean_square: ⟨(s − t)²⟩, if a run had come so close to its teacher that Q and R lose it.
    """

    time: _ForEachRun
    Q: _Matrices
    R: _Matrices
    output_weights: Matrix
    T: Matrix
    run: _ForEachRun | None = None
    size: Size | None = None
    examples: _ForEachRun | None = None
    inputs: str | None = None
    nominal_weights: _ForEachRun | None = None
    reset_outputs: bool | None = None
    mean_square: _ForEachRun | None = None

    def __post_init__(self) -> None:
        Q, R, v = self._arrays
        runs, K = v.shape if v.ndim else (0, 0)
        each = [
            np.shape(x)
            for x in (self.time, self.run, self.examples, self.mean_square)
            if x is not None
        ]
        if Q.shape != (runs, K, K) or R.shape[:2] != (runs, K) or set(each) != {(runs,)}:
            raise ValueError("has arrays that do not fit together; make it with continue_from")

    def to_dict(self) -> dict[str, Any]:
        return {"name": "continuation", **super().to_dict()}

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.Q), np.array(self.R), np.array(self.output_weights)

    @property
    def has_runs(self) -> bool:
        return self.run is not None

    @property
    def first_time(self) -> float:
        return min(self.time)

    def recorded_times(self, options: Timed) -> Floats:
        times = options.recorded_times(self.first_time)
        if times[-1] < (latest := max(self.time)):
            text = f"should reach {latest:g}, where the last of the earlier runs ended"
            raise InputErrors([("times" if options.times else "until", text)])
        return times

    def replace(self, changes: Mapping[str, Any]) -> Self:
        raise InputErrors([("", "is where an earlier result ended; change the earlier problem")])

    def inherited(self) -> dict[str, int]:
        values = {"size": self.size, "runs": self.run and len(self.run)}
        return {key: value for key, value in values.items() if value}

    def run_numbers(self, runs: int) -> np.ndarray:
        return np.arange(runs) if self.run is None else np.array(self.run, int)

    def clocks(self, runs: int, size: int) -> tuple[Floats, Floats]:
        times = np.broadcast_to(self.time, runs)
        examples = np.floor(times * size * (1 + 1e-15)) if self.examples is None else self.examples
        return times, np.broadcast_to(examples, runs)

    def squared_norms(self, student: Committee, teacher: Committee) -> Floats:
        (Q, R, _), faults = self._arrays, []
        for name, now, before in (
            ("student", student, R.shape[1]),
            ("teacher", teacher, R.shape[2]),
        ):
            if now.units != before:
                text = f"continues a {name} of {before} units, and this one has {now.units}"
                faults.append(
                    ("", f"{text}; keep the number, and switch units off by weights of 0")
                )
        if faults:
            raise InputErrors(faults)
        return np.diagonal(Q, axis1=1, axis2=2).mean(axis=0)

    def _origin(self, student: Committee, place: int) -> Origin:
        Q, R, v = (array[place] for array in self._arrays)
        if self.reset_outputs or student.output_weights != self.nominal_weights:
            v = student.readout
        return Origin(Q, R, v, self.time[place], self.mean_square and self.mean_square[place])

    def origin(self, student: Committee, teacher: Committee) -> Origin | None:
        return self._origin(student, 0) if len(self.time) == 1 else None

    def origins(
        self,
        student: Committee,
        teacher: Committee,
        spherical: bool,
        size: int,
        runs: int,
        seed: int,
    ) -> list[Origin]:
        return [self._origin(student, place) for place in range(len(self.time))]

    def drawer(self, student: Committee, teacher: Committee, spherical: bool, size: int) -> Draw:
        Q, R, _ = self._arrays
        T = np.broadcast_to(self.teacher_overlaps(teacher), (len(R), R.shape[2], R.shape[2]))
        factors = triangular_factor(np.block([[T, R.mT], [R, Q]]))

        def draw(generator: np.random.Generator, run: int) -> tuple[Floats, Floats]:
            place = run if self.has_runs else 0
            return factors[place], self._origin(student, place).v

        return draw


def continuation(
    result: xr.Dataset, start: Start, teacher: Committee, reset_outputs: bool
) -> Continuation:
    """The start that replaces `start` in a problem which goes on after a result."""
    record = provenance(result)
    if record["job"] not in ("solve", "simulate") or not {"Q", "R", "T"} <= result.keys():
        raise InputError(
            "continue_from takes the whole Dataset that solve or simulate gave for a tl.Problem, "
            f"not this result of {record['job']}."
        )
    if not result.error.size:
        raise InputError("This result has no runs or no times left; select a wider range.")
    last = result.isel(time=-1) if "time" in result.dims else result
    runs = last if "run" in last.dims else last.expand_dims("run")
    times = np.full(runs.sizes["run"], float(last.time))
    values = {name: runs[name].values for name in ("error", "Q", "R", "output_weights")}
    examples: Any = np.broadcast_to(last.examples, times.shape) if "examples" in last else None
    size = record["arguments"].get("size")
    if "stopped_at" in last:
        stopped_at = np.atleast_1d(last.stopped_at)
        times = np.where(has_stopped := stopped_at <= times, stopped_at, times)
        if examples is not None:
            examples = np.where(has_stopped, np.rint(stopped_at * size), examples)
        for name, array in values.items():
            values[name] = np.where(has_stopped, runs[f"final_{name}"].values.T, array.T).T
    if lost := int(np.isnan(values["Q"]).any(axis=(1, 2)).sum()):
        raise InputError(
            f"{lost} of the {len(times)} runs have no state at time {float(last.time):g}, so they "
            "cannot go on; pass result.sel(run=result.status == 'ok'), or an earlier time."
        )
    T = result["T"].values
    is_named = start.T != 1 and teacher.units == len(T)
    if is_named and not np.allclose(start.teacher_overlaps(teacher), T, 1e-12, 0):
        raise InputError(
            "start.T differs from the result's T, but the teacher's hidden units cannot change; "
            "start with one wide teacher that holds all tasks, and change its output_weights."
        )
    mean_square = values.pop("error") / record["problem"]["error_scale"]
    return Continuation(
        time=times,
        T=T,
        run=np.atleast_1d(last.run) if "run" in last.coords else None,
        size=size,
        examples=examples,
        inputs=record["arguments"].get("inputs"),
        nominal_weights=record["problem"]["student"]["output_weights"],
        reset_outputs=reset_outputs or None,
        mean_square=mean_square if mean_square.min() < LOST_IN_OVERLAPS else None,
        **values,
    )
