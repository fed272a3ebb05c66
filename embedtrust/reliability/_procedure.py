"""How a table becomes a scored map, and the checks that come before the first one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from embedtrust._neighbors import Matrix
from embedtrust._settings import check_settings, is_count
from embedtrust._validation import (
    check_embedding,
    check_features,
    check_not_coordinates,
    check_not_distances,
    check_same_order,
    check_varied,
    draw_seed,
    row_names,
)
from embedtrust.reducers import Reducer, fitting
from embedtrust.reliability._flags import fewest_shuffles, rows_to_score
from embedtrust.reliability._scored_map import ScoreSettings, wide_scores
from embedtrust.reliability._shuffles import shuffle, shuffles_to_try

_SAMPLE_ROWS = 400
_SMALL_ROWS = 2000
REAL, NULL, RECHECK, SMALL = range(4)  # the kinds of fit, which get different seeds


class Tables(NamedTuple):
    """The input as given, which is shuffled, and as preprocessed, which is mapped."""

    raw: Matrix
    features: Matrix


class MapScores(NamedTuple):
    scores: np.ndarray  # NaN for a row that is off the map
    sample: np.ndarray  # the coordinates of a few rows


class NullDesign(NamedTuple):
    shuffles: tuple[str, ...]  # those to choose from; none if there is to be no null
    n_permutations: int | str
    quantiles: tuple[float, float]
    n_repeats: int
    fewest: int  # shuffles
    n_scored: int  # rows of each shuffle


@dataclass(frozen=True)
class Procedure:
    """How a table becomes a scored map. The real and the shuffled data go through the same one."""

    reducer: Any
    preprocessor: Any
    column_names: np.ndarray | None
    settings: ScoreSettings
    design: NullDesign
    n_threads: int | None

    def _seeds(self, kind: int, number: int) -> list[int]:
        """Seeds for shuffling, preprocessing and mapping, the same wherever the task runs."""
        entropy = [self.settings.seed, kind, number]
        return (np.random.SeedSequence(entropy).generate_state(3) >> 1).tolist()

    def preprocess(self, X: Matrix, kind: int = REAL, number: int = 0) -> tuple[Any, Matrix]:
        seed = self._seeds(kind, number)[1]
        fitted, features = fitting.fit_preprocessor(self.preprocessor, X, self.column_names, seed)
        check_varied(features)
        return fitted, features

    def real_map(self, tables: Tables, repeat: int = 0) -> tuple[Any, np.ndarray]:
        return fitting.fit_map(self.reducer, tables.features, self._seeds(REAL, repeat)[2])

    def repeated_map(self, tables: Tables, repeat: int) -> tuple[np.ndarray, np.ndarray]:
        Y = self.real_map(tables, repeat)[1]
        return Y, wide_scores(tables.features, Y, np.arange(len(Y)), self.settings, self.n_threads)

    def null_map(
        self, tables: Tables, permute: str, number: int, kind: int = NULL
    ) -> MapScores | ValueError:
        """The scores of a shuffled copy, or the error with which a step refused its values."""
        shuffling, _, mapping = self._seeds(kind, number)
        try:
            with np.errstate(invalid="ignore"):
                _, features = self.preprocess(shuffle(tables.raw, permute, shuffling), kind, number)
            return self._scored(
                features, fitting.fit_map(self.reducer, features, mapping)[1], mapping
            )
        except ValueError as error:
            if permute != "centred-rows":
                raise
            return error  # centred values can be negative, which a log or NMF cannot take

    def small_null_map(self, tables: Tables, permute: str, number: int) -> MapScores | ValueError:
        """`null_map` of a sample of the rows, or the error if the settings need more of them."""
        order = np.random.default_rng(self._seeds(SMALL, number)).permutation(tables.raw.shape[0])
        rows = order[:_SMALL_ROWS]
        small = replace(self, design=self.design._replace(n_scored=len(rows)))
        try:
            self.settings.check(len(rows))
            return small.null_map(Tables(*(X[rows] for X in tables)), permute, number, SMALL)
        except ValueError as error:
            return error

    def _scored(self, X: Matrix, Y: np.ndarray, seed: int) -> MapScores:
        rows = np.random.default_rng(seed).choice(len(Y), self.design.n_scored, replace=False)
        scores = wide_scores(X, Y, np.sort(rows), self.settings, self.n_threads)
        return MapScores(scores, sample_rows(Y).copy())


def sample_rows(rows: Matrix) -> Matrix:
    return rows[:: 1 + rows.shape[0] // _SAMPLE_ROWS]


def check_audit(
    audit: Any, X: Any, y: Any = None, embedding: Any = None
) -> tuple[Matrix, np.ndarray | None, Procedure]:
    """Make every check that needs no fit, and return the table, any map, and the procedure."""
    check_settings(**audit.get_params(deep=False))
    quantiles = audit.dubious_quantile, audit.trustworthy_quantile
    if quantiles[0] > quantiles[1]:
        raise ValueError(f"dubious_quantile must not exceed trustworthy_quantile; got {quantiles}.")
    if audit.preprocessor is not None and not hasattr(audit.preprocessor, "transform"):
        raise TypeError(f"preprocessor must be a transformer; got {audit.preprocessor!r}.")
    if embedding is not None and audit.reducer is None and audit.n_permutations:
        raise ValueError(
            "Flags for an existing embedding need reducer= to name the method that made it: "
            "a UMAP null says nothing about a t-SNE map. For scores alone: n_permutations=0."
        )

    check_not_coordinates(y if embedding is None else None)
    check_same_order(row_names(X), embedding, "embedding")
    X = check_features(audit, X, reset=True, copy=True)
    neighborhoods, seed = (
        (audit.neighborhood, audit.local_neighborhood),
        draw_seed(audit.random_state),
    )
    settings = ScoreSettings(*neighborhoods, audit.metric, audit.max_reference, seed)
    settings.check(X.shape[0])
    check_varied(X)
    reducer = fitting.configured(audit.resolve_reducer(), audit.metric)
    fitting.check_takes_features(reducer if audit.preprocessor is None else audit.preprocessor, X)
    check_not_distances(X)
    Y = None if embedding is None else check_embedding(embedding, X.shape[0])
    shuffles: tuple[str, ...] = ()
    if audit.n_permutations:
        shuffles = shuffles_to_try(X, audit.permute, audit.metric)
        fitting.check_carries_no_data(reducer, X.shape[0])
        if Y is not None and is_count(getattr(reducer, "n_components", None)):
            check_same_axes(Y.shape[1], reducer.n_components)
    large = settings.is_large(X.shape[0])
    # A projection of shuffled data may take other axes each time, so no one shuffle stands for all.
    follows_neighbors = isinstance(reducer, Reducer) and not reducer.linear
    fewest = fewest_shuffles(audit.n_permutations, large and follows_neighbors)
    n_scored = rows_to_score(X.shape[0], *quantiles) if large else X.shape[0]
    design = NullDesign(
        shuffles, audit.n_permutations, quantiles, audit.n_repeats, fewest, n_scored
    )
    names = getattr(audit, "feature_names_in_", None)
    threads = 1 if audit.n_jobs == 1 else None  # a worker gets its share of the cores
    return X, Y, Procedure(reducer, audit.preprocessor, names, settings, design, threads)


def check_same_axes(n_axes: int, n_reducer_axes: int) -> None:
    if n_axes != n_reducer_axes:
        raise ValueError(
            f"The embedding has {n_axes} columns but the reducer gives {n_reducer_axes}, and "
            f"scores of the two do not compare. Give the reducer n_components={n_axes}."
        )
