"""The record of a run, which tells the next run which files are ours and whether they changed."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from embedtrust import __version__

RECORD = "embedtrust_run.json"

# A record is believed only about names that a command can write.
_OUTPUT = re.compile(
    r"(results|summary|groups|tuning|classes|held_out|confusion|prior_shares|prior_rows)\.csv"
    r"|(islands|group_pairs|label_next)\.csv|report\.html"
    r"|(reliability|islands|tuning|classes|columns)\.(png|pdf|svg)"
)


@dataclass(frozen=True)
class Run:
    """What a folder holds of the run that its record describes."""

    command: str
    #: Those still there, the record among them.
    files: frozenset[str] = frozenset()
    #: Those known to differ from what the run wrote.
    changed: frozenset[str] = frozenset()
    #: Whether the record is as written and has checksums, which version 0.1.0 did not give it.
    verified: bool = False


def write_record(folder: Path, facts: dict[str, Any]) -> None:
    """Record `facts` about a run, and the files in `folder` as its output."""
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    files = sorted([*checksums, RECORD])
    record = {"version": __version__, **facts, "files": files, "sha256": checksums}
    record["record_sha256"] = _own_checksum(record)
    (folder / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_run(folder: Path) -> Run | None:
    """Return the run in `folder`, or None if it has no record, or a damaged or foreign one."""
    if not _is_plain_file(folder / RECORD):
        return None
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except ValueError:
        return None
    match record:
        case {"version": str(), "command": str(line), "files": list(listed)}:
            command = re.match(r"embedtrust\W+([a-z]+)", line)
            checksums = record.get("sha256")
        case _:
            return None
    if command is None or not isinstance(checksums, dict | None):
        return None
    paths = [p for p in folder.iterdir() if p.name in listed and _OUTPUT.fullmatch(p.name)]
    changed = (
        path.name
        for path in paths
        if not _is_plain_file(path) or (checksums and checksums.get(path.name) != _checksum(path))
    )
    own_checksum = record.pop("record_sha256", None)
    return Run(
        command[1],
        files=frozenset([RECORD, *(path.name for path in paths)]),
        changed=frozenset(changed),
        verified=own_checksum == _own_checksum(record),
    )


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _own_checksum(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()
