"""Offsets to the classes' log odds that bring in the priors. Log odds are rows x classes."""

import numpy as np
from numpy.typing import NDArray

_MAX_SWEEPS = 100
# Log odds closer than this differ by rounding alone, so no class boundary goes between them.
_TIE = 1e-7


def handicaps(
    log_odds: NDArray, known: NDArray, wanted: NDArray, pull: float, limit: float, start: NDArray
) -> NDArray[np.float64]:
    """Solve ``offset = pull * log(wanted / expected rows)`` for offsets from ``-limit`` to 0.

    `known` rows of each class come on top of those in `log_odds`. No class gets a bonus, so one
    that falls short of its prior gains only what the others give up.
    """
    odds = np.exp(log_odds - np.take_along_axis(log_odds, log_odds.argmax(axis=1)[:, None], axis=1))
    offsets, damping = start, 1 / (1 + 1 / pull)
    for _ in range(12):  # a contraction, which each round of the borders takes up again
        weights = np.exp(offsets)
        expected = weights * (1 / (odds @ weights) @ odds) + np.maximum(known, 0.5)
        offsets = np.clip(damping * (offsets + np.log(wanted / expected)), -limit, 0)
    return offsets


def matching_offsets(log_odds: NDArray, shares: NDArray, start: NDArray) -> NDArray[np.float64]:
    """Return offsets under which the classes win the rows in proportion to `shares`.

    Each class's offset in turn moves to where it wins its count, or the nearest count that tied
    and barred rows allow. It moves no further than it must, so a gap between clusters keeps its
    boundary.
    """
    n_rows, offsets, odds = len(log_odds), start.copy(), (log_odds + start).T.copy()
    # Rounding must not decide between two counts that are equally near.
    counts = shares * n_rows / (shares.sum() or 1) + 1e-6
    for _ in range(_MAX_SWEEPS):
        before = offsets.copy()
        for code, count in enumerate(counts):
            deficits = np.delete(odds, code, axis=0).max(axis=0) - odds[code]
            count -= np.isneginf(deficits).sum()
            deficits = np.sort(deficits[np.isfinite(deficits)])
            if (
                not len(deficits)
                or abs(np.searchsorted(deficits, 0) - count) <= 0.5 + 1e-4 * n_rows
            ):
                continue
            edges = np.concatenate([[-np.inf], deficits, [np.inf]])
            cuts = np.flatnonzero(np.diff(edges) > _TIE)
            cut = cuts[np.abs(cuts - count).argmin()]
            low, high = edges[cut], edges[cut + 1]
            if not low < 0 < high:
                margin = min((high - low) / 2, 1.0 if np.isfinite(high - low) else 0.5)
                move = np.clip(0, low + margin, high - margin)
                odds[code] += move
                offsets[code] += move
        if np.array_equal(offsets, before):
            break
    return offsets - offsets.max()
