"""joblib's worker processes, started so that they end with their parent and ignore Ctrl-C.

Nothing heavier than joblib is imported here, so that workers can start beside the slow imports.
"""

import os
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from multiprocessing import Pipe, resource_tracker
from pkgutil import resolve_name
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.parallel import LokyBackend, get_active_backend

from embedtrust._process import start_worker


@contextmanager
def running(calls: Iterable[Any], n_jobs: int | None) -> Iterator[Iterator[Any]]:
    """Set joblib's delayed ``calls`` going, and yield their results to come, in order.

    The block's end waits for any that are left. An error in it stops them.
    """
    parallel = Parallel(n_jobs, return_as="generator", batch_size=1, **_worker_setup())
    results = None
    try:
        with _ctrl_c_held_back():
            results = parallel(calls)
        with warnings.catch_warnings():
            # joblib replaces a worker that has grown, as by importing PyTorch. No task is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield results
            list(results)
    except BaseException as error:
        if results is not None:
            results.throw(error)  # has joblib end its workers
        raise


def preloading(reducer: str, n_jobs: int | None) -> AbstractContextManager[Any]:
    """Have the workers for ``n_jobs``, if that means any, import a reducer during the block."""
    n_workers = effective_n_jobs(n_jobs)
    if n_workers == 1:
        return nullcontext()
    return running([delayed(_preload)(reducer, i == 0) for i in range(n_workers)], n_jobs)


def _preload(reducer: str, is_first: bool) -> None:
    resolve_name("embedtrust.reducers:preload")(reducer, is_first)  # only a worker imports it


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
