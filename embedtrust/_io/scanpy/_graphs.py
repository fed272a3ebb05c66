"""Find the features behind a stored graph: those that give the lengths of its edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from embedtrust._io.scanpy._matrices import Space, read_matrix, spread_out, stored_matrices
from embedtrust._io.scanpy._pca import StoredPCA
from embedtrust._io.scanpy._records import (
    N_PCS,
    default_pca,
    recorded,
    recorded_metric,
    recorded_source,
)
from embedtrust._neighbors import METRICS, Matrix, dense

if TYPE_CHECKING:
    from anndata import AnnData

_PROBE_EDGES = 200
_FEWEST_EDGES = 10
_SAME_ORDER = 0.999  # a rank correlation, since some search libraries store squares or angles
_WIDEST_SEARCH = 200  # columns


@dataclass(frozen=True)
class Graph:
    """A graph in ``uns``. Its `space` is the record's wherever the edges show no other."""

    key: str
    params: dict[str, Any]
    space: Space
    orphaned: bool  # no matrix gives the lengths of its edges any more
    thinned: bool  # cells were removed after it was built


def read_graph(adata: "AnnData", key: str) -> Graph:
    params = recorded(adata, key)
    claimed = recorded_space(adata, params)
    stored = adata.obsp.get(adata.uns[key].get("distances_key", "distances"))
    edges = sparse.coo_matrix((1, 1) if stored is None else stored)
    thinned = stored is not None and edges.nnz < 0.95 * adata.n_obs * (params["n_neighbors"] - 1)
    # BBKNN always names its matrix, and its lengths depend on which search library it ran.
    if edges.nnz < _FEWEST_EDGES or claimed.metric not in METRICS or "bbknn" in params:
        return Graph(key, params, claimed, False, thinned)

    some = spread_out(edges.nnz, _PROBE_EDGES)
    ends, lengths = np.concatenate([edges.row[some], edges.col[some]]), edges.data[some]
    for source, X in _candidates(adata, claimed):
        heads, tails = np.split(dense(X[ends]), 2)
        widths = [X.shape[1]]
        if source == claimed.source:
            widths.insert(0, min(claimed.width, X.shape[1]))
        if source in adata.obsm or source not in stored_matrices(adata):
            widths += range(min(X.shape[1], _WIDEST_SEARCH) - 1, 1, -1)
        agreement = {}
        for width in dict.fromkeys(widths):
            agreement[width] = _agreement(heads[:, :width], tails[:, :width], lengths, claimed)
            if agreement[widths[0]] > _SAME_ORDER and source == claimed.source:
                break
        width = max(agreement, key=agreement.__getitem__)
        if agreement[width] > _SAME_ORDER:
            return Graph(key, params, Space(source, width, claimed.metric), False, thinned)
    return Graph(key, params, claimed, True, thinned)


def recorded_space(adata: "AnnData", params: dict[str, Any]) -> Space:
    """Return the space that a record describes, which may be gone from the object."""
    source = recorded_source(adata, params)
    matrix = stored_matrices(adata).get(source)
    if matrix is None:
        width = params.get("n_pcs") or N_PCS
    else:
        width = min((source in adata.obsm and params.get("n_pcs")) or np.inf, matrix.shape[1])
    return Space(source, int(width), recorded_metric(params))


def _candidates(adata: "AnnData", claimed: Space) -> Iterator[tuple[str, Matrix]]:
    """Yield every matrix, the recorded one first, and last any components that were deleted."""
    stored = stored_matrices(adata)
    for source in sorted(stored, key=lambda source: source != claimed.source):
        yield source, read_matrix(adata, source)
    pca = StoredPCA(adata, default_pca(adata))
    if claimed.source == pca.key and pca.key not in stored and pca.layer in stored:
        genes = read_matrix(adata, pca.layer)[:, pca.genes]
        if pca.loadings is not None:
            yield pca.key, genes @ pca.loadings.to_numpy()
        yield pca.key, pca.estimator(genes, claimed.width).fit_transform(genes)


def _agreement(heads: np.ndarray, tails: np.ndarray, lengths: np.ndarray, space: Space) -> float:
    metric = METRICS[space.metric]
    found = [cdist([head], [tail], metric)[0, 0] for head, tail in zip(heads, tails, strict=True)]
    with np.errstate(invalid="ignore", divide="ignore"):
        ranks = stats.rankdata([np.nan_to_num(found), lengths], axis=1)
        return float(np.nan_to_num(np.corrcoef(ranks)[0, 1]))
