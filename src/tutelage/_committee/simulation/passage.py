"""The first episode after which a run's error is below a level.

An error costs more than an episode, so it is looked at in strides. Wherever it comes closer to the
level than twice its largest change from look to look, the run is rewound and that stretch is taken
again in shorter strides, down to single episodes. A dip within one stride, of which the looks
around it give no sign, would be missed.
"""

from collections.abc import Callable, Generator

import numpy as np

from tutelage._committee.simulation.runner import Runner
from tutelage._committee.simulation.training import Log
from tutelage._numerics.arrays import Floats

_EXAMPLES_PER_STRETCH = 2**15  # enough to hide the cost of a call from Python
_FEWEST_LOOKS, _MOST_LOOKS = 48, 256


def fill_until_below(
    runner: Runner, log: Log, level: float, errors_of: Callable[[Log], Floats]
) -> Generator[float, None, Log | None]:
    """Like `Runner.fill` for one run. One that stops is left there, and returns a log of that."""
    done, last, L = 0, int(log.marks[-1]), runner.length
    stride = last
    while True:
        # The overlaps hardly change within N/16 examples, or within 0.3% of the time so far.
        stride = max(1, min(stride, max(runner.size // (16 * L), done // (8 * _FEWEST_LOOKS))))
        looks = min(max(_EXAMPLES_PER_STRETCH // (stride * L), _FEWEST_LOOKS), _MOST_LOOKS)
        end, snapshot = min(done + looks * stride, last), runner.snapshot()
        asked = slice(log.marks.searchsorted(done), log.marks.searchsorted(end, "right"))
        marks = np.sort(np.concatenate([np.arange(done, end, stride), [end], log.marks[asked]]))
        trial = runner.blank_log(marks)
        yield from (0.0 for _ in runner.fill(trial))
        places = marks.searchsorted(log.marks[asked])
        for name, recorded in trial.records().items():
            getattr(log, name)[:, asked] = recorded[:, places]

        errors = errors_of(trial)[0]
        heights = np.log(errors + 1e-300)
        margin = 2 * np.fmax.reduce(np.abs(np.diff(heights)), initial=0) if stride > 1 else 0
        near = np.flatnonzero(errors < level * np.exp(min(margin, 100)))
        if not len(near):
            if end == last or not np.isnan(runner.lost_after[0]):
                yield float((last - done) * L)
                return None
            stride *= 4
        elif stride == 1 or errors[0] < level:
            yield float((last - done) * L)
            runner.rewind(snapshot)
            stop = runner.blank_log(marks[near[:1]])
            yield from (0.0 for _ in runner.fill(stop))
            return stop
        else:
            runner.rewind(snapshot)
            end, stride = int(marks[max(near[0] - 1, 0)]), stride // 32
            yield from (0.0 for _ in runner.fill(runner.blank_log(np.array([end]))))
        yield float((end - done) * L)
        done = end
