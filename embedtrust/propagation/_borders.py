"""Where the borders between the classes lie. Arrays are rows x classes.

A class's score at a row is the sum of four terms, fitted anew to the winners in each round:

- the row's place between this class's centre and the winner's, in P over mass;
- half the log of P over mass, which is decisive where walks hardly ever reach the class;
- the log odds of a linear discriminant of the features, bounded so that it cannot outvote those;
- a bounded handicap, for a class that takes more rows than its prior.

The first three fade as walks take longer to reach a label, which leaves more to the priors.
A class cannot win a row that lies behind another class, or that its walks hardly reach.
"""

from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from embedtrust._fields import Fields, Tree
from embedtrust.propagation._evidence import RowEvidence
from embedtrust.propagation._priors import handicaps, matching_offsets

# docs/propagation-method.md says how these were fitted, and what each is worth.
MARGIN = 3.0  # a class's lead at its own centre; also the largest handicap
LOG_WEIGHT = 0.5
LINEAR_WEIGHT = 1 / 3
LINEAR_LIMIT = 2.0
FADING = 0.5
LEAST_SUPPORT = 0.1  # of the largest P, or ratio: what a class needs to win a row at all
FIRM_SUPPORT, FIRM_RATIO = 0.25, 6.0  # either of which lifts the bar for the strongest class
N_ROUNDS = 5

_SHRINKAGE = 0.05  # keeps the discriminant's covariance invertible
_ROUNDING = 1e-7  # the error of the solve


class Weights(NamedTuple):
    """The constants above that new rows need, under the names that a saved model gives them."""

    margin: float
    log_weight: float
    linear_weight: float
    linear_limit: float
    fading: float
    least_support: float
    firm_support: float
    firm_ratio: float


@dataclass(frozen=True)
class Round:
    """The terms that one set of winners gives."""

    shifts: NDArray[np.float64]  #: winner x class: puts a border midway between two centres
    scales: NDArray[np.float64]  #: winner x class: half of the distance between them
    discriminant: tuple[NDArray, NDArray] | None  #: coefficients and intercepts

    def scores(
        self, rows: RowEvidence, ratios: NDArray, winners: NDArray, weights: Weights
    ) -> NDArray[np.float64]:
        """Return every term but the handicap, given the previous round's `winners`."""
        lead = ratios - np.take_along_axis(ratios, winners[:, None], axis=1)
        scores = (lead + self.shifts[winners]) * (weights.margin / self.scales)[winners]
        scores += weights.log_weight * np.log(np.maximum(ratios, 1e3 * _ROUNDING))
        if self.discriminant is not None:
            odds = rows.points @ self.discriminant[0] + self.discriminant[1]
            lag = weights.linear_weight * (odds - row_max(odds))
            scores += np.maximum(lag, -weights.linear_limit)
        return scores


