"""Express new cells in a reference's features. Components computed apart share no axes."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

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
from embedtrust._preparation import GeneScales, LatentRule, ReferenceCells

if TYPE_CHECKING:
    from anndata import AnnData

_PROBE_CELLS = 2000
_PROBE_COMPONENTS = 30
_WAY_OUT = (
    "Process the new cells together with the reference and split the object afterwards, or give "
    "their features as a table."
)


def reference_cells(adata: "AnnData", source: str, names: list[str]) -> ReferenceCells:
    """Return what new cells need to know of these, whose features are the `names` in `source`."""
    if source not in adata.obsm:
        return ReferenceCells(source, _gene_scales(adata, [source], adata.var_names.isin(names)))
    pca, width = StoredPCA(adata, source), adata.obsm[source].shape[1]
    if pca.loadings is not None and (sources := pca.sources()):
        offsets = np.array([pca.offset(name) for name in sources])
        scales = _gene_scales(adata, sources, pca.genes)
        return ReferenceCells(source, scales, width, pca.exists, pca.loadings, offsets)
    base = StoredPCA(adata, default_pca(adata))
    rule = _latent_rule(adata, source, base.genes & ~adata.var_names.duplicated(keep=False))
    return ReferenceCells(
        source, None, width, pca.exists, pca.loadings, None, rule, base.key, base.loadings
    )


def new_cell_features(
    new: "AnnData", reference: ReferenceCells | None, names: list[str]
) -> pd.DataFrame:
    """Return the features `names` of the new cells. A plain table gives no `reference`."""
    if not new.n_obs:
        return pd.DataFrame(columns=names, dtype=float)
    if reference is None:
        if (key := names[0].rpartition("_")[0]) not in new.obsm:
            return pd.DataFrame(dense(_genes(new, "X", pd.Index(names))), columns=names)
        if is_centred(X := read_matrix(new, key)):
            raise ValueError(f"The new cells have a {key!r} of their own. {_WAY_OUT}")
    elif reference.width is None:
        assert reference.scales
        genes = _same_genes(new, reference.scales, reference.matrix)
        return pd.DataFrame(dense(genes), columns=reference.scales.genes)
    else:
        key, X = reference.matrix, _on_reference_axes(new, reference)
    return pd.DataFrame(dense(X), columns=column_names(key, X.shape[1]))


def _on_reference_axes(new: "AnnData", reference: ReferenceCells) -> Matrix:
    key, scales = reference.matrix, reference.scales
    if key in new.obsm and _has_loadings(new, key, reference.loadings):
        return read_matrix(new, key)
    if scales and reference.loadings is not None and reference.offsets is not None:
        stored = stored_matrices(new)
        which = next((i for i, name in enumerate(scales.matrices) if name in stored), 0)
        genes, offset = _same_genes(new, scales, scales.matrices[which]), reference.offsets[which]
        return genes @ reference.loadings.to_numpy(np.float64)[:, : len(offset)] + offset
    if key not in new.obsm:
        raise ValueError(
            f"The new cells have no {key!r}, and it cannot be computed from genes. {_WAY_OUT}"
        )
    # A model's latent space, or corrected components: only the genes can vouch for the axes.
    has_own_pca = reference.is_pca and is_centred(read_matrix(new, key))
    same_width = new.obsm[key].shape[1] == reference.width
    follows = same_width and not has_own_pca and _follows(new, key, reference.rule)
    if follows or (
        follows is None and _has_loadings(new, str(reference.pca_key), reference.pca_loadings)
    ):
        return read_matrix(new, key)
    raise ValueError(
        f"The new cells' {key!r} {'may not be' if follows is None else 'is not'} on the axes of "
        f"the reference's, and cannot be computed from genes. {_WAY_OUT}"
    )


def _has_loadings(new: "AnnData", key: str, ours: pd.DataFrame | None) -> bool:
    """Say whether the cells have the reference's loadings, as parts of one object do."""
    theirs = StoredPCA(new, key).loadings
    if ours is None or theirs is None or ours.shape[1] != theirs.shape[1]:
        return False
    genes = ours.index.intersection(theirs.index)
    return len(genes) > 0 and np.array_equal(ours.loc[genes], theirs.loc[genes])


