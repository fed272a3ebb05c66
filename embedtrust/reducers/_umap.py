"""The adapter for umap-learn."""

import warnings
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from embedtrust._numerics.distances import Matrix
from embedtrust.reducers._base import Reducer, neighbor_graph


class UMAP(Reducer):
    """UMAP (McInnes, Healy & Melville 2018), with the parameters of ``umap.UMAP``.

    It starts from embedtrust's neighbour search, so it builds no index of its own.
    ``compatibility_layout=True`` selects the slower algorithm of umap-learn 0.5.
    """

    metrics: ClassVar[dict[str, str]] = {**Reducer.metrics, "cityblock": "manhattan"}
    default_grid: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [5, 10, 15, 30, 60],
        "min_dist": [0.1, 0.5],
    }
    accepts_sparse = True
    numba_kernel = "umap.layouts._radial_table_adam_epoch"

    def __init__(
        self,
        n_neighbors: int = 15,
        *,
        n_components: int = 2,
        metric: str | None = None,
        min_dist: float = 0.1,
        spread: float = 1.0,
        a: float | None = None,
        b: float | None = None,
        n_epochs: int | None = None,
        init: str = "auto",
        learning_rate: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        local_connectivity: float = 1.0,
        set_op_mix_ratio: float = 1.0,
        densmap: bool = False,
        compatibility_layout: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.min_dist = min_dist
        self.spread = spread
        self.a = a
        self.b = b
        self.n_epochs = n_epochs
        self.init = init
        self.learning_rate = learning_rate
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.local_connectivity = local_connectivity
        self.set_op_mix_ratio = set_op_mix_ratio
        self.densmap = densmap
        self.compatibility_layout = compatibility_layout
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=2)
        check_scalar(self.min_dist, "min_dist", (Integral, float), min_val=0, max_val=self.spread)

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        import umap

        n_rows = X.shape[0]
        k = min(self.n_neighbors, n_rows - 1)
        distances, indices = neighbor_graph(X, k - 1, metric, seed)
        own_first = (
            np.column_stack([np.arange(n_rows), indices]).astype(np.int32),
            np.column_stack([np.zeros(n_rows), distances]).astype(np.float32),
        )
        settings = {**self.get_params(), "n_neighbors": k, "metric": metric, "random_state": seed}
        # UMAP would cut every edge longer than the metric's maximum, but ours are rescaled.
        model = umap.UMAP(
            **settings, precomputed_knn=own_first, disconnection_distance=np.inf, n_jobs=1
        )
        with warnings.catch_warnings():
            # These concern transform, which we never call, and the starting layout.
            for harmless in (
                r"precomputed_knn\[2\]",
                "gradient function is not yet implemented",
                "Graph is not fully connected",
            ):
                warnings.filterwarnings("ignore", harmless)
            return model.fit_transform(X)
