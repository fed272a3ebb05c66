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

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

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


@dataclass(frozen=True)
class Round:
    """The terms that one set of winners gives."""

    shifts: NDArray[np.float64]  #: winner x class: puts a border midway between two centres
    scales: NDArray[np.float64]  #: winner x class: half of the distance between them
    discriminant: tuple[NDArray, NDArray] | None  #: coefficients and intercepts

    def scores(self, rows: RowEvidence, ratios: NDArray, winners: NDArray) -> NDArray[np.float64]:
        """Return every term but the handicap, given the previous round's `winners`."""
        lead = ratios - np.take_along_axis(ratios, winners[:, None], axis=1)
        scores = (lead + self.shifts[winners]) * (MARGIN / self.scales)[winners]
        scores += LOG_WEIGHT * np.log(np.maximum(ratios, 1e3 * _ROUNDING))
        if self.discriminant is not None:
            odds = rows.points @ self.discriminant[0] + self.discriminant[1]
            scores += np.maximum(LINEAR_WEIGHT * (odds - row_max(odds)), -LINEAR_LIMIT)
        return scores


class Borders:
    """Learns the borders from the fitted rows, and scores any rows against them.

    `fixed` is the class of each row whose label is more likely right than wrong, and else -1.
    A class's handicap is `pull` times the log of its share over its prior. An infinite pull makes
    the shares match the priors, as far as the bar allows.
    """

    def __init__(self, rows: RowEvidence, fixed: NDArray[np.intp], priors: NDArray, pull: float):
        self._mass = rows.propagated.mean(axis=0)
        self._least_support = LEAST_SUPPORT if pull < np.inf else LEAST_SUPPORT / 1000
        self._between = _classes_between(rows.points, (rows.propagated / self._mass).argmax(axis=1))
        self._usual_steps = near_value(rows.steps)
        self._rounds: list[tuple[Round, NDArray]] = []
        ratios, allowed, winners, weights = self._start(rows)
        free, offsets = fixed < 0, np.zeros(len(priors))
        wanted, known = priors * len(fixed), np.bincount(fixed[~free], minlength=len(priors))
        scatter = None if rows.points is None else rows.points.T @ rows.points
        for number in range(1, N_ROUNDS + 1):
            fitted = _fit_round(ratios, rows.points, scatter, np.where(free, winners, fixed))
            scores = weights * fitted.scores(rows, ratios, winners)
            contest = np.where(allowed, scores, -np.inf)
            limit = MARGIN if pull < np.inf else 3 * MARGIN
            if pull:
                offsets = handicaps(contest[free], known, wanted, pull, limit, offsets)
            if pull == np.inf and number == N_ROUNDS:
                offsets = matching_offsets(contest[free], np.maximum(wanted - known, 0), offsets)
            self._rounds.append((fitted, offsets))
            winners = (contest + offsets).argmax(axis=1)
        #: The fitted rows' `log_odds`.
        self.fitted = _against_winner(scores + offsets, allowed, ratios)

    def log_odds(self, rows: RowEvidence) -> NDArray[np.float64]:
        """Return each class's score less that of the row's winner."""
        ratios, allowed, winners, weights = self._start(rows)
        for fitted, offsets in self._rounds:
            scores = weights * fitted.scores(rows, ratios, winners) + offsets
            winners = np.where(allowed, scores, -np.inf).argmax(axis=1)
        return _against_winner(scores, allowed, ratios)

    def _start(self, rows: RowEvidence) -> tuple[NDArray, ...]:
        """Return P over mass, which classes may win, the first winners, and the rows' weights."""
        P = rows.propagated
        ratios = np.where(P > _ROUNDING, P / self._mass, 0)
        strongest = ratios >= row_max(ratios) * (1 - _ROUNDING)
        support = P / row_max(P)
        supported = np.maximum(support, ratios / row_max(ratios)) >= self._least_support
        # On a curved sheet a straight line misleads, so the walks themselves can lift the bar.
        beyond_doubt = strongest & ((support >= FIRM_SUPPORT) | (ratios >= FIRM_RATIO))
        winners = strongest.argmax(axis=1)
        behind = rows.behind.copy()
        for first, third, other in self._between:
            own = np.flatnonzero(winners == first)
            behind[own, other] |= ratios[own, third] > ratios[own, other] * (1 + _ROUNDING)
        allowed = (supported & ~behind) | beyond_doubt
        shut_out = np.flatnonzero(~allowed.any(axis=1))
        allowed[shut_out, P[shut_out].argmax(axis=1)] = True
        weights = np.maximum(rows.steps / self._usual_steps, 1) ** -FADING
        return ratios, allowed, winners, weights[:, None]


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
    means = indicators @ points / sizes
    within = (scatter - means.T @ (means * sizes)) / len(points)
    # The second term serves where each class is one point, and nothing varies within it.
    ridge = (_SHRINKAGE * np.trace(within) + 1e-9 * np.sum(means**2)) / len(within) + 1e-300
    coefficients = np.linalg.solve(within + ridge * np.eye(len(within)), means.T)
    return Round(
        (lead - lead.T) / 2, scales, (coefficients, -np.sum(means.T * coefficients, 0) / 2)
    )


def _against_winner(scores: NDArray, allowed: NDArray[np.bool_], ratios: NDArray) -> NDArray:
    odds = scores - row_max(np.where(allowed, scores, -np.inf))
    # A barred class stays possible, but behind. One that no walk reaches is out of the question.
    return np.where(allowed, odds, np.minimum(odds, 0) - np.where(ratios > 0, 1, MARGIN))
