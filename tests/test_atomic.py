"""Output appears whole or not at all."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from embedtrust._io import atomic_file, move_all
from embedtrust.cli._folder import OutputFolder

RECORD = "embedtrust_run.json"
NAMES = ["results.csv", "classes.png"]

# Stops itself just before its n-th move; n = 0 is in the middle of writing.
WRITER = """
import signal, sys
from pathlib import Path
from embedtrust.cli._folder import OutputFolder
from embedtrust.cli._record import write_record

path, command, text, left, stop, *names = sys.argv[1:]
left, stop = int(left), int(stop)

def count_down(event, args):
    global left
    if event == "os.rename" and args[0] != args[1]:
        left -= 1
        if left == 0:
            signal.raise_signal(stop)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(count_down)
folder = OutputFolder(Path(path), command, [], print)
with folder.claimed(names) as drafts:
    for name in names:
        (drafts / name).write_text(text)
        if left == 0:
            signal.raise_signal(stop)
    write_record(drafts, {"command": f"embedtrust {command}"})
    folder.publish(drafts)
"""


def write(folder, command, text, step=-1, stop=0):
    words = [folder, command, text, str(step), str(int(stop)), *NAMES]
    return subprocess.run([sys.executable, "-c", WRITER, *words], capture_output=True).returncode


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def results(folder):
    return {name: text for name, text in contents(folder).items() if name in NAMES}


@pytest.fixture
def folder(tmp_path):
    assert write(tmp_path, "audit", "old") == 0
    (tmp_path / "mine.txt").write_text("mine")
    return tmp_path


def test_a_file_is_replaced_only_on_success(folder):
    def fail():
        with atomic_file(folder / "results.csv") as draft:
            draft.write_text("half")
            raise RuntimeError

    before = contents(folder)
    with pytest.raises(RuntimeError):
        fail()
    assert contents(folder) == before
    with atomic_file(folder / "results.csv") as draft:
        draft.write_text("new")
    assert contents(folder) == before | {"results.csv": "new"}
    assert len(list(folder.iterdir())) == len(before)


def test_a_move_overwrites_nothing_and_is_undone(folder):
    before = contents(folder)
    with pytest.raises(FileExistsError):
        move_all([(folder / "classes.png", folder / "a"), (folder / RECORD, folder / "mine.txt")])
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["audit", "classify"])
def test_ctrl_c_at_any_step_restores_the_earlier_run(folder, command):
    before = contents(folder)
    for step in itertools.count():
        if write(folder, command, "new", step, signal.SIGINT) == 0:
            break
        assert contents(folder) == before
        assert len(list(folder.iterdir())) == len(before)
    assert step == 8


@pytest.mark.parametrize("step", range(8))
def test_a_kill_at_any_step_mixes_no_runs_and_loses_no_result(folder, step):
    before = contents(folder)
    assert write(folder, "classify", "new", step, signal.SIGKILL) == -signal.SIGKILL
    left = results(folder)
    assert len(set(left.values())) <= 1
    assert "results.csv" not in left or set(left) == set(NAMES)

    assert write(folder, "classify", "again") == 0
    assert results(folder) == dict.fromkeys(NAMES, "again")
    assert contents(folder / "earlier-1-audit") | {"mine.txt": "mine"} == before
    assert {path.name for path in folder.iterdir()} == {*before, "earlier-1-audit"}


def test_a_file_saved_after_a_kill_is_not_overwritten_by_the_recovery(folder):
    assert write(folder, "audit", "new", 2, signal.SIGKILL) == -signal.SIGKILL
    (folder / "results.csv").write_text("mine")
    assert write(folder, "audit", "new") == 1
    assert sorted(path.read_text() for path in folder.rglob("results.csv")) == ["mine", "old"]


def test_an_input_is_protected_under_another_name(folder):
    (folder / "link.csv").symlink_to(folder / "results.csv")
    output = OutputFolder(folder, "audit", [folder / "link.csv"], print)
    with pytest.raises(ValueError, match="is an input"), output.claimed(NAMES):
        pass


def test_a_folder_that_cannot_be_made_is_refused_and_an_unused_one_is_not_left(folder):
    output = OutputFolder(folder / "mine.txt" / "out", "audit", [], print)
    with pytest.raises(ValueError, match="Cannot write to the folder"), output.claimed(NAMES):
        pass
    with OutputFolder(folder / "a" / "b", "audit", [], print).claimed(NAMES):
        pass
    assert not (folder / "a").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX modes")
@pytest.mark.parametrize("is_member", [True, False])
def test_a_replaced_file_is_not_opened_to_another_group(tmp_path, monkeypatch, is_member):
    path, asked, stat = tmp_path / "model", [], os.stat
    path.touch()
    path.chmod(0o640)
    group = path.stat().st_gid + 1

    def in_another_group(file, **options):
        found = stat(file, **options)
        if str(file) != str(path):
            return found
        times = {"st_atime_ns": 0, "st_mtime_ns": 0, "st_flags": 0}
        known = {name: value for name, value in times.items() if hasattr(found, name)}
        return os.stat_result((*found[:5], group, *found[6:]), known)

    def chown(_, group):
        asked.append(group)
        if not is_member:
            raise PermissionError

    monkeypatch.setattr(os, "stat", in_another_group)
    monkeypatch.setattr(shutil, "chown", chown)
    with atomic_file(path) as draft:
        draft.write_text("new")
    assert asked == [group]
    assert path.stat().st_mode & 0o777 == (0o640 if is_member else 0o600)
