"""Scanpy's records are checked against the data. Real Scanpy makes the objects."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn import manifold

from embedtrust import EmbeddingReliability, EmbedTrustWarning
from embedtrust._io.scanpy._recipe import scanpy_recipe
from embedtrust.cli import main
from embedtrust.model_selection import tune
from embedtrust.reducers import make_reducer
from embedtrust.reducers._umap import curve_settings
from embedtrust.report import write_report
from embedtrust.single_cell import audit_anndata
from embedtrust.testing import check_reducer

QUICK = ["--permutations", "2", "--jobs", "1", "--quiet", "--format", "svg"]


def scanpy(step, adata, **settings):
    """Run a step such as "pp.pca" in place, deaf to Scanpy's own deprecations."""
    with warnings.catch_warnings(action="ignore"):
        import scanpy as sc

        module, name = step.split(".")
        getattr(getattr(sc, module), name)(adata, **settings)
    return adata


def simulate(n_cells, seed):
    """Four kinds of cell. The genes mean the same for every seed."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(4, size=n_cells)
    states = 2 * np.eye(4)[kinds] + rng.normal(scale=0.4, size=(n_cells, 4))
    effects = np.random.default_rng(0).normal(scale=0.4, size=(4, 120))
    counts = rng.poisson(np.exp(states @ effects))
    obs = pd.DataFrame({"kind": kinds}, index=[f"{seed}-{i}" for i in range(n_cells)])
    adata = anndata.AnnData(np.log1p(counts).astype(np.float32), obs=obs)
    adata.obsm["X_scVI"] = np.tile(states, 2) + rng.normal(scale=0.3, size=(n_cells, 8))
    return adata


def mapped(adata, **graph):
    return scanpy("tl.umap", scanpy("pp.neighbors", adata, **graph))


@pytest.fixture(scope="module")
def original():
    return mapped(scanpy("pp.pca", simulate(240, 1), n_comps=20), n_pcs=10)


@pytest.fixture
def adata(original):
    return original.copy()


@pytest.fixture
def command(tmp_path):
    def run(adata, *words, new=None, verb="audit"):
        adata.write_h5ad(tmp_path / "cells.h5ad")
        if new is not None:
            new.write_h5ad(tmp_path / "new.h5ad")
            words = (*words, "--new", str(tmp_path / "new.h5ad"))
        paths = [str(tmp_path / "cells.h5ad"), "--out", str(tmp_path / "out")]
        return main([verb, *paths, *QUICK, *words])

    return run


def used(adata, *args, **options):
    recipe = scanpy_recipe(adata, *args, **options)
    return recipe.neighbors_key, recipe.source, recipe.X.shape[1]


@pytest.fixture
def two_graphs(adata):
    """The second map follows a plane, which a map can show, that is unrelated to the genes."""
    rng = np.random.default_rng(2)
    adata.obsm["X_scVI"] = rng.uniform(size=(240, 2)) @ rng.normal(size=(2, 6))
    scanpy("pp.neighbors", adata, n_neighbors=30, use_rep="X_scVI", key_added="scvi")
    return scanpy("tl.umap", adata, neighbors_key="scvi", key_added="X_umap_scvi")


def test_each_map_finds_its_graph(two_graphs, tmp_path):
    assert used(two_graphs) == ("neighbors", "X_pca", 10)
    audit = audit_anndata(two_graphs, "umap_scvi", n_permutations=2, random_state=0)
    assert (audit.origin_["graph"], audit.origin_["features"]) == ("scvi", "6 from X_scVI")
    assert audit.reducer_.n_neighbors == 30
    assert "dubious" not in audit.flags_
    write_report(tmp_path / "report.html", audit)
    assert "6 from X_scVI" in (tmp_path / "report.html").read_text("utf-8")


def test_the_command_line_prints_the_graph_and_refuses_a_wrong_one(two_graphs, command, capsys):
    assert command(two_graphs, "--embedding", "X_umap_scvi", "--neighbors-key", "neighbors") == 1
    assert "--neighbors-key scvi" in capsys.readouterr().err
    assert command(two_graphs, "--embedding", "X_umap_scvi") == 0
    assert "Graph: scvi.\nFeatures: 6 from X_scVI." in capsys.readouterr().out


def test_graphs_that_the_map_cannot_tell_apart_must_be_named(adata):
    scanpy("pp.neighbors", adata, n_neighbors=40, n_pcs=10, key_added="wide")
    with pytest.raises(ValueError, match="--neighbors-key"):
        scanpy_recipe(adata)
    assert scanpy_recipe(adata, neighbors_key="wide").reducer_params["n_neighbors"] == 40


@pytest.mark.parametrize(
    ("made", "rebuilt"),
    [("X_pca", "X_scVI"), ("X_scVI", "X_pca"), ("X_pca", "X_batch"), ("X_batch", "X_pca")],
)
def test_a_graph_rebuilt_on_other_features_stops(adata, made, rebuilt):
    adata.obsm["X_batch"] = adata.obsm["X_pca"] + np.arange(240)[:, None] % 2 * 2.0
    scanpy("pp.neighbors", mapped(adata, use_rep=made), use_rep=rebuilt)
    with pytest.raises(ValueError, match=f"--matrix {made}"):
        scanpy_recipe(adata)
    with pytest.warns(EmbedTrustWarning, match="n_neighbors=15"):
        np.testing.assert_array_equal(scanpy_recipe(adata, matrix=made).X, adata.obsm[made])


def test_a_graph_rebuilt_on_more_components_stops(adata):
    scanpy("pp.neighbors", mapped(adata, n_pcs=6))
    with pytest.raises(ValueError, match=r"6 columns of 'X_pca'.*--matrix X_pca"):
        scanpy_recipe(adata)
    with pytest.warns(EmbedTrustWarning, match="n_neighbors=15"):
        assert used(adata, matrix="X_pca") == ("neighbors", "X_pca", 6)


def test_a_graph_rebuilt_on_a_diffusion_map_did_not_make_the_earlier_map(adata):
    scanpy("pp.neighbors", scanpy("tl.diffmap", adata), use_rep="X_diffmap")
    with pytest.raises(ValueError, match="--matrix X_pca"):
        scanpy_recipe(adata)
    assert used(scanpy("tl.umap", adata)) == ("neighbors", "X_diffmap", 15)


def test_a_graph_rebuilt_with_another_distance_stops(adata):
    with pytest.raises(ValueError, match=r"\(euclidean\) far better"):
        scanpy_recipe(scanpy("pp.neighbors", adata, n_pcs=10, metric="chebyshev"))
    assert scanpy_recipe(scanpy("tl.umap", adata)).metric == "chebyshev"


def test_components_in_the_place_of_a_umap_do_not_get_its_record(adata):
    adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2].copy()
    with pytest.raises(ValueError, match="Pass the reducer"):
        audit_anndata(adata)


def test_settings_that_are_assumed_are_said_to_be(adata):
    del adata.uns["umap"]
    with pytest.warns(EmbedTrustWarning, match="assumes"):
        assert scanpy_recipe(adata).reducer_params["min_dist"] == 0.5


def test_genes_are_checked_against_components_that_lost_their_loadings(adata):
    adata.raw = adata.copy()
    mapped(scanpy("pp.pca", scanpy("pp.scale", adata), n_comps=20))
    with pytest.raises(ValueError, match="not the PCA of 'X'"):
        scanpy_recipe(adata.raw.to_adata(), matrix="X")
    del adata.varm["PCs"]
    assert used(adata, matrix="X") == used(adata[::2].copy(), matrix="X") == ("neighbors", "X", 120)


def test_features_that_are_gone_stop(adata):
    overwritten = adata.copy()
    overwritten.obsm["X_pca"] = adata.obsm["X_pca"] * np.linspace(1, 3, 20)
    with pytest.raises(ValueError, match=r"has changed since.*--matrix"):
        scanpy_recipe(overwritten)

    del mapped(adata, use_rep="X_scVI").obsm["X_scVI"]
    with pytest.raises(ValueError, match=r"'X_scVI' is gone.*--matrix"):
        scanpy_recipe(adata)
    with pytest.raises(ValueError, match="--matrix"):
        scanpy_recipe(scanpy("pp.neighbors", adata))
    adata.obsm["X_umap"] = adata.obsm["X_umap"][::-1]
    with pytest.raises(ValueError, match=r"far fewer of the neighbours.*--matrix"):
        scanpy_recipe(adata)


def test_deleted_components_are_computed_again(adata):
    components = adata.obsm.pop("X_pca")[:, :10]
    recipe = scanpy_recipe(adata)
    found = recipe.preprocessor.fit_transform(recipe.X)
    np.testing.assert_allclose(pdist(found), pdist(components), rtol=1e-3)


@pytest.mark.parametrize("rebuilt", [False, True])
@pytest.mark.parametrize("cells", ["all", "a third", "two kinds"])
def test_ordinary_edits_raise_no_alarm(adata, cells, rebuilt):
    kept = {"all": slice(None), "a third": slice(0, None, 3), "two kinds": adata.obs["kind"] < 2}
    adata = adata[kept[cells]].copy()
    if rebuilt:
        scanpy("pp.neighbors", adata, n_neighbors=25, n_pcs=10)
    assert used(adata) == ("neighbors", "X_pca", 10)
    assert used(adata, matrix="X") == ("neighbors", "X", 120)


@pytest.mark.parametrize("start", range(0, 240, 40))
def test_a_placeholder_for_the_genes_is_no_rival(adata, start):
    adata = adata[np.roll(np.arange(240), start)].copy()  # Row order decides among ties.
    adata.X = np.zeros_like(adata.X)
    assert used(adata) == ("neighbors", "X_pca", 10)


def test_genes_cut_after_the_map_leave_the_components_in_use(adata):
    cut = scanpy("tl.tsne", adata, n_pcs=7)[:, :30].copy()
    assert used(cut) == ("neighbors", "X_pca", 10)
    assert used(cut, "tsne") == (None, "X_pca", 7)
    with pytest.raises(ValueError, match="--matrix X_pca"):
        scanpy_recipe(cut, matrix="X")


def test_new_cells_with_their_own_pca_land_on_their_kind(adata, command, tmp_path):
    new = simulate(80, 3)
    new = scanpy("pp.pca", new[new.obs["kind"] > 0, ::-1].copy(), n_comps=20)
    assert command(adata, new=new) == 0
    placed = pd.read_csv(tmp_path / "out" / "results.csv")[["x", "y"]].to_numpy()[240:]
    nearest = np.linalg.norm(placed[:, None] - adata.obsm["X_umap"], axis=2).argmin(axis=1)
    assert np.mean(adata.obs["kind"].to_numpy()[nearest] == new.obs["kind"]) > 0.9


@pytest.mark.parametrize("fault", ["lack", "counts", "own means"])
def test_new_cells_that_cannot_be_projected_stop(adata, command, capsys, fault):
    new = simulate(60, 3)
    if fault == "lack":
        new = new[:, 5:].copy()
    elif fault == "counts":
        new.X = np.expm1(new.X).round()
    else:
        mapped(scanpy("pp.pca", scanpy("pp.scale", adata), n_comps=20))
        scanpy("pp.scale", new)
    assert command(adata, new=scanpy("pp.pca", new, n_comps=20)) == 1
    assert fault in capsys.readouterr().err


def test_new_cells_must_be_normalised_as_the_reference_was(adata, command, capsys):
    def normalised(cells, total, kept_as=np.log1p):
        counts = np.expm1(cells.X)
        cells.X = kept_as(total * counts / counts.sum(axis=1, keepdims=True))
        return cells

    mapped(scanpy("pp.pca", normalised(adata, 200), n_comps=20))
    assert command(adata, new=normalised(simulate(60, 3), 240)) == 0
    for new in (normalised(simulate(60, 3), 1e4), normalised(simulate(60, 3), 200, np.abs)):
        assert command(adata, new=new) == 1
        assert "reference's has logged totals of 200" in capsys.readouterr().err


@pytest.mark.parametrize("features", ["X_pca", "X", "X_scVI"])
def test_a_saved_model_treats_new_cells_as_new_does(adata, command, tmp_path, capsys, features):
    good = scanpy("pp.pca", simulate(80, 3)[:, ::-1].copy(), n_comps=20)[:70].copy()
    bad = good.copy()
    bad.X, bad.obsm["X_scVI"] = np.expm1(good.X).round(), good.obsm["X_scVI"][:, ::-1].copy()
    words = "--matrix", features, "--reducer", "pca", "--permutations", "0"
    predict = ["predict", f"{tmp_path}/model", f"{tmp_path}/new.h5ad", "--out", f"{tmp_path}/again"]
    assert command(adata, *words, "--save-model", predict[1]) == 0

    assert (command(adata, *words, new=good), main(predict)) == (0, 0)
    first, again = (pd.read_csv(tmp_path / out / "results.csv") for out in ("out", "again"))
    expected = first[240:].reset_index(drop=True)
    pd.testing.assert_frame_equal(again[expected.columns], expected, atol=1e-4)

    capsys.readouterr()
    assert (command(adata, *words, new=bad), main(predict)) == (1, 1)
    refusals = [line for line in capsys.readouterr().err.splitlines() if "error:" in line]
    assert refusals[0] == refusals[1]


def test_new_cells_need_the_reference_s_latent_axes(adata, command, capsys):
    mapped(adata, use_rep="X_scVI")
    new = simulate(60, 3)
    assert command(adata, new=new) == 0
    new = new[:, 30:].copy()  # Some of the genes are enough to tell.
    assert command(adata, new=new) == 0
    new.obsm["X_scVI"] = new.obsm["X_scVI"][:, ::-1].copy()
    assert command(adata, new=new) == 1
    assert "is not on the axes" in capsys.readouterr().err


@pytest.mark.parametrize("record", [{"layer": "other"}, {"use_rep": ['["layers", "other"]']}])
def test_a_graph_on_a_layer(adata, record):
    genes, adata.X = adata.X, simulate(240, 4).X
    mapped(adata, use_rep="X")
    adata.layers["other"], adata.X = adata.X, genes
    adata.uns["neighbors"]["params"] |= {"use_rep": None} | record
    assert used(adata) == ("neighbors", "other", 120)
    del adata.obsp["distances"]  # The record alone is enough.
    assert used(adata) == ("neighbors", "other", 120)


def test_the_names_and_layout_of_scanpy_1_13(adata, command, tmp_path):
    adata.obsm = {"pca": adata.obsm["X_pca"], "umap": adata.obsm["X_umap"]}
    adata.varm = {"pca": adata.varm["PCs"]}
    adata.uns["neighbors"]["params"]["use_rep"] = ['["obsm", "pca"]']
    adata.uns["umap"]["params"]["compatibility_layout"] = False
    assert used(adata, matrix="X") == ("neighbors", "X", 120)
    assert scanpy_recipe(adata).reducer_params["compatibility_layout"] is False
    assert command(adata, "--permutations", "0") == 0
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    np.testing.assert_allclose(results[["x", "y"]], adata.obsm["umap"], atol=1e-5)


def test_a_pca_without_a_mask_takes_every_gene(adata):
    adata.var["highly_variable"] = np.arange(120) < 60
    adata.uns["pca"]["params"] = {"zero_center": True, "mask_var": None}
    assert used(adata, matrix="X")[2] == 120
    del adata.varm["PCs"]  # The record alone is enough.
    assert used(adata, matrix="X")[2] == 120


def test_bbknn_s_angular_is_cosine(adata):
    mapped(adata, metric="cosine")
    adata.uns["neighbors"]["params"] |= {"metric": "angular", "bbknn": {"trim": 150}}
    with pytest.warns(EmbedTrustWarning, match="approximate"):
        audit = audit_anndata(adata, n_permutations=1)
    assert audit.metric == audit.reducer_.metric == "cosine"


def test_the_null_of_a_tsne_is_scanpy_s_algorithm():
    noise = anndata.AnnData(np.random.default_rng(0).normal(size=(150, 10)))
    audit = audit_anndata(scanpy("tl.tsne", noise), "tsne", n_permutations=3, random_state=0)
    assert (audit.reducer_.backend, audit.reducer_.learning_rate) == ("sklearn", 1000)
    assert np.mean(audit.flags_ == "dubious") < 0.1
    # The optimiser sets the size of a map: openTSNE's, or another learning rate, gives another.
    ours = audit.reducer_.fit_transform(noise.X)
    assert ours.std() == pytest.approx(noise.obsm["X_tsne"].std(), rel=0.3)


def test_the_sklearn_backend_is_scikit_learn_s_tsne(blobs):
    reducer = make_reducer("tsne", backend="sklearn", n_iter=50, random_state=0)
    check_reducer(reducer)
    theirs = manifold.TSNE(max_iter=300, random_state=0).fit_transform(blobs)
    assert np.corrcoef(pdist(reducer.fit_transform(blobs)), pdist(theirs))[0, 1] > 0.95
    with pytest.raises(ValueError, match="cannot change dof"):
        reducer.set_params(dof=2).fit(blobs)


@pytest.mark.parametrize(("min_dist", "spread"), [(0, 1), (0.001, 1), (0.3, 2.5), (0.6, 0.6)])
def test_a_curve_gives_back_its_settings(min_dist, spread):
    from umap.umap_ import find_ab_params

    found = curve_settings(*find_ab_params(spread, min_dist))
    assert found == {"min_dist": min_dist, "spread": spread}


def test_a_curve_of_the_user_s_own_is_kept_until_min_dist_is_set(adata, tmp_path):
    audit = audit_anndata(scanpy("tl.umap", adata, a=1.0, b=0.5), n_permutations=0)
    assert (audit.reducer_.a, audit.reducer_.b) == (1.0, 0.5)
    write_report(tmp_path / "report.html", audit)
    assert "not used, since a and b are set" in (tmp_path / "report.html").read_text("utf-8")
    candidate = EmbeddingReliability(audit.reducer, n_permutations=0, random_state=0)
    tuning = tune(candidate, adata.obsm["X_pca"], {"reducer__min_dist": [0.0, 0.9]})
    assert tuning.cv_results_["mean_score"].nunique() == 2


def test_tune_keeps_the_map_s_min_dist(adata, command, tmp_path):
    assert command(adata, "--grid", "n_neighbors=15", verb="tune") == 0
    recipe = scanpy_recipe(adata)
    reducer = make_reducer("umap", min_dist=0.5, compatibility_layout=True)
    expected = EmbeddingReliability(reducer, n_permutations=0, random_state=0).fit(recipe.X)
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    np.testing.assert_allclose(results[["x", "y"]], expected.embedding_, atol=1e-3)


@pytest.mark.parametrize(("words", "is_noted"), [([], True), (["--metric", "cosine"], False)])
def test_a_run_says_when_it_scores_by_another_distance(blobs, tmp_path, words, is_noted):
    pd.DataFrame(blobs).add_prefix("pc").to_csv(tmp_path / "seurat.csv", index=False)
    recipe = ["--reducer-param", "n_neighbors=30,min_dist=0.3,metric=cosine", *words]
    paths = [str(tmp_path / "seurat.csv"), "--out", str(tmp_path / "out")]
    assert main(["audit", *paths, *QUICK, "--permutations", "0", *recipe]) == 0
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert ("the scores use euclidean" in report) == is_noted
