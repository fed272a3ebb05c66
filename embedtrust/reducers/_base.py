"""What every adapter shares."""

import os
import site
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_scalar

from embedtrust._neighbors import (
    METRICS,
    SHIFT_INVARIANT,
    Matrix,
    NeighborIndex,
    check_metric,
    dense,
    stays_sparse,
)
from embedtrust._validation import check_features, check_varied, draw_seed

_WIDEST_GAP = 3.0  # between one row's distance from the centre and the next, as a ratio
# Shuffled copies fill every dimension, where a full search would soon cost more than the layout.
_LAYOUT_SEARCH = {"exact_limit": 20_000, "most_candidates": 40_000}


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """Base class for an adapter around a dimension-reduction library.

    A subclass stores ``n_components``, ``metric=None``, ``random_state`` and its own settings in
    its constructor, and implements `embed`. It holds no object of the library, so it clones,
    pickles and forgets its data. With ``metric=None`` it takes the metric of the audit.

    Attributes
    ----------
    metrics : dict
        Each metric that the library supports, from SciPy's name to the library's.
    default_grid : dict
        The settings that `~embedtrust.model_selection.tune` tries when it is given no grid.
    accepts_sparse : bool
        Whether `embed` takes a CSR matrix too large to make dense.
    linear : bool
        Whether the map is a projection. Otherwise wild outliers are drawn in before `embed`.
    """

    metrics: ClassVar[dict[str, str]] = {name: name for name in METRICS.values()}
    default_grid: ClassVar[dict[str, list[Any]]] = {}
    accepts_sparse: ClassVar[bool] = False
    linear: ClassVar[bool] = False

    n_components: int
    metric: str | None
    random_state: Any

    @abstractmethod
    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        """The map of ``X``, a float64 copy rescaled to suit float32 arithmetic."""

    def check_settings(self) -> None:
        """Raise for a setting that cannot work. This runs before any fit, so keep it quick."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        if check_metric(self.metric or "euclidean") not in self.metrics:
            raise ValueError(
                f"{type(self).__name__} cannot use metric={self.metric!r}; it supports "
                f"{', '.join(self.metrics)}. Give the reducer a metric of its own, or use another."
            )

    def settings_for(self, n_rows: int) -> dict[str, Any]:
        """The settings that take effect on so many rows, for the library and a methods section."""
        return self.get_params(deep=False)

    def is_compiled(self) -> bool:
        """Whether several processes can start fitting at once without each compiling."""
        return _first_fit_marker(type(self)).exists()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make the map, as ``embedding_``. ``y`` is ignored."""
        self.check_settings()
        X = check_features(self, X, reset=True, ensure_min_samples=4)
        check_varied(X)
        if stays_sparse(X) and not self.accepts_sparse:
            raise ValueError(
                f"{type(self).__name__} cannot take a sparse matrix of shape {X.shape}. Reduce it "
                "first, for example with preprocessor=PCA(50)."
            )
        metric = check_metric(self.metric or "euclidean")
        X = _rescaled(X, metric)
        if metric in SHIFT_INVARIANT and not (self.linear or sparse.issparse(X)):
            _draw_in_outliers(X)
        Y = self.embed(X, self.metrics[metric], draw_seed(self.random_state))
        self.embedding_ = np.array(Y, dtype=np.float64)
        self._n_features_out = self.embedding_.shape[1]
        with suppress(OSError):  # with nowhere to write, every audit makes its first fit alone
            _first_fit_marker(type(self)).mkdir(parents=True, exist_ok=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Make the map and return its coordinates."""
        return self.fit(X).embedding_.copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _first_fit_marker(adapter: type) -> Path:
    """Where we note that an adapter has finished a fit since packages were last installed."""
    installed = [Path(p).stat().st_mtime_ns for p in site.getsitepackages() if Path(p).exists()]
    setup = repr([adapter, sys.prefix, installed, os.environ.get("NUMBA_CACHE_DIR")])
    return user_cache_path("embedtrust") / "fitted" / sha256(setup.encode()).hexdigest()[:16]


def _rescaled(X: Matrix, metric: str) -> Matrix:
    """Libraries work in float32 with fixed tolerances, which an offset or tiny units defeat."""
    X = sparse.csr_matrix(X, dtype=np.float64) if stays_sparse(X) else dense(X)
    if not sparse.issparse(X) and metric in SHIFT_INVARIANT:
        X = X - np.median(X[:: 1 + len(X) // 1000], axis=0)
    X = X / typical_size(X.data if sparse.issparse(X) else X)
    # Starting layouts come from PCA, which would see the lengths that cosine ignores.
    return normalize(X) if metric == "cosine" else X


def _draw_in_outliers(X: np.ndarray) -> None:
    """Narrow, in place, any wide empty shell around the outer quarter of the centred rows.

    One wild row would otherwise set the starting layout and the libraries' tolerances for all.
    The rows beyond a shell shrink towards the centre together, so they keep their neighbours.
    """
    radii = np.hypot.reduce(X, axis=1)
    outer = np.argsort(radii)[3 * len(X) // 4 :]
    outer = outer[radii[outer] > 0]
    gaps = radii[outer[1:]] / radii[outer[:-1]]
    X[outer[1:]] *= np.cumprod(np.minimum(1, _WIDEST_GAP / gaps))[:, None]


def typical_size(values: np.ndarray) -> float:
    """A power of two near the median magnitude of the values that are not zero."""
    sample = np.abs(values[:: 1 + len(values) // 10_000])
    return float(2 ** np.round(np.log2(np.median(sample[sample > 0])))) if sample.any() else 1.0


def neighbor_graph(X: Matrix, k: int, metric: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest other rows for a library to start from, with distances near 1."""
    distances, indices = NeighborIndex(X, metric, 1, seed, **_LAYOUT_SEARCH).graph(k)
    return distances / typical_size(distances), indices
