"""What the user sees while a command runs."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TextIO

from numba.core import event

from embedtrust._progress import paused
from embedtrust.exceptions import EmbedTrustWarning

# Some libraries compile a little on every run. More than this is a first run.
_ROUTINE_COMPILE_SECONDS = 5


class Screen:
    """Prints to the terminal, and keeps the notes that belong in the report too."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.notes: list[str] = []
        self._stream = stream  # None is standard output

    def say(self, text: str = "") -> None:
        """Print text, without any control codes that a file may have put in it."""
        _print(_printable(text), self._stream)

    def note(self, *sentences: str) -> None:
        """Print sentences that a reader of the results should know."""
        for sentence in sentences:
            self.say(sentence)
            self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        """Print a note that may mean a mistake, on standard error."""
        _print(f"embedtrust: warning: {_printable(sentence)}", sys.stderr)
        self.notes.append(sentence)

    @contextmanager
    def watching(self, quiet: bool = False) -> Iterator[None]:
        """Show each warning as one line, once. Unless `quiet`, say so when compiling is long."""
        seen = set()

        def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                _print(f"embedtrust: warning: {message}", sys.stderr)
                if issubclass(category, EmbedTrustWarning):
                    self.notes.append(str(message))

        notice = event.install_listener("numba:compile", _CompileNotice())
        with warnings.catch_warnings(), nullcontext() if quiet else notice:
            warnings.simplefilter("always", EmbedTrustWarning)
            warnings.showwarning = show
            yield


def _print(text: str, stream: TextIO | None) -> None:
    with paused():
        print(text, file=stream)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


class _CompileNotice(event.Listener):
    """Adds up the time spent compiling; code loaded from numba's cache raises no event."""

    def __init__(self) -> None:
        self._depth = 0
        self._last = self._total = 0.0

    def on_start(self, _: event.Event) -> None:
        self._advance(+1)

    def on_end(self, _: event.Event) -> None:
        self._advance(-1)

    def _advance(self, step: int) -> None:
        now, before = time.process_time(), self._total
        self._total += now - self._last if self._depth else 0
        self._depth, self._last = self._depth + step, now
        if before <= _ROUTINE_COMPILE_SECONDS < self._total:
            _print(
                "Compiling numerical code, which only a first run on a machine has to wait for.",
                sys.stderr,
            )
