"""From an AnnData object to the features, the map and the settings that link them."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from embedtrust._io.scanpy import _records as records
from embedtrust._io.scanpy._matrices import Space, column_names, read_matrix
from embedtrust._io.scanpy._origin import Origin, StoredMap, default_origin, named_graphs, option
from embedtrust._io.scanpy._pca import StoredPCA
from embedtrust._neighbors import METRICS
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.reducers import make_reducer

if TYPE_CHECKING:
    from anndata import AnnData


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
        The distance by which neighbours were found.
    embedding : ndarray or None
        The stored map.
    reducer : str or None
        The name of the reducer that made it; None if that was not recorded.
    reducer_params : dict
        The settings with which that reducer works as Scanpy did.
    basis : str or None
        The map's key in ``obsm``.
    neighbors_key : str or None
        The graph's key in ``uns``. A t-SNE has none.
    """

    X: Any
    feature_names: list[str]
    source: str
    preprocessor: Any
    metric: str
    embedding: np.ndarray | None
    reducer: str | None
    reducer_params: dict[str, Any]
    basis: str | None = None
    neighbors_key: str | None = None

    def settings_for(self, name: str) -> dict[str, Any]:
        """Return the recorded settings, if `name` in any spelling is the map's reducer."""
        same = self.reducer and type(make_reducer(name)) is type(make_reducer(self.reducer))
        return dict(self.reducer_params) if same else {}

    def describe(self) -> dict[str, str]:
        """Return the map, graph, features, distance and algorithm in words, as far as known."""
        steps = f", then {self.preprocessor.n_components} components" if self.preprocessor else ""
        settings = ", ".join(f"{name}={value}" for name, value in self.reducer_params.items())
        parts = {
            "map": self.basis,
            "graph": self.neighbors_key,
            "features": f"{self.X.shape[1]:,} from {self.source}{steps}",
            "distance": self.metric,
            "made by": self.reducer and f"{self.reducer} with {settings}",
        }
        return {name: text for name, text in parts.items() if text}


def scanpy_recipe(
    adata: "AnnData",
    basis: str | None = "umap",
    *,
    matrix: str | None = None,
    neighbors_key: str | None = None,
) -> ScanpyRecipe:
    """Find the features, the map and the settings that lead from one to the other.

    Parameters
    ----------
    adata : AnnData
        It is not changed.
    basis : str or None, default="umap"
        The map's key in ``obsm``, with or without ``X_``. None reads no map.
    matrix, neighbors_key : str, optional
        As for :func:`audit_anndata`.

    Returns
    -------
    ScanpyRecipe

    Raises
    ------
    ValueError
        If the data contradict Scanpy's records, or leave the graph open. It names the option.
    """
    if matrix:
        read_matrix(adata, matrix)
    embedding, reducer = None, None
    settings: dict[str, Any] = {}
    if basis is None:
        origin = default_origin(adata, named_graphs(adata, neighbors_key))
    else:
        basis = records.map_key(adata, basis)
        stored = StoredMap(adata, basis, neighbors_key)
        origin, embedding = stored.origin(matrix), stored.coordinates
        reducer, settings = _reducer(stored, origin)
        if not matrix:
            repeatable = reducer and (not origin.graph or records.is_plain(origin.graph.params))
            model = make_reducer(str(reducer), **settings) if repeatable else None
            stored.check_is_typical(origin.space, model)
        _warn_of_graph(origin, basis, reducer)
        if reducer == "umap" and "a" not in stored.layout:
            _warn(
                f"Nothing records how the map {basis!r} was made, so the null assumes Scanpy's "
                "UMAP at min_dist=0.5. Pass the reducer and its settings if that is wrong."
            )
    source, X, names, preprocessor = _features(adata, origin, matrix, basis)
    graph = origin.graph.key if origin.graph else None
    metric = origin.space.metric
    return ScanpyRecipe(
        X, names, source, preprocessor, metric, embedding, reducer, settings, basis, graph
    )


def _reducer(stored: StoredMap, origin: Origin) -> tuple[str | None, dict[str, Any]]:
    shared: dict[str, Any] = {"n_components": stored.coordinates.shape[1]}
    if origin.space.metric in METRICS:
        # The null keeps the map's distance, even if the scores are given another.
        shared["metric"] = origin.space.metric
    if "perplexity" in stored.layout:
        return "tsne", records.tsne_settings(stored.layout) | shared
    if stored.layout and origin.graph:
        return "umap", records.umap_settings(stored.layout, origin.graph.params) | shared
    return None, {}


def _features(
    adata: "AnnData", origin: Origin, matrix: str | None, basis: str | None
) -> tuple[str, Any, list[str], Any]:
    """Return the source, values and names of the features, and the PCA that follows them."""
    space = origin.space
    pca = StoredPCA(adata, space.source)
    source = matrix or (pca.layer if pca.exists and pca.key not in adata.obsm else space.source)
    X = read_matrix(adata, source)
    through_pca = pca.exists and source not in adata.obsm
    if source != space.source and not through_pca and basis:
        _warn(f"The map was made from {space.source!r}, but it is judged against {source!r}.")
    if source in adata.obsm:
        X = X[:, : space.width] if source == space.source else X
        return source, X, column_names(source, X.shape[1]), None
    if source == space.source and (origin.graph or basis):
        return source, X, list(adata.var_names), None

    if through_pca and basis:
        _check_gives_components(pca, source, space)
    genes = (pca if pca.exists else StoredPCA(adata, records.default_pca(adata))).genes
    X = X[:, genes]
    preprocessor = pca.estimator(X, space.width) if through_pca else None
    return source, X, list(adata.var_names[genes]), preprocessor


def _check_gives_components(pca: StoredPCA, source: str, space: Space) -> None:
    if pca.key not in pca.adata.obsm or pca.could_come_from(source):
        return
    raise ValueError(
        f"The map was made from {space.source!r}, which is not the PCA of {source!r}: the genes "
        "were cut or rescaled since, or the components were corrected. "
        f"Pass {option('matrix', [*pca.sources(), pca.key][0])}."
    )


def _warn_of_graph(origin: Origin, basis: str, reducer: str | None) -> None:
    graph, space = origin.graph, origin.space
    if graph is None or reducer is None:
        return
    if graph.space != space:
        _warn(
            f"The map {basis!r} shows {space}, which the graph {graph.key!r} was not built on. "
            f"The null takes that graph's n_neighbors={graph.params['n_neighbors']}; pass the "
            "reducer's settings if the map had another number."
        )
    elif not records.is_plain(graph.params):
        _warn(
            "The neighbour graph was not made in UMAP's plain way, which the null uses, so the "
            f"flags are approximate. Its settings are {graph.params}."
        )


def _warn(message: str) -> None:
    warnings.warn(message, EmbedTrustWarning, stacklevel=4)
