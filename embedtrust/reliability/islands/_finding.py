"""Find the islands that the eye sees, from the map alone."""

import numba
import numpy as np

from embedtrust._neighbors import NeighborIndex, unit_of

PIXELS = 110  # across the map: finer detail is lost in a printed figure
MIN_ROWS = 8  # fewer rows are strays, and belong to the nearest island
SPACING_ROWS = 5  # a point's spacing is the radius that holds this many; the least island has them
VISIBLE_GAP = 2.2  # times the usual spacing on both sides; at 2.5 t-SNE's small islands are missed


def find_islands(Y: np.ndarray) -> np.ndarray:
    """Each row's island on a map of finite coordinates, numbered from the largest."""
    points = Y / unit_of(Y)
    points = (points - np.median(points, axis=0)) * (PIXELS / map_width(points))
    pixel = _codes(np.rint(points))
    counts = np.bincount(pixel)
    if len(counts) == 1:
        return pixel
    centres = np.column_stack([np.bincount(pixel, axis) / counts for axis in points.T])
    rows = counts / np.median(np.bincount(_codes(points)))  # a table given twice is no denser

    distances, near = NeighborIndex(centres, n_jobs=1).graph(2 * MIN_ROWS)
    nearer = rows[:, None] + np.cumsum(rows[near], axis=1) - rows[near]
    spacing = np.where(nearer < SPACING_ROWS, distances, 0).max(axis=1).clip(min=1)
    # No step is shorter than the spacing at its ends, so a trail of strays joins nothing.
    lengths = np.maximum(distances, np.maximum(spacing[:, None], spacing[near])).ravel()
    order = np.lexsort((distances.ravel(), lengths))
    steps = order // near.shape[1], near.ravel()[order], lengths[order]
    return numbered_by_size(_single_linkage(*steps, rows, spacing)[pixel])


@numba.njit(cache=True)
def _single_linkage(
    starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray, rows: np.ndarray, spacing: np.ndarray
) -> np.ndarray:
    """Take each step in turn, unless it crosses a visible gap between two islands."""
    parent, size, log_spacing = np.arange(len(rows)), rows.copy(), rows * np.log(spacing)

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    for step in range(len(starts)):
        a, b = root(starts[step]), root(ends[step])
        if size[a] < size[b]:
            a, b = b, a
        # A tight knot stands out from a sparse edge sooner than a sparse tail does from a core.
        large, small = log_spacing[a] / size[a], log_spacing[b] / size[b]
        usual = np.exp(max(small, (small + large) / 2))
        if a != b and (size[b] < MIN_ROWS or lengths[step] <= VISIBLE_GAP * usual):
            parent[b] = a
            size[a] += size[b]
            log_spacing[a] += log_spacing[b]
    return np.array([root(i) for i in range(len(parent))])


def map_width(Y: np.ndarray) -> float:
    """The map's size along its longest axis, whatever a few outliers do."""
    low, high = np.quantile(Y, [0.01, 0.99], axis=0)
    return float((high - low).max() or np.ptp(Y, axis=0).max() or 1.0)


def numbered_by_size(labels: np.ndarray) -> np.ndarray:
    """The labels renumbered from the commonest, and then in order of appearance."""
    _, first, codes, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[codes]


def _codes(points: np.ndarray) -> np.ndarray:
    """One number for each distinct row."""
    order = np.lexsort(points.T)
    codes = np.zeros(len(points), np.intp)
    codes[order[1:]] = np.cumsum(np.diff(points[order], axis=0).any(axis=1))
    return codes
