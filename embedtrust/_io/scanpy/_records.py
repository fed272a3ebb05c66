"""What Scanpy 1.11 to 1.13 wrote in ``uns``, taken at its word."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from embedtrust.reducers import curve_settings

if TYPE_CHECKING:
    from anndata import AnnData

# Scanpy maps up to this many genes directly, and more through as many principal components.
N_PCS = 50


def recorded(adata: "AnnData", key: str) -> dict[str, Any]:
    """Return the parameters under ``uns[key]``; a trip through a file turns them to NumPy types."""
    entry = adata.uns.get(key)
    params = entry.get("params") if isinstance(entry, Mapping) else None
    return {
        name: value.item()
        if isinstance(value, np.generic | np.ndarray) and value.size == 1
        else value
        for name, value in (params.items() if isinstance(params, Mapping) else ())
    }


def graph_keys(adata: "AnnData") -> list[str]:
    """Return the keys of the neighbour graphs, Scanpy's default one first."""
    keys = [key for key in adata.uns if "n_neighbors" in recorded(adata, key)]
    # Other tools record a number of neighbours too, but point to no graph.
    graphs = [key for key in keys if key == "neighbors" or "distances_key" in adata.uns[key]]
    return sorted(graphs, key=lambda key: key != "neighbors")


def default_pca(adata: "AnnData") -> str:
    """Return the key in ``obsm`` at which Scanpy looks for components."""
    return "pca" if "pca" in adata.obsm and "X_pca" not in adata.obsm else "X_pca"


def recorded_source(adata: "AnnData", params: Mapping[str, Any]) -> str:
    """Return the matrix that Scanpy would choose today, given a graph's or a t-SNE's record."""
    named = params.get("use_rep") or params.get("layer")
    if isinstance(named, list) and len(named) == 1:
        named = named[0]
    if isinstance(named, str) and named.startswith("["):
        return json.loads(named)[-1] or "X"  # Scanpy 1.13 writes '["obsm", "pca"]'.
    if named:
        return str(named)
    return "X" if params.get("n_pcs") == 0 or adata.n_vars <= N_PCS else default_pca(adata)


def recorded_metric(params: Mapping[str, Any]) -> str:
    """Return the distance by our name for it. Annoy's "angular" orders cells as cosine does."""
    metric = str(params.get("metric") or "euclidean")
    if metric == "minkowski":
        power = (params.get("metric_kwds") or {}).get("p", 2)
        return {1: "manhattan", 2: "euclidean"}.get(power, metric)
    return "cosine" if metric == "angular" else metric


def is_plain(graph: Mapping[str, Any]) -> bool:
    """Say whether the graph was made as UMAP makes its own."""
    return graph.get("method", "umap") == "umap" and "bbknn" not in graph


def map_key(adata: "AnnData", basis: str) -> str:
    """Return the map's key in ``obsm``, which may or may not start with ``X_``."""
    for key in (basis, f"X_{basis}", basis.removeprefix("X_")):
        if key in adata.obsm:
            return key
    raise ValueError(f"There is no map {basis!r} in obsm; it has {list(adata.obsm)}.")


def layout_record(adata: "AnnData", key: str) -> dict[str, Any]:
    """Return the record of the UMAP or t-SNE at ``obsm[key]``; it is empty for any other map."""
    short = key.removeprefix("X_")
    twins = [np.asarray(adata.obsm[name]) for name in (short, f"X_{short}") if name in adata.obsm]
    # Both spellings write to one record, which then describes whichever map came last.
    if f"X_{short}" not in adata.uns and not np.array_equal(twins[0], twins[-1], equal_nan=True):
        return {}
    for params in (recorded(adata, key), recorded(adata, short)):
        if "perplexity" in params or {"a", "b"} <= set(params):
            return params
    # Scanpy's default, for files older than its records.
    return {"min_dist": 0.5} if key == "X_umap" else {}


def tsne_settings(layout: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with which our t-SNE is Scanpy's."""
    return {
        "backend": "sklearn",
        "perplexity": layout["perplexity"],
        "early_exaggeration": layout.get("early_exaggeration", 12),
        "learning_rate": layout.get("learning_rate", 1000),
        "n_iter": 750,
    }


def umap_settings(layout: Mapping[str, Any], graph: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with which our UMAP is Scanpy's."""
    curve = curve_settings(layout["a"], layout["b"]) if "a" in layout else layout
    # Unless it says otherwise, Scanpy lays out its graph with the algorithm of umap-learn 0.5.
    old_layout = layout.get("compatibility_layout") is not False
    return {"n_neighbors": graph["n_neighbors"], **curve, "compatibility_layout": old_layout}
