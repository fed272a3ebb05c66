"""Output appears whole or not at all."""

import signal
import subprocess
import sys

import pytest

from embedtrust._atomic import atomic_file, atomic_folder, check_folder

EARLIER = {"results.csv": "old", "figure.png": "old", "stale.csv": "old", "mine.txt": "mine"}
LATER = {"results.csv": "new", "figure.png": "new", "mine.txt": "mine"}

# Stops itself just before its n-th rename; n = 0 is in the middle of writing.
INTERRUPTED_WRITER = """
import os, signal, sys
from pathlib import Path
from embedtrust._atomic import atomic_folder

folder, left, stop = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])

def count_down(event, args):
    global left
    if event == "os.rename":
        left -= 1
        if left == 0:
            signal.raise_signal(stop)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(count_down)
with atomic_folder(folder, stale=["stale.csv"], last="results.csv") as draft:
    (draft / "results.csv").write_text("new")
    if left == 0:
        signal.raise_signal(stop)
    (draft / "figure.png").write_text("new")
"""


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def write(folder, step, stop):
    command = [sys.executable, "-c", INTERRUPTED_WRITER, folder, str(step), str(int(stop))]
    return subprocess.run(command, capture_output=True).returncode


def test_a_file_is_replaced_only_on_success(folder):
    def fail():
        with atomic_file(folder / "results.csv") as draft:
            draft.write_text("half")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    assert contents(folder) == EARLIER
    with atomic_file(folder / "results.csv") as draft:
        draft.write_text("new")
    assert contents(folder) == EARLIER | {"results.csv": "new"}
    assert len(list(folder.iterdir())) == len(EARLIER)


def test_stale_files_go_and_the_users_stay(folder):
    with atomic_folder(folder, stale=["stale.csv"], last="results.csv") as draft:
        (draft / "results.csv").write_text("new")
        (draft / "figure.png").write_text("new")
    assert contents(folder) == LATER


@pytest.mark.parametrize("step", range(6))
def test_ctrl_c_at_any_step_restores_the_earlier_run(folder, step):
    assert write(folder, step, signal.SIGINT) != 0
    assert contents(folder) == EARLIER
    assert len(list(folder.iterdir())) == len(EARLIER)


@pytest.mark.parametrize("step", range(6))
def test_a_kill_at_any_step_never_mixes_runs(folder, step):
    assert write(folder, step, signal.SIGKILL) == -signal.SIGKILL
    left = contents(folder)
    assert not {"old", "new"} <= set(left.values())
    assert "results.csv" not in left or left == EARLIER

    assert write(folder, -1, signal.SIGKILL) == 0
    assert contents(folder) == LATER
    assert len(list(folder.iterdir())) == len(LATER)


def test_an_input_is_protected_under_another_name(folder):
    (folder / "link.csv").symlink_to(folder / "results.csv")
    with pytest.raises(ValueError, match="is an input"):
        check_folder(folder, ["results.csv"], [folder / "link.csv"])


def test_a_folder_that_cannot_be_made_is_refused_and_a_good_one_is_not_made_yet(folder):
    with pytest.raises(ValueError, match="Cannot write to the folder"):
        check_folder(folder / "mine.txt" / "out", ["results.csv"], [])
    check_folder(folder / "a" / "b", ["results.csv"], [])
    assert not (folder / "a").exists()
