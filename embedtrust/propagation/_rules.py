"""From a new row's edges to its probabilities, by the published formula or the calibrated rule."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embedtrust._fields import Fields, Tree
from embedtrust.propagation._borders import Borders
from embedtrust.propagation._confidence import Confidence
from embedtrust.propagation._evidence import RowEvidence
from embedtrust.propagation._geometry import Landmarks
from embedtrust.propagation._graph import NewAffinities
from embedtrust.propagation._solve import normalize_rows

MIN_TYPICALITY = 0.01  # below this a new row is too far from the data to be judged at all


@dataclass(frozen=True)
class PublishedRule:
    """Average the neighbours' P, and weight each class by its prior over its mass."""

    propagated: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __call__(self, new: NewAffinities, near: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the probabilities of the new rows `near`, which a label reaches."""
        return normalize_rows(normalize_rows(new.weights[near] @ self.propagated) * self.weights)

    def fields(self) -> Tree:
        return {"kind": "published", "propagated": self.propagated, "weights": self.weights}

    @classmethod
    def restore(cls, saved: Fields, n_rows: int, n_classes: int) -> "PublishedRule":
        propagated = saved.floats("propagated", n_rows, n_classes)
        return cls(propagated, saved.floats("weights", n_classes, low=0))


@dataclass(frozen=True)
class CalibratedRule:
    """Take one step of the walk to the fitted rows, and then judge the row as those were."""

    reached: NDArray[np.bool_]
    #: Of the reached rows, as in `RowEvidence`:
    propagated: NDArray[np.float64]
    steps: NDArray[np.float64]
    label_confidence: NDArray[np.float64]

    landmarks: Landmarks
    borders: Borders
    confidence: Confidence

    def __call__(self, new: NewAffinities, near: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the probabilities of the new rows `near`, which a label reaches."""
        edges = new.weights[near]
        edges = edges if self.reached.all() else edges[:, self.reached]
        totals = edges.sum(axis=1)
        rows = RowEvidence(
            normalize_rows(edges @ self.propagated),
            1 + edges @ self.steps / totals,
            edges @ self.label_confidence / totals,
            *self.landmarks.of_new(new, near),
            None if new.points is None else new.points[near],
            new.typicality[near],
        )
        return self.confidence.probabilities(rows, self.borders.log_odds(rows))

    def fields(self) -> Tree:
        return {
            "kind": "calibrated",
            "propagated": self.propagated,
            "walk_steps": self.steps,
            "label_confidence": self.label_confidence,
            "landmarks": self.landmarks.fields(),
            "borders": self.borders.fields(),
            "confidence": self.confidence.fields(),
        }

    @classmethod
    def restore(
        cls, saved: Fields, reached: NDArray[np.bool_], n_classes: int, n_axes: int | None
    ) -> "CalibratedRule":
        n_reached = int(reached.sum())
        return cls(
            reached,
            saved.floats("propagated", n_reached, n_classes),
            saved.floats("walk_steps", n_reached),
            saved.floats("label_confidence", n_reached),
            Landmarks.restore(saved.part("landmarks"), len(reached), n_classes, n_axes),
            Borders.restore(saved.part("borders"), n_classes, n_axes),
            Confidence.restore(saved.part("confidence"), n_classes),
        )


@dataclass(frozen=True)
class Extension:
    """The fitted rows' probabilities, and the rule that extends them to any rows."""

    priors: NDArray[np.float64]
    probabilities: NDArray[np.float64]
    reached: NDArray[np.bool_]
    rule: PublishedRule | CalibratedRule
    min_typicality: float = MIN_TYPICALITY

    def __call__(self, new: NewAffinities) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the probabilities of new rows, and whether a label reaches them."""
        reached = (new.weights @ self.reached > 0) & (new.typicality >= self.min_typicality)
        probabilities, same = np.tile(self.priors, (len(reached), 1)), new.duplicate_of >= 0
        if len(near := np.flatnonzero(reached & ~same)):
            probabilities[near] = self.rule(new, near)
        probabilities[same] = self.probabilities[new.duplicate_of[same]]
        reached[same] = self.reached[new.duplicate_of[same]]
        return probabilities, reached

    def fields(self) -> Tree:
        return {
            "priors": self.priors,
            "probabilities": self.probabilities,
            "reached": self.reached,
            "min_typicality": self.min_typicality,
            "rule": self.rule.fields(),
        }

    @classmethod
    def restore(cls, saved: Fields, n_rows: int, n_classes: int, n_axes: int | None) -> "Extension":
        reached, rule = saved.booleans("reached", n_rows), saved.part("rule")
        return cls(
            saved.floats("priors", n_classes, low=0),
            saved.floats("probabilities", n_rows, n_classes),
            reached,
            PublishedRule.restore(rule, n_rows, n_classes)
            if rule.choice("kind", ("published", "calibrated")) == "published"
            else CalibratedRule.restore(rule, reached, n_classes, n_axes),
            saved.number("min_typicality", 0, 1),
        )
