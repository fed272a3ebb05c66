"""Distances and nearest neighbours: all that the two methods share."""

from embedtrust._neighbors._distances import (
    METRICS,
    SHIFT_INVARIANT,
    Matrix,
    ReferenceRows,
    check_metric,
    dense,
    stays_sparse,
    unit_of,
    varying_columns,
    without_direction,
)
from embedtrust._neighbors._index import NeighborIndex
from embedtrust._neighbors._pairwise import holds_distances
