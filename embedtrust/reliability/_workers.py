"""Run fits in worker processes, on whichever joblib backend is active, and count them."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from multiprocessing import Pipe, resource_tracker
from typing import Any, Self

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.parallel import LokyBackend, get_active_backend

from embedtrust._process import start_worker
from embedtrust._progress import Count, stage
from embedtrust.reliability._scored_map import compile_kernels

Task = tuple[Callable[..., Any], *tuple[Any, ...]]


class Workers:
    """Calls ``function(data, *arguments)`` for each task, sending ``data`` to a worker once."""

    def __init__(self, data: Any, n_jobs: int | None, title: str) -> None:
        self._data = self._shared = data
        self._client = getattr(get_active_backend()[0], "client", None)
        self._n_jobs = -1 if self._client and n_jobs is None else n_jobs
        self.count = effective_n_jobs(self._n_jobs)
        self._title, self._n_done, self._n_expected = title, 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._shared = None  # lets a cluster free its copies

    def expect_more(self, n_tasks: int) -> None:
        """Say how many tasks are thought to remain, for the progress line."""
        self._n_expected = self._n_done + n_tasks

    def run_here(self, task: Task) -> Any:
        """Run one task in this process."""
        with self._counting(1):
            return _call(self._data, *task)

    def run(self, tasks: Sequence[Task], *, are_last: bool = False) -> list[Any]:
        """The result of every task, in order. If one fails, the rest are stopped."""
        with self._counting(len(tasks), are_last) as count:
            if self.count == 1 or not tasks:
                return count.collect(_call(self._data, *task) for task in tasks)
            return self._run_in_workers(tasks, count)

    def _run_in_workers(self, tasks: Sequence[Task], count: Count) -> list[Any]:
        if self._client and self._shared is self._data:
            # joblib would send it anew for each batch of tasks.
            (self._shared,) = self._client.scatter([self._data], broadcast=True, hash=False)
        compile_kernels()
        parallel = Parallel(self._n_jobs, return_as="generator", batch_size=1, **_worker_setup())
        calls = (delayed(_call)(self._shared, *task) for task in tasks)
        results = None
        try:
            with _ctrl_c_held_back():
                results = parallel(calls)
            with warnings.catch_warnings():
                # joblib replaces a worker that has grown, as by importing PyTorch. No task is lost.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                return count.collect(results)
        except BaseException as error:
            if results is not None:
                results.throw(error)  # has joblib end its workers, if Ctrl-C came between results
            raise

    @contextmanager
    def _counting(self, n_tasks: int, are_last: bool = False) -> Iterator[Count]:
        earlier, self._n_done = self._n_done, self._n_done + n_tasks
        total = self._n_done if are_last else max(self._n_done, self._n_expected)
        count = Count(total, "fits", are_last, self.count, earlier)
        with stage(self._title, count):
            yield count


def _call(data: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    # Once a cluster is down to one worker, joblib runs tasks here, where Dask fetches no data.
    dask = sys.modules.get("distributed")
    return function(data.result() if dask and isinstance(data, dask.Future) else data, *arguments)


def _worker_setup() -> dict[str, Any]:
    """Settings for the processes that joblib starts here. A cluster's workers are not ours."""
    backend = get_active_backend()[0]
    if not isinstance(backend, LokyBackend):
        return {}
    # Ours would displace an initializer from the user's parallel_config, so it calls theirs.
    theirs = backend.backend_kwargs.get("initializer"), backend.backend_kwargs.get("initargs", ())
    return {"initializer": start_worker, "initargs": (_lifeline()[0], *theirs)}


@cache
def _lifeline() -> tuple[Any, Any]:
    """The two ends of a pipe that closes when this process ends, however it ends.

    There is only one, because joblib keeps its workers only while their settings stay the same.
    """
    reader, writer = Pipe(duplex=False)
    if sys.platform != "win32":
        # A fork must not hold it open, and needs one of its own.
        os.register_at_fork(after_in_child=writer.close)
        os.register_at_fork(after_in_child=_lifeline.cache_clear)
    return reader, writer


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Block Ctrl-C, which new workers inherit: they import joblib before `start_worker`."""
    if sys.platform == "win32":
        yield
        return
    for tracker in (resource_tracker, loky_tracker):
        tracker.ensure_running()  # started with the first worker, it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
