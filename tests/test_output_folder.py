"""What a command does to the files that are already in its folder."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from embedtrust._io import _atomic
from embedtrust.cli import _commands, main
from embedtrust.datasets import make_grb_like

OUT, RECORD = Path("out"), Path("out/embedtrust_run.json")
QUICK = "t.csv --reducer pca --permutations 2 --jobs 1 --quiet --format svg --out out"
CLASSIFY = "classify --label progenitor --priors MS=60,NSM=19,MGF=1,LM=20 --no-held-out"

# As version 0.1.0 wrote it.
RELEASED_RECORD = """{
  "version": "0.1.0",
  "command": "embedtrust audit t.csv --reducer pca --format svg --out out",
  "seed": 0,
  "features": ["z1", "z2", "z3", "z4", "z5", "z6"],
  "notes": [],
  "files": ["embedtrust_run.json", "reliability.svg", "report.html", "results.csv", "summary.csv"]
}
"""


def run(line):
    command, *rest = line.split()
    return main([command, *QUICK.split(), *rest])


def contents(folder=OUT):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def edit_record(**fields):
    RECORD.write_text(json.dumps(json.loads(RECORD.read_text()) | fields))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, bursts = tmp_path_factory.mktemp("original"), make_grb_like(80)
    bursts.data.iloc[:, :6].join(bursts.target).to_csv(folder / "t.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert run("audit") == 0
    return folder


@pytest.fixture(autouse=True)
def audited(original, tmp_path, monkeypatch):
    """The files of an audit, in a copy of its folder with new dates."""
    shutil.copytree(original, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return contents()


@pytest.fixture
def meanwhile(monkeypatch):
    """Have something happen during the next run's long work."""

    def arrange(event):
        analyse = _commands.analyse

        def disturbed(*arguments):
            monkeypatch.setattr(_commands, "analyse", analyse)
            event()
            return analyse(*arguments)

        monkeypatch.setattr(_commands, "analyse", disturbed)

    return arrange


@pytest.fixture
def refused(meanwhile, capsys):
    """Check that a command stops before its long work and changes nothing."""

    def check(line, message):
        before = contents()
        meanwhile(lambda: pytest.fail("The long work began."))
        assert run(line) == 1
        assert message in capsys.readouterr().err
        assert contents() == before

    return check


def test_a_rerun_replaces_its_own_results_and_nothing_else(audited):
    (OUT / "groups.csv").write_text("mine")
    assert run("audit --features z1,z2,z3") == 0
    assert set(contents()) == {*audited, "groups.csv"}
    assert contents()["results.csv"] != audited["results.csv"]
    assert contents()["groups.csv"] == b"mine"


def test_results_that_a_run_does_not_redo_are_kept_whole(audited, capsys):
    (OUT / "groups.csv").write_text("mine")
    assert run(f"{CLASSIFY} --prior-range LM=5:50") == 0
    assert contents(OUT / "earlier-1-audit") == audited
    assert "earlier-1-audit" in capsys.readouterr().out
    with_range = {name: contents()[name] for name in json.loads(RECORD.read_text())["files"]}

    assert run(CLASSIFY) == 0
    assert contents(OUT / "earlier-2-classify") == with_range
    assert set(contents()) == {
        *("results.csv", "classes.csv", "classes.svg", "report.html", RECORD.name),
        *("label_next.csv", "groups.csv", "earlier-1-audit", "earlier-2-classify"),
    }


def test_another_command_keeps_the_results_even_if_it_writes_the_same_names(audited):
    assert run("tune --grid whiten=true,false") == 0
    assert set(audited) <= set(contents())
    assert contents(OUT / "earlier-1-audit") == audited


@pytest.mark.parametrize("name", ["results.csv", "report.html", RECORD.name])
@pytest.mark.parametrize(
    "make", [lambda p: p.write_text("mine"), Path.mkdir, lambda p: p.symlink_to("nowhere")]
)
def test_the_users_own_file_stops_the_run(refused, name, make):
    shutil.rmtree(OUT)
    OUT.mkdir()
    make(OUT / name)
    refused("audit", f"{name}. Move or rename them, or choose another --out")


def test_the_users_own_file_beside_a_run_stops_one_that_needs_its_name(refused):
    (OUT / "classes.csv").write_text("mine")
    refused(CLASSIFY, "lists: classes.csv.")


@pytest.mark.parametrize(("line", "name"), [("audit", "results.csv"), (CLASSIFY, "summary.csv")])
def test_an_edit_stops_the_run_though_size_and_date_are_the_same(refused, line, name):
    path, before = OUT / name, (OUT / name).stat()
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    refused(line, f"changed since their run wrote them: {name}.")


def test_a_link_in_the_place_of_a_result_stops_the_run(refused):
    (OUT / "results.csv").symlink_to((OUT / "results.csv").rename("paper.csv").absolute())
    refused("audit", "wrote them: results.csv.")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\udcff",
        RELEASED_RECORD[:90],
        '["results.csv"]',
        RELEASED_RECORD.replace("embedtrust audit", "other audit"),
        RELEASED_RECORD.replace('"seed"', '"sha256"'),
    ],
    ids=["empty", "binary", "cut short", "a list", "another program's", "bad checksums"],
)
def test_a_damaged_or_foreign_record_vouches_for_nothing(refused, text):
    RECORD.write_bytes(text.encode(errors="surrogateescape"))
    refused("audit", "no readable record")


