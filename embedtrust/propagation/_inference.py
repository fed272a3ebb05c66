"""From propagated labels and priors to every row's class probabilities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embedtrust.propagation._calibration import calibrated_evidence
from embedtrust.propagation._graph import SimilarityGraph
from embedtrust.propagation._priors import fade_to_priors, matching_weights, reweight
from embedtrust.propagation._solve import absorption
from embedtrust.propagation._walks import (
    ClassScores,
    class_scores,
    group_classes,
    held_out_groups,
    smoothing_steps,
    trace_walks,
)


@dataclass(frozen=True)
class Weighting:
    """The outcome of one set of priors."""

    evidence: NDArray[np.float64]  #: rows x classes, before the priors; zero where unreached
    class_weights: NDArray[np.float64]
    probabilities: NDArray[np.float64]  #: rows x classes


@dataclass(frozen=True)
class Evidence:
    """All that the graph says about the classes; any priors apply to it without a solve."""

    graph: SimilarityGraph
    codes: NDArray[np.intp]
    propagated: NDArray[np.float64]
    reached: NDArray[np.bool_]
    scores: ClassScores | None  #: what to calibrate; None for the published formula

    def weigh(self, priors: NDArray[np.float64], prior_mode: str) -> Weighting:
        """Apply `priors`; labelled rows keep their label, and unreached rows get the priors."""
        if self.scores:
            # Smoothing reaches a duplicate one step late, but equal rows must agree.
            position, first = np.cumsum(self.reached) - 1, self.graph.duplicate_of
            columns = np.where(self.reached[first], position[first], position)[self.reached]
            evidence = calibrated_evidence(self.scores, priors).take(columns, axis=1)
        else:
            evidence = self.propagated[self.reached].T

        known = self.codes >= 0
        class_weights = priors / evidence.sum(axis=1)
        free = ~known[self.reached]
        if prior_mode == "match" and free.any():
            wanted = np.maximum(priors * len(free) - np.bincount(self.codes[known]), 0)
            wanted *= free.sum() / wanted.sum()
            class_weights = matching_weights(evidence.compress(free, axis=1), wanted, class_weights)

        probabilities = np.tile(priors, (len(known), 1))
        probabilities[self.reached] = reweight(evidence, class_weights).T
        if self.scores:
            probabilities = fade_to_priors(probabilities, priors, self.graph.typicality)
        probabilities[known] = np.eye(len(priors))[self.codes[known]]
        by_row = np.zeros_like(probabilities)
        by_row[self.reached] = evidence.T
        return Weighting(by_row, class_weights, probabilities)


def propagate(
    graph: SimilarityGraph, codes: NDArray[np.intp], calibrate: bool, n_jobs: int | None
) -> Evidence:
    """Step 1: propagate the labels over the graph."""
    if not calibrate:
        propagated, scores = absorption(graph.weights, codes, n_jobs), None
    else:
        groups, is_held_out = held_out_groups(codes)
        absorbed = absorption(graph.weights, groups, n_jobs)
        walks = trace_walks(graph.weights, absorbed, codes >= 0, smoothing_steps(codes))
        scores = class_scores(walks, codes, groups, is_held_out)
        propagated = absorbed @ group_classes(groups, codes)
    return Evidence(graph, codes, propagated, propagated.sum(axis=1) > 0, scores)
