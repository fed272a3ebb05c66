"""The adapter for umap-learn."""

import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import ndtri
from sklearn.utils import check_scalar
from sklearn.utils.extmath import row_norms

from embedtrust._neighbors import Matrix
from embedtrust.reducers._base import Reducer, neighbor_graph
from embedtrust.reducers._pca import principal_components

_STARTS_FROM_PCA = ("auto", "recursive", "pca")
# The widest start that UMAP draws together, in edges: half as much again as an even sheet of rows,
# which spans the root of their number. A sheet of under 1,000 rows has room to spare.
_WIDEST_START, _FEWEST_ROWS = 1.5, 1000
_INNER_SHARE = 0.95


class UMAP(Reducer):
    """UMAP (McInnes, Healy & Melville 2018), with the parameters of ``umap.UMAP``.

    It starts from embedtrust's neighbour search, so it builds no index of its own. Where long
    tails or far clusters would leave rows stranded, the first layout is made more even.
    ``compatibility_layout=True`` selects the slower algorithm of umap-learn 0.5.
    ``a`` and ``b`` replace the curve of ``min_dist`` and ``spread``; setting either of those
    afterwards, as a grid does, unsets them.
    """

    metrics: ClassVar[dict[str, str]] = {**Reducer.metrics, "cityblock": "manhattan"}
    default_grid: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [5, 10, 15, 30, 60],
        "min_dist": [0.1, 0.5],
    }
    accepts_sparse = True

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

    def set_params(self, **params: Any) -> Self:
        if {"min_dist", "spread"} & set(params):
            params = {"a": None, "b": None} | params
        return super().set_params(**params)

    def check_settings(self) -> None:
        super().check_settings()
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=2)
        check_scalar(self.min_dist, "min_dist", (Integral, float), min_val=0, max_val=self.spread)

    def settings_for(self, n_rows: int) -> dict[str, Any]:
        settings = self.get_params() | {"n_neighbors": min(self.n_neighbors, n_rows - 1)}
        unused = ("a", "b") if self.a is None or self.b is None else ("min_dist", "spread")
        return {name: value for name, value in settings.items() if name not in unused}

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        import umap

        n_rows = X.shape[0]
        settings = self.settings_for(n_rows)
        settings.update(metric=metric, random_state=seed)
        distances, indices = neighbor_graph(X, settings["n_neighbors"] - 1, metric, seed)
        indices = np.column_stack([np.arange(n_rows), indices]).astype(np.int32)
        distances = np.column_stack([np.zeros(n_rows), distances]).astype(np.float32)
        if not self.compatibility_layout and str(self.init) in _STARTS_FROM_PCA:
            # Given the neighbours, UMAP reads X only for its starting layout.
            X = _compact_start(X, indices[:, 1:], self.n_components, seed)
        # UMAP would cut every edge longer than the metric's maximum, but ours are rescaled.
        model = umap.UMAP(
            **settings,
            precomputed_knn=(indices, distances),
            disconnection_distance=np.inf,
            n_jobs=1,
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


def _compact_start(X: Matrix, neighbors: np.ndarray, n_components: int, seed: int) -> Matrix:
    """``X``, or something more even to start from if its principal components would strand rows.

    umap-learn 0.6 enlarges the components until a typical edge is about one unit long, and a row
    then moves only so far. Long tails or far clusters would stay thousands of units away. It may
    do to draw the outermost rows in; otherwise the components' ranks serve, as normal scores.
    """
    axes = principal_components(X, n_components, seed)
    if _is_compact(axes, neighbors):
        return X
    radii = row_norms(X)
    if radii.min() < (limit := np.quantile(radii, _INNER_SHARE)):
        drawn_in = sparse.diags_array(limit / np.maximum(radii, limit)) @ X
        if _is_compact(inner := principal_components(drawn_in, n_components, seed), neighbors):
            return inner
    tie_breaks = np.random.default_rng(seed).random(axes.shape)
    ranks = np.lexsort((tie_breaks, axes), axis=0).argsort(axis=0)
    scores = ndtri((ranks + 0.5) / len(ranks))
    return scores / np.arange(1, n_components + 1)  # so that UMAP's own PCA keeps their order


def _is_compact(axes: np.ndarray, neighbors: np.ndarray) -> bool:
    spreads = np.diff(np.quantile(axes, [0.05, 0.95], axis=0), axis=0)
    start = axes / np.where(spreads > 0, spreads, 1)  # as UMAP scales them
    edges = np.linalg.norm(start - start[neighbors[:, neighbors.shape[1] // 2]], axis=1)
    widest = _WIDEST_START * np.sqrt(max(len(start), _FEWEST_ROWS))
    return np.ptp(start, axis=0).max() <= widest * np.median(edges)


def curve_settings(a: float, b: float) -> dict[str, float]:
    """The ``min_dist`` and ``spread`` that give UMAP's curve ``a``, ``b``; those if none do."""
    from umap.umap_ import find_ab_params

    # The shape b rises with min_dist / spread alone, and a then goes as spread ** (-2 * b).
    def excess(ratio: float) -> float:
        return find_ab_params(1.0, ratio)[1] - b

    if excess(0) >= 0 or excess(1) <= 0:
        ratio = float(excess(1) <= 0)
    else:
        ratio = brentq(excess, 0, 1, xtol=1e-7)
    spread = (find_ab_params(1.0, ratio)[0] / a) ** (1 / (2 * b))
    spread, min_dist = (round(float(value), 4) for value in (spread, ratio * spread))
    if spread > 0 and np.allclose(find_ab_params(spread, min_dist), (a, b), rtol=1e-3):
        return {"min_dist": min_dist, "spread": spread}
    return {"a": a, "b": b}