@dataclass(frozen=True)
class Borders:
    """The borders that the fitted rows give, against which any rows can be scored."""

    mass: NDArray[np.float64]
    between: list[tuple[int, int, int]]
    usual_steps: float
    weights: Weights
    rounds: list[tuple[Round, NDArray]]  #: each with its handicaps

    @classmethod
    def fit(
        cls, rows: RowEvidence, fixed: NDArray[np.intp], priors: NDArray, pull: float
    ) -> tuple["Borders", NDArray[np.float64]]:
        """Return the borders, and the fitted rows' `log_odds`.

        `fixed` is the class of each row whose label is more likely right than wrong, and else -1.
        A class's handicap is `pull` times the log of its share over its prior. An infinite pull
        makes the shares match the priors, as far as the bar allows.
        """
        mass = rows.propagated.mean(axis=0)
        bar = LEAST_SUPPORT if pull < np.inf else LEAST_SUPPORT / 1000, FIRM_SUPPORT, FIRM_RATIO
        weights = Weights(MARGIN, LOG_WEIGHT, LINEAR_WEIGHT, LINEAR_LIMIT, FADING, *bar)
        between = _classes_between(rows.points, (rows.propagated / mass).argmax(axis=1))
        borders = cls(mass, between, near_value(rows.steps), weights, [])
        ratios, allowed, winners, strengths = borders._start(rows)
        free, offsets = fixed < 0, np.zeros(len(priors))
        wanted, known = priors * len(fixed), np.bincount(fixed[~free], minlength=len(priors))
        scatter = None if rows.points is None else rows.points.T @ rows.points
        for number in range(1, N_ROUNDS + 1):
            fitted = _fit_round(ratios, rows.points, scatter, np.where(free, winners, fixed))
            scores = strengths * fitted.scores(rows, ratios, winners, weights)
            contest = np.where(allowed, scores, -np.inf)
            limit = MARGIN if pull < np.inf else 3 * MARGIN
            if pull:
                offsets = handicaps(contest[free], known, wanted, pull, limit, offsets)
            if pull == np.inf and number == N_ROUNDS:
                offsets = matching_offsets(contest[free], np.maximum(wanted - known, 0), offsets)
            borders.rounds.append((fitted, offsets))
            winners = (contest + offsets).argmax(axis=1)
        return borders, _against_winner(scores + offsets, allowed, ratios, MARGIN)

    def fields(self) -> Tree:
        rounds, offsets = zip(*self.rounds, strict=True)
        linear = [fitted.discriminant for fitted in rounds if fitted.discriminant]
        return {
            "mass": self.mass,
            "between": np.array(self.between) if self.between else None,
            "usual_steps": self.usual_steps,
            **self.weights._asdict(),
            "shifts": np.array([fitted.shifts for fitted in rounds]),
            "scales": np.array([fitted.scales for fitted in rounds]),
            "coefficients": np.array([terms[0] for terms in linear]) if linear else None,
            "intercepts": np.array([terms[1] for terms in linear]) if linear else None,
            "handicaps": np.array(offsets),
        }

    @classmethod
    def restore(cls, saved: Fields, n_classes: int, n_axes: int | None) -> "Borders":
        offsets = saved.floats("handicaps", None, n_classes)
        pairs = len(offsets), n_classes, n_classes
        linear: Any = repeat(None)
        if n_axes:
            coefficients = saved.floats("coefficients", len(offsets), n_axes, n_classes)
            linear = zip(coefficients, saved.floats("intercepts", *offsets.shape), strict=True)
        rounds = map(Round, saved.floats("shifts", *pairs), saved.floats("scales", *pairs), linear)
        between = (
            saved.integers("between", None, 3, below=n_classes) if saved.has("between") else ()
        )
        return cls(
            saved.floats("mass", n_classes, low=0),
            list(map(tuple, between)),
            saved.positive("usual_steps"),
            Weights(*map(saved.number, Weights._fields)),
            list(zip(rounds, offsets, strict=True)),
        )

    def log_odds(self, rows: RowEvidence) -> NDArray[np.float64]:
        """Return each class's score less that of the row's winner."""
        ratios, allowed, winners, strengths = self._start(rows)
        for fitted, offsets in self.rounds:
            scores = strengths * fitted.scores(rows, ratios, winners, self.weights) + offsets
            winners = np.where(allowed, scores, -np.inf).argmax(axis=1)
        return _against_winner(scores, allowed, ratios, self.weights.margin)

    def _start(self, rows: RowEvidence) -> tuple[NDArray, ...]:
        """Return P over mass, which classes may win, the first winners, and each row's fading."""
        P = rows.propagated
        ratios = np.where(P > _ROUNDING, P / self.mass, 0)
        strongest = ratios >= row_max(ratios) * (1 - _ROUNDING)
        support = P / row_max(P)
        supported = np.maximum(support, ratios / row_max(ratios)) >= self.weights.least_support
        # On a curved sheet a straight line misleads, so the walks themselves can lift the bar.
        firm = (support >= self.weights.firm_support) | (ratios >= self.weights.firm_ratio)
        winners = strongest.argmax(axis=1)
        behind = rows.behind.copy()
        for first, third, other in self.between:
            own = np.flatnonzero(winners == first)
            behind[own, other] |= ratios[own, third] > ratios[own, other] * (1 + _ROUNDING)
        allowed = (supported & ~behind) | (strongest & firm)
        shut_out = np.flatnonzero(~allowed.any(axis=1))
        allowed[shut_out, P[shut_out].argmax(axis=1)] = True
        strengths = np.maximum(rows.steps / self.usual_steps, 1) ** -self.weights.fading
        return ratios, allowed, winners, strengths[:, None]


