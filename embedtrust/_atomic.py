"""Output that appears whole or not at all."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_UNFINISHED = ".embedtrust-unfinished-"


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without error."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    # A folder rather than a temporary file, so that the result has ordinary permissions.
    with TemporaryDirectory(prefix=_UNFINISHED, dir=target.parent) as drafts:
        draft = Path(drafts, target.name)
        yield draft
        _flush(draft)
        draft.replace(target)


def check_folder(folder: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    """Raise unless the files `names` can be replaced in `folder`, and none of them is an input."""
    try:
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        TemporaryDirectory(prefix=_UNFINISHED, dir=nearest).cleanup()
    except OSError as error:
        raise ValueError(f"Cannot write to the folder {folder}: {error.strerror}.") from error
    for target in (folder / name for name in names):
        if target.is_dir():
            raise ValueError(f"Cannot write {target}: a folder has that name.")
        if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
            raise ValueError(f"{target} is an input, and this run would overwrite or remove it.")


@contextmanager
def atomic_folder(folder: Path, *, stale: Collection[str], last: str) -> Iterator[Path]:
    """Yield an empty folder, whose files move to `folder` if the block ends without error.

    The files `stale` are removed at the same time, and other files in `folder` are left alone.
    Several files cannot be renamed in one step. So all the old ones leave before any new one
    arrives, and `last` is the first to leave and the last to arrive: even if the process is
    killed between two renames, runs are never mixed, and `last` is only seen in a whole set.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_UNFINISHED, dir=folder) as workspace:
        new, old = Path(workspace, "new"), Path(workspace, "old")
        new.mkdir()
        old.mkdir()
        yield new

        written = sorted((path.name for path in new.iterdir()), key=last.__eq__)
        for name in written:
            _flush(new / name)
        leaving = sorted({*written, *stale}, key=last.__ne__)
        moves = [(folder / name, old / name) for name in leaving if (folder / name).exists()]
        _move_all(moves + [(new / name, folder / name) for name in written])
    for left_by_killed_run in folder.glob(f"{_UNFINISHED}*"):
        shutil.rmtree(left_by_killed_run, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or on an error or Ctrl-C undo those already made."""
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.replace(source)
        raise


def _flush(path: Path) -> None:
    """Put the content on disk before the name, so that a power cut leaves no empty file."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
