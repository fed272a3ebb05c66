"""The estimator that says which points on a map can be believed."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from embedtrust._audit import (
    Fits,
    Procedure,
    Tables,
    check_null_is_honest,
    check_same_axes,
    choose_shuffle,
    draw_null,
    with_names,
)
from embedtrust._flag_summary import flag_summary
from embedtrust._numerics import null
from embedtrust._numerics.distances import Matrix
from embedtrust._numerics.placement import Placed, Placement
from embedtrust._numerics.scored_map import Yardstick, is_count, score_map
from embedtrust._numerics.shuffles import PERMUTE, check_shuffle_matters, shuffles_to_try
from embedtrust._numerics.tears import broken_neighborhoods
from embedtrust._validation import (
    check_embedding,
    check_features,
    check_n_jobs,
    check_not_distances,
    check_same_order,
    check_varied,
    draw_seed,
    row_names,
    whole_or_nothing,
)
from embedtrust._workers import Workers
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.reducers import _fitting, _registry

_NEED_A_NULL = (
    "flags_",
    "thresholds_",
    "threshold_errors_",
    "null_scores_",
    "null_percentiles_",
    "flag_stability_",
)
_NO_NULL = "needs a null, but the fit had n_permutations=0. Set n_permutations and fit again."


def _are_coordinates(y: Any) -> bool:
    values = np.asarray(y)
    is_table = values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind == "f"
    return is_table and bool((np.nan_to_num(values) % 1).any())


class EmbeddingReliability(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Make a map, or take one, and flag each row as trustworthy, intermediate or dubious.

    Each row's `~embedtrust.reliability_scores` is compared with the scores that the same reducer
    earns on shuffled copies of the data. This is scDEED (Xia, Lee & Li 2024), as applied to
    gamma-ray bursts by Cibrario & Negro (2025). Trustworthy means placed better than shuffled data
    is, at this neighbourhood, and no more.

    Parameters
    ----------
    reducer : str or estimator, default="umap"
        A name from `~embedtrust.reducers.available_reducers`, or any object with
        ``fit_transform``. Every fit clones it and sets its seeds from ``random_state``.
    neighborhood : float or int, default=0.5
        The neighbours behind a score, as a share of the rows or as a count.
    local_neighborhood : int or float, default=30
        The same for the local score, which sees tears that the wide one misses.
    metric : str, default="euclidean"
        The distance in ``X``. Named reducers inherit it unless they have their own.
    preprocessor : transformer, optional
        Such as ``PCA(30)``. It is refitted on each shuffled copy; neighbours are taken after it.
    permute : {"auto", "columns", "rows", "centred-rows"}, default="auto"
        Shuffle each column across rows (scDEED), the values within each row (the burst paper), or
        those after taking each column's mean away. "auto" maps one copy with shuffled columns and
        one with shuffled centred rows, and keeps columns unless they leave more structure.
    n_permutations : "auto" or int, default="auto"
        "auto" stops once more shuffles would change under 1% of the flags. 0 skips the flags.
    dubious_quantile, trustworthy_quantile : float, default=0.05 and 0.95
        The quantiles of the null that a score must be strictly below or above.
    n_repeats : int, default=1
        Maps of the real data, with different seeds, behind ``flag_stability_``.
    max_reference : "auto", int or None, default="auto"
        As in `~embedtrust.reliability_scores`.
    n_jobs : int, optional
        Worker processes; -1 is one for each core. It never changes the result.
    random_state : int, RandomState or Generator, optional
        Fixes every shuffle and every fit.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The map. A row to which the reducer gave no finite coordinates scores -1 and is dubious.
    scores_, local_scores_ : ndarray of shape (n_samples,)
    flags_ : ndarray of str of shape (n_samples,)
    thresholds_, threshold_errors_ : tuple of float
        The low and the high threshold, and their standard errors.
    null_scores_ : ndarray
        The pooled scores of all shuffles.
    null_percentiles_ : ndarray of shape (n_samples,)
        Each score's place in the null, from 0 to 100.
    flag_stability_ : ndarray of shape (n_samples,)
        The share of the ``n_repeats`` maps that give each row the flag that it has; NaN if
        there was only one.
    neighbors_ : ndarray of shape (n_samples, local_neighborhood)
        Each row's nearest rows in the original space, nearest first.
    broken_ : ndarray of bool of shape (n_samples,)
        Whether a quarter or more of those lie outside the nearest fifth of the map's rows.
    permute_ : str or None
        The shuffle used. As ``permute``, it gives the same null again.
    n_permutations_ : int
    sampled_, n_reference_ : bool, int
        Whether rows were scored against a sample, and against how many rows.
    row_names_ : Index or None
        The index of ``X``, if it was a DataFrame.
    reducer_, preprocessor_ : estimator
        Fitted copies. ``reducer_`` is unfitted if the map was given.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import scale
    >>> from embedtrust import EmbeddingReliability
    >>> audit = EmbeddingReliability("pca", random_state=0).fit(scale(load_wine().data))
    >>> bool((audit.flags_ == "trustworthy").mean() > 0.8)
    True
    """

    def __init__(
        self,
        reducer: Any = None,
        *,
        neighborhood: float = 0.5,
        local_neighborhood: float = 30,
        metric: str = "euclidean",
        preprocessor: Any = None,
        permute: str = "auto",
        n_permutations: int | str = "auto",
        dubious_quantile: float = 0.05,
        trustworthy_quantile: float = 0.95,
        n_repeats: int = 1,
        max_reference: int | str | None = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.reducer = reducer
        self.neighborhood = neighborhood
        self.local_neighborhood = local_neighborhood
        self.metric = metric
        self.preprocessor = preprocessor
        self.permute = permute
        self.n_permutations = n_permutations
        self.dubious_quantile = dubious_quantile
        self.trustworthy_quantile = trustworthy_quantile
        self.n_repeats = n_repeats
        self.max_reference = max_reference
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, embedding: Any = None) -> Self:
        """Map ``X``, score every row, and flag it against shuffled copies.

        ``y`` is ignored. ``embedding`` audits coordinates that you already have; flags for them
        need ``reducer`` to be the one, with the settings, that made them.
        """
        if embedding is None and _are_coordinates(y):
            raise ValueError(
                "The second argument of fit is y, which is ignored, but these look like "
                "coordinates. To audit them, call fit(X, embedding=coordinates)."
            )
        with whole_or_nothing(self):
            self._fit(X, embedding)
        self._warn_of_rows_off_the_map()
        return self

    def _fit(self, X: Any, embedding: Any) -> None:
        self.row_names_ = row_names(X)
        X, Y, yardstick, procedure = self._checked(X, embedding)
        preprocessor, features = procedure.preprocess(X)
        check_varied(features)
        tables, quantiles = Tables(X, features), (self.dubious_quantile, self.trustworthy_quantile)
        count, reducer, null_scores = self.n_permutations, procedure.reducer, None
        shuffles = shuffles_to_try(X, self.permute, self.metric) if count else ()

        with Workers(tables, self.n_jobs, self.verbose, "Mapping") as workers:
            fits = Fits(procedure, tables, workers, shuffles, count, self.n_repeats)
            if Y is None:
                reducer, Y = fits.real_map()
            scored, found = score_map(features, Y, yardstick, self.n_jobs)
            if shuffles:
                permute = choose_shuffle(fits, shuffles, found.main, quantiles)
                check_null_is_honest(fits, permute, Y)
                null_scores = draw_null(fits, permute, count, found.main, quantiles)
                repeats = fits.repeats()

        self._scored, self._placement = scored, Placement(scored, features, Y, found)
        self._n_features_out = Y.shape[1]
        self.reducer_, self.preprocessor_, self.embedding_ = reducer, preprocessor, Y
        self.scores_, self.local_scores_, self.neighbors_ = found
        self.broken_ = broken_neighborhoods(Y, found.neighbors, self.n_jobs)
        self.n_reference_, self.sampled_ = scored.n_reference, scored.n_reference < len(scored.Y)
        self.permute_, self.n_permutations_ = None, 0
        if null_scores is not None:
            self.permute_, self.n_permutations_ = permute, len(null_scores)
            self._flag(null_scores, repeats)

    def _checked(
        self, X: Any, embedding: Any
    ) -> tuple[Matrix, np.ndarray | None, Yardstick, Procedure]:
        """Every check that can be made before the first fit."""
        if self.permute not in PERMUTE:
            raise ValueError(f"permute must be one of {', '.join(PERMUTE)}; got {self.permute!r}.")
        count: Any = self.n_permutations
        if count != "auto" and not (is_count(count) and count >= 0):
            raise ValueError(f'n_permutations must be "auto" or a count; got {count!r}.')
        low = check_scalar(self.dubious_quantile, "dubious_quantile", Real, min_val=0, max_val=1)
        check_scalar(
            self.trustworthy_quantile, "trustworthy_quantile", Real, min_val=low, max_val=1
        )
        check_scalar(self.n_repeats, "n_repeats", Integral, min_val=1)
        check_scalar(self.local_neighborhood, "local_neighborhood", Real)
        check_n_jobs(self.n_jobs)
        if self.preprocessor is not None and not hasattr(self.preprocessor, "transform"):
            raise TypeError(f"preprocessor must be a transformer; got {self.preprocessor!r}.")
        if embedding is not None and self.reducer is None and count != 0:
            raise ValueError(
                "Flags for an existing embedding need reducer= to name the method that made it: "
                "a UMAP null says nothing about a t-SNE map. For scores alone: n_permutations=0."
            )

        check_same_order(row_names(X), embedding, "embedding")
        X = check_features(self, X, reset=True, copy=True)
        seed = draw_seed(self.random_state)
        yardstick = Yardstick(
            self.neighborhood, self.local_neighborhood, self.metric, self.max_reference, seed
        )
        yardstick.check(X.shape[0])
        check_varied(X)
        reducer = _fitting.configured(self.reducer, self.metric)
        _fitting.check_takes_features(
            reducer if self.preprocessor is None else self.preprocessor, X
        )
        check_not_distances(X)
        Y = None if embedding is None else check_embedding(embedding, X.shape[0])
        if count != 0:
            check_shuffle_matters(X, self.permute)
            _fitting.check_carries_no_data(reducer, X.shape[0])
            if Y is not None and is_count(getattr(reducer, "n_components", None)):
                check_same_axes(Y.shape[1], reducer.n_components)
        names = getattr(self, "feature_names_in_", None)
        wide = replace(yardstick, local_neighborhood=None)
        threads = 1 if self.n_jobs == 1 else None  # a worker gets its share of the cores
        return X, Y, yardstick, Procedure(reducer, self.preprocessor, names, wide, seed, threads)

    def _flag(self, null_scores: np.ndarray, repeats: list[np.ndarray]) -> None:
        quantiles = self.dubious_quantile, self.trustworthy_quantile
        self.null_scores_ = null_scores[~np.isnan(null_scores)]
        self.thresholds_ = null.thresholds(null_scores, *quantiles)
        self.threshold_errors_ = null.threshold_errors(null_scores, *quantiles)
        self.null_percentiles_ = null.percentiles(self.scores_, self.null_scores_)
        on_map = np.isfinite(self.embedding_).all(axis=1)
        maps = [np.where(on_map, self.scores_, np.nan), *repeats]
        flags = np.array([null.flag(scores, self.thresholds_) for scores in maps])
        self.flags_ = flags[0]
        self.flag_stability_ = np.where(len(flags) > 1, (flags == flags[0]).mean(axis=0), np.nan)

    def _warn_of_rows_off_the_map(self) -> None:
        n_rows = len(self.embedding_)
        real = n_rows - len(self._scored.Y)
        shuffled = self.n_permutations_ * n_rows - len(getattr(self, "null_scores_", []))
        if real or shuffled:
            warnings.warn(
                f"{real} rows of the map have no finite coordinates and count as dubious; "
                f"{shuffled} rows of the shuffled maps have none and are left out of the null.",
                EmbedTrustWarning,
                stacklevel=3,
            )

    def fit_transform(self, X: Any, y: Any = None, embedding: Any = None) -> np.ndarray:
        """Fit, and return the map."""
        return self.fit(X, embedding=embedding).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place rows on the fitted map, among their nearest fitted rows."""
        return self._locate(X)[1].points

    def score_samples(self, X: Any) -> np.ndarray:
        """The score of each row where `transform` places it, corrected for the placement."""
        return self.place(X)["score"].to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """The flag of each row where `transform` places it."""
        self._require_null("predict")
        return self.place(X)["flag"].to_numpy(dtype=object, copy=True)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean score of the rows passed."""
        features, placed = self._locate(X)
        # Among copies, each row would get the first one's score; the whole table keeps its own.
        if self._placement.is_whole_table(placed):
            return float(self.scores_.mean())
        return float(self._results(features, placed)["score"].mean())

    def place(self, X: Any) -> pd.DataFrame:
        """Everything about new rows at once: coordinates, score, local_score, flag and far.

        A row's result does not depend on the rest of its batch. A row within a thousandth of the
        usual nearest-neighbour distance of a fitted row gets that row's fitted values. A row is
        ``far``, and dubious, if its nearest fitted row is more than 1.5 times as distant as the
        tenth neighbour is for 99% of fitted rows.
        """
        results = self._results(*self._locate(X))
        return results.set_axis(X.index) if isinstance(X, pd.DataFrame) else results

    def kneighbors(self, X: Any) -> np.ndarray:
        """The fitted rows nearest to each row in the original space, as in ``neighbors_``."""
        features = self._features(X)
        found = self._scored.index.query(features, self.neighbors_.shape[1])[1]
        return self._placement.rows_on_map[found]

    def _features(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        if self.preprocessor_ is None:
            return X
        names = getattr(self, "feature_names_in_", None)
        return _fitting.preprocessed(self.preprocessor_, with_names(X, names))

    def _locate(self, X: Any) -> tuple[Matrix, Placed]:
        features = self._features(X)
        return features, self._placement.place(features)

    def _results(self, features: Matrix, placed: Placed) -> pd.DataFrame:
        points, twins, _, far = placed
        scores, local_scores = self.scores_[twins], self.local_scores_[twins]
        new = np.flatnonzero(twins < 0)
        if len(new):
            scores[new], local_scores[new] = self._placement.scores(features[new], points[new])
        axes = ["x", "y", "z", *(f"axis{i + 1}" for i in range(3, points.shape[1]))]
        columns = dict(zip(axes, points.T, strict=False), score=scores, local_score=local_scores)
        if self.n_permutations_:
            believable = np.isfinite(points).all(axis=1) & ~far
            columns["flag"] = null.flag(np.where(believable, scores, np.nan), self.thresholds_)
        return pd.DataFrame({**columns, "far": far})

    def summary(self, groups: Any = None) -> pd.DataFrame:
        """Flag counts and shares, for all rows or for each of ``groups``, worst first.

        ``trustworthy_broken`` counts the trustworthy rows whose local neighbourhood is broken.
        """
        self._require_null("summary")
        check_same_order(self.row_names_, groups, "groups")
        return flag_summary(self.flags_, self.broken_, self.scores_, self.local_scores_, groups)

    def _require_null(self, name: str) -> None:
        check_is_fitted(self)
        if not self.n_permutations_:
            raise NotFittedError(f"{name} {_NO_NULL}")

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``reducer__*`` works when the reducer is given by name, too."""
        reducer = params.get("reducer", self.reducer)
        named = reducer is None or isinstance(reducer, str)
        if named and any(name.startswith("reducer__") for name in params):
            params["reducer"] = _fitting.resolve(reducer)
        return super().set_params(**params)

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_A_NULL and vars(self).get("n_permutations_") == 0:
            raise NotFittedError(f"{name} {_NO_NULL}")  # an AttributeError too, so hasattr works
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        # A search sends unfitted estimators to its workers, which must know the same names.
        names = {} if self.__sklearn_is_fitted__() else _registry.export_registered()
        return {**super().__getstate__(), "_registered_reducers": names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _registry.inherit_registered(state.pop("_registered_reducers"))
        super().__setstate__(state)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_permutations_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
