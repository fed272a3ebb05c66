"""The PCA between an object's genes and its components."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA, TruncatedSVD

from embedtrust._io.scanpy._matrices import is_centred, read_matrix, spread_out, stored_matrices
from embedtrust._io.scanpy._records import recorded
from embedtrust._neighbors import Matrix, dense

if TYPE_CHECKING:
    from anndata import AnnData

_PROBE_CELLS = 500
_PROBE_COMPONENTS = 10
_ROUNDING = 0.01  # of the components' spread; randomised solvers are this inexact


@dataclass(frozen=True)
class StoredPCA:
    """What Scanpy kept of the PCA whose components are, or were, at ``obsm[key]``."""

    adata: "AnnData"
    key: str

    @property
    def params(self) -> dict[str, Any]:
        return recorded(self.adata, "pca" if self.key == "X_pca" else self.key)

    @property
    def layer(self) -> str:
        """The matrix that went in, according to the record."""
        return self.params.get("layer") or "X"

    @property
    def exists(self) -> bool:
        """Whether the key stands for a PCA of the genes at all."""
        return (self.key in ("X_pca", "pca") or "zero_center" in self.params) and (
            "obsm" not in self.params
        )

    @property
    def _stored_loadings(self) -> Any:
        return self.adata.varm.get("PCs" if self.key == "X_pca" else self.key)

    @property
    def loadings(self) -> pd.DataFrame | None:
        """One row for each gene that went in."""
        if (stored := self._stored_loadings) is None or not self.exists:
            return None
        return pd.DataFrame(np.asarray(stored), self.adata.var_names)[self.genes]

    @property
    def genes(self) -> np.ndarray:
        """The mask of the genes that went in. The loadings outlast any edit of ``var``."""
        if (stored := self._stored_loadings) is not None:
            return np.count_nonzero(np.asarray(stored), axis=1) > 0
        variable = "highly_variable" if self.params.get("use_highly_variable", True) else None
        mask = self.params.get("mask_var", variable)
        if isinstance(mask, str):
            mask = self.adata.var.get(mask, self.adata.var.get(mask.removeprefix("var.")))
        return np.ones(self.adata.n_vars, bool) if mask is None else np.asarray(mask, bool)

    def offset(self, source: str) -> np.ndarray | None:
        """Return what turns ``source`` times the loadings into the components, if anything does.

        It needs no means, so it holds for any subset of the cells.
        """
        if (loadings := self.loadings) is None or self.key not in self.adata.obsm:
            return None
        rows = spread_out(self.adata.n_obs, _PROBE_CELLS)
        components = dense(read_matrix(self.adata, self.key)[rows])[:, : loadings.shape[1]]
        genes = dense(read_matrix(self.adata, source)[rows][:, self.genes])
        offsets = components - genes @ loadings.to_numpy()[:, : components.shape[1]]
        constant = offsets.var(axis=0).sum() <= _ROUNDING**2 * components.var(axis=0).sum()
        return offsets.mean(axis=0) if constant else None

    def could_come_from(self, source: str) -> bool:
        """Say whether the stored components are the PCA of ``source``, as far as can be told."""
        if self.loadings is not None:
            return self.offset(source) is not None
        components = read_matrix(self.adata, self.key)[:, :_PROBE_COMPONENTS]
        if not is_centred(components):
            return True  # Cells have left, so another PCA would differ anyway.
        genes = read_matrix(self.adata, source)[:, self.genes]
        again = self.estimator(genes, components.shape[1]).fit_transform(genes)
        rows = spread_out(self.adata.n_obs, _PROBE_CELLS)
        stored, found = pdist(components[rows]), pdist(again[rows])
        return bool(np.linalg.norm(stored - found) <= 5 * _ROUNDING * np.linalg.norm(stored))

    def sources(self) -> list[str]:
        """Return ``"X"`` and the layers, as far as they give the components; the recorded first."""
        names = [name for name in stored_matrices(self.adata) if name not in self.adata.obsm]
        names.sort(key=lambda name: name != self.layer)
        return [name for name in names if self.offset(name) is not None]

    def estimator(self, X: Matrix, n_components: int) -> Any:
        """Return an unfitted PCA like it, for the genes ``X``."""
        size = min(n_components, min(X.shape) - 1)
        if not self.params.get("zero_center", True):
            return TruncatedSVD(size, algorithm="arpack", random_state=0)
        # Scanpy's solver: exact, and it does not make sparse genes dense.
        return PCA(size, svd_solver="arpack", random_state=0)
