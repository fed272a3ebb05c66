"""Islands, gaps and broken rows, on simulated tables whose answer is known."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib.path import Path
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from toy_reducers import Projection

from embedtrust import EmbeddingReliability, EmbedTrustWarning
from embedtrust._neighbors import _distances
from embedtrust.cli import main
from embedtrust.cli._record import RECORD
from embedtrust.model_selection import tune
from embedtrust.plot import IslandDisplay, ReliabilityDisplay
from embedtrust.reducers import make_reducer
from embedtrust.reliability import misleading_pairs
from embedtrust.reliability.islands import _audit
from embedtrust.report import write_report
from embedtrust.single_cell import audit_anndata

MOVED = slice(270, 300)
# So wide a neighbourhood is mostly the other cluster, and hardly notices the move.
WIDE = {"neighborhood": 0.95, "permute": "centred-rows"}
SENTENCE = "The map shows 3 islands; in the data they form 2 separate groups."


def audit(X, Y=None, reducer="pca", **settings):
    settings = {"n_permutations": 0, "random_state": 0, **WIDE, **settings}
    return EmbeddingReliability(reducer, **settings).fit(X, embedding=Y)


@pytest.fixture
def table():
    """Two real clusters; the last 30 rows of the first are moved to an island of their own."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 10)) + 3
    X[:300, 0] += 12
    X[300:, 1] += 12
    Y = rng.random((500, 2))
    Y[300:] += 4
    Y[MOVED] -= 4
    return X, Y


@pytest.fixture
def flattering(table):
    """The same rows, on a map that gives the moved ones high scores."""
    X = table[0] * np.r_[1, 1, 2, [0.3] * 7]
    Y = np.column_stack([X[:, 0] - X[:, 1], X[:, 2]])
    Y[MOVED, 0] += 16
    return X, Y


def assert_found(fitted):
    summary = fitted.island_summary()
    assert summary["verdict"].tolist() == ["separate", "separate", "joined"]
    assert summary["joined_to"].tolist() == [pd.NA, pd.NA, 0]
    assert summary["cluster"].tolist() == [0, 1, 0]
    assert fitted.broken_[MOVED].all()
    assert fitted.broken_.mean() < 0.08
    assert fitted.describe_islands() == SENTENCE


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
@pytest.mark.parametrize("k", [3, 30])
def test_a_planted_island_is_joined_and_a_real_one_separate(table, metric, k):
    fitted = audit(*table, Projection(), metric=metric, local_neighborhood=k)
    assert_found(fitted)
    np.testing.assert_array_equal(fitted.islands_, np.repeat([0, 2, 1], [270, 30, 200]))
    np.testing.assert_array_equal(fitted.clusters_, np.repeat([0, 1], [300, 200]))


def test_a_matrix_that_stays_sparse(table, monkeypatch):
    monkeypatch.setattr(_distances, "_DENSE_LIMIT", 0)
    X = sparse.hstack([sparse.csr_array(table[0]), sparse.csr_array((500, 200))], format="csr")
    assert _distances.stays_sparse(X)
    assert_found(audit(X, table[1]))


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (3.7, 1e7)])
def test_units_change_nothing(table, scale, offset):
    before, after = audit(*table), audit(*(values * scale + offset for values in table))
    pd.testing.assert_frame_equal(before.island_summary(), after.island_summary())
    np.testing.assert_array_equal(before.broken_, after.broken_)


@pytest.mark.parametrize("axes", [[0], [0, 1, 0]])
def test_maps_of_one_and_three_dimensions(table, axes):
    assert_found(audit(table[0], table[1][:, axes]))


def test_rows_off_the_map_have_no_island(table):
    X, Y = table
    Y[[0, 400]] = np.nan
    with pytest.warns(EmbedTrustWarning, match="2 rows"):
        fitted = audit(X, Y)
    assert_found(fitted)
    assert fitted.islands_[0] == fitted.clusters_[400] == -1
    assert fitted.compare_groups(np.arange(500) < 300)["in_data"].tolist() == ["separate"]
    placed = fitted.place(np.vstack([X[0], X[450] + 0.1]))
    assert placed[["island", "broken"]].values.tolist() == [[-1, True], [1, False]]


def test_duplicates_are_no_evidence(table):
    fitted = audit(*(np.repeat(values, 4, axis=0) for values in table))
    assert fitted.describe_islands() == SENTENCE
    X = np.repeat(np.random.default_rng(0).normal(size=(5, 3)), 40, axis=0)
    assert "separate" not in audit(X).island_summary()["verdict"].tolist()


