"""Handing out blocks: large enough to hide their overhead, and small enough to lose little."""

import sys
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, suppress
from types import ModuleType

import cloudpickle
import numpy as np

from tutelage._core.errors import InputError
from tutelage._sweep.block import Block, compute_packed
from tutelage._sweep.executors import Workers
from tutelage._sweep.identity import is_users
from tutelage._sweep.plan import Plan

_BLOCK_SECONDS = 0.5
_LARGEST_BLOCK = 2048


def _gaps(is_done: np.ndarray) -> deque[range]:
    edges = np.flatnonzero(np.diff(np.r_[True, is_done, True])).tolist()
    return deque(map(range, edges[::2], edges[1::2], strict=True))


def _packed(plan: Plan) -> bytes:
    """The user's own modules go along, since a worker may lack them or hold an older version."""
    own = {
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and str(vars(module).get("__file__")).endswith(".py")
        and is_users(module, ModuleType)
        and name not in cloudpickle.list_registry_pickle_by_value()
    }
    with ExitStack() as stack, suppress(Exception):  # What cannot be copied is imported instead.
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(plan)
    try:
        return cloudpickle.dumps(plan)
    except Exception as error:
        raise InputError(
            f"The job cannot be sent to a worker ({error}); let it open its own files and "
            "connections, or pass workers=1."
        ) from error


def _is_death(error: BaseException) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def blocks(plan: Plan, is_done: np.ndarray, workers: Workers) -> Generator[Block]:
    """Compute the cells that are not done, and yield the blocks as they finish.

    When a worker dies, the cells that were under way are run again, one at a time. A cell that
    then kills its worker has failed, and the others are none the worse for it.
    """
    gaps, left, size = _gaps(is_done), int((~is_done).sum()), 1
    packed = _packed(plan) if workers.is_remote else plan
    running: dict[Future[Block], range] = {}
    suspects: deque[range] = deque()
    count, counted_at, is_alone = 0, -np.inf, False

    def submit(cells: range) -> None:
        try:
            future = workers.submit(compute_packed, packed, cells.start, cells.stop)
        except BrokenExecutor as error:
            (future := Future()).set_exception(error)
        running[future] = cells

    try:
        while gaps or suspects or running:
            if time.monotonic() > counted_at + 2:
                count, counted_at = workers.capacity(), time.monotonic()
            if not running and (is_alone := bool(suspects)):
                submit(suspects.popleft())
            # A second block for each worker, so that none waits for the next.
            while gaps and not (suspects or is_alone) and len(running) < max(2 * count, 1):
                gap, share = gaps.popleft(), min(size, left // (3 * count + 1) + 1)
                submit(gap[:share])
                left -= len(gap[:share])
                gaps.extendleft([gap[share:]] * (len(gap) > share))
            for future in wait(running, 2, FIRST_COMPLETED).done:
                cells, error = running.pop(future), future.exception()
                if error is None:
                    pace = (block := future.result()).seconds / len(cells) + 1e-9
                    size = int(np.clip(_BLOCK_SECONDS / pace, 1, min(4 * size, _LARGEST_BLOCK)))
                    yield block
                elif not (_is_death(error) and workers.recovers):
                    yield from (f.result() for f in running if f.done() and not f.exception())
                    raise error
                elif is_alone and len(cells) == 1:
                    reason = "Its worker died twice, perhaps for want of memory."
                    yield Block(cells, [], {cells.start: ("failed", reason)}, is_final=False)
                else:
                    halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
                    suspects.extend(filter(None, halves))
    finally:
        if running:
            workers.halt()
        for future in running:
            with suppress(Exception):  # An executor that has gone must not hide why.
                future.cancel()
