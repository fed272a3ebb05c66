"""Classify every row from a few labelled ones and rough class shares."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import validate_data

from embedtrust._labels import as_labels, encode_labels, is_labelled, resolve_priors


class PriorWeightedLabelPropagation(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Spread a few labels over a similarity graph, then weight the classes by their priors."""

    def __init__(
        self,
        priors: Any = None,
        *,
        kernel: str = "knn",
        n_neighbors: int = 10,
        gamma: Any = "auto",
        metric: str = "euclidean",
        calibrate: bool = True,
        prior_mode: str = "soft",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.priors = priors
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.metric = metric
        self.calibrate = calibrate
        self.prior_mode = prior_mode
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "PriorWeightedLabelPropagation":
        X = validate_data(self, X, accept_sparse="csr")
        self.classes_, codes = encode_labels(y)
        known = codes >= 0
        self._counts = np.bincount(codes[known])
        self.priors_ = resolve_priors(self.priors, self.classes_, self._counts)
        self._index = NearestNeighbors(n_neighbors=self.n_neighbors, metric=self.metric).fit(X)
        W = self._index.kneighbors_graph()
        W = W + W.T
        component = connected_components(W)[1]
        self.reached_ = np.isin(component, component[known])
        free = self.reached_ & ~known
        P = np.tile(self.priors_, (len(codes), 1))
        P[known] = np.eye(len(self.classes_))[codes[known]]
        L = sparse.csgraph.laplacian(W).tocsr()[free][:, free]
        P[free] = np.column_stack(
            [cg(L, b, rtol=1e-9)[0] for b in (W[free][:, known] @ P[known]).T]
        )
        self.propagated_ = P
        self.class_mass_ = P.sum(axis=0)
        if self.calibrate:
            P = softmax(4 * (P - P.mean(axis=0)) / P.std(axis=0), axis=1)
        P = P * self.priors_ / P.sum(axis=0)
        P[known] = self.propagated_[known]
        P[~self.reached_] = self.priors_
        self.label_distributions_ = P / P.sum(axis=1, keepdims=True)
        self.transduction_ = self.classes_[P.argmax(axis=1)]
        return self

    def _neighbors(self, X: Any) -> Any:
        return self._index.kneighbors(validate_data(self, X, accept_sparse="csr", reset=False))[1]

    def predict_proba(self, X: Any) -> Any:
        return self.label_distributions_[self._neighbors(X)].mean(axis=1)

    def transform(self, X: Any) -> Any:
        return self.predict_proba(X)

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def reaches(self, X: Any) -> Any:
        return self.reached_[self._neighbors(X)].any(axis=1)

    def score(self, X: Any, y: Any) -> float:
        known = is_labelled(y)
        return float(np.mean(self.predict(X)[known] == as_labels(y)[known]))

    def summary(self, threshold: float = 0.99) -> pd.DataFrame:
        P = self.label_distributions_[self.reached_]
        n = len(self.reached_)
        table = pd.DataFrame(
            {
                "labelled": self._counts,
                "prior": self.priors_,
                "most_probable_share": np.bincount(P.argmax(axis=1), minlength=P.shape[1]) / n,
                "confident_share": (P > threshold).sum(axis=0) / n,
            },
            index=pd.Index(self.classes_, name="class"),
        )
        if len(P) < n:
            table.loc["(unreached)"] = [0, 0.0, 1 - len(P) / n, 0.0]
        return table.astype({"labelled": int})
