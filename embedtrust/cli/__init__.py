"""The ``embedtrust`` command.

Only the standard library is imported until the options have been parsed, so that help and usage
errors come at once.
"""

import io
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from embedtrust._process import collect_garbage_sparingly
from embedtrust.cli._interrupts import INTERRUPTED, interruptible, report_interrupt
from embedtrust.cli._options import parse_options

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = parse_options(sys.argv[1:] if argv is None else argv)
    if argv is None:
        collect_garbage_sparingly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An id that the terminal cannot show must not cost the user a finished run.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        with interruptible(own_process=argv is None) as stop_if_interrupted:
            if options.command == "reducers":
                from embedtrust.cli._reducers import list_reducers

                list_reducers()
            elif options.command == "predict":
                from embedtrust.cli._predict import predict

                return predict(options, stop_if_interrupted)
            else:
                with _head_start(options) if argv is None else nullcontext():
                    from embedtrust.cli._commands import run_command

                    run_command(options, stop_if_interrupted)
    except KeyboardInterrupt:
        report_interrupt()
        return INTERRUPTED
    except Exception as error:
        if options.traceback:
            raise
        print(f"embedtrust: error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _head_start(options: Namespace) -> AbstractContextManager[Any]:
    """Have the workers that a command will need do their slow imports while it does its own."""
    if options.scheduler or not (options.flags or options.command == "tune"):
        return nullcontext()
    from embedtrust._pool import preloading

    return preloading(options.reducer or "umap", options.jobs)


def _describe(error: Exception) -> str:
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (--traceback shows where)"
