"""The labels as a random walk meets them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embedtrust.propagation._graph import SimilarityGraph

# Each group of labels is a column of the solve, so many labels or rows can afford only a few.
_MAX_GROUPS = 64
_MAX_CELLS = 24_000_000
_GROUPS_OF_MANY = 15


@dataclass(frozen=True)
class Labels:
    """The labelled rows, class by class, in an order that does not depend on the table's."""

    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    confidence: NDArray[np.float64]

    @classmethod
    def of(cls, graph: SimilarityGraph, codes: NDArray, confidence: NDArray) -> "Labels":
        """Collect the labels from each row's class code, which is -1 if it has none."""
        rows = np.flatnonzero(codes >= 0)
        rows = rows[np.lexsort((confidence[rows], graph.ranks[rows], codes[rows]))]
        return cls(rows, codes[rows], confidence[rows])

    @property
    def counts(self) -> NDArray[np.intp]:
        """The number of labels of each class."""
        return np.bincount(self.codes)

    @property
    def believed(self) -> NDArray[np.bool_]:
        """Which labels are more likely right than wrong."""
        return self.confidence > 0.5

    @property
    def turns(self) -> NDArray[np.intp]:
        """Each label's place among those of its class."""
        return np.arange(len(self.codes)) - np.searchsorted(self.codes, self.codes)

    def without(self, positions: NDArray[np.intp] | int) -> "Labels":
        """Return the labels that remain when those at `positions` are hidden."""
        return Labels(*(np.delete(values, positions) for values in vars(self).values()))

    def groups(self, n_rows: int) -> NDArray[np.intp]:
        """Give each label a group of its own, or if they are many, deal each class into a few."""
        if len(self.codes) <= min(_MAX_GROUPS, _MAX_CELLS // n_rows):
            return np.arange(len(self.codes))
        most = max(2, _GROUPS_OF_MANY // len(self.counts))
        return np.unique(self.codes * most + self.turns % most, return_inverse=True)[1]

    def stops(self, graph: SimilarityGraph, groups: NDArray[np.intp]) -> sparse.csr_array:
        """Return, rows x groups, the chance that a walk which comes to a row stops at a label.

        That is the label's confidence. Labels on duplicates share their node's chance.
        """
        nodes = graph.nodes[self.rows]
        chances = self.confidence / np.bincount(nodes)[nodes]
        return sparse.csr_array((chances, (nodes, groups)), (len(graph.nodes), groups.max() + 1))