@pytest.mark.parametrize(
    ("name", "settings"),
    [("umap", {"n_neighbors": 5}), ("tsne", {"perplexity": 6}), ("pacmap", {"n_neighbors": 4})],
)
def test_a_line_that_a_reducer_shatters_is_not_split(name, settings):
    rng = np.random.default_rng(0)
    X = np.outer(rng.random(400), np.ones(5)) + rng.normal(scale=0.004, size=(400, 5))
    fitted = audit(X, reducer=make_reducer(name, **settings))
    assert fitted.islands_.max() >= 2
    assert fitted.describe_islands().endswith("the data has one continuous group.")


def test_a_small_cluster_on_a_real_map_is_separate_and_not_broken():
    X = np.random.default_rng(0).normal(size=(315, 10))
    X[:15, 0] += 8
    fitted = audit(X, reducer="umap")
    assert set(fitted.islands_[:15]) == {1}
    assert fitted.island_summary().loc[1, "verdict"] == "separate"
    assert not fitted.broken_[:15].any()


def test_groups_that_the_map_chose_in_noise_are_not_separate():
    X = np.random.default_rng(0).normal(size=(60, 2000))
    Y = audit(X).embedding_
    Y[:, 0] += 500 * (Y[:, 0] > np.median(Y[:, 0]))
    fitted = audit(X, Y)
    assert fitted.islands_.max() == 1
    assert "separate" not in fitted.gaps_["verdict"].tolist()


def test_a_small_cluster_beside_a_stretched_one_is_seldom_called_joined():
    rng, small, verdicts = np.random.default_rng(0), np.arange(515) < 15, []
    for _ in range(20):
        X = (rng.normal(size=(515, 20)) + np.outer(small, np.r_[7, 1, [0] * 18])) * np.r_[
            1, 8, [1] * 18
        ]
        verdicts.append(audit(X).compare_groups(small)["in_data"].item())
    assert verdicts.count("joined") <= 1


@pytest.mark.parametrize(
    ("reducer", "n_features"), [("pca", 5), ("pca", 100), ("umap", 5), ("umap", 50)]
)
def test_a_map_of_noise_is_not_broken_wholesale(reducer, n_features):
    X = np.random.default_rng(0).normal(size=(400, n_features))
    assert audit(X, reducer=reducer).broken_.mean() <= 0.02


@pytest.mark.parametrize("seed", range(5))
def test_a_perfect_map_breaks_no_row_however_far_out(seed):
    X = np.random.default_rng(seed).standard_t(2, size=(150, 2))
    assert not audit(X, X).broken_.any()


def test_broken_rows_are_dubious_and_nothing_else_changes(flattering):
    ours, published = (audit(*flattering, n_permutations=2, check_islands=c) for c in (True, False))
    assert (published.flags_[MOVED] == "trustworthy").mean() > 0.5
    assert (ours.flags_[MOVED] == "dubious").all()
    np.testing.assert_array_equal(ours.flags_, np.where(ours.broken_, "dubious", published.flags_))
    np.testing.assert_array_equal(ours.scores_, published.scores_)
    assert ours.score(flattering[0] + 0.1) == published.score(flattering[0] + 0.1)
    totals = ours.summary()[["broken", "trustworthy_broken"]]
    assert totals.values.tolist() == [[ours.broken_.sum(), 0]]


def test_repeats_are_judged_by_their_own_broken_rows(flattering):
    class Plants(BaseEstimator):
        def fit_transform(self, X, y=None):
            return flattering[1] if np.array_equal(X, flattering[0]) else X[:, :2]

    X, Y = flattering
    same = audit(X, Y, Plants(), n_permutations=1, n_repeats=2)
    assert (same.flag_stability_ == 1).all()
    mended = audit(X, Y, n_permutations=1, n_repeats=2)
    assert np.median(mended.flag_stability_[MOVED]) == 0.5


def test_without_the_check_no_islands_are_sought(table, monkeypatch):
    fitted, calls, find = audit(*table), [], _audit.find_islands
    monkeypatch.setattr(_audit, "find_islands", lambda Y: calls.append(1) or find(Y))
    fitted.set_params(check_islands=False).fit(table[0], embedding=table[1])
    assert not calls
    assert not hasattr(fitted, "clusters_")
    assert set(fitted.broken_.nonzero()[0]) <= set(range(270, 300))
    assert fitted.broken_.any()
    assert list(fitted.place(table[0][:1]))[-2:] == ["far", "broken"]
    with pytest.raises(NotFittedError, match="check_islands=False"):
        fitted.island_summary()
    tune(EmbeddingReliability("pca", n_permutations=2, random_state=0), table[0])
    assert len(calls) == 1  # for the winner alone


