"""The adapter for openTSNE."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from embedtrust._numerics.distances import Matrix
from embedtrust.reducers._base import Reducer, neighbor_graph
from embedtrust.reducers._pca import principal_components


class TSNE(Reducer):
    """t-SNE (van der Maaten & Hinton 2008), with the parameters of ``openTSNE.TSNE``.

    It starts from embedtrust's neighbour search. A perplexity above a third of the rows is
    lowered to that.
    """

    default_grid: ClassVar[dict[str, list[Any]]] = {"perplexity": [10, 20, 30, 50, 100]}
    accepts_sparse = True

    def __init__(
        self,
        perplexity: float = 30,
        *,
        n_components: int = 2,
        metric: str | None = None,
        learning_rate: float | str = "auto",
        early_exaggeration: float | str = "auto",
        early_exaggeration_iter: int = 250,
        n_iter: int = 500,
        exaggeration: float | None = None,
        dof: float = 1,
        theta: float = 0.5,
        initialization: str = "pca",
        random_state: Any = None,
    ) -> None:
        self.perplexity = perplexity
        self.n_components = n_components
        self.metric = metric
        self.learning_rate = learning_rate
        self.early_exaggeration = early_exaggeration
        self.early_exaggeration_iter = early_exaggeration_iter
        self.n_iter = n_iter
        self.exaggeration = exaggeration
        self.dof = dof
        self.theta = theta
        self.initialization = initialization
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        # openTSNE can crash the process with more than three.
        check_scalar(self.n_components, "n_components", Integral, max_val=3)
        check_scalar(self.perplexity, "perplexity", Real, min_val=1)

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        import openTSNE
        from openTSNE.nearest_neighbors import PrecomputedNeighbors

        perplexity = min(self.perplexity, (X.shape[0] - 1) / 3)
        distances, indices = neighbor_graph(X, int(3 * perplexity), metric, seed)
        affinities = openTSNE.affinity.PerplexityBasedNN(
            perplexity=perplexity, knn_index=PrecomputedNeighbors(indices, distances)
        )
        settings = {**self.get_params(), "metric": metric, "random_state": seed}
        if self.initialization == "pca":
            start = openTSNE.initialization.rescale(
                principal_components(X, self.n_components, seed)
            )
            settings["initialization"] = openTSNE.initialization.jitter(start, random_state=seed)
        if self.n_components == 3:
            settings["negative_gradient_method"] = "bh"  # the FFT method stops at two
        return openTSNE.TSNE(**settings).fit(affinities=affinities)
