"""Find rows whose true neighbours the map has carried off."""

import numpy as np

from embedtrust._neighbors import NeighborIndex

LOST_SHARE = 0.25  # of a row's true neighbours
SURROUNDINGS = 0.2  # the share of all rows that counts as a row's part of the map
_SAMPLE_ROWS = 250


def broken_neighborhoods(Y: np.ndarray, neighbors: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Whether a quarter or more of each row's true neighbours lie outside its part of the map."""
    on_map = np.isfinite(Y).all(axis=1)
    points, neighbors = Y[on_map], neighbors[on_map]
    n_rows, k = neighbors.shape
    # Evenly spaced ranks along one axis cover the map better than a random sample would.
    ranks = np.linspace(0, n_rows - 1, min(n_rows, _SAMPLE_ROWS)).astype(int)
    sample = points[np.lexsort(points.T)[ranks]]
    share = max(SURROUNDINGS, 2 * k / n_rows)
    index = NeighborIndex(sample, n_jobs=n_jobs)
    radii = index.query(points, int(np.ceil(share * len(sample))))[0][:, -1]
    lost = sum(
        np.linalg.norm(Y[column] - points, axis=1) > radii * (1 + 1e-9) for column in neighbors.T
    )
    broken = ~on_map
    broken[on_map] = lost >= LOST_SHARE * k
    return broken