def test_new_rows(flattering):
    X, Y = flattering
    fitted = pickle.loads(pickle.dumps(audit(X, Y, n_permutations=1)))
    placed = fitted.place(X[[0, 280, 400]] + 0.02)
    assert " ".join(placed) == "x y score local_score flag far island cluster broken"
    assert placed["island"].tolist() == [0, 2, 1]
    assert placed["cluster"].tolist() == [0, 0, 1]
    assert placed["broken"].tolist() == [False, True, False]
    assert placed["flag"][1] == "dubious"
    again = fitted.place(X)
    for name in "flag", "island", "cluster":
        np.testing.assert_array_equal(again[name], getattr(fitted, f"{name}s_"))
    np.testing.assert_array_equal(again["broken"], fitted.broken_)


def test_the_check_keeps_no_copy_of_the_table(table):
    X = np.tile(table[0], 30)
    sizes = [len(pickle.dumps(audit(X, table[1], check_islands=c))) for c in (True, False)]
    assert sizes[0] - sizes[1] < X.nbytes / 10


def test_compare_groups_finds_false_gaps_and_false_neighbours(table):
    X, Y = table
    Y[300:] -= [3, 4]
    pairs = audit(X, Y).compare_groups(np.repeat(["a", "moved", "b"], [270, 30, 200]))
    assert pairs[["first", "second", "in_data", "on_map"]].values.tolist() == [
        ["a", "b", "separate", "touching"],
        ["a", "moved", "joined", "apart"],
        ["b", "moved", "separate", "apart"],
    ]


