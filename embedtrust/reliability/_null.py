"""The null: the scores that the same procedure earns on shuffled copies of the data."""

from typing import Any, NamedTuple

import numpy as np

from embedtrust._neighbors import Matrix, dense, unit_of
from embedtrust.reliability import _flags
from embedtrust.reliability._fits import Fits
from embedtrust.reliability._procedure import RECHECK, MapScores, check_same_axes, sample_rows
from embedtrust.reliability._scored_map import ScoreSettings, score_map

# Columns are scDEED's shuffle, and give way only if that would raise this share of the flags.
# Where the features have equal spreads they leave no dominant direction, and need far more to lose:
# shuffling rows then only mixes the columns' distributions, which flatters independent noise.
_MATERIAL_SHARE = 0.02, 0.3
_EVENNESS = 0.85, 0.97  # of the spreads, between which it passes from one to the other
_SMALL_COPIES = 6


class Null(NamedTuple):
    permute: str
    scores: np.ndarray  # a row for each shuffled copy
    errors: tuple[float, float]  # of the thresholds


def draw_null(fits: Fits, Y: np.ndarray, scores: np.ndarray) -> Null:
    """Map shuffled copies: a fixed number, or until the flags settle."""
    design = fits.procedure.design
    permute = _choose_shuffle(fits, scores)
    _check_is_honest(fits, fits.shuffled(permute, 1)[0], Y)
    n_shuffles, quantiles, scatter = design.fewest, design.quantiles, _flags.LEAST_SCATTER
    while True:
        null_scores = np.array([found.scores for found in fits.shuffled(permute, n_shuffles)])
        if design.n_permutations != "auto":
            return Null(permute, null_scores, _flags.threshold_errors(null_scores, *quantiles))
        needed = _flags.shuffles_needed(scores, null_scores, *quantiles, scatter)
        if needed <= n_shuffles < _flags.MIN_SHUFFLES:
            scatter = max(scatter, _scatter_of_small_copies(fits, permute))
            needed = _flags.shuffles_needed(scores, null_scores, *quantiles, scatter)
        if (needed := min(needed, _flags.MAX_SHUFFLES)) <= n_shuffles:
            errors = _flags.cautious_errors(null_scores, *quantiles, scatter)
            return Null(permute, null_scores, errors)
        fits.expect_more(needed - n_shuffles)
        n_shuffles += 1


def _scatter_of_small_copies(fits: Fits, permute: str) -> float:
    """Samples of the rows give other thresholds, but show cheaply whether shuffles map alike."""
    maps = fits.small_copies(permute, _SMALL_COPIES)
    if any(isinstance(found, ValueError) for found in maps):
        return np.inf
    return _flags.scatter_of(np.array([found.scores for found in maps]))


def _choose_shuffle(fits: Fits, scores: np.ndarray) -> str:
    """Map one copy shuffled each way, and go on with the way that leaves less structure.

    Structure that outlives a shuffle raises the null's scores, and so lowers the flags. Where the
    choice is close the two give the same flags, so a small change in the data cannot cause a jump.
    """
    shuffles, _, quantiles, *_ = fits.procedure.design
    if len(shuffles) == 1 or not fits.accepts(shuffles[1]):
        return shuffles[0]
    usual, other = (
        _flags.flag_levels(
            scores, _flags.thresholds(fits.shuffled(permute, 1)[0].scores, *quantiles)
        )
        for permute in shuffles
    )
    needed = np.interp(_evenness(fits.tables.features), _EVENNESS, _MATERIAL_SHARE)
    return shuffles[1] if np.mean(usual - other) > needed else shuffles[0]


def _evenness(X: Matrix) -> float:
    """The participation ratio of the columns' variances over their number: 1 if all are equal."""
    variances = (dense(X) / unit_of(X)).var(axis=0)
    variances = variances[variances > 1e-12 * variances.max()] / variances.max()
    return float(variances.mean() ** 2 / np.mean(variances**2))


def _check_is_honest(fits: Fits, first: MapScores, Y: np.ndarray) -> None:
    """Raise if the first shuffled map has other axes than ``Y``, or shows the real rows."""
    check_same_axes(Y.shape[1], first.sample.shape[1])
    # A row keeps its own values under the row shuffle, so only columns can settle a suspicion.
    if _shows_real_rows(fits, first) and _shows_real_rows(
        fits, fits.procedure.null_map(fits.tables, "columns", 0, RECHECK)
    ):
        raise ValueError(
            "The map of shuffled data still shows the real rows' neighbours, so the null would "
            "be false. The reducer or the preprocessor remembers its data."
        )


def _shows_real_rows(fits: Fits, found: Any) -> bool:
    on_map = np.flatnonzero(np.isfinite(found.sample).all(axis=1))
    settings = ScoreSettings(0.5, None, fits.procedure.settings.metric, None, 0)
    if len(on_map) < 8:
        return False
    real_rows = sample_rows(fits.tables.features)[on_map]
    fit_to_real = score_map(real_rows, found.sample[on_map], settings, 1)[1].main.mean()
    by_chance = min(0.9, 2.5 / np.sqrt(len(on_map)))
    return bool(fit_to_real > max(by_chance, np.nanmean(found.scores)))
