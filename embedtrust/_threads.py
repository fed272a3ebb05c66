"""Run blocks of rows on threads."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from embedtrust._progress import count_pass

_default_jobs: ContextVar[int | None] = ContextVar("default_jobs", default=None)
_BLAS_LOCK = threading.Lock()
_blas_limits: list[Any] = []  # one for each user; only the first remembers the limits before it


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Give ``n_jobs`` to work that has none of its own, such as a restored model's."""
    token = _default_jobs.set(n_jobs)
    try:
        yield
    finally:
        _default_jobs.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """Threads to use for ``n_jobs``. None takes every core, as NumPy's own routines do."""
    n_jobs = _default_jobs.get() if n_jobs is None else n_jobs
    if n_jobs is None:
        # joblib sets this in its workers, so that nested work does not oversubscribe.
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(allowed), cpu_count())) if allowed.isdigit() else cpu_count()
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (numba multiplies matrices with SciPy's BLAS)

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. That is set for the whole process, so the last user lifts it."""
    with _BLAS_LOCK:
        _blas_limits.append(_libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _BLAS_LOCK:
            _blas_limits.pop().restore_original_limits()


def for_each_block(
    work: Callable[[slice], None], n_rows: int, block_size: int, n_jobs: int | None
) -> None:
    """Call ``work`` on consecutive slices of the rows. It should release the GIL."""
    blocks = [slice(i, min(i + block_size, n_rows)) for i in range(0, n_rows, block_size)]
    n_threads = min(thread_count(n_jobs), len(blocks)) if len(blocks) > 1 else 1
    count = count_pass(len(blocks))
    with one_blas_thread():
        if n_threads == 1:
            count.collect(map(work, blocks))
            return
        with ThreadPoolExecutor(n_threads) as pool:
            # On an error or Ctrl-C, map cancels the blocks that have not started.
            count.collect(pool.map(work, blocks))
