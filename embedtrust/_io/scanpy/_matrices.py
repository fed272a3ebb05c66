"""The matrices of an AnnData object, by name."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from embedtrust._neighbors import METRICS, Matrix, dense

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Space:
    """Where neighbours are found: a matrix, how many of its first columns, and a distance."""

    source: str
    width: int
    metric: str

    def __str__(self) -> str:
        return f"{self.width} columns of {self.source!r} ({self.metric})"

    @property
    def known_metric(self) -> str:
        """The distance, or a stand-in if it is not one of ours."""
        return self.metric if self.metric in METRICS else "euclidean"

    def values(self, adata: "AnnData") -> Matrix:
        return read_matrix(adata, self.source)[:, : self.width]


def stored_matrices(adata: "AnnData") -> dict[str, Any]:
    """Return the numeric tables in ``obsm``, ``X`` and the layers, unread. Earlier ones win."""
    layers = {name: adata.layers[name] for name in adata.layers if name is not None}
    named = [*adata.obsm.items(), ("X", adata.X), *layers.items()]
    found: dict[str, Any] = {}
    for name, matrix in named:
        if len(getattr(matrix, "shape", ())) == 2 and _is_numeric(matrix):
            found.setdefault(name, matrix)
    return found


def _is_numeric(matrix: Any) -> bool:
    types = matrix.dtypes if hasattr(matrix, "dtypes") else [matrix.dtype]
    return all(dtype.kind in "biuf" for dtype in types)


def read_matrix(adata: "AnnData", source: str) -> Matrix:
    """Return a key of ``obsm``, ``"X"`` or a layer, as an array or a CSR matrix."""
    stored = stored_matrices(adata)
    if source not in stored:
        raise ValueError(f"There is no matrix {source!r}; expected one of {list(stored)}.")
    matrix = stored[source]
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    return sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)


def column_names(source: str, width: int) -> list[str]:
    """Return names for the columns of a matrix in ``obsm``, which has none."""
    return [f"{source}_{j + 1}" for j in range(width)]


def spread_out(n_rows: int, count: int) -> np.ndarray:
    """Return up to ``count`` row numbers, evenly spaced."""
    return np.linspace(0, n_rows - 1, min(count, n_rows)).astype(int)


def is_centred(X: Matrix) -> bool:
    """Say whether the means are far nearer to zero than chance allows.

    Components and z-scores are, but only over the very cells that they were computed from.
    """
    if sparse.issparse(X):
        return False
    X = dense(X)
    errors = X.std(axis=0) / np.sqrt(len(X))
    return bool(np.mean(np.abs(X.mean(axis=0)) <= 0.02 * errors) > 0.5 and X.min() < 0)
