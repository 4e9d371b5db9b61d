"""The arguments of `simulate` for a committee, and their limits."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from tutelage._committee.dataset import Shapes, require_room, shapes
from tutelage._committee.model.inputs import FEW
from tutelage._committee.model.starts import Size
from tutelage._committee.problem import Problem
from tutelage._committee.simulation.chain import Chain
from tutelage._committee.simulation.dense import Dense
from tutelage._committee.simulation.engine import Engine
from tutelage._committee.simulation.sources import Data, is_enumerated, source_of
from tutelage._committee.simulation.weights import Weights
from tutelage._core.description import InputErrors, description
from tutelage._core.fields import Positive
from tutelage._core.limits import require_memory
from tutelage._core.runs import Simulated

MOST_EXAMPLES = 10**14
LONGEST_EPISODE = 10**4
# An episode cannot be interrupted, and this many weight updates take under a second.
MOST_EPISODE_WORK = 2 * 10**9
MOST_KEPT = 256  # ±1 components. With more, other weights with the same overlaps learn alike.
# The chain takes this many eigenspaces, or more while it is the faster engine. One of its
# coordinates costs about as much as this many components of explicit weights.
_FEW_EIGENSPACES, _CHAIN_COST = 8, 4
_LARGE_SIZE_REMEDY = (
    "lower it, or use inputs = 'gaussian' with a few eigenspaces, which needs no weights"
)


@description
class Simulation(Simulated):
    """The arguments of `simulate`."""

    size: Size | None = Field(None, kw_only=True)
    inputs: Annotated[Any, PlainValidator(source_of)] = "gaussian"
    stop_below: Positive | None = None

    def size_for(self, problem: Problem) -> int:
        """N, which some inputs decide."""
        if not (size := self.size or problem.setting.inputs.dimension):
            raise InputErrors([("size", "is missing; give it a value")])
        return size

    def engine(self, problem: Problem) -> type[Engine]:
        """The fastest one that takes the problem."""
        size, count = self.size_for(problem), len(problem.setting.inputs.blocks.fractions)
        if self.inputs == "binary" and problem.is_plain and not is_enumerated("binary", size):
            return Weights if size >= sum(problem.setting.counts) else Dense
        is_few = (
            count <= _FEW_EIGENSPACES or count * sum(problem.setting.counts) * _CHAIN_COST <= size
        )
        return Chain if self.inputs == "gaussian" and is_few and not problem.training_set else Dense

    def shapes(self, problem: Problem) -> tuple[Shapes, Shapes]:
        """Those of what a run records at each time, and of what it keeps from its end alone."""
        size, count = self.size_for(problem), len(problem.setting.inputs.blocks.fractions)
        engine, weights = self.engine(problem), Shapes(weights=(sum(problem.setting.counts), size))
        own = shapes(problem, count if engine is Chain or count <= FEW else 0)
        own |= {"training_error": ()} if problem.training_set else {}
        if is_enumerated(self.inputs, size):
            return own | weights | {"error": ()}, {}
        own |= {"error": ()} if isinstance(self.inputs, Data) else {}
        return own, weights if engine is Dense or (engine is Weights and size <= MOST_KEPT) else {}

    def check(self, problem: Problem) -> None:
        """Raise unless the problem can be simulated like this."""
        rule, size, times = problem.rule, self.size_for(problem), problem.start.recorded_times(self)
        L, units = rule.episode_length, sum(problem.setting.counts)
        if isinstance(self.inputs, Data):
            self.inputs.require_spectrum(problem)
        problem.setting.inputs.require_size(size)
        if size < units:  # A trial shows whether the start fits.
            problem.start.drawer(problem.setting, size)(np.random.default_rng(0), 0)
        (recorded, kept), engine = self.shapes(problem), self.engine(problem)
        if problem.training_set:
            job = f"training_set = {problem.training_set:g} at size = {size}"
            remedy = "lower one of them, or threads"
        else:
            job, remedy = f"size = {size} with these inputs", _LARGE_SIZE_REMEDY
        require_memory(self.workers * engine.memory(problem, size, self.inputs), job, remedy)
        require_room(recorded, self.runs, len(times))
        require_room(kept, self.runs, 1)
        if times[-1] * size * (1 if self.stop_below else self.runs) > MOST_EXAMPLES:
            text = f"= {size} with {self.runs} runs to time {times[-1]:g} takes more than"
            raise InputErrors(
                [("size", f"{text} {MOST_EXAMPLES:.0e} examples; lower one of the three")]
            )
        if rule.weight_decay >= size:
            text = f"= {size} is not above weight_decay = {rule.weight_decay:g}"
            raise InputErrors(
                [("size", f"{text}, so one example would wipe out the weights; raise it")]
            )
        if L > LONGEST_EPISODE:
            text = f"simulate takes episodes of up to {LONGEST_EPISODE} examples, not {L}"
            raise InputErrors([("", f"{text}; lower rule.episode_length, or use solve")])
        if engine is not Chain and size * max(L, 8) * max(units, 4) > MOST_EPISODE_WORK:
            text = (
                f"= {size} is too large for explicit weights with {units} units and episodes of {L}"
            )
            raise InputErrors([("size", f"{text}; {_LARGE_SIZE_REMEDY}")])