def _latent_rule(adata: "AnnData", key: str, genes: np.ndarray) -> LatentRule | None:
    """Return the rule from the `genes` to `key`, or None if they say too little of it."""
    if "X" not in stored_matrices(adata) or genes.sum() < 2:
        return None
    rows = spread_out(adata.n_obs, _PROBE_CELLS)
    X, Z = dense(read_matrix(adata, "X")[rows][:, genes]), dense(read_matrix(adata, key)[rows])
    if not (np.isfinite(X).all() and np.isfinite(Z).all() and np.ptp(X[::2], axis=0).any()):
        return None
    size = max(1, min(_PROBE_COMPONENTS, X.shape[1], len(X) // 8))
    pca = PCA(size, random_state=0).fit(X[::2])
    line = LinearRegression().fit(pca.transform(X[::2]), Z[::2])
    usual, spread = (
        float(np.median(np.linalg.norm(errors, axis=1)))
        for errors in (Z[1::2] - line.predict(pca.transform(X[1::2])), Z - Z.mean(axis=0))
    )
    if usual > 0.8 * spread:
        return None
    # Unrelated axes miss by more than the spread. A batch effect adds less than half the way.
    arrays = pca.mean_, pca.components_.T, line.coef_.T, line.intercept_
    return LatentRule(list(adata.var_names[genes]), *arrays, (usual + spread) / 2)


def _follows(new: "AnnData", key: str, rule: LatentRule | None) -> bool | None:
    """Say whether the reference's rule from genes to `key` fits the new cells; None if unknown."""
    if rule is None or new.X is None:
        return None
    genes = pd.Index(rule.genes)
    if (known := genes.isin(new.var_names)).sum() < min(2 * rule.axes.shape[1], len(genes)):
        return None
    rows = spread_out(new.n_obs, _PROBE_CELLS)
    X, Z = dense(_genes(new, "X", genes[known])[rows]), dense(read_matrix(new, key)[rows])
    return rule.miss(X, known, Z) < rule.largest_miss


def _gene_scales(adata: "AnnData", matrices: list[str], genes: np.ndarray) -> GeneScales:
    totals = [_common_total(read_matrix(adata, name)) for name in matrices]
    return GeneScales(
        list(adata.var_names[genes]),
        matrices,
        [_scale(read_matrix(adata, name)[:, genes]) for name in matrices],
        [form for form, _ in totals],
        np.array([total for _, total in totals]),
        adata.var["mean"].to_numpy(np.float64)[genes] if "mean" in adata.var else None,
        _checksum(adata.obs_names),
    )


def _checksum(names: pd.Index) -> str:
    return hashlib.sha256("\n".join(names).encode()).hexdigest()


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


def _same_genes(new: "AnnData", reference: GeneScales, source: str) -> Matrix:
    """Return the new cells' genes, unless they are plainly on another scale."""
    X, which = _genes(new, source, pd.Index(reference.genes)), reference.matrices.index(source)
    usual = reference.forms[which], reference.totals[which]
    form, total = _common_total(read_matrix(new, source))
    if _scale(X) != reference.scales[which]:
        found = f"holds {_scale(X)}, but the reference's holds {reference.scales[which]}"
    elif usual[0] and form and (form != usual[0] or not usual[1] / 2 < total < 2 * usual[1]):
        found = "has {} totals of {:,.0f}, but the reference's has {} totals of {:,.0f}"
        found = found.format(form, total, *usual)
    elif _were_scaled_apart(new, reference, X):
        found = "was scaled by their own means, not by the reference's"
    else:
        return X
    raise ValueError(f"The new cells' {source!r} {found}. {_WAY_OUT}")


def _were_scaled_apart(new: "AnnData", reference: GeneScales, X: Matrix) -> bool:
    if "mean" in new.var and reference.means is not None:  # Scanpy's scale leaves them there.
        return not np.allclose(new.var["mean"][reference.genes], reference.means)
    return is_centred(X) and _checksum(new.obs_names) != reference.cell_names


def _common_total(X: Matrix) -> tuple[str, float]:
    """Return how the total to which every cell was normalised is kept, and that total, if any."""
    values = dense(X[spread_out(X.shape[0], 20)])
    with np.errstate(over="ignore", invalid="ignore"):
        for form, counts in [("logged", np.expm1(values)), ("unlogged", values)]:
            totals = counts.sum(axis=1)
            if len(totals) > 2 and np.ptp(totals) < 1e-4 * totals.mean():
                return form, float(totals.mean())
    return "", 0.0


def _scale(X: Matrix) -> str:
    values = X.data if sparse.issparse(X) else X
    if (values < 0).any():
        return "scaled values"
    return "counts" if (values == np.round(values)).all() else "normalised values"
