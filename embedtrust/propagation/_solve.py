"""The harmonic solution of Zhu and Ghahramani: which label a random walk meets first."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from embedtrust.propagation._conjugate_gradients import solve_laplacian

MAX_DENSE_ROWS = 10_000

Graph: TypeAlias = NDArray[np.float64] | sparse.csr_array


def absorption(weights: Graph, groups: NDArray[np.intp], n_jobs: int | None) -> NDArray[np.float64]:
    """Return the chance that a walk from each row ends at each group of labelled rows.

    `weights` is symmetric with an empty diagonal, and `groups` is -1 for unlabelled rows. Rows
    from which no walk meets a label are all zero.
    """
    known, free = np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0)
    shape = (len(groups), groups.max() + 1)
    membership = sparse.csr_array((np.ones(len(known)), (known, groups[known])), shape=shape)
    if isinstance(weights, np.ndarray):
        solved = _eliminate(np.hstack([weights[np.ix_(free, free)], (weights @ membership)[free]]))
    else:
        # In a symmetric graph the strong components are the components, and need no transpose.
        component = connected_components(weights, connection="strong")[1]
        # Joined rows end up close in memory, which speeds the solve of a large graph.
        free = reverse_cuthill_mckee(weights, symmetric_mode=True)
        free = free[(groups[free] < 0) & np.isin(component[free], component[known])]
        free = free[np.argsort(np.diff(weights.indptr)[free], kind="stable")]
        outgoing = weights[free]
        sources = outgoing @ membership
        solved = solve_laplacian(outgoing[:, free], sources.sum(axis=1), sources, n_jobs)
        # Every walk ends somewhere, which gives a check that does not rest on the solver.
        if not (np.abs(solved.sum(axis=1) - 1) < 1e-5).all():
            if len(groups) <= MAX_DENSE_ROWS:
                return absorption(weights.toarray(), groups, n_jobs)
            raise ValueError(
                f"The propagation does not converge on affinities from {weights.data.min():.1e} to "
                f"{weights.data.max():.1e}. Expected a narrower range: drop the smallest ones."
            )
    chances = membership.toarray()
    chances[free] = normalize_rows(np.maximum(solved, 0, out=solved))
    return chances


def normalize_rows(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale each row of non-negative `values` to sum to 1, in place; a row of zeros stays so."""
    totals = values.sum(axis=1, keepdims=True)
    values /= np.where(totals > 0, totals, 1)
    return values


def _eliminate(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Absorb n nodes whose `edges` lead to each other (n columns) and then to the exits.

    This is block elimination in the manner of Grassmann, Taksar and Heyman. It never subtracts,
    so it stays exact where the weights of an RBF kernel span hundreds of orders of magnitude
    and a Cholesky factorisation fails.
    """
    n = len(edges)
    if n <= 1:
        return normalize_rows(edges[:, n:].copy())
    half = n // 2
    first = _eliminate(edges[:half])
    second = _eliminate(edges[half:, half:] + edges[half:, :half] @ first)
    return np.vstack([first[:, n - half :] + first[:, : n - half] @ second, second])
