"""The start that takes up each run of an earlier result where it ended."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr

from tutelage._committee.model.draws import factor_of
from tutelage._committee.model.network import Committee
from tutelage._committee.model.setting import Setting
from tutelage._committee.model.starts import (
    Draw,
    Matrix,
    Origin,
    Size,
    Start,
    factor_shape,
    gram_of,
)
from tutelage._core.description import InputErrors, description
from tutelage._core.errors import InputError
from tutelage._core.fields import numbers
from tutelage._core.options import Timed
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats

LOST_IN_OVERLAPS = 1e-12  # a smaller ⟨(s − t)²⟩ has under four digits in rounded Q and R
_ForEachRun = Annotated[Any, numbers(1, "a number for each run")]
_CARRIED = "error", "Q", "R", "output_weights", "biases", "gram", "weights"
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
        biases, nominal_biases: The student's, as for the output weights.
        gram, eigenvalues: For structured inputs, all vectors' Gram matrices in these blocks.
        weights: The vectors themselves, if an engine had them.
        training_seed: The seed of the stored examples.
    """

    _optional = "biases", "nominal_biases", "gram", "eigenvalues", "weights", "training_seed"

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
    biases: Matrix | None = None
    nominal_biases: _ForEachRun | None = None
    gram: Annotated[Any, numbers(4, "matrices for each run")] | None = None
    eigenvalues: _ForEachRun | None = None
    weights: _Matrices | None = None
    training_seed: str | None = None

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

    def squared_norms(self, setting: Setting) -> Floats:
        (Q, R, _), faults = self._arrays, []
        for name, now, before in (
            ("student", setting.student, R.shape[1]),
            ("teacher", setting.labeller, R.shape[2]),
        ):
            if now.units != before:
                text = f"continues a {name} of {before} units, and this one has {now.units}"
                faults.append(
                    ("", f"{text}; keep the number, and switch units off by weights of 0")
                )
        if faults:
            raise InputErrors(faults)
        if not self._fits(setting):
            text = "continues other inputs; keep the covariance, the teacher and the centres' axes"
            raise InputErrors([("", text)])
        return np.diagonal(Q, axis1=1, axis2=2).mean(axis=0)

    def _fits(self, setting: Setting) -> bool:
        own, inputs = np.atleast_1d(self.eigenvalues or 1.0), setting.inputs
        blocks = (
            inputs.blocks
            if self.weights or len(own) == len(inputs.blocks[0])
            else inputs.kept_blocks
        )
        is_same = own.shape == blocks.eigenvalues.shape and np.allclose(
            own, blocks.eigenvalues, 1e-9, 0
        )
        return is_same and self._vectors.shape[-2] == sum(setting.counts)

    @cached_property
    def _vectors(self) -> Floats:
        """For each run its weights, or else its Gram matrices."""
        if self.weights or self.gram:
            return np.array(self.weights or self.gram)
        Q, R, _ = self._arrays
        T = np.broadcast_to(gram_of("T", self.T, R.shape[2]), (len(R), R.shape[2], R.shape[2]))
        return np.block([[T, R.mT], [R, Q]])[:, None]

    def _grams(self, setting: Setting, place: int) -> Floats:
        if not self.weights:
            return self._vectors[place]
        weights, counts = self._vectors[place].T, setting.inputs.blocks.dimensions(self.size or 0)
        products = weights[:, :, None] * weights[:, None] / len(weights)
        return np.add.reduceat(products, np.cumsum(counts) - counts)

    def _layers(self, student: Committee, place: int) -> tuple[Floats, Floats]:
        """The output weights and the biases."""
        is_reset = self.reset_outputs or student.output_weights != self.nominal_weights
        is_kept = self.biases and student.biases == (self.nominal_biases or 0)
        biases = np.array(self.biases[place]) if is_kept and self.biases else student.offsets
        return student.readout if is_reset else self._arrays[2][place], biases

    def _origin(self, setting: Setting, place: int) -> Origin:
        gram, nodes = self._grams(setting, place), setting.inputs.nodes
        gram = nodes.compress(gram) if nodes and len(gram) == len(nodes.modes) else gram
        mean_square = self.mean_square and self.mean_square[place]
        return Origin(gram, *self._layers(setting.student, place), self.time[place], mean_square)

    def typical(self, setting: Setting) -> Origin:
        return self._origin(setting, 0)

    def origin(self, setting: Setting) -> Origin | None:
        return self._origin(setting, 0) if len(self.time) == 1 else None

    def origins(self, setting: Setting, size: int, runs: int, seed: int) -> list[Origin]:
        return [self._origin(setting, place) for place in range(len(self.time))]

    def drawer(self, setting: Setting, size: int) -> Draw:
        blocks, shape = setting.inputs.blocks, factor_shape(setting, size)
        if len(self._grams(setting, 0)) != len(blocks.eigenvalues):
            raise InputError(
                "This theory kept only some nodes of the spectrum, so runs cannot take it up; "
                "simulate the earlier problem too, and continue that."
            )

        @lru_cache(maxsize=1)
        def factor(place: int) -> Callable[[np.random.Generator], Floats]:
            return factor_of(self._grams(setting, place), [*setting.counts], blocks, *shape)

        def draw(generator: np.random.Generator, run: int) -> tuple[Floats, Floats, Floats]:
            place = run if self.has_runs else 0
            return factor(place)(generator), *self._layers(setting.student, place)

        return draw

    def explicit_weights(self, run: int) -> Floats | None:
        return self._vectors[run if self.has_runs else 0] if self.weights else None


