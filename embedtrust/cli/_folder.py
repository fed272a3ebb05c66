"""The output folder, which is the user's: it shows one run at a time, and loses nothing."""

import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from embedtrust._io import copy_access, flush, move_all
from embedtrust.cli._record import RECORD, Run, read_run

_LOCK = ".embedtrust-lock"
# A workspace holds the files that are arriving ("new"), leaving ("old") and replaced ("spent").
_WORKSPACE = ".embedtrust-unfinished-"


@dataclass(frozen=True)
class OutputFolder:
    """Where `command`, which reads `inputs`, puts its results. `say` reports what is set aside."""

    path: Path
    command: str
    inputs: Collection[Path]
    say: Callable[[str], None]

    @contextmanager
    def claimed(self, names: Collection[str]) -> Iterator[Path]:
        """Keep other runs out, check that `names` can be written, and yield a folder for drafts."""
        with ExitStack() as stack:
            # Not from tempfile: on Windows, files keep its owner-only access when they move out.
            drafts = self.path / f"{_WORKSPACE}{secrets.token_hex(4)}" / "new"
            try:
                stack.enter_context(_locked(self.path))
                self._clear_workspaces()
                stack.callback(self._clear_workspaces)
                drafts.mkdir(parents=True)
            except Timeout:
                raise ValueError(
                    f"Another run is writing to {self.path}. Wait for it, or choose another --out."
                ) from None
            except OSError as error:
                reason = error.strerror or error
                raise ValueError(f"Cannot write to the folder {self.path}: {reason}.") from error
            if self._check(names):  # its files may be private, and then so are their drafts
                with suppress(OSError):
                    drafts.parent.chmod(0o700)
            yield drafts

    def publish(self, drafts: Path) -> None:
        """Put the files of `drafts` in the place of the earlier run's."""
        names = {path.name for path in drafts.iterdir()}
        for name in names:
            flush(drafts / name)
        try:
            for name in names:
                if (self.path / name).is_file():
                    copy_access(self.path / name, drafts / name)
            # The folder may have changed during the long work.
            kept = self._swap(self._check(names), drafts, names)
        except (ValueError, OSError) as error:
            rescued = drafts.rename(self._unused("new", self.command))
            raise ValueError(f"{error}\nThis run's results are whole, in {rescued}.") from error
        if kept:
            self.say(f"The earlier results are kept in {kept}.")

    def _check(self, names: Collection[str]) -> Run | None:
        """Return the earlier run, or raise unless it can give way to the files `names`."""
        earlier = read_run(self.path)
        ours, changed = (earlier.files, earlier.changed) if earlier else (frozenset(), frozenset())
        touched = [
            path for name in sorted({*names, *ours}) if os.path.lexists(path := self.path / name)
        ]
        for path in touched:
            if path.exists() and any(read.exists() and path.samefile(read) for read in self.inputs):
                raise ValueError(f"{path} is an input, and this run would overwrite or remove it.")
        for problem, found in {
            "that no readable record of an earlier run lists": {p.name for p in touched} - ours,
            "that have changed since their run wrote them": changed,
        }.items():
            if found:
                raise ValueError(
                    f"{self.path} holds files {problem}: {', '.join(sorted(found))}. "
                    "Move or rename them, or choose another --out."
                )
        for path in touched:
            try:
                # Neither alters the file, but Windows refuses them while Excel has it open.
                path.open("rb+").close()
                path.rename(path)
            except PermissionError as error:
                raise ValueError(
                    f"{path} is open in another program, or is read-only. "
                    "Close it or make it writable, or choose another --out."
                ) from error
        return earlier

    def _swap(self, earlier: Run | None, drafts: Path, names: set[str]) -> Path | None:
        """Move the earlier run out and this one in. Return where the earlier is kept, if it is.

        Several files cannot be renamed in one step. So all the old ones leave before a new one
        arrives, the record is there whenever any of its files is, and results.csv only when all
        are. A kill between two renames then mixes no runs, and leaves no file unaccounted for.
        """

        def in_order(files: Collection[str]) -> list[str]:
            return sorted(files, key=lambda name: (name != RECORD, name == "results.csv", name))

        arrivals = [(drafts / name, self.path / name) for name in in_order(names)]
        if earlier is None:
            move_all(arrivals)
            return None
        old = drafts.with_name("old")
        old.mkdir()
        departures = [(self.path / name, old / name) for name in in_order(earlier.files)[::-1]]
        redone = earlier.verified and earlier.command == self.command and earlier.files <= names
        end = old.with_name("spent") if redone else self._unused("earlier", earlier.command)
        move_all([*departures, *arrivals, (old, end)])
        return None if redone else end

    def _clear_workspaces(self) -> None:
        """Remove our workspace and those of killed runs, but not results that were moving out."""
        for workspace in self.path.glob(f"{_WORKSPACE}*"):
            if workspace.is_symlink() or not workspace.is_dir():
                continue
            old = workspace / "old"
            if not (old / RECORD).exists():
                # The record leaves last, so the rest of that run is still in the folder.
                for path in old.glob("*"):
                    with suppress(FileExistsError):
                        move_all([(path, self.path / path.name)])
            if any(old.glob("*")):
                run = read_run(old)
                kept = old.rename(self._unused("earlier", run.command if run else "files"))
                self.say(f"Results that a stopped run was moving are kept in {kept}.")
            for part in ("new", "old", "spent"):
                shutil.rmtree(workspace / part, ignore_errors=True)
            with suppress(OSError):
                workspace.rmdir()

    def _unused(self, kind: str, command: str) -> Path:
        number = next(n for n in count(1) if not any(self.path.glob(f"{kind}-{n}-*")))
        return self.path / f"{kind}-{number}-{command}"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make and lock the folder, and leave no trace of either. A killed run's lock dies with it."""
    made = list(takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK, blocking=False):
            try:
                yield
            finally:
                # While still held, so that it cannot be the next run's. Windows refuses, and
                # there filelock removes it.
                with suppress(OSError):
                    (folder / _LOCK).unlink()
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()
