"""Run fits in worker processes, on whichever joblib backend is active, and count them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any, Self

from joblib import delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from embedtrust._pool import running
from embedtrust._progress import Count, stage
from embedtrust.reliability._scored_map import compile_kernels

Task = tuple[Callable[..., Any], *tuple[Any, ...]]


class Workers:
    """Calls ``function(data, *arguments)`` for each task, sending ``data`` to a worker once.

    If a task fails, or the block that this manages does, the other tasks are stopped.
    """

    def __init__(self, data: Any, n_jobs: int | None, title: str) -> None:
        self._data = self._shared = data
        self._client = getattr(get_active_backend()[0], "client", None)
        self._n_jobs = -1 if self._client and n_jobs is None else n_jobs
        self.count = effective_n_jobs(self._n_jobs)
        self._title, self._n_started, self._n_expected = title, 0, 0
        self._batch = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._shared = None  # lets a cluster free its copies
        self._batch.__exit__(*error)

    def expect_more(self, n_tasks: int) -> None:
        """Say how many tasks are thought to remain, for the progress line."""
        self._n_expected = self._n_started + n_tasks

    def start(self, tasks: Sequence[Task], *, here: bool = False, are_last: bool = False) -> None:
        """Set tasks going in the workers. Without any, or if ``here``, each runs when taken."""
        self._batch.close()
        earlier, self._n_started = self._n_started, self._n_started + len(tasks)
        total = self._n_started if are_last else max(self._n_started, self._n_expected)
        self._count = Count(total, "fits", are_last, self.count, earlier)
        if here or self.count == 1 or not tasks:
            self._coming: Iterator[Any] = (_call(self._data, *task) for task in tasks)
            return
        with stage(self._title, self._count):
            if self._client and self._shared is self._data:
                # joblib would send it anew for each batch of tasks.
                (self._shared,) = self._client.scatter([self._data], broadcast=True, hash=False)
            compile_kernels()
            calls = [delayed(_call)(self._shared, *task) for task in tasks]
            self._coming = self._batch.enter_context(running(calls, self._n_jobs))

    def take(self, n_results: int | None = None) -> list[Any]:
        """Wait for the next results of the tasks last started, or for all that remain."""
        with stage(self._title, self._count):
            return self._count.collect(islice(self._coming, n_results))

    def run(self, tasks: Sequence[Task], *, here: bool = False) -> list[Any]:
        """The result of every task, in order."""
        self.start(tasks, here=here)
        return self.take()


def _call(data: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    # Once a cluster is down to one worker, joblib runs tasks here, where Dask fetches no data.
    dask = sys.modules.get("distributed")
    return function(data.result() if dask and isinstance(data, dask.Future) else data, *arguments)
