"""Ctrl-C and SIGTERM, made to stop a command whatever code they land in."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

INTERRUPTED = 128 + signal.SIGINT
_REPEAT_SECONDS = 0.2
_GRACE_SECONDS = 10


def report_interrupt() -> None:
    """Tell the user that the command has stopped."""
    print("\nembedtrust: interrupted.", file=sys.stderr, flush=True)


@contextmanager
def interruptible(*, own_process: bool) -> Iterator[Callable[[], None]]:
    """End the block with KeyboardInterrupt once either signal has come.

    Python raises it in whatever code is running, and a finaliser or a callback from C, of which
    numba's compiler has many, drops it. So it is raised again and again, and in the end the
    process exits, unless Ctrl-C came to a caller's session, such as a notebook. Yields a function
    that raises it too, to call before a step that cannot be taken back.
    """
    received: list[int] = []
    finished = threading.Event()
    armed, handled_by_caller = True, sys.exception()

    def check() -> None:
        if received:
            raise KeyboardInterrupt

    def handle(number: int, _: object) -> None:
        received.append(number)
        # A repeat must not cut short the clean-up after the first, whatever error that became.
        if armed and (len(received) == 1 or sys.exception() is handled_by_caller):
            raise KeyboardInterrupt

    def insist() -> None:
        deadline = float("inf")
        while not finished.wait(_REPEAT_SECONDS):
            if not received:
                continue
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            if time.monotonic() > deadline and (own_process or signal.SIGTERM in received):
                try:
                    report_interrupt()
                finally:  # Ctrl-C may have ended the reader of a pipe too
                    os._exit(INTERRUPTED)
            _signal_main_thread(received[0])

    def on_dropped(dropped: Any, show: Callable[[Any], object] = sys.unraisablehook) -> None:
        if not received:
            show(dropped)

    if threading.current_thread() is not threading.main_thread():
        yield check  # only the main thread gets signals, and they are its owner's affair
        return
    with ExitStack() as restore:
        # A batch system stops a job with SIGTERM. A shell has background jobs ignore Ctrl-C.
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                restore.callback(signal.signal, number, signal.signal(number, handle))
        restore.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = on_dropped
        watcher = threading.Thread(target=insist, daemon=True)
        watcher.start()
        restore.callback(watcher.join)
        restore.callback(finished.set)
        try:
            yield check
        finally:
            armed = False
            check()  # also where a library has turned the interrupt into another error


def _signal_main_thread(number: int) -> None:
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        # Sent to that thread, it also wakes it from a wait.
        signal.pthread_kill(threading.main_thread().ident or 0, number)