def near_value(values: NDArray[np.float64]) -> float:
    """Return the lower quartile of the unlabelled rows' steps or distances, which are not zero.

    It lies among the labelled clusters even if most rows do not.
    """
    return float(np.quantile(values[values > 0], 0.25)) if values.any() else np.inf


def row_max(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each row's largest value, as a column."""
    return np.take_along_axis(values, values.argmax(axis=1)[:, None], axis=1)


def _classes_between(points: NDArray | None, members: NDArray) -> list[tuple[int, int, int]]:
    """List pairs of classes with, in the middle, the class whose centre is most between theirs."""
    if points is None:
        return []
    classes = np.unique(members)
    indicators = members == classes[:, None]
    centres = indicators @ points / indicators.sum(axis=1, keepdims=True)
    squares = cdist(centres, centres, "sqeuclidean")
    found: list[tuple[int, int, int]] = []
    for first, direct in zip(classes, squares, strict=True):
        detours = direct[:, None] + squares
        in_line = detours.min(axis=0) < 0.75 * direct  # 0.5 is straight, and 1 a right angle
        found += zip(repeat(first), classes[detours.argmin(axis=0)[in_line]], classes[in_line])
    return found


def class_scatter(points: NDArray, scatter: Any, indicators: NDArray) -> tuple[NDArray, NDArray]:
    """Return the classes' means, and the shrunken covariance within them.

    `scatter` is ``points.T @ points``, and `indicators` is classes x rows.
    """
    sizes = np.maximum(indicators.sum(axis=1, keepdims=True), 1)
    means = indicators @ points / sizes
    within = (scatter - means.T @ (means * sizes)) / len(points)
    # The second term serves where each class is one point, and nothing varies within it.
    ridge = (_SHRINKAGE * np.trace(within) + 1e-9 * np.sum(means**2)) / len(within) + 1e-300
    return means, within + ridge * np.eye(len(within))


def _fit_round(
    ratios: NDArray, points: NDArray | None, scatter: NDArray | None, members: NDArray
) -> Round:
    indicators = np.eye(ratios.shape[1])[members].T
    sizes = np.maximum(indicators.sum(axis=1, keepdims=True), 1)
    centres = indicators @ ratios / sizes
    lead = np.diag(centres)[:, None] - centres  # of each class over each other, at its own centre
    scales = np.maximum(np.abs(lead + lead.T) / 2, 1e3 * _ROUNDING)
    if points is None:
        return Round((lead - lead.T) / 2, scales, None)
    means, within = class_scatter(points, scatter, indicators)
    coefficients = np.linalg.solve(within, means.T)
    return Round(
        (lead - lead.T) / 2, scales, (coefficients, -np.sum(means.T * coefficients, 0) / 2)
    )


def _against_winner(scores: NDArray, allowed: NDArray, ratios: NDArray, margin: float) -> NDArray:
    odds = scores - row_max(np.where(allowed, scores, -np.inf))
    # A barred class stays possible, but behind. One that no walk reaches is out of the question.
    return np.where(allowed, odds, np.minimum(odds, 0) - np.where(ratios > 0, 1, margin))
