import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import joblib
import numpy as np
import psutil
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits
from toy_reducers import FailsOnThirdFit, Projection

from embedtrust import EmbeddingReliability
from embedtrust._threads import one_blas_thread
from embedtrust.model_selection import tune
from embedtrust.reliability._workers import Workers


def assert_same(found, expected):
    for name in ("embedding_", "null_scores_", "flags_", "flag_stability_", "n_permutations_"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("reducer", ["umap", "tsne", "pacmap", "phate"])
def test_workers_give_the_result_of_one_process(blobs, reducer):
    settings = {"n_permutations": 2, "random_state": 0}
    assert_same(
        *(EmbeddingReliability(reducer, n_jobs=n, **settings).fit(blobs[:80]) for n in (1, 2))
    )


def test_the_stopping_point_does_not_depend_on_the_workers():
    X = np.random.default_rng(0).normal(size=(300, 5))
    one = EmbeddingReliability("pca", n_repeats=2, random_state=0).fit(X)
    assert one.n_permutations_ > 8
    assert_same(EmbeddingReliability("pca", n_repeats=2, random_state=0, n_jobs=2).fit(X), one)
    with joblib.parallel_config(backend="threading"):
        assert_same(EmbeddingReliability("pca", n_repeats=2, random_state=0, n_jobs=7).fit(X), one)


@pytest.mark.parametrize(
    ("noise", "n_jobs", "error"),
    [(1, 1, ArithmeticError), (1, 2, ArithmeticError), (0, 2, TerminatedWorkerError)],
)
def test_a_failed_shuffle_leaves_no_result(blobs, tmp_path, noise, n_jobs, error):
    reducer = FailsOnThirdFit(noise, tmp_path)
    estimator = EmbeddingReliability(reducer, n_permutations=6, n_jobs=n_jobs)
    with pytest.raises(error):
        estimator.fit(blobs)
    assert not hasattr(estimator, "scores_")
    with pytest.raises(NotFittedError):
        estimator.predict(blobs)


def test_a_failed_refit_keeps_the_earlier_result_whole(blobs, tmp_path):
    estimator = EmbeddingReliability("pca").fit(blobs)
    flags = estimator.flags_
    with pytest.raises(ArithmeticError):
        estimator.set_params(reducer=FailsOnThirdFit(1, tmp_path)).fit(blobs[:50, :3])
    np.testing.assert_array_equal(estimator.predict(blobs), flags)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(blobs, tmp_path):
    from distributed import Client, LocalCluster

    settings = {"n_permutations": 8, "random_state": 0}
    grid = {"reducer__noise": [3, 0, 1]}
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        tuned = tune(EmbeddingReliability(Projection(), **settings), blobs, grid)
        survived = EmbeddingReliability(FailsOnThirdFit(0, tmp_path), **settings).fit(blobs)
    assert (tmp_path / "failed").exists()
    expected = EmbeddingReliability(Projection(0), **settings).fit(blobs)
    assert_same(survived, expected)
    assert_same(tuned.best_estimator_, expected)


def test_ctrl_c_leaves_no_workers(tmp_path):
    code = f"""
import signal, numpy as np
from embedtrust import EmbeddingReliability
from toy_reducers import Projection
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(1500, 3))
EmbeddingReliability(Projection(folder={str(tmp_path)!r}), n_permutations=50_000, n_jobs=2).fit(X)
"""
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}\n{code}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while len(list(tmp_path.iterdir())) < 4 and process.poll() is None:
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=120)[1]
    assert len(children) >= 2
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_workers_end_when_their_parent_is_killed(tmp_path):
    code = f"""
import numpy as np
from embedtrust import EmbeddingReliability
from toy_reducers import Projection
X = np.random.default_rng(0).normal(size=(1500, 3))
EmbeddingReliability(Projection(folder={str(tmp_path)!r}), n_permutations=50_000, n_jobs=2).fit(X)
"""
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}\n{code}"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(list(tmp_path.iterdir())) < 4 and process.poll() is None:
            time.sleep(0.05)
        children = process.children(recursive=True)
        process.kill()
    assert len(children) >= 2
    # Left to themselves, idle workers would wait for five minutes.
    deadline = time.monotonic() + 120
    while (alive := list(filter(is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in alive:
        child.kill()
    assert alive == []


def test_workers_are_reused_and_run_the_users_initializer():
    def mark(value):
        os.environ["MARK"] = value

    def identify(_):
        return os.getpid(), os.environ["MARK"]

    seen = set()
    with joblib.parallel_config(backend="loky", initializer=mark, initargs=("theirs",)):
        for _ in range(3):
            with Workers(0, 2, "") as workers:
                seen.update(workers.run([(identify,)] * 4))
    assert len(seen) <= 2
    assert {value for _, value in seen} == {"theirs"}


def test_workers_are_deaf_to_ctrl_c_from_their_first_moment():
    code = """
import signal
from embedtrust.reliability._workers import Workers
signal.signal(signal.SIGINT, signal.default_int_handler)
with Workers(-1, 2, "") as workers:
    assert workers.run([(abs,)] * 4) == [1] * 4
"""
    signalled = set()
    with psutil.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for child in process.children():
                    if child not in signalled and "popen_loky" in " ".join(child.cmdline()):
                        child.send_signal(signal.SIGINT)
                        signalled.add(child)
            time.sleep(0.01)
        assert (process.returncode, process.stderr.read()) == (0, "")
    assert signalled


def test_work_goes_on_when_a_cluster_shrinks_to_one_worker():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **options
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
        Workers(np.arange(4), None, "") as workers,
    ):
        assert workers.run([(np.sum,)] * 2) == [6, 6]
        client.retire_workers(n=1, close_workers=True)
        assert joblib.effective_n_jobs(-1) == 1
        assert workers.run([(np.sum,)] * 2) == [6, 6]


def test_started_tasks_run_while_the_caller_does_something_else(tmp_path):
    with Workers(tmp_path, 2, "") as workers:
        workers.start([(lambda folder, name: (folder / name).touch(), name) for name in "abcde"])
        deadline = time.monotonic() + 120
        while len(list(tmp_path.iterdir())) < 5 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert len(list(tmp_path.iterdir())) == 5
        assert (workers.take(2), workers.take()) == ([None] * 2, [None] * 3)


def test_an_error_in_the_caller_stops_the_tasks_that_it_left_running():
    def work_and_fail():
        with Workers(600, 2, "") as workers:
            workers.start([(lambda _: os.getpid(),), (time.sleep,), (time.sleep,)])
            raise ZeroDivisionError(*workers.take(1))

    with pytest.raises(ZeroDivisionError) as raised:
        work_and_fail()
    assert not psutil.pid_exists(raised.value.args[0])


def test_the_blas_limit_lasts_until_its_last_user_leaves_in_whatever_order():
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = one_blas_thread(), one_blas_thread()  # as two threads' would interleave
    with threadpool_limits(2, user_api="blas"):
        before = limits()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in limits()
        second.__exit__(None, None, None)
        assert limits() == before
