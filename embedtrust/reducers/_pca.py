"""The adapter for principal components, the linear baseline."""

from typing import Any, ClassVar

import numpy as np
from sklearn import decomposition

from embedtrust._neighbors import Matrix
from embedtrust.reducers._base import Reducer


def principal_components(X: Matrix, n_components: int, seed: int, **settings: Any) -> np.ndarray:
    """The leading components, padded with zeros if ``X`` has too few columns."""
    model = decomposition.PCA(min(n_components, *X.shape), random_state=seed, **settings)
    Y = model.fit_transform(X)
    return np.pad(Y, [(0, 0), (0, n_components - Y.shape[1])])


class PCA(Reducer):
    """The leading principal components, from scikit-learn."""

    metrics: ClassVar[dict[str, str]] = {"euclidean": "euclidean", "sqeuclidean": "euclidean"}
    default_grid: ClassVar[dict[str, list[Any]]] = {"whiten": [False, True]}
    accepts_sparse = linear = True

    def __init__(
        self,
        n_components: int = 2,
        *,
        whiten: bool = False,
        metric: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.metric = metric
        self.random_state = random_state

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        return principal_components(X, self.n_components, seed, whiten=self.whiten)
