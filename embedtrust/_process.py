"""Settings for the processes that are ours alone: the command, and the workers.

Only the standard library is imported here, so that they take effect before the slow imports.
"""

import atexit
import gc
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def collect_garbage_sparingly() -> None:
    """Search for cycles among old objects seldom, and not on the way out.

    Nearly all of them belong to imported libraries, and searching them took a tenth of a small run.
    """
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 100 * old)
    atexit.register(gc.freeze)


def start_worker(lifeline: Any, initializer: Callable[..., Any] | None, initargs: Any) -> None:
    """Have a worker end with its parent, and leave Ctrl-C to the parent, which ends it quietly."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    collect_garbage_sparingly()
    if initializer is not None:
        initializer(*initargs)
