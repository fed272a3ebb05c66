"""The steps of a command, in order. Whatever can fail quickly comes before the long work."""

import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import joblib

from embedtrust.cli._analysis import analyse
from embedtrust.cli._folder import OutputFolder
from embedtrust.cli._inputs import input_paths, load_study, simulate_study
from embedtrust.cli._outputs import planned_files, write_outputs
from embedtrust.cli._results import result_tables
from embedtrust.cli._screen import Screen
from embedtrust.cli._summary import summarise

_CONNECT_SECONDS = 10
# Threads take turns: they share the warnings that become a run's notes, and pyplot's figures.
_TURN = threading.RLock()


def run_command(options: Namespace, stop_if_interrupted: Callable[[], None]) -> None:
    """Do what demo, run, audit, classify or tune asks for."""
    screen, names = Screen(), planned_files(options)
    folder = OutputFolder(options.out, options.command, input_paths(options), screen.say)
    with folder.claimed(names) as drafts, _TURN, screen.watching():
        study = (simulate_study if options.command == "demo" else load_study)(options, screen)
        with _cluster(options.scheduler):
            analysis = analyse(options, study)
        tables = result_tables(options, study, analysis)
        write_outputs(drafts, options, study, analysis, tables, screen.notes)
        stop_if_interrupted()
        folder.publish(drafts)
    screen.say(f"\n{summarise(options, analysis, tables)}\n")
    screen.say(f"Wrote to {options.out}: {', '.join(names)}")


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
