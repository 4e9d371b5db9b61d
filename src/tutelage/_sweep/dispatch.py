"""Handing out blocks: large enough to hide their overhead, and small enough to lose little."""

import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import suppress

import numpy as np

from tutelage._sweep.block import Block, compute_packed
from tutelage._sweep.executors import Workers, WorkersLost
from tutelage._sweep.parcel import packed
from tutelage._sweep.plan import Plan

_BLOCK_SECONDS = 0.5
_LARGEST_BLOCK = 2048


def _gaps(is_done: np.ndarray) -> deque[range]:
    edges = np.flatnonzero(np.diff(np.r_[True, is_done, True])).tolist()
    return deque(map(range, edges[::2], edges[1::2], strict=True))


def _is_death(error: BaseException) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _error_of(future: Future[Block]) -> BaseException | None:
    try:
        error = future.exception()
    except CancelledError as cancellation:
        error = cancellation
    return WorkersLost() if isinstance(error, CancelledError) else error


def blocks(plan: Plan, is_done: np.ndarray, workers: Workers) -> Generator[Block]:
    """Compute the cells that are not done, and yield the blocks as they finish.

    When a worker dies, the cells that were under way are run again, one at a time. A cell that
    then kills its worker has failed, and the others are none the worse for it.
    """
    gaps, left, size = _gaps(is_done), int((~is_done).sum()), 1
    parcel = packed(plan) if workers.is_remote else plan
    running: dict[Future[Block], range] = {}
    suspects: deque[range] = deque()
    count, counted_at, is_alone = 0, -np.inf, False

    def submit(cells: range) -> None:
        try:
            future = workers.submit(compute_packed, parcel, cells.start, cells.stop)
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
                cells, error = running.pop(future), _error_of(future)
                if error is None:
                    pace = (block := future.result()).seconds / len(cells) + 1e-9
                    size = int(np.clip(_BLOCK_SECONDS / pace, 1, min(4 * size, _LARGEST_BLOCK)))
                    yield block
                elif not (_is_death(error) and workers.recovers):
                    yield from (f.result() for f in running if f.done() and not _error_of(f))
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
