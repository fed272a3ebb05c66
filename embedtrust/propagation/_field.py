"""Which labels would teach the most.

The classes are taken as a Gaussian field on the graph, known where there are labels. The best next
label is the one that removes the most variance from rows whose class is in doubt. Where it lies
settles that, whatever it turns out to be, so a batch is chosen one label after another. This is
Ji and Han's V-optimality, weighted by doubt, on a coarse graph.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from embedtrust.propagation._graph import SimilarityGraph
from embedtrust.propagation._regions import Regions, coarsen

# docs/next-labels-method.md says how these were chosen.
N_REGIONS = 400
DECAY = 0.003  # the share of an average row's edges that leads nowhere
NOISE = 0.15  # the variance of a label about its region's value, of 1 in all
LEAST_DOUBT = 0.02  # a row that looks certain may still be wrong
SETTLING_POWER = 3  # how much faster than variance a label removes doubt
OWN_STAKE_POWER = 0.3  # the field misses some of what a label does close by
_UNRELATED = 0.1  # a correlation


def choose_rows(
    graph: SimilarityGraph, known: NDArray, doubt: NDArray, allowed: NDArray[np.bool_]
) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Yield `allowed` rows, best first, no two of them equal and none equal to a label.

    With each comes a mask of the rows that it speaks for, better than any label or earlier row.
    `known` is the confidence of each row's label, or 0, and `doubt` its chance of another class.
    """
    regions = coarsen(graph, N_REGIONS)
    region, degrees = regions.of_rows, graph.weights.sum(axis=1)
    prior, labels = _correlations(regions), np.bincount(region, known)
    labelled = np.flatnonzero(labels)
    observed = prior[np.ix_(labelled, labelled)] + np.diag(NOISE / labels[labelled])
    covariance = prior - prior[:, labelled] @ np.linalg.solve(observed, prior[labelled])

    doubts, sizes = np.bincount(region, doubt * (known == 0)), np.bincount(region, known == 0)
    # A row with strong edges is typical of its surroundings, and so is its label.
    queues = _queues(graph, region, degrees, allowed, known > 0)
    closest = prior[labelled].max(axis=0, initial=_UNRELATED)
    while queues:
        stakes, variances = doubts + LEAST_DOUBT * sizes, covariance.diagonal() + NOISE
        gains = np.square(covariance) @ stakes / variances * stakes**OWN_STAKE_POWER
        best = max(queues, key=gains.astype(np.float32).__getitem__)  # rounding must not decide
        yield queues[best].pop(), (prior[best] > closest)[region]
        closest = np.maximum(closest, prior[best])
        if not queues[best]:
            del queues[best]
        influence = covariance[best] / variances[best]
        covariance -= np.outer(covariance[best], influence)
        doubts *= np.clip(1 - influence, 0, 1) ** SETTLING_POWER


def _correlations(regions: Regions) -> NDArray[np.float64]:
    """The field's, before any label. Equal variances keep outliers from looking informative."""
    sizes, weights = np.bincount(regions.of_rows), regions.weights / (regions.weights.sum() or 1)
    covariance = np.linalg.inv(np.diag(weights.sum(axis=1) + DECAY * sizes / sizes.sum()) - weights)
    spreads = np.sqrt(covariance.diagonal())
    return covariance / spreads / spreads[:, None]


def _queues(
    graph: SimilarityGraph, region: NDArray, merit: NDArray, allowed: NDArray, labelled: NDArray
) -> dict[int, list[int]]:
    """Return the rows that may be chosen from each region that has any, the best last."""
    rows = np.flatnonzero(allowed & ~np.isin(graph.duplicate_of, graph.duplicate_of[labelled]))
    rows = rows[np.unique(graph.duplicate_of[rows], return_index=True)[1]]
    rows = rows[np.lexsort((graph.ranks[rows], merit[rows].astype(np.float32), region[rows]))]
    numbers, starts = np.unique(region[rows], return_index=True)
    return dict(
        zip(numbers.tolist(), map(np.ndarray.tolist, np.split(rows, starts)[1:]), strict=True)
    )
