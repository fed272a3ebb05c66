"""The reliability score: how well the map keeps the order of a row's neighbours.

For a row, ``a`` holds the map distances to its k nearest rows in the original space, nearest
first, and ``b`` its k smallest map distances, ascending. The score is Pearson's r of the two.

Sorting is most of the work. NumPy sorts plain integers with vector instructions, many times
faster than ``argsort``, so each distance is cut short and packed with its row number into one
key. Keys that come out equal are then put right from the full distances.
"""

from collections.abc import Sequence

import numba
import numpy as np

from embedtrust._neighbors import Matrix, ReferenceRows, unit_of
from embedtrust._threads import for_each_block

UNDEFINED_SCORE = 0.0  # of a row whose distances are all equal, so that r is 0/0
_BLOCK_CELLS = 2**17
_NARROW_KEY_ROWS = 2**14  # 32-bit keys leave too few bits for the distance beyond this


@numba.njit(nogil=True, cache=True)
def _pack(distances: np.ndarray, own: np.ndarray, index_bits: int, keys: np.ndarray) -> None:
    """Keys that never fall as the distance rises, with the column in their low bits."""
    levels = (1 << min(8 * keys.itemsize - index_bits, 62 - index_bits)) - 2
    for i in range(len(distances)):
        bits, row = distances[i].view(np.int64), keys[i]  # positive floats order like integers
        low, high = np.iinfo(np.int64).max, 0
        for j in range(len(bits)):
            low = min(low, bits[j] if bits[j] > 0 else np.iinfo(np.int64).max)
            high = max(high, bits[j])
        shift = 0
        while (high - min(low, high)) >> shift > levels:
            shift += 1
        for j in range(len(bits)):
            row[j] = ((max(bits[j] - low, 0) >> shift) << index_bits) | j
        if own[i] >= 0:
            row[own[i]] = ((levels + 1) << index_bits) | own[i]


@numba.njit(nogil=True, cache=True)
def _merge_sort(columns: np.ndarray, distances: np.ndarray) -> None:
    """A stable sort by distance. Fancy indexing would take numba seconds more to compile."""
    given, values = columns.copy(), np.empty(len(columns))
    for j in range(len(given)):
        values[j] = distances[given[j]]
    for j, place in enumerate(np.argsort(values, kind="mergesort")):
        columns[j] = given[place]


@numba.njit(nogil=True, cache=True)
def _unpack(keys: np.ndarray, distances: np.ndarray, index_bits: int, order: np.ndarray) -> None:
    """The exact order of the nearest columns, from keys whose first ``k`` are sorted."""
    k, mask = order.shape[1], (1 << index_bits) - 1
    found = np.empty(keys.shape[1], np.int32)
    for i in range(len(keys)):
        row, exact = keys[i], distances[i]
        for j in range(k):
            found[j] = np.int64(row[j]) & mask
        # Columns left out that share the last level may truly be nearer than some kept.
        last, size = row[k - 1] | mask, k
        n_tied = 0
        for j in range(k, len(row)):
            n_tied += row[j] <= last
        for j in range(k, len(row) if n_tied else k):
            if row[j] <= last:
                found[size] = np.int64(row[j]) & mask
                size += 1
        found[k:size].sort()
        # An insertion sort is quickest for the few misplaced columns, but must not go quadratic.
        moves, farthest = 0, exact[found[0]]
        for j in range(1, size):
            column = found[j]
            if exact[column] >= farthest:
                farthest = exact[column]
                continue
            place = j
            while place > 0 and exact[found[place - 1]] > exact[column]:
                found[place] = found[place - 1]
                place -= 1
            found[place] = column
            moves += j - place
            if moves > 16 * size:
                _merge_sort(found[:size], exact)
                break
        for j in range(k):
            order[i, j] = found[j]


def _nearest_first(distances: np.ndarray, own: np.ndarray, k: int) -> np.ndarray:
    """A stable argsort of each row, cut at ``k``, without column ``own``."""
    n_columns = distances.shape[1]
    index_bits = n_columns.bit_length()
    keys = np.empty(distances.shape, np.uint32 if n_columns < _NARROW_KEY_ROWS else np.int64)
    _pack(distances, own, index_bits, keys)
    keys.partition(k - 1)
    keys[:, :k].sort()
    order = np.empty((len(keys), k), np.int32)
    _unpack(keys, distances, index_bits, order)
    return order