def test_an_edited_record_is_kept_and_cannot_claim_the_users_files(audited):
    mine = [OUT / "thesis.tex", Path("results.csv")]
    for path in mine:
        path.write_text("mine")
    edit_record(files=[*audited, "thesis.tex", "../results.csv"])
    edited = RECORD.read_bytes()
    assert run("audit") == 0
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert contents(OUT / "earlier-1-audit") == audited | {RECORD.name: edited}


def test_a_copied_folder_of_the_released_version_is_run_into_and_kept():
    for unreleased in OUT.glob("islands.*"):
        unreleased.unlink()
    RECORD.write_text(RELEASED_RECORD)
    (OUT / "results.csv").write_text("an edit that such a record cannot show")
    before = contents()
    assert run("audit") == 0
    assert contents(OUT / "earlier-1-audit") == before
    record, released = json.loads(RECORD.read_text()), json.loads(RELEASED_RECORD)
    assert {name: type(record[name]) for name in released} == {
        name: type(value) for name, value in released.items()
    }
    assert record["files"] == sorted([*released["files"], "islands.csv", "islands.svg"])


@pytest.mark.parametrize("name", ["classes.csv", "summary.csv"])
def test_a_file_saved_during_the_run_costs_neither_it_nor_the_run(audited, meanwhile, capsys, name):
    meanwhile(lambda: (OUT / name).write_text("mine"))
    assert run(CLASSIFY) == 1
    assert "new-1-classify" in capsys.readouterr().err
    assert contents() == audited | {name: b"mine", "new-1-classify": False}
    assert b"p_MS" in contents(OUT / "new-1-classify")["results.csv"]


def test_a_folder_deleted_during_the_run_is_made_again(audited, meanwhile):
    meanwhile(lambda: shutil.rmtree(OUT))
    assert run("audit") == 0
    assert set(contents()) == set(audited)


def test_a_second_run_stops_at_once_and_the_first_finishes(audited, meanwhile, run_python):
    Path("alias").symlink_to(OUT)
    second = f"""
        import sys
        from embedtrust.cli import main
        sys.stderr = sys.stdout
        assert main({["audit", *QUICK.split(), "--out", "alias"]}) == 1
    """
    shown = []
    meanwhile(lambda: shown.append(run_python(second)))
    assert run("audit") == 0
    assert "Another run is writing to alias" in shown[0]
    assert set(contents()) == set(audited)


@pytest.fixture
def open_in_excel(monkeypatch):
    """Refuse to rename a file from then on, as Windows does while a program has it open."""

    def hold(held):
        rename = Path.rename

        def refusing(path, target):
            if path == held:
                raise PermissionError(13, "The file is being used by another process", str(path))
            return rename(path, target)

        monkeypatch.setattr(Path, "rename", refusing)

    return hold


def test_a_file_open_in_excel_is_found_at_the_start(refused, open_in_excel):
    open_in_excel(OUT / "summary.csv")
    refused("audit", "summary.csv is open in another program")


def test_a_file_opened_in_excel_during_the_run_costs_no_result(audited, meanwhile, open_in_excel):
    meanwhile(lambda: open_in_excel(OUT / "summary.csv"))
    assert run("audit") == 1
    assert contents() == audited | {"new-1-audit": False}
    assert set(contents(OUT / "new-1-audit")) == set(audited)


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX modes")
def test_files_are_made_with_ordinary_access_in_ordinary_folders(monkeypatch):
    # On Windows a file takes the access of the folder where it is made, and keeps it when moved.
    flush, folders = _atomic.flush, []

    def watched(path):
        folders.extend(p.stat().st_mode for p in path.parents if ".embedtrust" in str(p))
        flush(path)

    monkeypatch.setattr(_atomic, "flush", watched)
    before = os.umask(0o022)
    try:
        assert run("audit --out fresh") == 0
    finally:
        os.umask(before)
    assert {mode & 0o777 for mode in folders} == {0o755}
    assert {path.stat().st_mode & 0o777 for path in Path("fresh").iterdir()} == {0o644}


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX modes")
@pytest.mark.parametrize("line", ["audit --seed 1", CLASSIFY])
def test_a_result_keeps_the_permissions_of_the_one_that_it_replaces(meanwhile, line):
    modes = {"results.csv": 0o600, "report.html": 0o640, RECORD.name: 0o664}
    for name, mode in modes.items():
        (OUT / name).chmod(mode)
        os.utime(OUT / name, (0, 0))
    workspaces = []
    meanwhile(lambda: workspaces.extend(p.stat().st_mode for p in OUT.glob(".*-unfinished-*")))
    assert run(line) == 0
    assert {name: (OUT / name).stat().st_mode & 0o777 for name in modes} == modes
    assert all((OUT / name).stat().st_mtime > 0 for name in modes)
    assert [mode & 0o777 for mode in workspaces] == [0o700]
