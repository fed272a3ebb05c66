"""The sampled Cholesky factor of a graph Laplacian, after Gao, Kyng and Spielman.

Eliminating a node joins all its neighbours to each other, which soon fills the matrix. Here a
tree with the same expected weights stands in for that clique, so the factor stays sparse.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

# Multiples of this fill the unit interval evenly, so the sampling needs no random state.
_GOLDEN_RATIO = 0.6180339887498949


def approximate_cholesky(
    weights: sparse.csr_array, leak: NDArray
) -> tuple[sparse.csr_array, NDArray]:
    """Return ``U`` and ``d`` such that ``(I - U).T @ diag(d) @ (I - U)`` is near the matrix.

    The matrix is ``Laplacian(weights) + diag(leak)``, and ``U`` is strictly upper triangular.
    """
    *edges, starts, pivots = _factorize(weights.indptr, weights.indices, weights.data, leak.copy())
    starts = starts.astype(sparse.get_index_dtype(maxval=starts[-1]))  # the columns take its type
    return sparse.csr_array((*edges, starts), shape=weights.shape), pivots


@njit(cache=True, nogil=True)
def _factorize(indptr: NDArray, indices: NDArray, data: NDArray, leak: NDArray) -> tuple:
    n = len(leak)
    # Each edge waits in a linked list at its earlier end. An elimination frees more edges than
    # it makes, so the new ones take the places of the old.
    head, following = np.full(n, -1, np.int64), np.empty(len(data), np.int64)
    target, weight = indices.astype(np.int32), data.copy()
    for node in range(n):
        for edge in range(indptr[node], indptr[node + 1]):
            if target[edge] > node:
                following[edge], head[node] = head[node], edge

    starts, pivots = np.zeros(n + 1, np.int64), np.empty(n)
    columns, fractions = np.empty(len(data) + n, np.int32), np.empty(len(data) + n)
    tie, slots, cumulative = np.zeros(n), np.empty(n, np.int64), np.empty(n)
    draw = 0.0
    for node in range(n):
        start = starts[node]
        if start + n > len(columns):
            columns, fractions = np.append(columns, columns), np.append(fractions, fractions)
        count, total, edge = 0, 0.0, head[node]
        while edge >= 0:
            if tie[target[edge]] == 0 and weight[edge] > 0:
                slots[count] = edge
                count += 1
            tie[target[edge]] += weight[edge]
            edge = following[edge]
        # Weakest first, so that each neighbour is joined to a stronger one.
        for a in range(count):
            neighbor, b = target[slots[a]], start + a
            while b > start and fractions[b - 1] > tie[neighbor]:
                columns[b], fractions[b] = columns[b - 1], fractions[b - 1]
                b -= 1
            columns[b], fractions[b], tie[neighbor] = neighbor, tie[neighbor], 0.0
        for a in range(count):
            total += fractions[start + a]
            cumulative[a] = total
        pivots[node], starts[node + 1] = total + leak[node], start + count

        for a in range(count):
            fractions[start + a] /= pivots[node]
            neighbor, fraction = columns[start + a], fractions[start + a]
            leak[neighbor] += fraction * leak[node]
            if a < count - 1:
                draw += _GOLDEN_RATIO
                draw -= int(draw)
                stronger = total - cumulative[a]
                b, step, goal = a + 1, count - a - 1, cumulative[a] + draw * stronger
                while step > 1:
                    b += (step // 2) * (cumulative[b + step // 2 - 1] < goal)
                    step -= step // 2
                first, edge = min(neighbor, columns[start + b]), slots[a]
                target[edge], weight[edge] = max(neighbor, columns[start + b]), fraction * stronger
                following[edge], head[first] = head[first], edge
    return fractions[: starts[n]], columns[: starts[n]], starts, pivots
