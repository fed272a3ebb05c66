"""Output that appears whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends without error."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    # Not from tempfile, whose owner-only access the result would keep.
    draft = target.with_name(f".embedtrust-draft-{secrets.token_hex(8)}{target.suffix}")
    try:
        if replaces := target.exists():  # it keeps its permissions, which may be private
            draft.touch(0o600)
        yield draft
        flush(draft)
        if replaces:
            copy_access(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_access(old: Path, new: Path) -> None:
    """Open `new` to those who can use `old`, which it will replace, and to nobody else."""
    try:
        shutil.copystat(old, new)  # on Linux, unlike copymode, with any access control list
        os.utime(new)
    except OSError:  # some drives give every file one mode, and refuse to set it
        if old.stat().st_mode != new.stat().st_mode:
            raise
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            shutil.chown(new, group=group)
        except OSError:  # another group must not inherit that one's rights
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Make every move, or on an error or Ctrl-C undo those already made. Nothing is overwritten."""
    begun = []
    try:
        for source, target in moves:
            if os.path.lexists(target):
                raise FileExistsError(f"{target} is in the way.")
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if os.path.lexists(target) and not os.path.lexists(source):
                target.rename(source)
        raise


def flush(path: Path) -> None:
    """Put the content on disk before the name, so that a power cut leaves no empty file."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
