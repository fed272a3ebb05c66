"""One line on standard error that says what is being done, and for how long.

Long work names itself with `stage`, which costs nothing unless a caller has asked for it to be
`shown`. A thread draws the line, so its clock also moves through work that cannot be counted.
"""

import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 10, 600  # between a log's lines: a quarter of the time gone, within these
_TIMED_ROUNDS = 4  # before the time left is worth stating


@dataclass
class Count:
    """Steps of like cost, of which ``at_once`` run side by side."""

    total: int
    unit: str = "steps"
    is_final: bool = False  # otherwise more steps may follow, and the time left is unknown
    at_once: int = 1
    earlier: int = 0  # steps that were done before these began
    times: list[float] = field(default_factory=list)

    def collect(self, results: Iterable[Any]) -> list[Any]:
        """List the steps' results, counting each as it comes."""
        collected = []
        for result in results:
            collected.append(result)
            self.times.append(monotonic())
        return collected

    def seconds_left(self, now: float) -> float | None:
        """The time left at the recent pace, if that is known and still holds."""
        # The first round also starts processes and compiles, which says nothing about the rest.
        times = self.times[self.at_once - 1 :: self.at_once]
        if not self.is_final or len(times) <= _TIMED_ROUNDS:
            return None
        recent = times[-1 - max(_TIMED_ROUNDS, len(times) // 2) :]
        pace, waited = (recent[-1] - recent[0]) / (len(recent) - 1), now - times[-1]
        rounds = -(-(self.total - self.earlier) // self.at_once) - len(times)
        return rounds * pace - waited if waited < max(2 * pace, 1) else None

    def text(self, now: float) -> str:
        done = self.earlier + len(self.times)
        text = f"{done:,} of {'' if self.is_final else 'about '}{self.total:,} {self.unit}"
        left = self.seconds_left(now)
        return f"{text}, about {_clock(left)} left" if left and left >= 1 else text


@dataclass
class _Stage:
    name: str
    count: Count | None
    n_passes: int = 0
    latest_pass: Count = field(default_factory=lambda: Count(0))

    def text(self, now: float) -> str:
        if self.count:
            return f"{self.name}: {self.count.text(now)}"
        done, total = len(self.latest_pass.times), self.latest_pass.total
        # The percentage is of one pass, so it must not be taken for that of the whole stage.
        share = f" (pass {self.n_passes}: {100 * done // total}%)" if done < total else ""
        return self.name + share


class _Line:
    """Redrawn in place on a terminal or in a notebook; written now and then to a log."""

    def __init__(self) -> None:
        self.stages: list[_Stage] = []
        self.lock, self.finished = threading.RLock(), threading.Event()
        self._stream, self._start, self._width = sys.stderr, monotonic(), 0
        in_notebook = type(self._stream).__module__.startswith("ipykernel")
        self._in_place = in_notebook or self._stream.isatty()
        self._logged = 0.0

    def keep_drawing(self) -> None:
        while not self.finished.wait(_REDRAW_SECONDS):
            self.draw()

    def draw(self) -> None:
        with self.lock:
            if self.finished.is_set():
                return
            now, (shortest, longest) = monotonic(), _LOG_SECONDS
            gone = now - self._start
            doing = ", ".join(stage.text(now) for stage in self.stages) or "working"
            text = f"[{_clock(gone)}] {doing[0].upper()}{doing[1:]}"
            if self._in_place:
                # A line that wrapped could not be taken back.
                self._replace(text[: shutil.get_terminal_size().columns - 1])
            elif gone - self._logged > min(max(gone / 4, shortest), longest):
                self._logged = gone
                self._write(f"{text}\n")

    def erase(self) -> None:
        if self._width:
            self._replace("")
            self._write("\r")

    def _replace(self, text: str) -> None:
        self._write(f"\r{text.ljust(self._width)}")
        self._width = len(text)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed terminal must not cost the work
            print(text, end="", file=self._stream, flush=True)


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def shown(wanted: bool) -> Iterator[None]:
    """Show the stages of this block, if that is ``wanted``."""
    if not wanted or _line.get():
        yield
        return
    line = _Line()
    token = _line.set(line)
    try:
        threading.Thread(target=line.keep_drawing, daemon=True).start()
        yield
    finally:
        _line.reset(token)
        with line.lock:
            line.finished.set()
            line.erase()


@contextmanager
def stage(name: str, count: Count | None = None) -> Iterator[None]:
    """Name a block or a function, in lower case. Stages nest."""
    if (line := _line.get()) is None:
        yield
        return
    outer = line.stages
    try:
        line.stages = [*outer, _Stage(name, count)]
        if not outer:
            line.draw()  # the work may hold the GIL, and keep the thread from naming it
        yield
    finally:
        line.stages = outer


def count_pass(n_steps: int) -> Count:
    """Count one pass through the data for the stage at work, which may make several."""
    count = Count(n_steps)
    if (line := _line.get()) and line.stages:
        line.stages[-1].n_passes += 1
        line.stages[-1].latest_pass = count
    return count


@contextmanager
def paused() -> Iterator[None]:
    """Take the line away while something else is printed."""
    if (line := _line.get()) is None:
        yield
        return
    with line.lock:
        line.erase()
        yield


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
