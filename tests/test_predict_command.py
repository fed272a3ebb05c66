"""--save-model and predict, as a script uses them."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from embedtrust import load_model
from embedtrust.cli import main
from embedtrust.datasets import load_known_progenitors, make_grb_like

FEATURES = ["t90", "fluence", "flux_1024", "flux_64"]
QUICK = "--reducer pca --permutations 2 --jobs 1 --quiet --format svg --no-held-out"
FIT = (
    "--id name --label progenitor --log * --standardise --range t90=:1e4 --pca 3 "
    "--bad-values fill --errors *_error"
)


def catalogue(n_rows, seed):
    """Simulated bursts under the catalogue's column names."""
    bursts = make_grb_like(n_rows, random_state=seed)
    table = (10 ** bursts.data.iloc[:, :4] * [10, 1e-6, 3, 9]).set_axis(FEATURES, axis=1)
    table = table.join(0.2 * table.add_suffix("_error")).assign(progenitor=bursts.target)
    return table.set_axis(bursts.ids + f"s{seed}")


TABLE, NEW = catalogue(150, 0), catalogue(60, 1)
TABLE.iloc[100:110, 0] = NEW.iloc[:8, 0] = np.nan
TABLE.iloc[110, :4] = NEW.iloc[8, :4] = np.nan
NEW.iloc[9, 0], NEW.iloc[10, 1], NEW.iloc[11, 2], NEW.iloc[12, 3] = 1e5, -1, 9999, 1e30


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with a run's output and its model, but no longer its table."""
    folder = tmp_path_factory.mktemp("fitted")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        TABLE.to_csv("t.csv")
        NEW.to_csv("new.csv")
        line = f"run t.csv {QUICK} {FIT} --new new.csv --out out --save-model model --traceback"
        assert main(line.split()) == 0
        Path("t.csv").unlink()
    return folder


@pytest.fixture
def predict(fitted, tmp_path, monkeypatch, capsys):
    """Give text to predict on standard input, and return its status, rows and messages."""
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        capsys.readouterr()
        status = main(["predict", str(fitted / "model"), "-", *options])
        printed = capsys.readouterr()
        lines = printed.out.splitlines()
        return status, [json.loads(s, parse_constant=pytest.fail) for s in lines], printed.err

    return run


def test_a_new_process_repeats_the_lines_of_new_and_imports_little(fitted, run_python):
    printed = run_python(
        """
        import sys
        from embedtrust.cli import main
        status = main("predict model new.csv --errors *_error --out again".split())
        heavy = "sklearn matplotlib bokeh umap faiss openTSNE pacmap scipy.stats".split()
        print(status, [name for name in heavy if name in sys.modules])
        """,
        cwd=fitted,
    )
    assert printed.splitlines()[-1] == "3 []"
    first, again = ((fitted / out / "results.csv").read_text() for out in ("out", "again"))
    header, *lines = first.splitlines()
    assert again.splitlines() == [header, *lines[len(TABLE) :]]


def test_python_gives_the_same_table(fitted):
    expected = pd.read_csv(fitted / "out/results.csv", index_col="name")[len(TABLE) :]
    model = load_model(fitted / "model")
    results = pd.read_csv(io.StringIO(model.predict(NEW, "*_error").to_csv()), index_col="name")
    pd.testing.assert_frame_equal(results, expected, check_dtype=False)
    assert "--standardise" in model.record["command"]


def test_the_checks_of_the_run_stay_with_the_model(fitted, predict):
    status, rows, _ = predict(NEW[9:13].to_csv())
    assert status == 0
    assert [row["problem"] for row in rows] == [
        "t90 is 100000, outside -inf to 10000",
        "fluence is -1, which has no log",
        "flux_1024 is 9999, a code for no value unless --range takes it in",
        "flux_64 is 1e+30, a code for no value unless --range takes it in",
    ]
    status, rows, _ = predict(NEW[9:14].to_csv(), "--bad-values", "drop")
    assert (status, [row["predicted"] is None for row in rows]) == (3, [True] * 4 + [False])
    status, rows, error = predict(NEW[9:14].to_csv(), "--bad-values", "stop")
    assert (status, rows) == (1, [])
    assert f"column 't90', row 1 ({NEW.index[9]})" in error


