"""From scores to probabilities that mean what they say. Nothing here changes a row's winner.

The scores are multiplied by an inverse temperature, which is higher for two classes whose hidden
labels predict each other and whose rows the graph keeps apart, and lower if the labels huddle.
Every class then gets some benefit of the doubt, the more so the further a row lies from the labels.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embedtrust._fields import Fields, Tree
from embedtrust.propagation._borders import MARGIN, near_value, row_max
from embedtrust.propagation._evidence import Evidence, RowEvidence
from embedtrust.propagation._solve import normalize_rows

# docs/propagation-method.md says how these were fitted, and what each is worth.
BASE = 0.065  # the inverse temperature of two classes that nothing tells apart
AGREEMENT_WEIGHT = 1.7
CUT_POWER = 1 / 3
DOUBT = 0.33
REMOTENESS_POWER = 1.7
SHARE_POWER = 0.5

_USUAL_AGREEMENT = 0.6  # expected before any label is tested,
_PSEUDO_LABELS = 3  # with the weight of this many labels a class
_PSEUDO_RANKS = 4  # labels that are taken as random before any is seen
_SMALLEST_CUT = 0.003


@dataclass(frozen=True)
class Confidence:
    """How far a row's winner can be trusted. The arrays are winners x classes."""

    inverse_temperatures: NDArray[np.float64]
    rarities: NDArray[np.float64]
    doubts: NDArray[np.float64]
    near_steps: float
    near_distance: float
    largest_lead: float
    remoteness_power: float

    @classmethod
    def fit(cls, evidence: Evidence, rows: RowEvidence, winners: NDArray[np.intp]) -> "Confidence":
        """Learn from the fitted rows' `winners`."""
        agreement = _agreement(evidence)
        cuts = _cuts(evidence, winners) + _SMALLEST_CUT
        inverse_temperatures = BASE * np.exp(AGREEMENT_WEIGHT * agreement) / cuts**CUT_POWER
        inverse_temperatures *= _coverage(evidence, rows, winners)
        # Where the scores say little, a class that wins few rows is still the less likely one.
        sizes = np.bincount(winners, minlength=len(cuts)) + 1
        rarities = np.minimum(sizes / sizes[:, None], 1) ** SHARE_POWER
        doubts = DOUBT * (1 - agreement) * (1 - np.eye(len(cuts))) / len(cuts) ** 2
        np.fill_diagonal(doubts, doubts.max(axis=1))  # so the winner stays ahead
        near = near_value(rows.steps), near_value(rows.distances.min(axis=1))
        return cls(inverse_temperatures, rarities, doubts, *near, 2 * MARGIN, REMOTENESS_POWER)

    def fields(self) -> Tree:
        return {
            "inverse_temperatures": self.inverse_temperatures,
            "rarities": self.rarities,
            "doubts": self.doubts,
            "near_steps": self.near_steps,
            "near_distance": self.near_distance,
            "largest_lead": self.largest_lead,
            "remoteness_power": self.remoteness_power,
        }

    @classmethod
    def restore(cls, saved: Fields, n_classes: int) -> "Confidence":
        return cls(
            saved.floats("inverse_temperatures", n_classes, n_classes, low=0),
            saved.floats("rarities", n_classes, n_classes, low=0),
            saved.floats("doubts", n_classes, n_classes),
            saved.positive("near_steps"),
            saved.positive("near_distance"),
            saved.number("largest_lead"),
            saved.number("remoteness_power"),
        )

    def probabilities(self, rows: RowEvidence, log_odds: NDArray) -> NDArray[np.float64]:
        """Return the class probabilities of rows with these `log_odds` against their winners."""
        winners = log_odds.argmax(axis=1)
        # Scores spike beside a label, which makes a row no surer than the label's class is.
        odds = np.exp(np.maximum(log_odds, -self.largest_lead) * self.inverse_temperatures[winners])
        odds *= self.rarities[winners]
        distances = np.minimum(rows.distances[np.arange(len(winners)), winners], 1e50)
        remoteness = np.sqrt(rows.steps / self.near_steps) * distances / self.near_distance
        # The soft-max counts for less and less, but never for so little that rounding decides.
        weights = np.maximum(np.maximum(remoteness, 1) ** -self.remoteness_power, 1e-4)
        odds *= weights[:, None] / odds.sum(axis=1, keepdims=True)
        trust = np.maximum(rows.confidence * rows.typicality, 1e-8)[:, None]
        return trust * normalize_rows(odds + self.doubts[winners]) + (1 - trust) / odds.shape[1]


def _agreement(evidence: Evidence) -> NDArray[np.float64]:
    """Return how well hidden labels are told apart, for each pair of classes.

    1 is always, and 0 is no better than chance. Few labels are eked out with all pairs' figure.
    """
    hidden, labels = evidence.hidden, evidence.labels
    assert hidden is not None
    n_classes = hidden.shape[1]
    tested = np.eye(n_classes)[labels.codes].T * hidden.any(axis=1) * labels.confidence
    own = np.take_along_axis(hidden, labels.codes[:, None], axis=1)
    best = hidden >= row_max(hidden) - 1e-5
    hits = (tested * (best / best.sum(axis=1, keepdims=True)).T).sum()
    above_chance = (hits - tested.sum() / n_classes) / (1 - 1 / n_classes)
    overall = (above_chance + _PSEUDO_LABELS * _USUAL_AGREEMENT) / (tested.sum() + _PSEUDO_LABELS)
    wins = tested @ np.sign(np.round(own - hidden, 5))
    trials = tested.sum(axis=1) + _PSEUDO_LABELS
    return (wins + wins.T + 2 * _PSEUDO_LABELS * overall) / (trials + trials[:, None])


def _coverage(evidence: Evidence, rows: RowEvidence, winners: NDArray[np.intp]) -> float:
    """Return 1 if the labels are spread as widely as a random sample, down to 1/2 if they huddle.

    Labels gated on a marker predict each other well, which says little of the other rows.
    """
    assert evidence.landmarks
    ranks, counts = evidence.landmarks.spacing_ranks(rows.distances, winners).T
    return np.clip((2 * ranks @ counts + _PSEUDO_RANKS) / (counts.sum() + _PSEUDO_RANKS), 0.5, 1)


def _cuts(evidence: Evidence, winners: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the weight of the edges between each two classes, over that of the smaller class."""
    shape = len(evidence.reached), len(evidence.labels.counts)
    members = sparse.csr_array(
        (np.ones(len(winners)), (np.flatnonzero(evidence.reached), winners)), shape
    )
    between = members.T @ (evidence.graph.weights @ members.toarray())
    volumes = np.maximum(between.sum(axis=1), 1e-300)
    return between / np.minimum(volumes, volumes[:, None])
