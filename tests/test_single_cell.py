"""AnnData objects made by real Scanpy, from simulated cells."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from embedtrust import EmbedTrustWarning, reliability_scores
from embedtrust._io.scanpy._recipe import scanpy_recipe
from embedtrust.cli import main
from embedtrust.single_cell import audit_anndata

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
