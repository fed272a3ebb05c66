"""The adapter for t-SNE, by openTSNE or scikit-learn."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from embedtrust._neighbors import Matrix
from embedtrust.reducers._base import Reducer, neighbor_graph
from embedtrust.reducers._pca import principal_components

# scikit-learn has no parameter for these, and works as if they had these values.
_FIXED_IN_SKLEARN = {"early_exaggeration_iter": 250, "exaggeration": None, "dof": 1}


class TSNE(Reducer):
    """t-SNE (van der Maaten & Hinton 2008), with the parameters of ``openTSNE.TSNE``.

    It starts from embedtrust's neighbour search. A perplexity above a third of the rows is
    lowered to that. ``backend="sklearn"`` runs scikit-learn's t-SNE instead, as Scanpy does. The
    two optimise differently, so the null of one does not suit a map by the other.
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
        backend: str = "opentsne",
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
        self.backend = backend
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        # openTSNE can crash the process with more than three.
        check_scalar(self.n_components, "n_components", Integral, max_val=3)
        check_scalar(self.perplexity, "perplexity", Real, min_val=1)
        if self.backend not in ("opentsne", "sklearn"):
            raise ValueError(f"backend must be opentsne or sklearn; got {self.backend!r}.")
        for name, value in _FIXED_IN_SKLEARN.items() if self.backend == "sklearn" else ():
            if getattr(self, name) != value:
                raise ValueError(f"backend=sklearn cannot change {name}; opentsne can.")

    def settings_for(self, n_rows: int) -> dict[str, Any]:
        most = n_rows - 1 if self.backend == "sklearn" else (n_rows - 1) / 3
        return self.get_params() | {"perplexity": min(self.perplexity, most)}

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        run = self._run_sklearn if self.backend == "sklearn" else self._run_opentsne
        return run(X, metric, seed)

    def _run_sklearn(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        from sklearn import manifold

        start: Any = self.initialization
        if start == "pca":
            # scikit-learn's own start, which it cannot compute for a sparse matrix.
            start = principal_components(X, self.n_components, seed).astype(np.float32)
            start = start / start[:, 0].std() * 1e-4
        return manifold.TSNE(
            self.n_components,
            perplexity=self.settings_for(X.shape[0])["perplexity"],
            early_exaggeration=12 if self.early_exaggeration == "auto" else self.early_exaggeration,
            learning_rate=self.learning_rate,
            max_iter=self.early_exaggeration_iter + self.n_iter,
            metric=metric,
            init=start,
            angle=self.theta,
            random_state=seed,
        ).fit_transform(X)

    def _run_opentsne(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        import openTSNE
        from openTSNE.nearest_neighbors import PrecomputedNeighbors

        perplexity = self.settings_for(X.shape[0])["perplexity"]
        distances, indices = neighbor_graph(X, int(3 * perplexity), metric, seed)
        affinities = openTSNE.affinity.PerplexityBasedNN(
            perplexity=perplexity, knn_index=PrecomputedNeighbors(indices, distances)
        )
        settings = {**self.get_params(), "metric": metric, "random_state": seed}
        del settings["backend"]
        if self.initialization == "pca":
            start = openTSNE.initialization.rescale(
                principal_components(X, self.n_components, seed)
            )
            settings["initialization"] = openTSNE.initialization.jitter(start, random_state=seed)
        if self.n_components == 3:
            settings["negative_gradient_method"] = "bh"  # the FFT method stops at two
        return openTSNE.TSNE(**settings).fit(affinities=affinities)
