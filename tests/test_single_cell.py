"""AnnData objects made by real Scanpy, from simulated cells."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from embedtrust import EmbedTrustWarning, PriorWeightedLabelPropagation, reliability_scores
from embedtrust._io.scanpy._recipe import scanpy_recipe
from embedtrust.cli import main
from embedtrust.model_selection import describe_methods
from embedtrust.plot.palette import FLAG_COLORS
from embedtrust.single_cell import annotate_anndata, audit_anndata

QUICK = ["--permutations", "2", "--jobs", "1", "--quiet", "--format", "svg", "--traceback"]


@pytest.fixture(scope="module")
def scanpy_cells():
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=240)
    states = 2 * np.eye(4)[kinds] + rng.normal(scale=0.4, size=(240, 4))
    counts = rng.poisson(np.exp(states @ rng.normal(scale=0.4, size=(4, 200))))
    obs = pd.DataFrame({"kind": pd.Categorical(kinds)}, index=[f"{i:04d}" for i in range(240)])
    with warnings.catch_warnings(action="ignore"):  # Scanpy's own deprecations.
        import scanpy as sc

        adata = anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs=obs)
        sc.pp.log1p(adata)
        adata.layers["logs"] = adata.X.copy()
        sc.pp.highly_variable_genes(adata, n_top_genes=100)
        sc.pp.pca(adata, n_comps=20)
        sc.pp.neighbors(adata, n_neighbors=12, n_pcs=10, metric="cosine")
        sc.tl.umap(adata, min_dist=0.3)
    return adata


@pytest.fixture
def adata(scanpy_cells):
    return scanpy_cells.copy()


def test_the_recorded_settings_make_the_null(adata):
    audit = audit_anndata(adata, n_permutations=2, random_state=0)
    made = audit.reducer_
    assert (made.n_neighbors, made.min_dist, made.spread, made.a) == (12, 0.3, 1.0, None)
    expected = reliability_scores(
        adata.obsm["X_pca"][:, :10], adata.obsm["X_umap"], metric="cosine"
    )
    np.testing.assert_allclose(adata.obs["embedtrust_score"], expected, atol=1e-6)
    assert list(adata.obs["embedtrust_flag"]) == list(audit.flags_)

    audit_anndata(adata, n_permutations=0)
    assert "embedtrust_flag" not in adata.obs


def test_components_and_genes_give_the_same_flags(adata):
    audit_anndata(adata, key_added="pcs", n_permutations=3, random_state=0)
    audit_anndata(adata, matrix="X", key_added="genes", n_permutations=3, random_state=0)
    np.testing.assert_allclose(adata.obs["pcs_score"], adata.obs["genes_score"], atol=1e-2)
    assert (adata.obs["pcs_flag"] == adata.obs["genes_flag"]).mean() >= 0.9


def test_genes_are_those_of_the_pca_and_stay_sparse(adata):
    recipe = scanpy_recipe(adata, matrix="logs")
    assert sparse.issparse(recipe.X)
    assert recipe.feature_names == list(adata.var_names[adata.var["highly_variable"]])
    components = recipe.preprocessor.fit_transform(recipe.X)
    np.testing.assert_allclose(abs(components), abs(adata.obsm["X_pca"][:, :10]), atol=1e-2)


def test_genes_that_no_longer_give_the_components_stop(adata):
    adata.X = adata.X.expm1()
    with pytest.raises(ValueError, match="--matrix logs"):
        scanpy_recipe(adata, matrix="X")


def test_other_features_can_be_asked_for(adata):
    adata.obsm["X_latent"] = adata.obsm["X_pca"][:, ::-1]
    with pytest.warns(EmbedTrustWarning, match="made from 'X_pca'"):
        recipe = scanpy_recipe(adata, matrix="X_latent")
    np.testing.assert_array_equal(recipe.X, adata.obsm["X_latent"])


def test_what_is_not_there_is_named(adata):
    with pytest.raises(ValueError, match=r"no map 'tsne'.*X_umap"):
        audit_anndata(adata, "tsne")
    with pytest.raises(ValueError, match=r"no matrix 'counts'.*logs"):
        audit_anndata(adata, matrix="counts")
    adata.uns.clear()
    with pytest.raises(ValueError, match="Pass the reducer"):
        audit_anndata(adata)


def test_the_command_line_gives_what_python_gives(adata, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    words = ["audit", str(tmp_path / "cells.h5ad"), "--groups", "kind", "--out", str(tmp_path)]
    assert main([*words, *QUICK]) == 0
    results = pd.read_csv(tmp_path / "results.csv", dtype={"cell": str})
    audit = audit_anndata(adata, n_permutations=2, random_state=0)
    assert list(results["cell"]) == list(adata.obs_names)
    np.testing.assert_allclose(results[["x", "y"]], adata.obsm["X_umap"], atol=1e-5)
    assert list(results["flag"]) == list(audit.flags_)


@pytest.mark.parametrize("matrix", ["X_pca", "X"])
def test_new_cells_are_matched_by_gene(adata, tmp_path, matrix):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    adata[:3, ::-1].copy().write_h5ad(tmp_path / "new.h5ad")
    words = ["audit", str(tmp_path / "cells.h5ad"), "--new", str(tmp_path / "new.h5ad")]
    assert main([*words, "--matrix", matrix, "--out", str(tmp_path), *QUICK]) == 0
    numbers = pd.read_csv(tmp_path / "results.csv")[["x", "y", "score"]]
    np.testing.assert_allclose(numbers[240:], numbers[:3])


def test_the_audit_is_recorded_and_drawn_in_our_colours(adata, tmp_path):
    audit = audit_anndata(adata, n_permutations=2, random_state=0)
    adata.write_h5ad(tmp_path / "audited.h5ad")
    saved = anndata.read_h5ad(tmp_path / "audited.h5ad")
    record, flags = saved.uns["embedtrust"], saved.obs["embedtrust_flag"].cat.categories
    assert record["methods"] == describe_methods(audit)
    limits = record["thresholds"]
    assert (limits["dubious"], limits["trustworthy"]) == audit.thresholds_
    assert dict(zip(flags, saved.uns["embedtrust_flag_colors"], strict=True)) == FLAG_COLORS
    audit_anndata(saved, n_permutations=0)
    assert "thresholds" not in saved.uns["embedtrust"]
    assert "embedtrust_flag_colors" not in saved.uns
    with pytest.raises(ValueError, match="is in use"):
        audit_anndata(saved, key_added="pca")


@pytest.mark.filterwarnings("ignore:No label reaches:embedtrust.EmbedTrustWarning")
@pytest.mark.parametrize("names", [["CD4+/CD25 T", "NK", "B", "Unknown"], [3, 1, 2, np.nan]])
def test_annotation_equals_the_estimator_on_the_graphs_features(adata, names, tmp_path):
    kinds = adata.obs["kind"].to_numpy()
    known = (adata.obs.groupby("kind", observed=True).cumcount() < 4).to_numpy()
    adata.obs["known"] = pd.Categorical([names[k] for k in np.where(known, kinds, 3)])
    categories = adata.obs["known"].cat.categories
    adata.uns["known_colors"] = ["red", "green", "blue", "grey"][: len(categories)]
    adata.obs["live"] = np.arange(len(adata)) % 2 == 0
    annotate_anndata(adata, "known", candidates="live", n_suggestions=3)
    adata.write_h5ad(tmp_path / "annotated.h5ad")
    saved = anndata.read_h5ad(tmp_path / "annotated.h5ad")

    y = adata.obs["known"].astype(object).where(known & (kinds < 3))
    model = PriorWeightedLabelPropagation(metric="cosine").fit(adata.obsm["X_pca"][:, :10], y)
    obs, record = saved.obs, saved.uns["embedtrust_annotation"]
    np.testing.assert_allclose(saved.obsm["embedtrust_probabilities"], model.label_distributions_)
    np.testing.assert_allclose(obs["embedtrust_novelty"], model.novelty_)
    np.testing.assert_allclose(record["classes"]["share"], model.summary()["share"])
    assert list(obs["embedtrust_predicted"].cat.categories) == list(model.classes_)
    assert (obs["embedtrust_predicted"] == np.array(names, object)[kinds])[kinds < 3].mean() > 0.95
    assert list(saved.uns["embedtrust_predicted_colors"]) == [
        adata.uns["known_colors"][categories.get_loc(name)] for name in model.classes_
    ]
    assert obs["embedtrust_novel_group"].notna()[kinds == 3].mean() > 0.9
    suggested = obs["embedtrust_label_next"].dropna().sort_values().index
    assert list(suggested) == list(record["label_next"].index)
    assert obs.loc[suggested, "live"].all()
    assert obs.loc[suggested[0], "kind"] == 3


def test_annotation_from_genes_and_with_nothing_novel(adata, tmp_path):
    adata.obs["known"] = adata.obs["kind"].where(np.arange(len(adata)) < 40)
    model = annotate_anndata(adata, "known", dict.fromkeys(range(4), 1), matrix="X")
    assert model.n_features_in_ == 10
    assert (adata.obs["embedtrust_predicted"].to_numpy() == adata.obs["kind"]).mean() > 0.95
    assert "PCA" in adata.uns["embedtrust_annotation"]["methods"]
    adata.write_h5ad(tmp_path / "annotated.h5ad")
    saved = anndata.read_h5ad(tmp_path / "annotated.h5ad")
    assert saved.uns["embedtrust_annotation"]["novel_groups"].empty


def test_annotation_starts_from_no_labels_and_clears_an_earlier_one(adata):
    model = annotate_anndata(adata, "kind")
    assert model.row_names_.equals(adata.obs_names)
    adata.obs["known"] = "Unknown"
    with pytest.warns(EmbedTrustWarning, match="only the cells to label first"):
        annotate_anndata(adata, "known", n_suggestions=4)
    assert set(adata.obs["kind"][adata.obs["embedtrust_label_next"].notna()]) == {0, 1, 2, 3}
    assert list(adata.obs.filter(like="embedtrust")) == ["embedtrust_label_next"]
    assert "embedtrust_probabilities" not in adata.obsm


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": "knid"}, r"one of \['kind'"),
        ({"label": "kind", "candidates": "kind"}, "must be True or False"),
        ({"label": "embedtrust_predicted"}, "would be overwritten"),
        ({"label": "kind", "priors": {0: 1}}, "no prior for"),
        ({"label": "kind", "n_suggestions": -1}, "n_suggestions"),
    ],
)
def test_a_refused_annotation_leaves_the_object_alone(adata, arguments, message):
    adata.obs["embedtrust_predicted"] = adata.obs["kind"]
    before = repr(adata)
    with pytest.raises(ValueError, match=message):
        annotate_anndata(adata, **arguments)
    assert repr(adata) == before
