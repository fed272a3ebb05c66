import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from toy_reducers import Projection

from embedtrust import EmbeddingReliability, _progress
from embedtrust._progress import Count, shown, stage
from embedtrust._threads import for_each_block

DEMO = "demo --rows 80 --reducer pca --permutations 3 --jobs 1 --format svg --out out"


class Slow(Projection):
    def fit_transform(self, X, y=None):
        time.sleep(0.03)
        return super().fit_transform(X)


def on_terminal(folder, *arguments, columns=100):
    """What a command sends to a real terminal."""
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    pytest.importorskip("termios").tcsetwinsize(theirs, (24, columns))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    options = {"cwd": folder, "env": env, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([sys.executable, *arguments], **options) as process:
        os.close(theirs)
        sent = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                sent += chunk
    os.close(ours)
    assert process.returncode == 0, sent
    return sent.decode()


def left_on_screen(sent):
    lines = []
    for line in sent.split("\n"):
        seen = ""
        for stroke in line.split("\r"):
            seen = stroke + seen[len(stroke) :]
        lines.append(seen.rstrip())
    return [line for line in lines if not line.startswith("Compiling")]


def test_a_terminal_sees_every_stage_and_is_left_as_quiet_leaves_it(tmp_path):
    sent = on_terminal(tmp_path, "-m", "embedtrust", *DEMO.split())
    named = list(dict.fromkeys(re.findall(r"\r\[\d+:\d\d\] (\w+(?: \w+)*)", sent)))
    assert [name for name in named if name not in ("Working", "Finding neighbours")] == [
        "Reading the table",
        "Classifying",
        "Holding out labels",
        "Choosing rows to label",
        "Mapping and shuffling",
        "Scoring the map",
        "Checking the islands",
        "Summing up",
        "Writing the tables",
        "Drawing the figures",
        "Writing the report",
    ]
    (tmp_path / "again").mkdir()
    quiet = on_terminal(tmp_path / "again", "-m", "embedtrust", *DEMO.split(), "--quiet")
    assert "\r" not in quiet.replace("\r\n", "")
    assert left_on_screen(sent) == left_on_screen(quiet)


def test_the_clock_moves_through_work_that_cannot_be_counted_and_fits_the_terminal(tmp_path):
    code = (
        "import time; from embedtrust._progress import shown, stage\n"
        "with shown(True), stage('waiting ' * 9): time.sleep(1.7)"
    )
    sent = on_terminal(tmp_path, "-c", code, columns=30)
    assert {"[0:00] Waiting waiting waitin", "[0:01] Waiting waiting waitin"} <= {*sent.split("\r")}
    assert left_on_screen(sent) == [""]


@pytest.mark.parametrize(("n_permutations", "total"), [(6, "7 fits"), ("auto", r"about \d+ fits")])
def test_fits_are_counted_only_if_verbose(blobs, capsys, monkeypatch, n_permutations, total):
    monkeypatch.setattr(_progress, "_REDRAW_SECONDS", 0.005)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    audit = EmbeddingReliability(Slow(), permute="columns", n_permutations=n_permutations)
    audit.set_params(random_state=0).fit(blobs)
    assert capsys.readouterr().err == ""
    audit.set_params(verbose=1).fit(blobs)
    assert re.search(f"Mapping and shuffling: [1-6] of {total}", capsys.readouterr().err)


def test_blocks_of_rows_are_counted_for_their_stage(capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_REDRAW_SECONDS", 0.005)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with shown(True), stage("scoring"), stage("finding neighbours"):
        for_each_block(lambda block: None, 40, 10, 1)
        for_each_block(lambda block: time.sleep(0.2 * (block.start > 10)), 40, 10, 2)
    assert "Scoring, finding neighbours (pass 2: 50%)" in capsys.readouterr().err


def test_a_slow_first_round_does_not_count_towards_the_time_left():
    # Two workers compile for 150 seconds, and then each takes 3 seconds a fit.
    times = [150 + 3 * (fit // 2) for fit in range(20)]
    for done in range(9):
        assert "left" not in Count(20, "fits", True, 2, times=times[:done]).text(160)
    assert Count(20, "fits", True, 2, times=times[:10]).text(163).endswith("about 0:14 left")


def test_no_time_left_is_stated_once_it_is_overdue_or_if_more_fits_may_follow():
    times = [10.0 * fit for fit in range(1, 10)]
    assert Count(10, "fits", True, times=times).text(92) == "9 of 10 fits, about 0:08 left"
    assert Count(10, "fits", True, times=times).text(101) == "9 of 10 fits"
    assert Count(50, "fits", True, times=times).text(120) == "9 of 50 fits"
    assert Count(10, "fits", False, times=times).text(92) == "9 of about 10 fits"


def test_a_log_gets_a_few_whole_lines_from_an_hour_of_work(capsys, monkeypatch):
    now = 0
    monkeypatch.setattr(_progress, "monotonic", lambda: now)
    with shown(True):
        for now in range(3600):  # noqa: B007  (the clock reads it)
            with stage("mapping"):
                pass
    lines = capsys.readouterr().err.split("\n")
    assert lines[0].startswith("[0:11] ")
    assert 10 < len(lines) < 30
    assert all(re.fullmatch(r"\[[\d:]+\] \w+", line) for line in lines[:-1])
