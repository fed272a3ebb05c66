"""The harmonic solution of Zhu and Ghahramani: which label a random walk meets first."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from embedtrust.propagation._conjugate_gradients import solve_laplacian

MAX_DENSE_ROWS = 10_000
_MAX_STEPS = 1e50  # a walk that takes longer might as well never arrive

Graph: TypeAlias = NDArray[np.float64] | sparse.csr_array


class Walks(NamedTuple):
    """Random walks from every row. Both are zero for a row from which no walk meets a label."""

    ends: NDArray[np.float64]  #: rows x groups: the chance of stopping at each group of labels
    steps: NDArray[np.float64]  #: the expected number before stopping


def random_walks(weights: Graph, stops: sparse.csr_array, n_jobs: int | None) -> Walks:
    """Follow walks on `weights`, which is symmetric with an empty diagonal, until they stop.

    `stops` is rows x groups: the chance that a walk which comes to a row stops there.
    """
    degrees, stopping = weights.sum(axis=1), stops.sum(axis=1)
    is_end = (stopping > 1 - 1e-9) | ((stopping > 0) & (degrees == 0))
    ends = sparse.diags_array(is_end / np.where(is_end, stopping, 1)) @ stops
    # A row where only some walks stop acts as one with an extra edge to its label.
    doubtful = sparse.diags_array(~is_end * degrees / np.where(is_end, 1, 1 - stopping)) @ stops
    if isinstance(weights, np.ndarray):
        free = np.flatnonzero(~is_end)
        exits = (weights @ ends + doubtful)[free]
        solved = _eliminate(np.hstack([weights[np.ix_(free, free)], exits, degrees[free, None]]))
    else:
        # In a symmetric graph the strong components are the components, and need no transpose.
        component = connected_components(weights, connection="strong")[1]
        # Joined rows end up close in memory, which speeds the solve of a large graph.
        free = reverse_cuthill_mckee(weights, symmetric_mode=True)
        free = free[~is_end[free] & np.isin(component[free], component[stopping > 0])]
        free = free[np.argsort(np.diff(weights.indptr)[free], kind="stable")]
        exits = (weights @ ends + doubtful)[free]
        unit = 0.01 * stopping.mean()  # steps need fewer digits than chances, and are far larger
        sources = sparse.hstack([exits, sparse.csr_array(unit * degrees[free, None])], "csr")
        solved = solve_laplacian(weights[free][:, free], exits.sum(axis=1), sources, n_jobs)
        solved[:, -1] /= unit
        # Every walk ends somewhere, which gives a check that does not rest on the solver.
        if not (np.abs(solved[:, :-1].sum(axis=1) - 1) < 1e-5).all():
            if len(degrees) <= MAX_DENSE_ROWS:
                return random_walks(weights.toarray(), stops, n_jobs)
            raise ValueError(
                f"The propagation does not converge on affinities from {weights.data.min():.1e} to "
                f"{weights.data.max():.1e}. Expected a narrower range: drop the smallest ones."
            )
    walks = Walks(ends.toarray(), np.zeros(len(degrees)))
    walks.ends[free] = normalize_rows(np.maximum(solved, 0, out=solved)[:, :-1])
    walks.steps[free] = np.minimum(solved[:, -1], _MAX_STEPS)
    return walks


def normalize_rows(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale each row of non-negative `values` to sum to 1, in place; a row of zeros stays so."""
    totals = values.sum(axis=1, keepdims=True)
    values /= np.where(totals > 0, totals, 1)
    return values


def _eliminate(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Absorb n nodes whose `edges` lead to each other (n columns) and then to the exits.

    The last column is no exit, but the nodes' degrees, and comes back as their expected steps.

    This is block elimination in the manner of Grassmann, Taksar and Heyman. It never subtracts,
    so it stays exact where the weights of an RBF kernel span hundreds of orders of magnitude
    and a Cholesky factorisation fails.
    """
    n = len(edges)
    if n <= 1:
        leaving = edges[:, n:-1].sum(axis=1, keepdims=True)
        return np.minimum(edges[:, n:], _MAX_STEPS * leaving) / np.where(leaving > 0, leaving, 1)
    half = n // 2
    first = _eliminate(edges[:half])
    second = _eliminate(edges[half:, half:] + edges[half:, :half] @ first)
    return np.vstack([first[:, n - half :] + first[:, : n - half] @ second, second])
