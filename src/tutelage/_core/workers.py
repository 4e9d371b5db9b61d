"""Long compiled jobs on threads, with a progress bar and a prompt answer to Ctrl-C."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

_POLL_SECONDS = 0.1


def available_cores() -> int:
    """The cores that this process may use, within a cluster's allotment or a container's quota."""
    import loky

    return loky.cpu_count()


def progress_bar(total: float | None, unit: str, show: bool | None) -> Any:
    """A bar. With `show=None` it appears after a second, in terminals and notebooks only."""
    with warnings.catch_warnings(action="ignore"):  # A notebook without widgets gets a text bar.
        from tqdm.auto import tqdm  # Looks for a notebook when imported, so wait until needed.

    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())

    return tqdm(
        total=total,
        unit=f" {unit}",
        unit_scale=bool(total and total > 1e4),
        disable=not (is_watched if show is None else show),
        delay=1 if show is None else 0,
        leave=bool(show),
        mininterval=0.1 if is_watched else 5,  # A log keeps every frame.
    )


def run_tasks(
    worker: Callable[[Iterator[int]], Iterator[float]], tasks: int, threads: int, bar: Any
) -> None:
    """Share the tasks 0, 1, ... among threads.

    Each thread runs one `worker`, which takes task numbers from the iterator that it is given. It
    yields the amount of work done every few tens of milliseconds, and can be stopped there.
    """
    queue = iter(range(tasks))
    lock, stop = threading.Lock(), threading.Event()
    done = [0.0] * threads

    def next_task() -> int:
        with lock:
            return next(queue, -1)

    def serve(thread: int) -> None:
        for amount in worker(iter(next_task, -1)):
            done[thread] += amount
            if stop.is_set():
                return

    # Even one worker gets its own thread: only the main thread can receive Ctrl-C.
    with bar, ThreadPoolExecutor(threads) as pool:
        try:
            pending = {pool.submit(serve, thread) for thread in range(threads)}
            while pending:
                finished, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                bar.update(sum(done) - bar.n)
        finally:
            stop.set()