def test_a_blank_row_has_no_class_and_filled_rows_are_as_unsure_as_new_ones(fitted):
    results = pd.read_csv(fitted / "out/results.csv", index_col="name")
    for name in (TABLE.index[110], NEW.index[8]):
        assert "dropped" in results["status"][name]
        assert results.loc[name, ["flag", "predicted", "p_MS"]].isna().all()
    filled = TABLE[100:110][TABLE["progenitor"][100:110].isna()]
    assert set(results["status"][filled.index]) == {"filled"}
    as_new = load_model(fitted / "model").predict(filled)
    np.testing.assert_allclose(results["p_MS"][filled.index], as_new["p_MS"], atol=1e-9)


def test_the_report_says_how_the_table_was_prepared(fitted):
    assert (
        "We took the base-10 logarithm of t90, fluence, flux_1024 and flux_64. We dropped 1 of the "
        "150 rows for missing or invalid values. In 10 of the 150 rows, we filled in missing or "
        "invalid values from similar rows. We standardised each feature."
    ) in (fitted / "out/report.html").read_text("utf-8")


def test_json_lines_in_and_out(predict):
    rows = NEW[7:9].iloc[:, :4]
    status, answers, error = predict(rows.to_csv())
    assert status == 3
    assert "No class for 1 of the 2 rows" in error
    assert [row["name"] for row in answers] == list(rows.index)
    assert [type(answers[0][key]) for key in ("x", "island", "broken")] == [float, int, bool]
    assert [answers[1][key] for key in ("x", "island", "broken", "flag")] == [None] * 4

    notice = json.dumps({"name": rows.index[0], **rows.iloc[0].dropna()})
    status, same, error = predict(notice, "--out", "out", "--json")
    assert (status, same) == (0, answers[:1])
    assert "warning: standard input has no column t90" in error
    assert pd.read_csv("out/results.csv")["status"].item() == answers[0]["status"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "it is empty"),
        ("name,z\na,1.5\n", [], "lacks the feature columns t90, fluence, flux_1024, flux_64"),
        ("name,z\n", [], "lacks the feature columns t90"),
        ('{"t90": 1}\n{"t90": \n', [], "JSON object a line, at line 2"),
        (NEW[:1].to_csv(), ["--errors", "e_*"], "no column of errors that fits e_*"),
        (NEW[:1].to_csv(), ["--id", "nmae"], "did you mean 'name'"),
    ],
)
def test_bad_input_gets_one_message(predict, text, options, message):
    status, rows, error = predict(text, *options, "--out", "out")
    assert (status, rows, Path("out").exists()) == (1, [], False)
    assert message in error


HEADER, ROW = "t90,fluence,flux_1024,flux_64", "1.5,3e-7,3.5,14.5"


@pytest.mark.parametrize("error", ["-999", "9999"])
def test_a_wrong_error_costs_one_row_at_most(predict, error):
    text = f"{HEADER},flux_64_error\n{ROW},{error}\n{ROW},0.5\n"
    for way, status, first in [("fill", 0, "new"), ("drop", 3, "new;dropped")]:
        found, rows, _ = predict(text, "--errors", "*_error", "--bad-values", way)
        assert (found, [row["status"] for row in rows]) == (status, [first, "new"])
        assert rows[0]["problem"].startswith(f"the error of flux_64 is {error}")


@pytest.mark.parametrize("errors", ["*_error", "fluence=df"])
def test_a_first_notice_needs_no_errors(predict, errors):
    notice = '{"fluence": 3e-7, "flux_1024": 3.1, "flux_64": 14}'
    status, (row,), _ = predict(notice, "--errors", errors)
    assert (status, row["p_MS"]) == (0, predict(notice)[1][0]["p_MS"])
    assert re.fullmatch("t90 is missing; fluence.* no error, and .* taken as exact", row["problem"])


def test_absent_keys_are_as_nulls(predict):
    few = predict('{"name": "n", "flux_64": 14}')[:2]
    assert few == predict(json.dumps({"name": "n", **dict.fromkeys(FEATURES), "flux_64": 14}))[:2]
    assert (few[0], few[1][0]["status"]) == (3, "new;dropped;missing:t90, fluence, flux_1024")


@pytest.mark.parametrize("text", [f"{HEADER}\n", f"# quiet\nname,{HEADER}\n\n# none\n", HEADER])
def test_a_night_without_rows(fitted, predict, text):
    assert predict(text, "--errors", "*_error")[:2] == (0, [])
    assert predict(text, "--errors", "*_error", "--out", "out", "--json")[0] == 0
    empty, usual = (pd.read_csv(folder / "out/results.csv") for folder in (Path(), fitted))
    assert (len(empty), list(empty)[1:]) == (0, list(usual)[1:])


