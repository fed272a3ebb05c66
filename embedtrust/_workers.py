"""Run fits in worker processes, on whichever joblib backend is active, with a progress bar."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from embedtrust._numerics.scored_map import compile_kernels

Task = tuple[Callable[..., Any], *tuple[Any, ...]]


class Workers:
    """Calls ``function(data, *arguments)`` for each task, sending ``data`` to a worker once."""

    def __init__(self, data: Any, n_jobs: int | None, verbose: int, title: str) -> None:
        self._data = self._shared = data
        self._client = getattr(get_active_backend()[0], "client", None)
        self._n_jobs = -1 if self._client and n_jobs is None else n_jobs
        self.count = effective_n_jobs(self._n_jobs)
        self._bar = _progress_bar(title) if verbose else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.total = self._bar.total if error else self._bar.n
            self._bar.close()
        self._shared = None  # lets a cluster free its copies

    def expect_more(self, n_tasks: int) -> None:
        """Tell the progress bar how many tasks are thought to remain."""
        if self._bar is not None:
            self._bar.total = self._bar.n + max(n_tasks, 0)
            self._bar.refresh()

    def run_here(self, task: Task) -> Any:
        """Run one task in this process."""
        return self._counted(task[0](self._data, *task[1:]))

    def run(self, tasks: Sequence[Task]) -> list[Any]:
        """The result of every task, in order. If one fails, the rest are stopped."""
        if self.count == 1 or not tasks:
            return [self.run_here(task) for task in tasks]
        if self._client and self._shared is self._data:
            # joblib would send it anew for each batch of tasks.
            (self._shared,) = self._client.scatter([self._data], broadcast=True, hash=False)
        compile_kernels()
        results = Parallel(self._n_jobs, return_as="generator", batch_size=1)(
            delayed(function)(self._shared, *arguments) for function, *arguments in tasks
        )
        try:
            with warnings.catch_warnings():
                # joblib replaces a worker that has grown, as by importing PyTorch. No task is lost.
                warnings.filterwarnings("ignore", "A worker stopped while some jobs")
                return [self._counted(result) for result in results]
        except BaseException as error:
            results.throw(error)  # has joblib end its workers, if Ctrl-C came between results
            raise

    def _counted(self, result: Any) -> Any:
        if self._bar is not None:
            self._bar.total = max(self._bar.total, self._bar.n + 1)
            self._bar.update()
        return result


def stand_by() -> None:
    """A first task for a new worker, which has to import the numerical libraries to run it.

    joblib takes a worker's size after its first task as normal, and restarts one that outgrows it.
    """


def _progress_bar(title: str) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")  # it then draws a text bar
        from tqdm.auto import tqdm

    layout = "{desc}: {bar:24} {n_fmt}/{total_fmt} fits, {elapsed} gone, about {remaining} left"
    return tqdm(desc=title, total=1, smoothing=0, bar_format=layout)
