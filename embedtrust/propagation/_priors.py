"""Class weights that bring in the priors. Evidence is classes x rows."""

import numpy as np
from numpy.typing import NDArray

_MAX_SWEEPS = 100
# Log odds closer than this differ by rounding alone, so no class boundary goes between them.
_TIE = 1e-7


def reweight(evidence: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Multiply each class by its weight, and scale each row's probabilities to sum to 1."""
    weighted = evidence * weights[:, None]
    weighted /= weighted.sum(axis=0)
    return weighted


def fade_to_priors(probabilities: NDArray, priors: NDArray, typicality: NDArray) -> NDArray:
    """Move rows x classes `probabilities` to the priors as the rows' typicality falls to 0."""
    return typicality[:, None] * probabilities + (1 - typicality[:, None]) * priors


def matching_weights(
    evidence: NDArray[np.float64], counts: NDArray[np.float64], start: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return class weights under which each class is the most probable one in `counts` rows.

    Each class's weight in turn moves to where it wins its count, or the nearest count that tied
    rows allow. It moves no further than it must, so a gap between clusters keeps its boundary.
    """
    # Rounding must not decide between two counts that are equally near.
    counts = counts + 1e-6
    offsets = np.log(start)
    odds = np.log(np.maximum(evidence, 1e-100)) + offsets[:, None]
    n_rows = odds.shape[1]
    for _ in range(_MAX_SWEEPS):
        before = offsets.copy()
        for code, count in enumerate(counts):
            rivals = np.delete(odds, code, axis=0).max(axis=0)
            deficits = np.sort(rivals - odds[code])
            if abs(np.searchsorted(deficits, 0) - count) <= 0.5 + 1e-4 * n_rows:
                continue
            edges = np.concatenate([deficits[:1] - 1, deficits, deficits[-1:] + 1])
            cuts = np.flatnonzero(np.diff(edges) > _TIE)
            cut = cuts[np.abs(cuts - count).argmin()]
            low, high = edges[cut], edges[cut + 1]
            if not low < 0 < high:
                margin = min((high - low) / 2, 1.0)
                move = np.clip(0, low + margin, high - margin)
                odds[code] += move
                offsets[code] += move
        if np.array_equal(offsets, before):
            break
    return np.exp(offsets - offsets.max())