@pytest.mark.parametrize(
    ("lines", "answered"),
    [
        ([HEADER, ROW, ",,,", ROW, "", ""], [1, 0, 1]),
        ([HEADER, ",,,", ROW, "", ROW, '"","","",""', ""], [0, 1, 0, 1, 0]),
        ([HEADER, ",,,"], [0]),
        ([HEADER, "", ROW, "", ROW, ""], [1, 1]),
        ([HEADER, ROW, "# a comment", ROW, ",,,", "Made by hand, tonight"], [1, 1]),
        ([f"name,{HEADER}", f"a,{ROW}", ",,,,", f",{ROW}", f"a,{ROW}"], [1, 0, 1, 1]),
        ([HEADER, *[ROW] * 300, ",,,", ROW], [1] * 300 + [0, 1]),
        (["{}", json.dumps(dict.fromkeys(FEATURES, 2))], [0, 1]),
    ],
)
def test_a_blank_row_keeps_its_place(predict, lines, answered):
    status, rows, _ = predict("\n".join(lines) + "\n")
    assert ["dropped" not in row["status"] for row in rows] == answered
    assert status == (0 if all(answered) else 3)


def test_a_feature_is_not_read_from_a_namesake_in_the_fitted_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stars = make_grb_like(60).data.iloc[:, :4].set_axis(["B", "V", "K", "b"], axis=1)
    stars.to_csv("t.csv", index=False)
    stars[:2].drop(columns="B").rename(columns={"V": "v"}).to_csv("new.csv", index=False)
    assert main(f"audit t.csv {QUICK} --features B,V,K --out out --save-model model".split()) == 0
    assert main(["predict", "model", "new.csv", "--out", "again"]) == 0
    assert set(pd.read_csv("again/results.csv")["problem"]) == {"B is missing"}


def test_a_model_of_cells_answers_new_cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    genes = make_grb_like(100).data.rename(index="cell{}".format).astype("float32")
    AnnData(genes[:90]).write_h5ad("t.h5ad")
    AnnData(genes[90:].iloc[:, ::-1]).write_h5ad("new.h5ad")
    assert main(f"audit t.h5ad {QUICK} --pca 5 --out out --save-model out/model".split()) == 0
    assert main(["predict", "out/model", "new.h5ad", "--out", "again"]) == 0
    expected = load_model("out/model").predict(genes[90:])
    results = pd.read_csv("again/results.csv", index_col="cell")
    np.testing.assert_allclose(results["score"], expected["score"])
    fitted = pd.read_csv("out/results.csv")["x"]
    np.testing.assert_allclose(load_model("out/model").predict(genes[:90])["x"], fitted)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="The job is a bash script")
def test_the_nightly_job_of_the_tutorial(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "tutorial-grb.md").read_text("utf-8")
    blocks = re.findall(r"^```bash\n(.*?)^```", page.split("## The nightly job")[1], re.M | re.S)
    known, table = load_known_progenitors(), catalogue(150, 0)
    names = table["progenitor"].dropna().sort_values().index
    renamed = dict(zip(names, known.sort_values("progenitor")["name"], strict=True))
    table.drop(columns="progenitor").rename(renamed).to_csv(tmp_path / "catalogue.csv")
    known.to_csv(tmp_path / "known_progenitors.csv", index=False)
    NEW[6:9].drop(columns="progenitor").to_csv(tmp_path / "tonight.csv")
    # The fit gets a quick reducer; all else is as printed.
    command = f"""embedtrust() {{
        if [ $1 = run ]; then set -- "$@" {QUICK}; fi
        "{sys.executable}" -m embedtrust "$@"
    }}"""
    script = "\n".join(["set -e", command, blocks[0], "rm catalogue.csv", *blocks[1:]])
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Some of tonight's bursts got no class" in done.stdout
    log = pd.read_json(tmp_path / "classified.jsonl", lines=True)
    assert list(log["predicted"].notna()) == [True, True, False]
    assert (log["low_MS"][:2] < log["high_MS"][:2]).all()
    assert json.loads((tmp_path / "notice.json").read_text())["status"].endswith("missing:t90")


def test_a_single_row_is_not_counted_as_one_of_one(predict):
    judged, dropped, wrong = (NEW.iloc[[row], :4].to_csv() for row in (7, 8, 10))
    assert "Judged the only new row with some features missing." in predict(judged)[2]
    said = predict(dropped)[2]
    assert "Dropped the only new row, for" in said
    assert "No class for the only row;" in said
    assert "has bad values in its only row:" in predict(wrong, "--bad-values", "stop")[2]