def continuation(
    result: xr.Dataset, start: Start, setting: Setting, reset_outputs: bool
) -> Continuation:
    """The start that replaces `start` in a problem which goes on after a result."""
    record = provenance(result)
    if record["job"] not in ("solve", "simulate") or not {"Q", "output_weights"} <= result.keys():
        raise InputError(
            "continue_from takes the whole Dataset that solve or simulate gave for a tl.Problem, "
            f"not this result of {record['job']}."
        )
    if not result.error.size:
        raise InputError("This result has no runs or no times left; select a wider range.")
    last = result.isel(time=-1) if "time" in result.dims else result
    runs = last if "run" in last.dims else last.expand_dims("run")
    times = np.full(runs.sizes["run"], float(last.time))
    values: dict[str, Any] = {name: runs[name].values for name in _CARRIED if name in runs}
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
    T = result["T"].values if "T" in result else np.zeros((1, 1))
    is_named = start.T != 1 and setting.labeller.units == len(T)
    if is_named and not np.allclose(start.teacher_overlaps(setting), T, 1e-12, 0):
        raise InputError(
            "start.T differs from the result's T, but the teacher's hidden units cannot change; "
            "start with one wide teacher that holds all tasks, and change its output_weights."
        )
    values = {"R": np.zeros((*values["Q"].shape[:2], 1))} | values | _vectors_of(runs, record)
    mean_square = values.pop("error") / record["problem"]["error_scale"]
    return Continuation(
        time=times,
        T=T,
        run=np.atleast_1d(last.run) if "run" in last.coords else None,
        size=size,
        examples=examples,
        inputs="matrix"
        if isinstance(inputs := record["arguments"].get("inputs"), dict)
        else inputs,
        nominal_weights=record["problem"]["student"]["output_weights"],
        nominal_biases=record["problem"]["student"].get("biases"),
        eigenvalues=result.eigenvalue.values if "eigenvalue" in result else None,
        reset_outputs=reset_outputs or None,
        mean_square=mean_square if mean_square.min() < LOST_IN_OVERLAPS else None,
        **values,
    )


def _vectors_of(runs: xr.Dataset, record: dict[str, Any]) -> dict[str, Any]:
    """What the dense engine's runs need to go on, beyond their values at the selected time."""
    values: dict[str, Any] = {}
    if record["problem"].get("training_set"):  # A seed is text, since it may have any length.
        seed = record["problem"]["start"].get("training_seed") or record["arguments"]["rng"]
        values["training_seed"] = str(seed)
    if "last_weights" in runs and not (runs.last_time > runs.time).any():
        values["weights"] = runs.last_weights.values
    elif "last_weights" in runs and (
        values or (record["problem"].get("inputs") and "gram" not in runs)
    ):
        raise InputError(
            "These runs keep their weights only at their end, so they cannot go on from an "
            "earlier time; simulate up to that time, with the same seed."
        )
    return values
