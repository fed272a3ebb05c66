"""Audit the map in an AnnData object, with the settings that Scanpy recorded for it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD

from embedtrust._reliability import EmbeddingReliability
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.reducers import make_reducer

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["ScanpyRecipe", "audit_anndata", "scanpy_recipe"]

# Scanpy's own defaults: it maps up to this many genes directly, and more through as many
# principal components; and its UMAP keeps points further apart than umap-learn's.
_N_PCS = 50
_MIN_DIST = 0.5


@dataclass(frozen=True)
class ScanpyRecipe:
    """How the map in an AnnData object was made.

    Attributes
    ----------
    X : ndarray or CSR matrix
        The features, one row a cell.
    feature_names : list of str
        Their names.
    source : str
        Where they came from: ``"X"``, or a key of ``obsm`` or ``layers``.
    preprocessor : estimator or None
        The PCA between the features and the map, if the features are genes.
    metric : str
        The metric of the neighbour graph.
    embedding : ndarray or None
        The stored map.
    reducer : str or None
        The name of the reducer that made it; None if that was not recorded.
    reducer_params : dict
        Its recorded settings.
    """

    X: Any
    feature_names: list[str]
    source: str
    preprocessor: Any
    metric: str
    embedding: np.ndarray | None
    reducer: str | None
    reducer_params: dict[str, Any]

    def settings_for(self, name: str) -> dict[str, Any]:
        """Return the recorded settings, if `name` in any spelling is the map's reducer."""
        same = self.reducer and type(make_reducer(name)) is type(make_reducer(self.reducer))
        return dict(self.reducer_params) if same else {}


def audit_anndata(
    adata: "AnnData",
    basis: str = "umap",
    *,
    matrix: str | None = None,
    neighbors_key: str = "neighbors",
    key_added: str = "embedtrust",
    **params: Any,
) -> EmbeddingReliability:
    """Score and flag each cell of a stored map, and write the results to ``adata.obs``.

    The null is made as the map was: Scanpy's ``n_neighbors``, ``n_pcs``, ``use_rep``, ``metric``,
    ``a`` and ``b`` (or t-SNE's perplexity) are read from ``adata.uns``.

    Parameters
    ----------
    adata : AnnData
        Gains the ``obs`` columns ``embedtrust_score``, ``embedtrust_local_score`` and
        ``embedtrust_flag``. Nothing else in it changes.
    basis : str, default="umap"
        The map's key in ``obsm``, with or without ``X_``.
    matrix : str, optional
        The features: a key of ``obsm``, ``"X"`` or a layer. By default, what the neighbour graph
        was built on. Genes are cut to those that Scanpy's PCA used, and are shuffled before a
        PCA of the same size, as scDEED does.
    neighbors_key : str, default="neighbors"
        The graph that the map was made from, in ``uns``.
    key_added : str, default="embedtrust"
        The start of the new columns' names.
    **params
        Parameters of :class:`~embedtrust.EmbeddingReliability`, which override what was recorded.
        ``reducer`` is required if the map's settings were not recorded.

    Returns
    -------
    EmbeddingReliability
        Fitted, for plots, reports and ``summary(groups=...)``.
    """
    recipe = scanpy_recipe(adata, basis, matrix=matrix, neighbors_key=neighbors_key)
    settings = {"metric": recipe.metric, "preprocessor": recipe.preprocessor} | params
    reducer = settings.get("reducer") or recipe.reducer
    if reducer is None:
        raise ValueError(
            f"adata.uns does not record how the map {basis!r} was made. Pass the reducer that "
            "made it, such as reducer=make_reducer('umap', n_neighbors=15, min_dist=0.5)."
        )
    if isinstance(reducer, str):
        settings["reducer"] = make_reducer(reducer, **recipe.settings_for(reducer))
    audit = EmbeddingReliability(**settings).fit(recipe.X, embedding=recipe.embedding)

    adata.obs[f"{key_added}_score"] = audit.scores_
    adata.obs[f"{key_added}_local_score"] = audit.local_scores_
    if hasattr(audit, "flags_"):
        flags = ["dubious", "intermediate", "trustworthy"]
        adata.obs[f"{key_added}_flag"] = pd.Categorical(audit.flags_, categories=flags)
    elif f"{key_added}_flag" in adata.obs:
        del adata.obs[f"{key_added}_flag"]  # An earlier audit's flags do not go with these scores.
    return audit


