"""Express new cells in a reference's features. Components computed apart share no axes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from embedtrust._io.scanpy._matrices import (
    column_names,
    is_centred,
    read_matrix,
    spread_out,
    stored_matrices,
)
from embedtrust._io.scanpy._pca import StoredPCA
from embedtrust._io.scanpy._records import default_pca
from embedtrust._neighbors import Matrix, dense

if TYPE_CHECKING:
    from anndata import AnnData

_PROBE_CELLS = 2000
_PROBE_COMPONENTS = 30
_WAY_OUT = (
    "Process the new cells together with the reference and split the object afterwards, or give "
    "their features as a table."
)


def new_cell_features(
    new: "AnnData", reference: "AnnData | None", source: str, names: list[str]
) -> pd.DataFrame:
    """Return the features `names` of the new cells, which the reference has in `source`."""
    if source not in (new if reference is None else reference).obsm:
        genes = pd.Index(names)
        if reference is not None:
            return pd.DataFrame(dense(_same_genes(new, reference, source, genes)), columns=names)
        return pd.DataFrame(dense(_genes(new, source, genes)), columns=names)
    if reference is not None:
        X = _on_reference_axes(new, reference, source)
    elif is_centred(X := read_matrix(new, source)):
        raise ValueError(f"The new cells have a {source!r} of their own. {_WAY_OUT}")
    return pd.DataFrame(dense(X), columns=column_names(source, X.shape[1]))


def _on_reference_axes(new: "AnnData", reference: "AnnData", key: str) -> Matrix:
    pca = StoredPCA(reference, key)
    if key in new.obsm and _share_a_pca(new, reference, key):
        return read_matrix(new, key)
    if pca.loadings is not None and (sources := pca.sources()):
        source = next((name for name in sources if name in stored_matrices(new)), sources[0])
        offset = np.asarray(pca.offset(source))
        genes = _same_genes(new, reference, source, pca.loadings.index)
        return genes @ pca.loadings.to_numpy()[:, : len(offset)] + offset
    if key not in new.obsm:
        raise ValueError(
            f"The new cells have no {key!r}, and it cannot be computed from genes. {_WAY_OUT}"
        )
    # A model's latent space, or corrected components: only the genes can vouch for the axes.
    has_own_pca = pca.exists and is_centred(read_matrix(new, key))
    follows = not has_own_pca and _follows_the_genes_alike(new, reference, key)
    if follows or (follows is None and _share_a_pca(new, reference, default_pca(reference))):
        return read_matrix(new, key)
    raise ValueError(
        f"The new cells' {key!r} {'may not be' if follows is None else 'is not'} on the axes of "
        f"the reference's, and cannot be computed from genes. {_WAY_OUT}"
    )


def _share_a_pca(new: "AnnData", reference: "AnnData", key: str) -> bool:
    """Say whether both have the same loadings, as parts of one object do."""
    ours, theirs = (StoredPCA(adata, key).loadings for adata in (reference, new))
    if ours is None or theirs is None or ours.shape[1] != theirs.shape[1]:
        return False
    genes = ours.index.intersection(theirs.index)
    return len(genes) > 0 and np.array_equal(ours.loc[genes], theirs.loc[genes])


def _follows_the_genes_alike(new: "AnnData", reference: "AnnData", key: str) -> bool | None:
    """Say whether the reference's rule from genes to `key` fits the new cells; None if unknown."""
    genes = reference.var_names[StoredPCA(reference, default_pca(reference)).genes]
    genes = genes.intersection(new.var_names)
    if new.X is None or reference.X is None or len(genes) < 2:
        return None
    if new.obsm[key].shape[1] != reference.obsm[key].shape[1]:
        return False
    (X, Z), (X_new, Z_new) = (
        (dense(_genes(adata, "X", genes)[rows]), dense(read_matrix(adata, key)[rows]))
        for adata in (reference, new)
        for rows in [spread_out(adata.n_obs, _PROBE_CELLS)]
    )
    size = max(1, min(_PROBE_COMPONENTS, len(genes), len(X) // 8))
    rule = make_pipeline(PCA(size, random_state=0), LinearRegression()).fit(X[::2], Z[::2])
    usual, found, spread = (
        np.median(np.linalg.norm(errors, axis=1))
        for errors in (
            Z[1::2] - rule.predict(X[1::2]),
            Z_new - rule.predict(X_new),
            Z - Z.mean(axis=0),
        )
    )
    # Unrelated axes miss by more than the spread. A batch effect adds less than half the way.
    return None if usual > 0.8 * spread else bool(found < (usual + spread) / 2)


def _genes(adata: "AnnData", source: str, genes: pd.Index) -> Matrix:
    if source not in stored_matrices(adata):
        raise ValueError(f"The new cells have no matrix {source!r}, which the reference uses.")
    if len(missing := genes.difference(adata.var_names)):
        raise ValueError(
            f"The new cells lack {len(missing):,} of the reference's {len(genes):,} features, "
            f"such as {', '.join(missing[:3])}."
        )
    if adata.var_names.equals(genes):
        return read_matrix(adata, source)
    columns = adata.var_names.get_indexer_for(genes)
    if len(columns) != len(genes):
        raise ValueError("Genes cannot be matched by repeated names; see var_names_make_unique.")
    return read_matrix(adata, source)[:, columns]


def _same_genes(new: "AnnData", reference: "AnnData", source: str, genes: pd.Index) -> Matrix:
    """Return the new cells' genes, unless they are plainly on another scale."""
    ours, theirs = (_genes(adata, source, genes) for adata in (reference, new))
    usual, total = (_common_total(read_matrix(adata, source)) for adata in (reference, new))
    if _scale(ours) != _scale(theirs):
        found = f"holds {_scale(theirs)}, but the reference's holds {_scale(ours)}"
    elif usual and total and (usual[0] != total[0] or not 0.5 < total[1] / usual[1] < 2):
        found = "has {} totals of {:,.0f}, but the reference's has {} totals of {:,.0f}"
        found = found.format(*total, *usual)
    elif _were_scaled_apart(new, reference, theirs, genes):
        found = "was scaled by their own means, not by the reference's"
    else:
        return theirs
    raise ValueError(f"The new cells' {source!r} {found}. {_WAY_OUT}")


def _were_scaled_apart(new: "AnnData", reference: "AnnData", X: Matrix, genes: pd.Index) -> bool:
    if "mean" in new.var and "mean" in reference.var:  # Scanpy's scale leaves the means there.
        return not np.allclose(new.var["mean"][genes], reference.var["mean"][genes])
    return is_centred(X) and not new.obs_names.equals(reference.obs_names)


def _common_total(X: Matrix) -> tuple[str, float] | None:
    """Return the total to which every cell was normalised, if there is one, and how it is kept."""
    values = dense(X[spread_out(X.shape[0], 20)])
    with np.errstate(over="ignore", invalid="ignore"):
        for form, counts in [("logged", np.expm1(values)), ("unlogged", values)]:
            totals = counts.sum(axis=1)
            if len(totals) > 2 and np.ptp(totals) < 1e-4 * totals.mean():
                return form, float(totals.mean())
    return None


def _scale(X: Matrix) -> str:
    values = X.data if sparse.issparse(X) else X
    if (values < 0).any():
        return "scaled values"
    return "counts" if (values == np.round(values)).all() else "normalised values"
