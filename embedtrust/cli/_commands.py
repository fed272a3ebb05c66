"""The steps of a command, in order. Whatever can fail quickly comes before the long work."""

import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import joblib

from embedtrust._io import write_archive
from embedtrust._progress import shown, stage
from embedtrust._threads import default_jobs
from embedtrust.cli._analysis import analyse
from embedtrust.cli._folder import OutputFolder
from embedtrust.cli._inputs import input_paths, load_study, simulate_study
from embedtrust.cli._model import check_model_path
from embedtrust.cli._new_rows import describe_gaps
from embedtrust.cli._outputs import planned_files, write_outputs
from embedtrust.cli._results import result_tables
from embedtrust.cli._screen import Screen
from embedtrust.cli._summary import summarise
from embedtrust.cli._unused import describe_unused

_CONNECT_SECONDS = 10
# Threads take turns: they share the warnings that become a run's notes, and pyplot's figures.
_TURN = threading.RLock()


def run_command(options: Namespace, stop_if_interrupted: Callable[[], None]) -> None:
    """Do what demo, run, audit, classify or tune asks for."""
    screen, names, quiet = Screen(), planned_files(options), options.quiet
    for sentence in describe_unused(options):
        screen.warn(sentence)
    folder = OutputFolder(options.out, options.command, input_paths(options), screen.say)
    with folder.claimed(names) as drafts, _TURN, screen.watching(quiet), shown(not quiet):
        if options.save_model:
            check_model_path(options.save_model, folder.inputs, [options.out / n for n in names])
        with stage("reading the table"):
            study = (simulate_study if options.command == "demo" else load_study)(options, screen)
        with _cluster(options.scheduler), default_jobs(options.jobs):
            analysis = analyse(options, study)
        screen.note(*(describe_gaps(analysis.answers) if analysis.answers else ()))
        with stage("summing up"):
            tables = result_tables(options, study, analysis)
        write_outputs(drafts, options, study, analysis, tables, screen.notes)
        stop_if_interrupted()
        try:
            if options.save_model and analysis.model:
                record = analysis.model["record"] | {"notes": screen.notes}
                with stage("saving the model"):
                    write_archive(options.save_model, analysis.model | {"record": record})
        finally:  # a model that cannot be written must not cost the results
            folder.publish(drafts)
    screen.say(f"\n{summarise(options, analysis, tables)}\n")
    screen.say(f"Wrote to {options.out}: {', '.join(names)}")
    if options.save_model:
        screen.say(f"Saved the model, with the features of its rows, as {options.save_model}")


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
