"""The command as a process: what it imports, how it stops, and its work on a cluster."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numba
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from numba.core import event

from embedtrust import EmbedTrustWarning
from embedtrust.cli import _commands, _screen, main
from embedtrust.cli._interrupts import interruptible
from embedtrust.datasets import make_grb_like

COMMAND = [sys.executable, "-m", "embedtrust"]


@pytest.fixture
def audit(tmp_path):
    make_grb_like(300).data.to_csv(tmp_path / "t.csv", index=False)
    return ["audit", str(tmp_path / "t.csv"), "--reducer", "pca", "--format", "svg"]


@pytest.mark.parametrize(("words", "status"), [(["run", "--help"], 0), (["run", "t.csv"], 2)])
def test_help_and_usage_errors_import_nothing_heavy(words, status):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "embedtrust.cli" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba"}


def has_workers(process):
    commands = (child.as_dict(["cmdline"])["cmdline"] or () for child in process.children())
    with suppress(psutil.NoSuchProcess):  # a short-lived helper, such as lscpu
        return any("popen_loky" in word for words in commands for word in words)
    return False


def test_bad_input_stops_the_workers_that_had_a_head_start(tmp_path, audit):
    command = [*COMMAND, *audit, "--id", "absent", "--jobs", "2", "--out", tmp_path / "out"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not has_workers(process):
            assert process.poll() is None
            time.sleep(0.01)
        children = process.children()
        error = process.communicate(timeout=60)[1]
    assert (process.returncode, error.count("\n"), "absent" in error) == (1, 1, True)
    alive = psutil.wait_procs(children, timeout=5)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interrupted_run_leaves_no_worker_and_no_output(tmp_path, audit, send, stop):
    endless = ["--permutations", "20000", "--jobs", "2", "--quiet", "--out", tmp_path / "out"]
    with psutil.Popen(
        [*COMMAND, *audit, *endless],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell starts background jobs deaf to Ctrl-C, and children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            # The workers are still starting, which is when Ctrl-C is most apt to make a mess.
            while not has_workers(process):
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(0.5)
            children = process.children(recursive=True)
            send(process.pid, stop)
            error = process.communicate(timeout=60)[1]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130
    assert error.strip().endswith("embedtrust: interrupted.")
    assert "Traceback" not in error
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert not (tmp_path / "out").exists()


@pytest.fixture
def ctrl_c_is_heard():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def while_compiling(stop):
    """Signal from a callback of C code, as LLVM's are, where Python drops any exception."""

    class Signaller(event.Listener):
        def on_start(self, _):
            ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(stop))()

        def on_end(self, _):
            pass

    with event.install_listener("numba:compile", Signaller()):
        numba.njit(lambda: 1)()


def swallowed(stop):
    with suppress(BaseException):
        signal.raise_signal(stop)


def swallowed_before_long_work(stop):
    swallowed(stop)
    time.sleep(120)
    raise SystemExit("The work went on.")


def disguised(stop):
    swallowed(stop)
    raise RuntimeError("no compiled object yet")


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_a_slow_clean_up_after_a_disguised_interrupt_is_not_cut_short():
    cleaned = []

    def work():
        try:
            disguised(signal.SIGINT)
        finally:
            time.sleep(0.7)
            cleaned.append(True)

    with pytest.raises(KeyboardInterrupt), interruptible(own_process=False):
        work()
    assert cleaned


@pytest.mark.usefixtures("ctrl_c_is_heard")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("how", [while_compiling, swallowed, swallowed_before_long_work, disguised])
def test_a_signal_stops_the_run_wherever_it_lands(tmp_path, audit, monkeypatch, capsys, how, stop):
    # In the last step, so that nothing but the interrupt stands between the run and its output.
    monkeypatch.setattr(_commands, "write_outputs", lambda drafts, *_: finish(drafts))

    def finish(drafts):
        (drafts / "results.csv").touch()
        how(stop)

    quick = ["--permutations", "0", "--jobs", "1", "--quiet", "--out", str(tmp_path / "out")]
    assert main([*audit, *quick]) == 130
    assert capsys.readouterr().err.endswith("embedtrust: interrupted.\n")
    assert not (tmp_path / "out").exists()


def test_code_that_swallows_every_interrupt_is_stopped_too():
    code = """
import signal, sys, time
from embedtrust.cli import _interrupts, _reducers, main

def stubborn():
    while True:
        try:
            signal.raise_signal(signal.SIGINT)
            time.sleep(1)
        except BaseException:
            pass

signal.signal(signal.SIGINT, signal.default_int_handler)
_interrupts._GRACE_SECONDS, _reducers.list_reducers = 0.5, stubborn
sys.exit(main())
"""
    command = [sys.executable, "-c", code, "reducers"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.strip()) == (130, "embedtrust: interrupted.")


def test_main_works_from_threads_and_each_run_keeps_its_own_notes(tmp_path, audit, monkeypatch):
    analyse = _commands.analyse

    def warn_and_analyse(options, study):
        analysis = analyse(options, study)
        warnings.warn(options.out.name, EmbedTrustWarning, stacklevel=1)
        return analysis

    monkeypatch.setattr(_commands, "analyse", warn_and_analyse)
    audit += ["--permutations", "2", "--jobs", "2", "--quiet", "--out"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(main, [[*audit, str(tmp_path / name)] for name in "ab"])) == [0, 0]
    for name in "ab":
        notes = json.loads((tmp_path / name / "embedtrust_run.json").read_text())["notes"]
        assert [note for note in notes if note in ("a", "b")] == [name]


def test_a_cluster_does_the_shuffles_and_gives_the_same_result(tmp_path, audit):
    audit += ["--permutations", "4", "--quiet"]
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        address = cluster.scheduler_address
        assert main([*audit, "--scheduler", address, "--out", str(tmp_path / "cluster")]) == 0
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert main([*audit, "--jobs", "1", "--out", str(tmp_path / "alone")]) == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "cluster/results.csv"), pd.read_csv(tmp_path / "alone/results.csv")
    )


def test_the_compile_notice_comes_once_and_only_with_compiling(capsys, monkeypatch):
    monkeypatch.setattr(_screen, "_ROUTINE_COMPILE_SECONDS", 0)
    double = numba.njit(lambda x: 2 * x)
    with _screen.Screen().watching():
        double(1), double(1.5)
    assert capsys.readouterr().err.count("Compiling") == 1
    with _screen.Screen().watching():
        double(1)
    assert capsys.readouterr().err == ""
