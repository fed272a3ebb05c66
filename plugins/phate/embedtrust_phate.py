"""PHATE as an embedtrust reducer."""

import warnings
from typing import Any, ClassVar

import numpy as np
import phate

from embedtrust.reducers import Reducer


class PHATE(Reducer):
    """PHATE (Moon et al. 2019), with the parameters of ``phate.PHATE``."""

    metrics: ClassVar[dict[str, str]] = {
        name: name for name in ("euclidean", "cosine", "correlation", "cityblock")
    }
    default_grid: ClassVar[dict[str, list[Any]]] = {"knn": [5, 10, 20], "gamma": [0, 1]}

    def __init__(
        self,
        knn: int = 5,
        *,
        n_components: int = 2,
        metric: str | None = None,
        decay: float = 40,
        t: int | str = "auto",
        gamma: float = 1,
        n_landmark: int = 2000,
        n_pca: int = 100,
        random_state: Any = None,
    ) -> None:
        self.knn = knn
        self.n_components = n_components
        self.metric = metric
        self.decay = decay
        self.t = t
        self.gamma = gamma
        self.n_landmark = n_landmark
        self.n_pca = n_pca
        self.random_state = random_state

    def embed(self, X: np.ndarray, metric: str, seed: int) -> np.ndarray:
        settings = {**self.get_params(), "knn_dist": metric, "random_state": seed}
        del settings["metric"]
        with warnings.catch_warnings():
            # How well the map came out is what the audit measures; it needs no warning each fit.
            warnings.filterwarnings("ignore", "Graph is disconnected|Detected zero distance")
            warnings.filterwarnings("ignore", ".*may not have converged")
            return phate.PHATE(**settings, verbose=0).fit_transform(X)
