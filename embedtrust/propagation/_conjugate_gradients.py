"""Preconditioned conjugate gradients for a graph Laplacian with many right-hand sides."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from embedtrust._threads import for_each_block
from embedtrust.propagation._cholesky import approximate_cholesky

# Eight right-hand sides fill one cache line, so they cost little more than one.
_WIDTH = 8
_TOLERANCE = 1e-8
_MAX_ITERATIONS = 500

Rows = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.float64]]


def solve_laplacian(
    weights: sparse.csr_array, leak: NDArray, sources: sparse.csr_array, n_jobs: int | None
) -> NDArray[np.float64]:
    """Solve ``(Laplacian(weights) + diag(leak)) @ x = sources``, which must be non-singular.

    The number of iterations hardly depends on the graph's size or diameter. The factor is
    sparsest if the nodes with few edges come first.
    """
    factor, pivots = approximate_cholesky(weights, leak)
    system = (
        _rows(weights),
        weights.sum(axis=1) + leak,
        _rows(factor.T.tocsr()),
        _rows(factor),
        pivots,
    )
    solution = np.empty(sources.shape)

    def solve_block(block: slice) -> None:
        residual = np.zeros((len(leak), _WIDTH))
        residual[:, : block.stop - block.start] = sources[:, block].toarray()
        solution[:, block] = _iterate(*system, residual)[:, : block.stop - block.start]

    for_each_block(solve_block, sources.shape[1], _WIDTH, n_jobs)
    return solution


def _rows(matrix: sparse.csr_array) -> Rows:
    # Unsigned indices spare the compiled loops a check for negative ones.
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.uint64), indices, matrix.data


@njit(cache=True, nogil=True, fastmath=True)
def _iterate(
    weights: Rows, diagonal: NDArray, lower: Rows, upper: Rows, pivots: NDArray, residual: NDArray
) -> NDArray:
    """Iterate until the preconditioned residual, which estimates the error, is small."""
    n = len(diagonal)
    solution, direction, work = np.zeros((n, _WIDTH)), np.zeros((n, _WIDTH)), np.empty((n, _WIDTH))
    previous = np.zeros(_WIDTH)
    for _ in range(_MAX_ITERATIONS):
        for i in range(n):
            sums = _row_times(lower, i, work)
            for c in range(_WIDTH):
                work[i, c] = residual[i, c] + sums[c]
        energy, unsettled = np.zeros(_WIDTH), 0
        for i in range(n - 1, -1, -1):
            sums, scale = _row_times(upper, i, work), 1 / pivots[i]
            for c in range(_WIDTH):
                work[i, c] = scale * work[i, c] + sums[c]
                energy[c] += work[i, c] * residual[i, c]
                unsettled += abs(work[i, c]) > _TOLERANCE
        if not unsettled:
            break

        momentum, previous = _ratios(energy, previous), energy
        for i in range(n):
            for c in range(_WIDTH):
                direction[i, c] = work[i, c] + momentum[c] * direction[i, c]
        curvature = np.zeros(_WIDTH)
        for i in range(n):
            sums = _row_times(weights, i, direction)
            for c in range(_WIDTH):
                work[i, c] = diagonal[i] * direction[i, c] - sums[c]
                curvature[c] += direction[i, c] * work[i, c]
        step = _ratios(energy, curvature)
        for i in range(n):
            for c in range(_WIDTH):
                solution[i, c] += step[c] * direction[i, c]
                residual[i, c] -= step[c] * work[i, c]
    return solution


@njit(cache=True, nogil=True)
def _ratios(top: NDArray, bottom: NDArray) -> NDArray:
    """Divide, giving 0 in columns that are already solved."""
    ratios = np.zeros(_WIDTH)
    for c in range(_WIDTH):
        if bottom[c] > 0:
            ratios[c] = top[c] / bottom[c]
    return ratios


@njit(inline="always")
def _row_times(matrix: Rows, i: int, x: NDArray) -> tuple:
    indptr, indices, data = matrix
    # Named sums stay in registers, where an array of them would go through memory.
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
    for edge in range(indptr[i], indptr[i + 1]):
        j, w = indices[edge], data[edge]
        s0, s1, s2, s3 = s0 + w * x[j, 0], s1 + w * x[j, 1], s2 + w * x[j, 2], s3 + w * x[j, 3]
        s4, s5, s6, s7 = s4 + w * x[j, 4], s5 + w * x[j, 5], s6 + w * x[j, 6], s7 + w * x[j, 7]
    return s0, s1, s2, s3, s4, s5, s6, s7
