"""Step 1: all that the graph and the labels say of each row, before any priors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedtrust.propagation._geometry import Landmarks
from embedtrust.propagation._graph import SimilarityGraph
from embedtrust.propagation._labelling import Labels
from embedtrust.propagation._solve import Walks, normalize_rows, random_walks


class RowEvidence(NamedTuple):
    """What is known of some rows, fitted or new, that a label reaches."""

    propagated: NDArray[np.float64]  #: rows x classes: P
    steps: NDArray[np.float64]  #: how many a walk takes, on average, to stop at a label
    confidence: NDArray[np.float64]  #: that of the label where it stops, on average
    distances: NDArray[np.float64]  #: as in `Bearings`
    behind: NDArray[np.bool_]
    points: NDArray[np.float64] | None
    typicality: NDArray[np.float64]


@dataclass(frozen=True)
class Evidence:
    """The propagated labels. Any priors apply to them without another solve."""

    graph: SimilarityGraph
    labels: Labels
    propagated: NDArray[np.float64]  #: rows x classes; zero where no label reaches
    reached: NDArray[np.bool_]
    #: The rest is for the calibrated method alone.
    landmarks: Landmarks | None = None
    rows: RowEvidence | None = None  #: of the reached rows
    hidden: NDArray[np.float64] | None = None  #: P over mass at each label, with that one hidden


def propagate(
    graph: SimilarityGraph, labels: Labels, calibrate: bool, n_jobs: int | None
) -> Evidence:
    """Follow a random walk from every row to the labels."""
    groups = labels.groups(len(graph.nodes)) if calibrate else labels.codes
    walks = random_walks(graph.weights, labels.stops(graph, groups), n_jobs)
    return gather(graph, labels, groups, walks, calibrate, n_jobs)


def gather(
    graph: SimilarityGraph,
    labels: Labels,
    groups: NDArray[np.intp],
    walks: Walks,
    calibrate: bool,
    n_jobs: int | None,
) -> Evidence:
    """Return the evidence of walks that were followed to the labels' `groups`."""
    classes = np.zeros((groups.max() + 1, len(labels.counts)))
    classes[groups, labels.codes] = 1
    propagated, reached = walks.ends @ classes, walks.ends.sum(axis=1) > 0
    if not calibrate:
        return Evidence(graph, labels, propagated, reached)

    landmarks = Landmarks.fit(graph, labels)
    confidence = walks.ends @ (np.bincount(groups, labels.confidence) / np.bincount(groups))
    bearings = landmarks.of_fitted(len(reached), n_jobs)
    columns: list[Any] = [propagated, walks.steps[graph.nodes], confidence, *bearings]
    columns += [graph.points, graph.typicality]
    kept = slice(None) if reached.all() else reached
    rows = RowEvidence._make(values if values is None else values[kept] for values in columns)
    level = walks.ends.sum(axis=0) / reached.sum()
    exits = graph.weights[graph.nodes[labels.rows]] @ walks.ends
    hidden = _with_own_group_hidden(exits, level, groups, classes)
    return Evidence(graph, labels, propagated, reached, landmarks, rows, hidden)


def _with_own_group_hidden(
    exits: NDArray, level: NDArray, groups: NDArray, classes: NDArray
) -> NDArray:
    """Return P over mass at each label without its group; zero if that cannot be tested.

    No new solve is needed: the walks that stopped at the group go on as those that leave it do.
    """
    own = classes[groups]
    exits[np.arange(len(groups)), groups] = 0
    onward = normalize_rows(exits @ classes)
    moved = np.zeros(classes.shape)
    np.add.at(moved, groups, (onward - own) * onward.sum(axis=1, keepdims=True))
    mass = level @ classes + (moved * (level / np.bincount(groups))[:, None])[groups]
    is_only_group = own @ classes.sum(axis=0) == 1
    return np.where(is_only_group[:, None], 0, onward / np.maximum(mass, 1e-300))
