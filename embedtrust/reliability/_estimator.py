"""The estimator that says which points on a map can be believed."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from embedtrust._neighbors import Matrix
from embedtrust._progress import shown, stage
from embedtrust._validation import check_features, row_names, whole_or_nothing
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.reducers import fitting, registered_reducers
from embedtrust.reliability._fits import Fits
from embedtrust.reliability._fitted_map import FittedMap
from embedtrust.reliability._flags import flag, percentiles, thresholds
from embedtrust.reliability._null import draw_null
from embedtrust.reliability._placement import Placed, Placement
from embedtrust.reliability._procedure import Tables, check_audit
from embedtrust.reliability._scored_map import ScoreSettings, score_map
from embedtrust.reliability._summary import check_groups, group_summary
from embedtrust.reliability.islands import IslandAudit

_NEED_A_NULL = ("flag", "threshold", "null_")  # how the names of such attributes start
_NO_NULL = "needs a null, but the fit had n_permutations=0. Set n_permutations and fit again."
_NEED_ISLANDS = ("islands_", "clusters_", "gaps_")
_NO_ISLANDS = "needs the islands, but the fit had check_islands=False. Set it and fit again."


class EmbeddingReliability(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Make a map, or take one, and flag each row as trustworthy, intermediate or dubious.

    Each row's `~embedtrust.reliability_scores` is compared with the scores that the same reducer
    earns on shuffled copies of the data. This is scDEED (Xia, Lee & Li 2024), as applied to
    gamma-ray bursts by Cibrario & Negro (2025). Trustworthy means placed better than shuffled data
    is, at this neighbourhood, and no more. So the audit also asks the data which of the map's
    islands are real, and makes a row dubious if the map has parted it from its true neighbours.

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
    check_islands : bool, default=True
        Test the gaps between the map's islands, and flag broken rows as dubious. False skips
        both, and gives the flags exactly as published. The scores are the same either way.
    max_reference : "auto", int or None, default="auto"
        As in `~embedtrust.reliability_scores`. None also scores every row of each shuffle.
    n_jobs : int, optional
        Worker processes; -1 is one for each core. It never changes the result.
    random_state : int, RandomState or Generator, optional
        Fixes every shuffle and every fit.
    verbose : int, default=0
        1 shows progress on standard error.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The map. A row to which the reducer gave no finite coordinates scores -1 and is dubious.
    scores_, local_scores_ : ndarray of shape (n_samples,)
    flags_ : ndarray of str of shape (n_samples,)
    thresholds_, threshold_errors_ : tuple of float
        The low and the high threshold, and their standard errors. Where "auto" stops before five
        shuffles, the errors are a cautious estimate, from shuffles of samples of the rows.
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
        Whether the map has parted the row from its nearest neighbours, or put it on a piece torn
        from a larger island. With ``check_islands=False`` only the first is tested.
    islands_, clusters_ : ndarray of int of shape (n_samples,)
        Each row's piece of the map, and the same with pieces merged wherever the data has no gap
        between them. 0 is the largest, and -1 stands for a row off the map.
    gaps_ : DataFrame
        One line for each gap that was judged: the islands ``first`` and ``second``, the
        ``verdict``, and the positions ``first_row`` and ``second_row`` of two rows where they
        meet in the data. A verdict covers all that had been merged with either island.
    permute_ : str or None
        The shuffle used. As ``permute``, it gives the same null again.
    n_permutations_, n_null_rows_ : int
        How many shuffles make up the null, and how many rows of each were scored.
    sampled_, n_reference_ : bool, int
        Whether rows were scored against a sample, and against how many rows.
    neighbor_recall_ : float
        The share of rows' ten nearest neighbours that the search finds: 1.0 if it is exact, and
        otherwise measured on 1,000 rows.
    row_names_ : Index or None
        The index of ``X``, if it was a DataFrame.
    embedding_given_, exact_neighbors_ : bool
        Whether the map was passed to `fit`, and whether the search for neighbours was exact.
    origin_ : dict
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
        check_islands: bool = True,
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
        self.check_islands = check_islands
        self.max_reference = max_reference
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, embedding: Any = None, origin: dict[str, str] | None = None
    ) -> Self:
        """Map ``X``, score every row, check the islands, and flag rows against shuffled copies.

        ``y`` is ignored. ``embedding`` audits coordinates that you already have; flags for them
        need ``reducer`` to be the one, with the settings, that made them. ``origin`` says in words
        where they came from, for ``origin_`` and the report.
        """
        with whole_or_nothing(self), shown(bool(self.verbose)):
            self.row_names_, self.origin_ = row_names(X), dict(origin or {})
            X, Y, procedure = check_audit(self, X, y, embedding)
            self.embedding_given_ = Y is not None
            self.preprocessor_, features = procedure.preprocess(X)
            with Fits(procedure, Tables(X, features), self.n_jobs) as fits:
                self.reducer_, self.embedding_ = fits.embed(Y)
                self._score(features, procedure.settings)
                self._set_islands(features)
                self.permute_: str | None = None
                self.n_permutations_, self.n_null_rows_ = 0, 0
                if self.n_permutations:
                    self._set_null(*draw_null(fits, self.embedding_, self.scores_))
                    self._flag(features, fits.repeats())
        self._warn_of_rows_off_the_map()
        return self

    @stage("scoring the map")
    def _score(self, features: Matrix, settings: ScoreSettings) -> None:
        Y = self.embedding_
        scored, found = score_map(features, Y, settings, self.n_jobs)
        self.scores_, self.local_scores_, self.neighbors_ = found
        self.n_reference_, self.sampled_ = scored.n_reference, scored.n_reference < len(scored.Y)
        self._scored, self._placement = scored, Placement.fit(scored, features, Y, found)
        self._n_features_out = Y.shape[1]
        self.exact_neighbors_ = scored.index.exact
        self.neighbor_recall_ = scored.index.recall(self.neighbors_.shape[1])

    def _set_null(self, permute: str, null_scores: np.ndarray, errors: tuple[float, float]) -> None:
        quantiles = self.dubious_quantile, self.trustworthy_quantile
        self.permute_, self.threshold_errors_ = permute, errors
        self.n_permutations_, self.n_null_rows_ = null_scores.shape
        self.null_scores_ = null_scores[~np.isnan(null_scores)]
        self.thresholds_ = thresholds(null_scores, *quantiles)

    @stage("checking the islands")
    def _audit_islands(self, features: Matrix, Y: np.ndarray) -> IslandAudit:
        return IslandAudit(
            features, Y, self.neighbors_, self.metric, self.n_jobs, search=self.check_islands
        )

    def _set_islands(self, features: Matrix) -> None:
        self._islands = found = self._audit_islands(features, self.embedding_)
        self.broken_ = found.broken
        if self.check_islands:
            self.islands_, self.clusters_ = found.islands, found.clusters_of(found.islands)
            self.gaps_ = found.gaps

    def _flag(self, features: Matrix, repeats: list[tuple[np.ndarray, np.ndarray]]) -> None:
        self.null_percentiles_ = percentiles(self.scores_, self.null_scores_)
        on_map = np.isfinite(self.embedding_).all(axis=1)
        scores = np.array([np.where(on_map, self.scores_, np.nan), *(s for _, s in repeats)])
        if self.check_islands:
            broken = [self.broken_, *(self._audit_islands(features, Y).broken for Y, _ in repeats)]
            scores[np.array(broken)] = np.nan  # which is dubious
        flags = flag(scores, self.thresholds_)
        self.flags_ = flags[0]
        self.flag_stability_ = np.where(len(flags) > 1, (flags == flags[0]).mean(axis=0), np.nan)

    def _warn_of_rows_off_the_map(self) -> None:
        real = len(self.embedding_) - len(self._scored.Y)
        shuffled = self.n_permutations_ * self.n_null_rows_ - len(getattr(self, "null_scores_", []))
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
        # Duplicates would each get the first one's score; the whole table keeps its own.
        if self._placement.is_whole_table(placed):
            return float(self.scores_.mean())
        return float(self._results(features, placed)["score"].mean())

    def place(self, X: Any) -> pd.DataFrame:
        """Everything about new rows at once.

        The columns are the coordinates, ``score``, ``local_score``, ``flag``, ``far``, ``island``,
        ``cluster`` and ``broken``, as far as the fit has them.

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
        return fitting.preprocessed(self.preprocessor_, X, getattr(self, "feature_names_in_", None))

    def _locate(self, X: Any) -> tuple[Matrix, Placed]:
        features = self._features(X)
        return features, self._placement.place(features)

    def _results(self, features: Matrix, placed: Placed) -> pd.DataFrame:
        return pd.DataFrame(self.fitted_map().columns(features, placed))

    def fitted_map(self) -> FittedMap:
        """The arrays and rules behind `place`, which are what a saved model keeps.

        :meta private:
        """
        check_is_fitted(self)
        rows = self.scores_, self.local_scores_, self.broken_
        islands = self._islands.rule, self._islands.width, "islands_" in vars(self)
        return FittedMap(self._placement, *rows, vars(self).get("thresholds_"), *islands)

    def summary(self, groups: Any = None) -> pd.DataFrame:
        """Flag counts and shares, for all rows or for each of ``groups``, worst first.

        ``broken`` counts the broken rows, and ``trustworthy_broken`` those of them that are
        trustworthy, which they can be only with ``check_islands=False``.
        """
        self._require_null("summary")
        return group_summary(self, groups)

    def island_summary(self) -> pd.DataFrame:
        """One line an island, indexed as ``islands_``.

        ``verdict`` is "separate" if the data has a gap all round the island, "joined" if it runs
        on into the island ``joined_to``, and otherwise "undecided". ``rows`` counts its rows, and
        ``cluster`` is as in ``clusters_``. ``density`` is that in the gap over that of its thinner
        side, and ``evidence`` gives the counts in words.
        """
        return self._checked_islands("island_summary").summary()

    def describe_islands(self) -> str:
        """How many islands the map shows and how many groups the data has, in one sentence."""
        return self._checked_islands("describe_islands").sentence()

    def compare_groups(self, groups: Any) -> pd.DataFrame:
        """One line for each pair of your own groups, ``first`` and ``second``.

        ``in_data`` is "separate", "joined" or "undecided", and ``on_map`` is "touching" or
        "apart". Joined but apart is a false gap; separate but touching, a pair of false
        neighbours. A pair is judged on its own rows, so the two ends of a continuum are separate:
        ``via`` then names the groups that join them. ``density`` and ``evidence`` are as in
        `island_summary`. Rows whose group is missing are left out.
        """
        return self._checked_islands("compare_groups").compare_groups(check_groups(self, groups))

    def _checked_islands(self, name: str) -> IslandAudit:
        check_is_fitted(self)
        if "islands_" not in vars(self):
            raise NotFittedError(f"{name} {_NO_ISLANDS}")
        return self._islands

    def _require_null(self, name: str) -> None:
        check_is_fitted(self)
        if not self.n_permutations_:
            raise NotFittedError(f"{name} {_NO_NULL}")

    def resolve_reducer(self) -> Any:
        """The estimator that ``reducer`` stands for, unfitted unless it was given fitted."""
        return fitting.resolve(self.reducer, vars(self).get("_sent_reducers"))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``reducer__*`` works when the reducer is given by name, too."""
        self.reducer = params.pop("reducer", self.reducer)
        named = self.reducer is None or isinstance(self.reducer, str)
        if named and any(name.startswith("reducer__") for name in params):
            self.reducer = self.resolve_reducer()
        return super().set_params(**params)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_NEED_A_NULL) and vars(self).get("n_permutations_") == 0:
            raise NotFittedError(f"{name} {_NO_NULL}")  # an AttributeError too, so hasattr works
        if name in _NEED_ISLANDS and self.__sklearn_is_fitted__():
            raise NotFittedError(f"{name} {_NO_ISLANDS}")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        # A search sends an unfitted estimator to its workers, and only there names the reducer.
        state = super().__getstate__()
        if not self.__sklearn_is_fitted__() and (registered := registered_reducers()):
            return {**state, "_sent_reducers": state.get("_sent_reducers", {}) | registered}
        return state

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        vars(copy).update({k: v for k, v in vars(self).items() if k == "_sent_reducers"})
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return "n_permutations_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
