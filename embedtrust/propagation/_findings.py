"""What follows from the propagated labels alone, worked out when it is first asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from embedtrust.propagation._evidence import Evidence, propagate
from embedtrust.propagation._novelty import Novelty, find_novelty
from embedtrust.propagation._shares import ShareEstimate


class Findings:
    """These do not depend on the priors, nor on whether the classes are calibrated.

    They are found on the neighbour graph, whatever the kernel. Under a fixed width, a label with
    weak edges stops few walks, so that its own class would look far from it.
    """

    def __init__(self, evidence: Evidence, n_jobs: int | None) -> None:
        self.given, self._n_jobs = evidence, n_jobs
        self._graph = evidence.graph.neighbors or evidence.graph

    @cached_property
    def evidence(self) -> Evidence:
        """The calibrated method's on the neighbour graph, whichever the classifier used."""
        if self.given.rows and self.given.graph is self._graph:
            return self.given
        return propagate(self._graph, self.given.labels, True, self._n_jobs)

    @cached_property
    def shares(self) -> ShareEstimate:
        """What the labels say of the classes' shares."""
        return ShareEstimate(self.evidence)

    @property
    def novelty(self) -> Novelty:
        """Of the fitted rows, and of new ones."""
        novelty = self._novelty_and_groups[0]
        # A kernel that takes no rows as points gives a yardstick no new ones to measure.
        return replace(novelty, yardstick=None) if self.given.graph.points is None else novelty

    @property
    def groups(self) -> NDArray[np.intp]:
        """Each row's novel group, or -1."""
        return self._novelty_and_groups[1]

    def typical_first(self, chosen: NDArray[np.bool_] | bool = True) -> NDArray[np.intp]:
        """Return the `chosen` rows of the novel groups, group by group, the most typical first."""
        graph, rows = self._graph, np.flatnonzero((self.groups >= 0) & chosen)
        degrees = graph.weights[rows].sum(axis=1).astype(np.float32)  # rounding must not decide
        return rows[np.lexsort((graph.ranks[rows], -degrees, self.groups[rows]))]

    @cached_property
    def _novelty_and_groups(self) -> tuple[Novelty, NDArray[np.intp]]:
        labels = self.given.labels
        doubtful = np.flatnonzero(~labels.believed)
        if len(doubtful) in (0, len(labels.rows)):
            return find_novelty(self.evidence, self._n_jobs)
        # A label that is probably wrong covers nothing.
        labels = labels.without(doubtful)
        labels = replace(labels, codes=np.unique(labels.codes, return_inverse=True)[1])
        return find_novelty(propagate(self._graph, labels, True, self._n_jobs), self._n_jobs)