@numba.njit(nogil=True, cache=True, fastmath={"nsz", "contract"})
def _map_distances(
    points: np.ndarray, axes: np.ndarray, own: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> None:
    """Map distances, and in float32 their excess over the smallest, which r does not see."""
    for i in range(len(points)):
        row, narrow = out[i], offsets[i]
        for f in range(len(axes)):
            value, axis, is_last = points[i, f], axes[f], f == len(axes) - 1
            for j in range(len(row)):
                total = (row[j] if f else 0.0) + (value - axis[j]) * (value - axis[j])
                row[j] = np.sqrt(total) if is_last else total
        if own[i] >= 0:
            row[own[i]] = np.inf
        bits, smallest = row.view(np.int64), np.empty(1, np.int64)
        low = bits[0]
        for j in range(len(bits)):
            low = min(low, bits[j])
        smallest[0] = low
        nearest = smallest.view(np.float64)[0]
        for j in range(len(row)):
            narrow[j] = row[j] - nearest


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "nsz", "contract"})
def _pearson(a: np.ndarray, b: np.ndarray) -> float:
    first_a, first_b = a[0], np.float64(b[0])
    sum_a = sum_b = 0.0
    for j in range(len(a)):
        sum_a += a[j] - first_a
        sum_b += b[j] - first_b
    mean_a, mean_b = first_a + sum_a / len(a), first_b + sum_b / len(a)
    aa = bb = ab = 0.0
    for j in range(len(a)):
        x, y = a[j] - mean_a, b[j] - mean_b
        aa += x * x
        bb += y * y
        ab += x * y
    # Spread no larger than the distances' own rounding is no spread.
    rounding = len(a) * (1e-14 * mean_a) ** 2
    if aa <= rounding or bb == 0 or b[-1] - b[0] <= 1e-14 * a.min():
        return UNDEFINED_SCORE
    return min(1.0, max(-1.0, ab / (np.sqrt(aa) * np.sqrt(bb))))


@numba.njit(nogil=True, cache=True)
def _correlate(
    on_map: np.ndarray, order: np.ndarray, ascending: np.ndarray, k: int, scores: np.ndarray
) -> None:
    a = np.empty(k)
    for i in range(len(order)):
        row, columns = on_map[i], order[i]
        for j in range(k):
            a[j] = row[np.uint32(columns[j])]
        scores[i] = _pearson(a, ascending[i, :k])


@numba.njit(nogil=True, cache=True)
def _correlate_listed(
    points: np.ndarray, Y: np.ndarray, neighbors: np.ndarray, ascending: np.ndarray
) -> np.ndarray:
    a, scores = np.empty(neighbors.shape[1]), np.empty(len(points))
    for i in range(len(points)):
        for j, neighbor in enumerate(neighbors[i]):
            total = 0.0
            for f in range(Y.shape[1]):
                total += (points[i, f] - Y[neighbor, f]) ** 2
            a[j] = np.sqrt(total)
        scores[i] = _pearson(a, ascending[i])
    return scores


def scores_from_neighbors(
    points: np.ndarray, Y: np.ndarray, neighbors: np.ndarray, map_distances: np.ndarray
) -> np.ndarray:
    """Scores from each row's true neighbours and its smallest distances on the map ``Y``."""
    unit = unit_of(Y)
    return _correlate_listed(points / unit, Y / unit, neighbors, map_distances / unit)


class ReferenceScorer:
    """Scores any rows against fixed reference rows ``X`` and their map ``Y``."""

    def __init__(self, X: Matrix, Y: np.ndarray, metric: str) -> None:
        self._reference = ReferenceRows(X, metric)
        self._unit = unit_of(Y)
        self._axes = np.ascontiguousarray(Y.T / self._unit, dtype=np.float64)

    def scores(
        self,
        Q: Matrix,
        points: np.ndarray,
        own: np.ndarray,
        sizes: Sequence[int],
        n_kept: int,
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores at each neighbourhood size, in one pass, and each row's ``n_kept`` nearest.

        ``points`` places the rows ``Q`` on the map. ``own`` gives each one's position among the
        reference rows, or -1.
        """
        k, points = max(sizes), np.ascontiguousarray(points / self._unit, dtype=np.float64)
        scores = np.empty((len(sizes), len(points)))
        neighbors = np.empty((len(points), n_kept), np.intp)

        def score_block(block: slice) -> None:
            distances = self._reference.distances_from(Q[block])
            order = _nearest_first(distances, own[block], k)
            ascending = np.empty(distances.shape, np.float32)
            _map_distances(points[block], self._axes, own[block], distances, ascending)
            as_integers = ascending.view(np.int32)
            as_integers.partition(k - 1)
            as_integers[:, :k].sort()
            for size, row in zip(sizes, scores, strict=True):
                _correlate(distances, order, ascending, size, row[block])
            neighbors[block] = order[:, :n_kept]

        block_size = max(16, _BLOCK_CELLS // self._reference.n_rows)
        for_each_block(score_block, len(points), block_size, n_jobs)
        return scores, neighbors
