"""Where a sweep's blocks run: in local processes, in this one, on Dask, or on a user's executor."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tutelage._core.errors import InputError
from tutelage._core.workers import available_cores

_IDLE_SECONDS = 120  # Workers wait this long for the next sweep, which then need not start them.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class WorkersLost(ConnectionError):
    """The executor has dropped a sweep's tasks."""

    def __str__(self) -> str:
        return (
            "The connection to the scheduler was lost, or the executor cancelled the sweep. Start "
            "it again and repeat the call. With a folder as out=, the finished cells are kept."
        )


class Workers(NamedTuple):
    """A way to run tasks.

    Attributes:
        capacity: How many run at once, which on a cluster may change.
        recovers: Whether `submit` works again after a worker has died.
        halt: Stops the tasks that are running, if that is ours to do.
        is_remote: Whether a task must be pickled.
    """

    submit: Callable[..., Future[Any]]
    capacity: Callable[[], int]
    recovers: bool = False
    halt: Callable[[], object] = lambda: None
    is_remote: bool = True


def _exit_with(parent: int) -> None:
    """Leave no worker behind if the sweep's own process is killed."""

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_as_caller(
    folder: Path, paths: list[str], function: Callable[..., Any], *arguments: Any
) -> Any:
    """A worker outlives its sweep, and the caller may have moved on since."""
    os.chdir(folder)
    sys.path[:] = paths
    return function(*arguments)


def _local(count: int) -> Workers:
    import loky  # Its workers need no `if __name__ == "__main__"` in the user's script.

    def pool() -> Any:
        return loky.get_reusable_executor(
            count,
            timeout=_IDLE_SECONDS,
            initializer=_exit_with,
            initargs=(os.getpid(),),
            env=_ONE_THREAD,
        )

    return Workers(
        lambda *task: pool().submit(_run_as_caller, Path.cwd(), sys.path, *task),
        lambda: count,
        True,
        lambda: pool().shutdown(kill_workers=True),
    )


def _run_here(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


def _on_dask(client: Any) -> Workers:
    executor = client.get_executor(pure=False)

    def connected[Value](call: Callable[..., Value]) -> Callable[..., Value]:
        def checked(*arguments: Any) -> Value:
            try:
                if client.status == "running":
                    return call(*arguments)
            except (OSError, CancelledError) as error:
                raise WorkersLost from error
            raise WorkersLost

        return checked

    capacity = connected(lambda: sum(client.nthreads().values()))
    return Workers(connected(executor.submit), capacity, recovers=True)


@contextmanager
def workers_of(executor: Any, count: int | None) -> Iterator[Workers]:
    """The workers for the arguments of `sweep`."""
    if executor is None:
        yield (
            Workers(_run_here, lambda: 0, is_remote=False)
            if count == 1
            else _local(count or available_cores())
        )
    elif isinstance(executor, str):
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A scheduler's address needs Dask; install tutelage's extra [dask]."
            ) from None
        try:
            client = Client(executor, timeout=10, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {executor} ({error}); start one, or check the "
                "address and, for tls://, the certificate."
            ) from None
        with client:
            yield _on_dask(client)
    elif hasattr(executor, "get_executor"):
        yield _on_dask(executor)
    elif isinstance(executor, Executor):
        # The interface does not tell the number of workers, but the usual executors keep it here.
        known = (
            count or getattr(executor, "_max_workers", None) or getattr(executor, "num_workers", 64)
        )
        is_dask = type(executor).__module__.startswith("distributed")
        is_remote = not isinstance(executor, ThreadPoolExecutor)
        yield Workers(executor.submit, lambda: known, is_dask, is_remote=is_remote)
    else:
        raise InputError(
            f"executor = {executor!r} should be a concurrent.futures.Executor, a Dask client or a "
            "Dask scheduler's address."
        )
