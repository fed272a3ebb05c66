"""The outline of each island, which follows its bends as a convex hull would not."""

import numpy as np
from contourpy import contour_generator
from scipy import ndimage
from scipy.spatial import KDTree

_MARGIN = 0.011  # of the map's width, between the outermost rows and the outline
_MAX_CELLS = 300  # across an island's grid
_SPACING_ROWS = 5


def island_outlines(points: np.ndarray, islands: np.ndarray) -> list[list[np.ndarray]]:
    """Return each island's closed loops, for points in two dimensions; -1 is no island."""
    width = np.ptp(points[islands >= 0], axis=0).max() or 1.0
    return [
        [width * loop for loop in _outline(points[islands == island] / width)]
        for island in range(islands.max() + 1)
    ]


def island_middles(points: np.ndarray, islands: np.ndarray) -> list[int]:
    """Return the middle row of each island."""
    return [middle_row(points, np.flatnonzero(islands == k)) for k in range(islands.max() + 1)]


def middle_row(points: np.ndarray, rows: np.ndarray) -> int:
    """Return the one of ``rows`` nearest to their median, which may itself lie in a gap."""
    return int(rows[np.abs(points[rows] - np.median(points[rows], axis=0)).sum(axis=1).argmin()])


def _outline(points: np.ndarray) -> list[np.ndarray]:
    """Grow the rows until they merge, and shrink the result back to a margin around them."""
    spacing = KDTree(points).query(points, [min(_SPACING_ROWS, len(points))])[0]
    reach = 2 * _MARGIN + 1.5 * np.quantile(spacing, 0.9)
    cell = max(_MARGIN / 4, (np.ptp(points, axis=0).max() + 2 * reach) / _MAX_CELLS)
    corner = points.min(axis=0) - reach - 2 * cell
    cells = np.rint((points - corner) / cell).astype(int)
    empty = np.ones(cells.max(axis=0) + cells.min(axis=0) + 1, bool)
    empty[tuple(cells.T)] = False
    grown = ndimage.distance_transform_edt(empty) <= reach / cell
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(grown), 1)
    loops = contour_generator(z=depth.T).lines((reach - max(_MARGIN, 2 * cell)) / cell)
    return [corner + cell * np.asarray(loop) for loop in loops]