def scanpy_recipe(
    adata: "AnnData",
    basis: str | None = "umap",
    *,
    matrix: str | None = None,
    neighbors_key: str = "neighbors",
) -> ScanpyRecipe:
    """Read the features, the map and the settings that lead from one to the other.

    Parameters
    ----------
    adata : AnnData
        It is not changed.
    basis : str or None, default="umap"
        The map's key in ``obsm``, with or without ``X_``. None reads no map.
    matrix, neighbors_key : str
        As for :func:`audit_anndata`.

    Returns
    -------
    ScanpyRecipe
    """
    if neighbors_key != "neighbors" and neighbors_key not in adata.uns:
        raise ValueError(f"There is no {neighbors_key!r} in uns; it has {list(adata.uns)}.")
    graph = _recorded(adata, neighbors_key)
    embedding, reducer, reducer_params = None, None, {}
    if basis is not None:
        key = next((key for key in (basis, f"X_{basis}") if key in adata.obsm), None)
        if key is None:
            raise ValueError(f"There is no map {basis!r} in obsm; it has {list(adata.obsm)}.")
        embedding = np.asarray(adata.obsm[key])
        layout = _recorded(adata, key) or _recorded(adata, key.removeprefix("X_"))
        if "perplexity" in layout:
            # Scanpy's t-SNE finds its own neighbours.
            reducer, graph = "tsne", layout
            reducer_params = _pick(layout, "perplexity", "early_exaggeration")
        elif "n_neighbors" in graph and ("a" in layout or key == "X_umap"):
            _warn_unless_umap_graph(graph)
            reducer = "umap"
            curve = _pick(layout, "a", "b") or {"min_dist": _MIN_DIST}
            # Scanpy lays out its graph with the algorithm of umap-learn 0.5.
            reducer_params = _pick(graph, "n_neighbors") | curve | {"compatibility_layout": True}
        if reducer:
            reducer_params["n_components"] = embedding.shape[1]

    n_pcs = graph.get("n_pcs")
    mapped = graph.get("use_rep") or ("X" if n_pcs == 0 or adata.n_vars <= _N_PCS else "X_pca")
    if not graph and "X_pca" in adata.obsm:
        mapped = "X_pca"
    source = matrix or (mapped if mapped != "X_pca" or mapped in adata.obsm else "X")
    if graph and source != mapped and not (mapped == "X_pca" and source not in adata.obsm):
        _warn(f"The map was made from {mapped!r}, but it is judged against {source!r}.")
    X, names, preprocessor = _features(adata, source, mapped, n_pcs)
    metric = graph.get("metric", "euclidean")
    return ScanpyRecipe(X, names, source, preprocessor, metric, embedding, reducer, reducer_params)


def _features(
    adata: "AnnData", source: str, mapped: str, n_pcs: int | None
) -> tuple[Any, list[str], Any]:
    if source in adata.obsm:
        X = _in_memory(adata.obsm[source])[:, : n_pcs or None if source == mapped else None]
        return X, [f"{source}_{j + 1}" for j in range(X.shape[1])], None
    genes = adata.X if source == "X" else adata.layers.get(source)
    if genes is None:
        held = [*adata.obsm, *(["X"] if adata.X is not None else []), *adata.layers]
        raise ValueError(f"There is no matrix {source!r}; expected one of {held}.")

    pca = _recorded(adata, "pca")
    kept = _genes_used(adata, pca, directly=mapped == "X" and "neighbors" in adata.uns)
    X = _in_memory(genes)[:, kept]
    preprocessor = None
    if mapped == "X_pca":
        if pca and pca.get("layer", "X") != source:
            _warn(f"Scanpy's PCA was of {pca.get('layer', 'X')!r}, not of {source!r}.")
        stored = adata.obsm["X_pca"].shape[1] if "X_pca" in adata.obsm else _N_PCS
        # Scanpy's solver: exact, and it does not make sparse genes dense.
        size = min(n_pcs or stored, min(X.shape) - 1)
        centred = pca.get("zero_center", True)
        preprocessor = PCA(size, svd_solver="arpack") if centred else TruncatedSVD(size)
        preprocessor.set_params(random_state=0)
    return X, list(adata.var_names[kept]), preprocessor


def _genes_used(adata: "AnnData", pca: Mapping[str, Any], *, directly: bool) -> np.ndarray:
    """Return the mask of the genes behind the map: as recorded, or else the highly variable."""
    mask = pca.get("mask_var", "highly_variable" if pca.get("use_highly_variable", True) else None)
    if isinstance(mask, str):
        mask = adata.var.get(mask)
    return np.ones(adata.n_vars, bool) if directly or mask is None else np.asarray(mask, bool)


def _in_memory(matrix: Any) -> Any:
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    return sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)


def _recorded(adata: "AnnData", key: str) -> dict[str, Any]:
    """Return the parameters under ``uns[key]``; a trip through a file turns them to NumPy types."""
    entry = adata.uns.get(key)
    params = entry.get("params", {}) if isinstance(entry, Mapping) else {}
    return {
        name: value.item()
        if isinstance(value, np.generic | np.ndarray) and value.size == 1
        else value
        for name, value in params.items()
        if value is not None
    }


def _pick(params: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: params[name] for name in names if name in params}


def _warn_unless_umap_graph(graph: Mapping[str, Any]) -> None:
    if graph.get("method", "umap") != "umap" or "bbknn" in graph or graph.get("metric_kwds"):
        _warn(
            "The neighbour graph was not made in UMAP's plain way, which the null uses, so the "
            f"flags are approximate. Its settings are {dict(graph)}."
        )


def _warn(message: str) -> None:
    warnings.warn(message, EmbedTrustWarning, stacklevel=4)
