"""The steps of a command, in order. Whatever can fail quickly comes before the long work."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import joblib

from embedtrust._workers import stand_by
from embedtrust.cli._analysis import analyse
from embedtrust.cli._inputs import load_study, simulate_study
from embedtrust.cli._outputs import check_outputs, planned_files, write_outputs
from embedtrust.cli._results import result_tables
from embedtrust.cli._screen import Screen
from embedtrust.cli._summary import summarise

_CONNECT_SECONDS = 10


def run_command(options: Namespace) -> None:
    """Do what demo, run, audit, classify or tune asks for."""
    screen = Screen()
    with screen.watching():
        check_outputs(options)
        study = (simulate_study if options.command == "demo" else load_study)(options, screen)
        if options.flags and not options.scheduler:
            _start_workers(options.jobs)
        with _cluster(options.scheduler):
            analysis = analyse(options, study)
        tables = result_tables(options, study, analysis)
        write_outputs(options, study, analysis, tables, screen.notes)
    screen.say(f"\n{summarise(options, analysis, tables)}\n")
    screen.say(f"Wrote to {options.out}: {', '.join(planned_files(options))}")


def _start_workers(n_jobs: int) -> None:
    """Start the processes that joblib will reuse, deaf to Ctrl-C.

    A terminal sends Ctrl-C to all of them, and each would print a traceback. They inherit the
    setting that they start under; joblib ends them when this process is interrupted.
    """
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        tasks = [joblib.delayed(stand_by)()] * joblib.effective_n_jobs(n_jobs)
        started = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)(tasks)
    finally:
        signal.signal(signal.SIGINT, previous)
    list(started)


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    if find_spec("distributed") is None:
        raise ValueError("--scheduler needs Dask: pip install 'embedtrust[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
