"""From the scores of shuffled copies to thresholds and flags.

``null_scores`` has one row for each shuffle, and one column for each row that was scored.
NaN stands for a row that the reducer left off the map.
"""

import numpy as np

from embedtrust.reliability._scores import UNDEFINED_SCORE

FLAGS = ("trustworthy", "intermediate", "dubious")
MIN_SHUFFLES = 5  # with fewer, their scatter says too little about the thresholds' error
LEAST_SCATTER = 0.075  # allowed for until then, as a share of the null's span
# Shuffles that scatter more than this give maps of several kinds, and a rare one may be unseen.
_UNLIKE_SCATTER, _UNLIKE_SHUFFLES = 0.2, 40
MAX_SHUFFLES = 100
SETTLED_SHARE = 0.01
_SCORED_SHARE = 0.1  # of the rows of a large table's shuffle
_TAILS = 0.05, 0.95  # the ends of the null's span
_TAIL_ROWS = 250  # or enough for this many to lie beyond either threshold
_CAUTION = 2.0  # thresholds are allowed for as being off by this many standard errors
_ROUNDING = 1e-9  # scores closer than this are equal


def thresholds(null_scores: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The two quantiles of the pooled null scores."""
    lower, upper = np.nanquantile(null_scores, [low, high])
    return float(lower), float(upper)


def flag_levels(scores: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Each score's place in ``FLAGS``. An undefined one is never trustworthy; NaN is dubious."""
    trustworthy = (scores > limits[1] + _ROUNDING) & (scores != UNDEFINED_SCORE)
    return np.select([trustworthy, ~(scores >= limits[0] - _ROUNDING)], [0, 2], 1)


def flag(scores: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Each score's flag."""
    return np.array(FLAGS, dtype=object)[flag_levels(scores, limits)]


def threshold_errors(null_scores: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """Standard errors of the thresholds; NaN for a single shuffle.

    The scores of one shuffle share a map, so the shuffle is the independent unit. The error is
    that of the share of each shuffle's scores below a threshold, read back as a score.
    """
    n_shuffles = len(null_scores)
    if n_shuffles < 2:
        return np.nan, np.nan
    errors = []
    for level, limit in zip((low, high), thresholds(null_scores, low, high), strict=True):
        below = (null_scores <= limit).sum(axis=1) / np.isfinite(null_scores).sum(axis=1)
        # A few shuffles can agree by chance, but never better than independent rows would.
        scatter = max(below.std(ddof=1), np.sqrt(level * (1 - level) / null_scores.shape[1]))
        error = scatter / np.sqrt(n_shuffles)
        lower, upper = thresholds(null_scores, max(level - error, 0), min(level + error, 1))
        errors.append((upper - lower) / 2)
    return errors[0], errors[1]


def scatter_of(null_scores: np.ndarray) -> float:
    """How far either tail of the null moves between shuffles, as a share of its span."""
    tails, (bottom, top) = (
        np.nanquantile(null_scores, _TAILS, axis=1),
        thresholds(null_scores, *_TAILS),
    )
    return float(tails.std(axis=1, ddof=1).max() / max(top - bottom, _ROUNDING))


def cautious_errors(
    null_scores: np.ndarray, low: float, high: float, scatter: float = LEAST_SCATTER
) -> tuple[float, float]:
    """`threshold_errors`, with a floor while the shuffles are too few to measure them well.

    The expected ``scatter`` counts as one of as many observations as there are shuffles.
    """
    errors, n_shuffles = threshold_errors(null_scores, low, high), len(null_scores)
    if n_shuffles >= MIN_SHUFFLES:
        return errors
    bottom, top = thresholds(null_scores, min(low, _TAILS[0]), max(high, _TAILS[1]))
    lower, upper = np.fmax(errors, scatter * (top - bottom) / n_shuffles)
    return float(lower), float(upper)


def fewest_shuffles(n_permutations: int | str, one_may_do: bool) -> int:
    """How many shuffles are sure to be needed."""
    if n_permutations != "auto":
        return int(n_permutations)
    return 1 if one_may_do else MIN_SHUFFLES


def rows_to_score(n_rows: int, low: float, high: float) -> int:
    """How many of a large table's shuffled rows it takes to place the two quantiles."""
    tail = max(min(low, 1 - high), 1 / n_rows)
    return min(n_rows, round(max(_SCORED_SHARE * n_rows, _TAIL_ROWS / tail)))


def shuffles_needed(
    scores: np.ndarray,
    null_scores: np.ndarray,
    low: float,
    high: float,
    scatter: float = LEAST_SCATTER,
) -> int:
    """A cautious estimate of how many shuffles leave under 1% of the flags open to change.

    ``scatter`` is that expected of the shuffles, while they are too few to show their own.
    """
    if len(null_scores) >= MIN_SHUFFLES:
        scatter = scatter_of(null_scores)
    if scatter > _UNLIKE_SCATTER and len(null_scores) < _UNLIKE_SHUFFLES:
        return _UNLIKE_SHUFFLES
    limits = thresholds(null_scores, low, high)
    errors = cautious_errors(null_scores, low, high, scatter)
    # A threshold errs one way only, so half of the rows within reach of it can change.
    within_reach = [
        np.abs(scores - limit) < _CAUTION * error - _ROUNDING
        for limit, error in zip(limits, errors, strict=True)
    ]
    unsettled = np.sum(within_reach) / 2 / len(scores)
    return int(len(null_scores) * (unsettled / SETTLED_SHARE) ** 2) + 1


def percentiles(scores: np.ndarray, null_scores: np.ndarray) -> np.ndarray:
    """The percentage of null scores below each score, with equal ones counting half."""
    pooled = np.sort(null_scores, axis=None)
    ranks = pooled.searchsorted(scores - _ROUNDING) + pooled.searchsorted(scores + _ROUNDING)
    return 50 * ranks / len(pooled)