def test_groups_along_a_continuum():
    X = np.random.default_rng(0).random((900, 2)) * [9, 1]
    stages = pd.Series(np.array(["a", "b", "c"])[(X[:, 0] // 3).astype(int)]).mask(X[:, 1] < 0.02)
    fitted = audit(X, X)
    pairs = fitted.compare_groups(stages)
    assert pairs["in_data"].tolist() == ["joined", "separate", "joined"]
    assert pairs["via"].tolist() == ["", "b", ""]
    with pytest.raises(ValueError, match="two groups or more"):
        fitted.compare_groups(np.zeros(900))
    with pytest.raises(ValueError, match="one entry a row"):
        fitted.compare_groups(stages[:5])


def test_the_display_outlines_each_island_and_bridges_the_false_gap(flattering):
    X, Y = flattering
    fitted, (_, ax) = audit(X, Y, n_permutations=1), plt.subplots()
    display = IslandDisplay.from_estimator(fitted, ax=ax)
    histogram = ReliabilityDisplay.from_estimator(fitted).axes_[0]
    plt.close("all")
    loops = display.outlines_["joined"].get_segments()
    inside = np.any([Path(loop).contains_points(Y) for loop in loops], axis=0)
    np.testing.assert_array_equal(inside, fitted.islands_ == 2)
    (bridge,) = display.bridges_["joined"].get_segments()
    assert sorted(fitted.islands_[(end == Y).all(axis=1)].item() for end in bridge) == [0, 2]
    assert " ".join(ax.get_title().split()) == SENTENCE
    assert "dubious only as broken" in histogram.get_legend().get_texts()[-1].get_text()


def test_the_report_leads_with_the_islands_and_keeps_group_names_as_text(table, tmp_path):
    groups = np.repeat(["a", "<b>moved", "c"], [270, 30, 200])
    page = write_report(tmp_path / "report.html", audit(*table), groups=groups).read_text("utf-8")
    assert f"<h1>{SENTENCE}</h1>" in page
    assert "&lt;b&gt;moved and a (joined in the data, apart on the map)" in page
    assert "<b>moved" not in page


def test_the_command_line(flattering, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, Y = flattering
    kinds = np.repeat(["a", "moved", "c"], [270, 30, 200])
    frame = pd.DataFrame(X).add_prefix("f").assign(u=Y[:, 0], v=Y[:, 1], kind=kinds)
    frame.loc[0, "f0"] = np.nan
    frame.to_csv("t.csv", index=False)
    command = (
        "audit t.csv --embedding u,v --reducer pca --groups kind --permutations 1 --jobs 1 "
        "--neighborhood 0.95 --permute centred-rows --bad-values drop --keep-scale --quiet "
        "--format svg --out out"
    )
    line = command.split()
    assert main(line) == 0
    said = capsys.readouterr().out
    assert said.index(SENTENCE) < said.index("Map of") < said.index("False gaps: a and moved")
    results = pd.read_csv("out/results.csv", dtype=str, keep_default_na=False)
    shown = results.loc[[0, 280], ["flag", "island", "cluster", "broken"]]
    assert shown.values.tolist() == [[""] * 4, ["dubious", "2", "0", "True"]]
    islands = pd.read_csv("out/islands.csv", dtype=str, keep_default_na=False)
    assert islands["joined_to"].tolist() == ["", "", "0"]
    assert pd.read_csv("out/group_pairs.csv")["in_data"].tolist().count("joined") == 1

    assert main([*line, "--paper", "scdeed"]) == 0
    assert (pd.read_csv("out/results.csv")["flag"][MOVED] == "trustworthy").mean() > 0.5
    files = json.loads((tmp_path / "out/embedtrust_run.json").read_text())["files"]
    assert not [name for name in files if "islands" in name or "pairs" in name]
    assert not list(tmp_path.glob("out/islands.*"))


def test_obs_gains_the_columns_and_loses_stale_ones(table):
    adata = AnnData(table[0], obsm={"X_umap": table[1]})
    settings = {"matrix": "X", "reducer": "umap", "n_permutations": 0, "key_added": "k"}
    fitted = audit_anndata(adata, **settings)
    assert adata.obs["k_island"].tolist() == fitted.islands_.tolist()
    assert adata.obs["k_cluster"].cat.categories.tolist() == [0, 1]
    assert adata.obs["k_broken"].iloc[MOVED].all()
    audit_anndata(adata, check_islands=False, **settings)
    assert list(adata.obs) == ["k_score", "k_local_score", "k_broken"]


def test_groups_scattered_through_each_other_have_no_false_gap():
    X = np.random.default_rng(0).normal(size=(600, 2))
    pairs = audit(X, X).compare_groups(np.arange(600) % 30)  # such as donors
    assert (pairs["on_map"] == "touching").all()


def test_a_few_known_rows_at_the_ends_of_an_island_are_no_false_neighbours():
    X = np.random.default_rng(0).random((600, 2)) * [9, 1]
    groups, order = np.full(600, None), X[:, 0].argsort()
    groups[order[:10]], groups[order[-10:]] = "early", "late"
    assert audit(X, X).compare_groups(groups)["on_map"].tolist() == ["apart"]


def test_copies_of_a_row_do_not_hide_its_neighbours_on_the_map():
    X = np.repeat(np.random.default_rng(0).random((100, 2)), 20, axis=0)
    pairs = audit(X, X).compare_groups(X[:, 0] < 0.5)
    assert pairs["on_map"].tolist() == ["touching"]


def test_groups_on_the_very_same_spot_are_touching(table):
    pairs = audit(table[0], np.ones((500, 2))).compare_groups(np.arange(500) < 300)
    assert pairs[["in_data", "on_map"]].values.tolist() == [["separate", "touching"]]


def test_undecided_pairs_are_not_passed_as_sound():
    pairs = pd.DataFrame({"first": "a", "second": ["b", "c"], "on_map": ["apart", "touching"]})
    said = misleading_pairs(pairs.assign(in_data=["undecided", "joined"]))
    assert said["False gaps"].endswith("; the data cannot tell for 1 pair apart on the map")
    assert said["False neighbours"] == "none found between whole groups"


def test_the_report_says_why_it_compares_no_pairs(table, tmp_path):
    path = write_report(tmp_path / "report.html", audit(*table), groups=np.arange(500) % 51)
    assert "only if there are 2 to 50" in path.read_text("utf-8")


@pytest.mark.parametrize("permutations", [0, 1])
def test_the_command_line_compares_the_named_groups(table, permutations, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, Y = table
    kinds = np.repeat(["", "a", "moved", "c"], [20, 250, 30, 200])
    frame = pd.DataFrame(X).add_prefix("f").assign(u=Y[:, 0], v=Y[:, 1], kind=kinds)
    frame.to_csv("t.csv", index=False)
    command = (
        f"audit t.csv --embedding u,v --reducer pca --groups kind --permutations {permutations} "
        "--permute columns --jobs 1 --keep-scale --quiet --format svg --out out"
    )
    assert main(command.split()) == 0
    pairs = pd.read_csv("out/group_pairs.csv")
    assert pairs[["first", "second", "in_data"]].values.tolist() == [
        ["a", "c", "separate"],
        ["a", "moved", "joined"],
        ["c", "moved", "separate"],
    ]
    assert "group_pairs.csv" in json.loads((tmp_path / "out" / RECORD).read_text())["files"]
    if permutations:
        assert pd.read_csv("out/groups.csv", index_col="group").loc["(none)", "n"] == 20


def test_one_continuous_group_comes_with_its_limit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(400, 6))
    X[::2, 5] += 12  # two clusters, which the map lays on each other
    frame = pd.DataFrame(X).add_prefix("f").assign(u=X[:, 0], v=X[:, 1])
    frame.loc[:29, ["u", "v"]] = X[:30, :2] / 4 + 10
    frame.to_csv("t.csv", index=False)
    command = "audit t.csv --embedding u,v --permutations 0 --jobs 1 --keep-scale --format svg"
    assert main([*command.split(), "--out", "out"]) == 0
    verdict = (tmp_path / "out/report.html").read_text("utf-8").split('id="verdict"')[1]
    for said in capsys.readouterr().out, verdict.split('id="explorer"')[0]:
        assert "one continuous group" in said
        assert "an island may hide several groups" in said
