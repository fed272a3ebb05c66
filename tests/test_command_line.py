"""The commands, from files to files, checked against the Python interface."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

from embedtrust import (
    EmbeddingReliability,
    PriorWeightedLabelPropagation,
    _threads,
    reliability_scores,
)
from embedtrust.cli import main
from embedtrust.cli._options import parse_options
from embedtrust.cli._outputs import planned_files
from embedtrust.cli._record import write_record
from embedtrust.cli._unused import describe_unused
from embedtrust.datasets import make_grb_like

PRIORS = {"MS": 60, "NSM": 19, "MGF": 1, "LM": 20}
BURSTS = make_grb_like(120)
X = BURSTS.data.iloc[:, :6]
TABLE = pd.concat([BURSTS.ids, X, BURSTS.target], axis=1)
PAGES = "command-line", "input-files", "saved-models"
QUICK = "--reducer pca --jobs 1 --quiet --format svg --out out"
LABELS = "--id name --label progenitor --priors MS=60,NSM=19,MGF=1,LM=20"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)


def arguments(line):
    command, *rest = line.split()
    shuffles = [] if command == "classify" else ["--permutations", "3"]
    return [command, *QUICK.split(), *shuffles, *rest]


def run(line):
    """Run a command that must succeed and write what it planned, and return its results."""
    assert main([*arguments(line), "--traceback"]) == 0
    planned = sorted(planned_files(parse_options(arguments(line))))
    assert json.loads(Path("out/embedtrust_run.json").read_text())["files"] == planned
    return pd.read_csv("out/results.csv")


def written():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_the_methods_paragraph_tells_the_preparation_first():
    TABLE.assign(z1=np.exp(X["z1"]), z2=X["z2"].mask(X.index == 7, 99)).to_csv("t.csv", index=False)
    options = "--log z1 --range z2=-50:50,z3=:80 --bad-values drop --standardise"
    run(f"audit t.csv --id name --features z* {options}")
    assert (
        "<blockquote>Values were valid only with z2 from -50 to 50 and z3 at most 80. We took the "
        "base-10 logarithm of z1. We dropped 1 of the 120 rows for missing or invalid values. We "
        "standardised each feature. The data for the map had 119 rows"
    ) in Path("out/report.html").read_text("utf-8")


def test_the_methods_paragraph_knows_of_the_classifiers_components():
    run(f"classify t.csv {LABELS} --pca 3 --new t.csv")
    page = Path("out/report.html").read_text("utf-8")
    assert "the data for the classification had 120 rows and 3 components" in page


def test_a_reducer_with_no_grid_of_its_own_asks_for_one(capsys):
    assert main(arguments("tune t.csv --features z* --reducer sklearn.manifold:Isomap")) != 0
    assert re.search("Isomap has no default grid.*--grid", capsys.readouterr().err, re.S)


def test_run_gives_what_the_estimators_give(capsys):
    results = run(f"run t.csv {LABELS} --format png,pdf,svg --prior-range LM=5:50")
    audit = EmbeddingReliability("pca", n_permutations=3, random_state=0).fit(X)
    classes = PriorWeightedLabelPropagation(PRIORS, random_state=0).fit(X, BURSTS.target)

    assert list(results) == [
        *("name", "x", "y", "score", "local_score", "flag", "label", "predicted"),
        *("p_LM", "p_MGF", "p_MS", "p_NSM", "status", "island", "cluster", "broken", "novelty"),
    ]
    assert list(results["name"]) == list(BURSTS.ids)
    np.testing.assert_allclose(results[["x", "y"]], audit.embedding_, atol=1e-6)
    np.testing.assert_allclose(results["score"], audit.scores_, atol=1e-6)
    assert list(results["flag"]) == list(audit.flags_)
    np.testing.assert_allclose(results.filter(like="p_"), classes.label_distributions_, atol=1e-9)
    assert set(results["status"]) == {"ok"}

    held_out = pd.read_csv("out/held_out.csv")
    assert list(held_out["name"]) == list(BURSTS.ids[BURSTS.target.notna()])
    shown = capsys.readouterr()
    assert f"{(held_out['label'] == held_out['predicted']).sum()} of 20 right" in shown.out
    assert "always guessing MS would get 12." in " ".join(shown.out.split())
    least, most = pd.read_csv("out/prior_shares.csv").loc[0, ["estimated_low", "estimated_high"]]
    estimate = classes.summary()["share"]["LM"]
    assert f"estimated_high LM {estimate:.1%} {least:.1%} {most:.1%}" in " ".join(shown.out.split())
    assert "Features (6): z1, z2, z3, z4, z5, z6" in shown.out
    assert "warning" not in shown.err
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}
    assert all(written()[f"classes.{kind}"].startswith(start) for kind, start in starts.items())


def test_demo_says_that_it_is_simulated(capsys):
    assert len(run("demo --rows 80 --no-held-out")) == 80
    assert "simulated" in capsys.readouterr().out
    assert b"simulated" in written()["report.html"]


@pytest.mark.parametrize(
    ("given", "reducer"),
    [
        ("", "pacmap"),
        ("--reducer tsne", "tsne"),
        ("--reducer-param min_dist=0.5", None),
        ("--paper grb", None),
    ],
)
def test_the_demo_takes_pacmap_unless_an_option_means_another_reducer(given, reducer):
    assert parse_options(["demo", "--out", "o", *given.split()]).reducer == reducer


def test_classify_propagates_over_the_components_and_flags_nothing():
    results = run(f"classify t.csv {LABELS} --pca 3 --no-calibrate --kernel rbf --gamma 0.7")
    model = PriorWeightedLabelPropagation(PRIORS, kernel="rbf", gamma=0.7, calibrate=False)
    model.fit(PCA(3).fit_transform(X), BURSTS.target)
    np.testing.assert_allclose(results.filter(like="p_"), model.label_distributions_, atol=1e-6)
    assert "flag" not in results


def test_a_paper_sets_what_the_user_does_not():
    options = parse_options(["demo", "--out", "o", "--paper", "grb", "--permutations", "7"])
    method = options.permute, options.permutations, options.kernel, options.gamma, options.calibrate
    assert method == ("rows", 7, "rbf", 20, False)


def test_the_papers_gamma_does_not_depend_in_silence_on_the_units(capsys):
    line = [
        "classify",
        "t.csv",
        "--label",
        "progenitor",
        "--paper",
        "grb",
        "--reducer",
        "pca",
        "--jobs",
        "1",
        "--out",
        "out",
    ]
    assert main(line) == 0
    assert "gamma=20, whose effect depends on the features' scale" in capsys.readouterr().err
    assert "--gamma auto would take" in Path("out/embedtrust_run.json").read_text()
    assert "the labels&#39; counts" in Path("out/report.html").read_text()
    TABLE.assign(**BURSTS.data / 1000).to_csv("t.csv", index=False)
    assert main(line) == 1
    assert "--gamma 20 to insist" in capsys.readouterr().err
    assert main([*line, "--gamma", "auto"]) == 0
    assert re.search(r"labelled +most_probable_share", capsys.readouterr().out)  # and no prior


@pytest.mark.parametrize("second_file", [False, True])
def test_labels_may_come_with_a_confidence(second_file, capsys):
    chances = pd.Series(np.linspace(0.3, 1, 120)).where(TABLE["progenitor"].eq("MS"))
    table, options = TABLE.assign(sure=chances), "--label progenitor --confidence sure"
    if second_file:
        table[["name", "progenitor", "sure"]][::-1].dropna(thresh=2).to_csv(
            "known.csv", index=False
        )
        options += " --labels known.csv"
    else:
        table.to_csv("t.csv", index=False)
    found = run(f"classify t.csv --id name {options}").filter(like="p_")
    model = PriorWeightedLabelPropagation().fit(X, BURSTS.target, chances)
    np.testing.assert_allclose(found, model.label_distributions_, atol=1e-6)

    table.assign(sure=100 * chances).to_csv("known.csv" if second_file else "t.csv", index=False)
    assert main(f"classify t.csv --id name {options} --out out".split()) == 1
    assert "expected a chance from 0 to 1" in capsys.readouterr().err


def test_dropped_and_new_rows_keep_their_lines(capsys):
    table = TABLE.drop(columns="progenitor").assign(name="bn" + BURSTS.ids.str[3:])
    lost = BURSTS.target.eq("MS").idxmax()
    table.loc[lost, "z2"] = np.nan
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    known = TABLE[["name", "progenitor"]].dropna().rename(columns={"name": "burst"})
    known.assign(progenitor=known["progenitor"].str.lower()).to_csv("known.csv", index=False)
    copied = 119 - (lost == 119)
    new = table.iloc[[copied] * 3, ::-1].assign(name=["copy", "gap", "away"]).reset_index(drop=True)
    new.loc[1, "z1"], new.loc[2, "z1"] = np.nan, 1e6
    new.to_csv("new.csv", index=False)

    results = run(
        f"run t.csv {LABELS} --labels known.csv --labels-id burst --id-prefix SIM=bn "
        "--standardise --bad-values drop --new new.csv"
    )
    assert list(results["name"]) == [*table["name"], "copy", "gap", "away"]
    assert list(results["label"].fillna("")[:120]) == list(BURSTS.target.fillna(""))
    assert list(results.loc[lost, ["status", "problem"]]) == ["dropped", "z2 is missing"]
    assert results.loc[lost, ["x", "flag", "predicted", "p_MS"]].isna().all()
    assert f"{table['name'][lost]} (MS)" in capsys.readouterr().out

    assert list(results["status"][120:122]) == ["new", "new;filled;missing:z1"]
    assert results["status"][122].startswith("new;far")
    assert results["flag"][122] != "trustworthy"
    numbers = results[["x", "y", "score", "p_MS"]]
    np.testing.assert_allclose(numbers.iloc[120], numbers.iloc[copied])


def test_rows_that_no_label_reaches_get_no_class(capsys):
    island = TABLE.assign(name=BURSTS.ids + "b", progenitor=np.nan, **(X + 1000))
    pd.concat([TABLE, island]).to_csv("t.csv", index=False)
    results = run(f"classify t.csv {LABELS} --no-held-out")
    assert list(results["status"]) == ["ok"] * 120 + ["unreached"] * 120
    assert list(results["predicted"].isna()) == [False] * 120 + [True] * 120
    assert capsys.readouterr().err.count("embedtrust: warning:") == 1


@pytest.mark.parametrize("source", ["both.csv", "t.csv --embedding-file map.csv"])
def test_an_existing_map_is_audited_as_it_is(source):
    coordinates = np.random.default_rng(0).normal(size=(120, 2))
    both = TABLE.assign(u=coordinates[:, 0], v=coordinates[:, 1])
    both.to_csv("both.csv", index=False)
    both[["v", "name", "u"]][::-1].to_csv("map.csv", index=False)
    results = run(f"audit {source} --id name --embedding u,v")
    np.testing.assert_allclose(results[["x", "y"]], coordinates, atol=1e-6)
    np.testing.assert_allclose(results["score"], reliability_scores(X, coordinates), atol=1e-6)


def test_groups_repeats_three_axes_and_hostile_text():
    names = ["=1+1", "</script><b>x</b>", r"$\bad$", "-5"]
    kinds = BURSTS.truth.map(dict(zip(PRIORS, names, strict=True)))
    table = TABLE.assign(name=[*names, *BURSTS.ids[4:]], progenitor=kinds)
    table.to_csv("t.csv", index=False)
    results = run(
        "run t.csv --label progenitor --groups progenitor --repeats 2 --no-held-out "
        "--reducer-param n_components=3 --axes 1,3"
    )
    assert list(results["name"][:4]) == ["'=1+1", *names[1:]]
    assert {"z", "flag_stability", "p_=1+1"} <= set(results)
    groups = pd.read_csv("out/groups.csv", index_col="group")
    assert groups["n"].to_dict() == results["label"].value_counts().to_dict()


def test_tune_scores_an_existing_map_as_the_baseline(capsys):
    TABLE.assign(u=X["z1"], v=X["z2"]).to_csv("t.csv", index=False)
    results = run("tune t.csv --embedding u,v --grid whiten=true,false")
    tuning = pd.read_csv("out/tuning.csv")
    baseline = tuning[tuning["baseline"]]["mean_score"].item()
    assert baseline == pytest.approx(reliability_scores(X, X[["z1", "z2"]]).mean())
    assert results["score"].mean() == pytest.approx(tuning[~tuning["baseline"]]["mean_score"].max())
    said = capsys.readouterr().out
    assert "Best of 2 candidates: whiten=" in said
    assert said.index("The audited map is not yours") < said.index("Map of")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit absent.csv", "absent.csv does not exist"),
        ("audit t.csv --id nmae", "did you mean 'name'"),
        ("audit t.csv --log z1", r"column 'z1', row \d+ \(SIM.*has no log"),
        ("audit t.csv --features z1,z2 --log z3", "--log names z3"),
        ("audit t.csv --reducer umpa", "umpa.*umap"),
        ("audit t.csv --reducer-param n_component=2", "n_component.*n_components"),
        ("audit t.csv --pca 7", "--pca is 7"),
        ("audit t.csv --axes 1,3", "the map has 2"),
        ("audit t.csv --new few.csv", "lacks the feature columns z2"),
        ("audit t.csv --save-model t.csv", "is an input"),
        ("audit t.csv --save-model out/report.html", "is an output"),
        ("audit t.csv --save-model few.csv", "is not a saved model"),
        ("audit t.csv --save-model absent/model", "folder .*absent does not exist"),
        (f"run t.csv {LABELS} --new t.csv --errors *_error", "no column of errors"),
        ("audit t.csv --out t.csv/out", "Cannot write to the folder"),
        ("audit out/results.csv", "is an input"),
        ("run t.csv --label z1", "'z1' has 120 different values"),
        ("tune t.csv --grid whitten=true,false", "whitten"),
        ("run t.csv --label progenitor --priors MS=1,NSM=1,MGF=1", "no prior for 'LM'"),
        (f"run t.csv {LABELS},UL=1", "'UL'"),
        ("run t.csv --label progenitor --priors MS=1,NSM=1,MGF=1,LM=-1", "'LM' must be a positive"),
        (f"run t.csv {LABELS} --prior-range UL=1:2", "UL"),
        (f"run t.csv {LABELS} --labels few.csv", "match no row: other.*SIM00001"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(capsys, line, message):
    Path("out").mkdir()
    TABLE.to_csv("out/results.csv")
    write_record(Path("out"), {"command": "embedtrust audit"})
    Path("few.csv").write_text("name,z1,progenitor\nother,0.5,MS\n")
    before = written()
    assert main(arguments(line)) == 1
    error = capsys.readouterr().err
    assert error.startswith("embedtrust: error: ")
    assert re.search(message, error)
    assert written() == before


def test_an_existing_map_needs_its_reducer(capsys):
    assert main(["audit", "t.csv", "--embedding", "z1,z2", "--out", "out"]) == 1
    assert "needs --reducer" in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run t.csv", "needs --label"),
        ("run t.csv --label p --priors MS", "CLASS=SHARE"),
        ("run t.csv --label p --priors MS=1,MS=2", "each name once"),
        ("run t.csv --label p --priors MS=many", "prior of 'MS'"),
        ("run t.csv --label p --gamma 2", "--gamma needs --kernel rbf"),
        ("audit t.csv --range z1=5:1", "LOW at most HIGH"),
        ("audit t.csv --id-prefix a=b", "--id-prefix needs --labels"),
        ("run t.csv --label p --errors *_e", "--errors needs --new"),
        ("audit t.csv --new n.csv --errors *_e", "class probabilities"),
        ("audit t.csv --format gif", "png, pdf, svg"),
        ("audit t.csv --jobs 0", "number of cores"),
        ("audit t.csv --local-neighborhood 2", "whole number from 3"),
        ("audit t.csv --neighborhood 2", "whole number from 3"),
    ],
)
def test_usage_errors(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments(line))
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error


def test_a_class_may_have_a_comma_in_its_name():
    options = parse_options(["demo", "--out", "o", "--priors", "T cell, naive=2,B=1"])
    assert options.priors == {"T cell, naive": 2, "B": 1}


def test_reducers_are_listed(capsys):
    assert main(["reducers"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert {"umap", "tsne", "pacmap", "pca"} <= listed


@pytest.mark.parametrize("command", ["demo", "tune", "predict"])
def test_every_option_is_in_the_manual(capsys, command):
    with pytest.raises(SystemExit, match="0"):
        parse_options([command, "--help-all"])
    options = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, flags=re.MULTILINE))
    docs = Path(__file__).parents[1] / "docs"
    manual = "".join((docs / f"{page}.md").read_text() for page in PAGES)
    assert options - set(re.findall(r"--[a-z-]+", manual)) <= {"--calibrate"}
    assert "--out" in options


def test_help_is_short_and_says_where_the_rest_is(capsys):
    with pytest.raises(SystemExit, match="0"):
        parse_options(["run", "--help"])
    text = capsys.readouterr().out
    assert 10 <= len(re.findall(r"^  --[a-z-]+", text, flags=re.MULTILINE)) <= 14
    assert all(word in text for word in ("--label", "--priors", "--help-all", "module:Class"))
    assert "--permute" not in text
    assert "JSON lines" in " ".join(text.split())


def test_only_candidates_are_suggested(capsys):
    can = np.resize(["yes", "0", "", "TRUE", "no"], len(TABLE))
    TABLE.assign(can=can).to_csv("t.csv", index=False)
    run(f"classify t.csv {LABELS} --no-held-out --candidates can")
    suggested = set(pd.read_csv("out/label_next.csv")["name"])
    assert len(suggested) == 10
    assert suggested <= set(TABLE["name"][np.isin(can, ["yes", "TRUE"])])
    assert main(arguments(f"classify t.csv {LABELS} --candidates z6")) == 1
    assert "column 'z6', row 1: expected true" in capsys.readouterr().err


def test_new_rows_with_nothing_to_go_on_cost_no_results():
    TABLE[:2].assign(name=["a", "b"], **dict.fromkeys(X, np.nan)).to_csv("new.csv", index=False)
    results = run(f"run t.csv {LABELS} --new new.csv --repeats 2")
    assert results["status"][120:].str.startswith("new;dropped").all()
    assert list(results)[5:8] == ["flag", "flag_stability", "label"]
    assert results["predicted"].notna().sum() == 120


def test_the_summary_names_lone_novel_rows_and_says_if_nothing_is_left_to_label(capsys):
    table, lone = TABLE.assign(can="no"), TABLE.index[TABLE["progenitor"].isna()][:4]
    for row, column, shift in zip(lone, X, (12, 14, 16, 18), strict=False):
        table.loc[row, column] += shift
    table.to_csv("t.csv", index=False)
    TABLE[:0].to_csv("none.csv", index=False)
    results = run(f"classify t.csv {LABELS} --no-held-out --candidates can --new none.csv")
    classes = PriorWeightedLabelPropagation(PRIORS, random_state=0).fit(
        table[X.columns], BURSTS.target
    )
    said = capsys.readouterr().out
    high = results[(results["novelty"] > 0.9) & (classes.novel_groups_ < 0)]
    assert set(lone) <= set(high.index)
    names = ", ".join(high.sort_values("novelty", ascending=False, kind="stable")["name"][:3])
    assert f"Ungrouped rows with novelty above 0.9: {len(high)} (highest: {names})." in said
    assert "Nothing to label next: --candidates can" in said
    assert "none.csv has no rows." in said


def test_new_rows_keep_to_one_thread_with_jobs_1(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(_threads, "cpu_count", lambda: 4)
    monkeypatch.setattr(_threads, "ThreadPoolExecutor", lambda n: pytest.fail(f"{n} threads"))
    (X + 0.1).assign(z1_error=0.1).to_csv("new.csv", index=False)
    results = run(f"classify t.csv {LABELS} --no-held-out --new new.csv --errors *_error")
    assert results["class_stability"].count() > 100


def test_a_row_with_no_class_is_shown_with_no_probability(capsys):
    new = pd.concat([X[:1] + 0.01, X[:1] + 50]).assign(name=["near", "away"])
    new.to_csv("new.csv", index=False)
    results = run(f"run t.csv {LABELS} --no-held-out --new new.csv --save-model m")
    near, away = results.iloc[-2], results.iloc[-1]
    assert (away["status"], away["p_MS"]) == ("new;far;unreached", pytest.approx(0.6))
    screens = [capsys.readouterr().out]
    assert main(["predict", "m", "new.csv", "--out", "later"]) == 3
    for screen in [*screens, capsys.readouterr().out]:
        head, first, second = screen.partition("New rows\n")[2].splitlines()[:3]
        cell = slice(*re.search("probability", head).span())
        assert first[cell].strip() == f"{near['p_' + near['predicted']]:.3f}"
        assert second[cell].isspace()
    words = re.sub(r"(<[^>]*>|\s)+", " ", Path("out/report.html").read_text("utf-8"))
    assert "away dubious new; far; unreached none n/a " in words


def test_an_ignored_option_is_named_and_changes_no_result(capsys):
    plain = run("audit t.csv --label progenitor")
    assert "Ignored" not in "".join(capsys.readouterr())
    assert run("audit t.csv --label progenitor --priors MS=1,Bogus=3 --sheet 2").equals(plain)
    said, page = "".join(capsys.readouterr()), Path("out/report.html").read_text("utf-8")
    for sentence in (
        "Ignored --priors (except to spell the labels), since audit gives no classes; run does.",
        "Ignored --sheet, since the format of t.csv has no use for that.",
    ):
        assert said.count(sentence) == page.count(sentence) == 1


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("run t.csv --label y --priors a=1,b=2 --repeats 2 --groups g --unlabelled x", ""),
        ("demo --paper grb --priors a=1,b=2", ""),
        ("audit t.csv --paper grb --permutations 0 --groups g --check-islands", ""),
        ("tune t.csv --permutations 0 --embedding a,b --reducer pca --scheduler s", ""),
        ("tune t.csv --kernel=rbf --gamma 2 --no-calibrate", "--kernel --gamma --no-calibrate"),
        ("tune t.csv --grid reducer=pca,umap --reducer tsne", "--reducer"),
        ("audit t.csv --label y --prior-mode soft --candidates c", "--prior-mode --candidates"),
        ("classify t.csv --label y --repeats 2 --groups g --paper grb", "--repeats --groups"),
        ("classify t.csv --label y --paper scdeed --permutations 9", "--paper --permutations"),
        ("classify t.csv --label y --embedding a,b --reducer pca", "--reducer"),
        ("demo --permutations 0 --permute rows", "--permute"),
        ("audit t.csv --permutations 0 --no-check-islands --groups g", "--groups"),
        ("audit t.csv --unlabelled x --new-sheet s", "--unlabelled --new-sheet"),
        ("audit t.csv --embedding-file e.csv --embedding-header-line 0", ""),
        ("audit t.h5ad --ids names.txt --decimal comma", "--ids --decimal"),
    ],
)
def test_only_unused_options_are_called_ignored(line, ignored):
    sentences = describe_unused(parse_options([*line.split(), "--out", "o"]))
    named = " ".join(sentence.partition(", since")[0] for sentence in sentences)
    assert re.findall(r"--[a-z-]+", named) == ignored.split()


@pytest.mark.parametrize(
    ("command", "listed"),
    [
        ("run", {"priors", "groups"}),
        ("audit", {"groups"}),
        ("tune", {"groups"}),
        ("classify", {"priors"}),
    ],
)
def test_short_help_lists_what_the_command_uses(capsys, command, listed):
    with pytest.raises(SystemExit, match="0"):
        parse_options([command, "--help"])
    assert set(re.findall("--(priors|groups)", capsys.readouterr().out)) == listed
