"""From standardised class scores to probabilities. Arrays are classes x rows.

The constants are the same for all data. docs/propagation-method.md says how they were chosen.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from embedtrust.propagation._priors import reweight
from embedtrust.propagation._walks import ClassScores

_SELF_TRAINING_ROUNDS = 3
_FIRST_INVERSE_TEMPERATURE = 25.0
_ROUND_INVERSE_TEMPERATURE = 12.0
_RIDGE = 1e-4
# Keeps a class that wins no row from having no members at all.
_FLOOR = 1e-9

# Before any label is tested, the soft-max's beta is taken to be log-normal.
_INVERSE_TEMPERATURE = 7.0
_INVERSE_TEMPERATURE_SPREAD = 0.45
_LOG_INVERSE_TEMPERATURE_GRID = np.linspace(-1.8, 1.2, 11)
# Likewise the share of labels that have nothing to do with their cluster is one of these.
_NOISE = np.array([0.002, 0.1, 0.4, 1.0])
_NOISE_PRIOR = np.array([0.85, 0.10, 0.04, 0.01])
_UNTESTED_NOISE_PRIOR = np.array([0.5, 0.4, 0.08, 0.02])
# Both expectations worsen when more than the usual share of rows lies on a boundary.
_BOUNDARY_WIDTH = 0.25
_USUAL_BOUNDARY_SHARE = 0.04

# How many labels a cluster's expected mix of classes counts for, at each level of noise.
_PSEUDO_LABELS = np.array([5.0, 5.0, 5.0, 50.0])
_EM_STEPS = 4


def calibrated_evidence(scores: ClassScores, priors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each row's class probabilities, ready to be weighted by the priors."""
    margins, held_out = _self_train(scores.values, scores.held_out, priors)
    beta, confusion = _fit_held_out(held_out, scores.held_out_codes, _overlap(margins))
    return confusion.T @ softmax(beta * margins, axis=0)


def _self_train(scores: NDArray, held_out: NDArray, priors: NDArray) -> tuple[NDArray, NDArray]:
    """Turn scores into margins: about 1/2 inside a class's cluster, and -1/2 outside it.

    Similar classes have similar columns. Regressing the provisional classes on all columns
    brings out the small differences between them, and draws boundaries into sparse regions.
    """
    n_classes, n_rows = scores.shape
    gram = scores @ scores.T / n_rows + _RIDGE * np.eye(n_classes)
    # Standardising shrinks a common class's scores and inflates a rare one's. The first guess
    # gives each class the mean and spread that an indicator with its prior's share would have.
    indicators = priors[:, None] + np.sqrt(priors * (1 - priors))[:, None] * scores
    members = softmax(_FIRST_INVERSE_TEMPERATURE * indicators, axis=0) + _FLOOR
    margins, held_margins = _to_margins(scores, held_out, members)
    for _ in range(_SELF_TRAINING_ROUNDS):
        members = softmax(_ROUND_INVERSE_TEMPERATURE * margins, axis=0) + _FLOOR
        members = reweight(members, priors / members.sum(axis=1)) + _FLOOR
        coefficients = np.linalg.solve(gram, scores @ members.T / n_rows).T
        # At unit length, a very rare class's gap stays clear of the lower bound on gaps.
        coefficients /= np.linalg.norm(coefficients, axis=1, keepdims=True) + 1e-300
        margins, held_margins = _to_margins(coefficients @ scores, coefficients @ held_out, members)

    # A class whose members' margins scatter widely is less sure of them.
    members = softmax(_INVERSE_TEMPERATURE * margins, axis=0) + _FLOOR
    scatter = np.einsum("ij,ij->i", members, (margins - 0.5) ** 2) + 0.02 * members.sum(axis=1)
    relative = scatter / members.sum(axis=1) / (scatter.sum() / n_rows)
    trust = relative[:, None] ** -0.3
    return margins * trust, held_margins * trust


def _to_margins(scores: NDArray, held_out: NDArray, members: NDArray) -> tuple[NDArray, NDArray]:
    """Rescale centred `scores` to average 1/2 over each class's members and -1/2 over the rest."""
    total, size = np.einsum("ij,ij->i", members, scores), members.sum(axis=1)
    inside, outside = total / size, -total / np.maximum(scores.shape[1] - size, _FLOOR)
    middle, gap = (inside + outside)[:, None] / 2, np.maximum(inside - outside, 1e-6)[:, None]
    return (scores - middle) / gap, (held_out - middle) / gap


def _overlap(margins: NDArray) -> float:
    """Return the share of rows that lie on a class boundary, relative to the usual share."""
    contenders = (margins > margins.max(axis=0) - _BOUNDARY_WIDTH).sum(axis=0)
    return float(np.mean(contenders > 1) + 0.02) / (_USUAL_BOUNDARY_SHARE + 0.02)


def _fit_held_out(
    margins: NDArray, codes: NDArray[np.intp], overlap: float
) -> tuple[float, NDArray]:
    """Return the soft-max's beta, and the chance of each class (column) in each cluster (row).

    Both are averages over a grid of beta and noise, weighted by how well each grid point
    predicts the hidden labels. Labels that fail to predict each other move the weight to
    noise, under which every cluster holds the same mix of classes.
    """
    n_classes = len(margins)
    counts = np.bincount(codes, minlength=n_classes) + 1
    noise = _NOISE[:, None, None]
    expected = (1 - noise) * np.eye(n_classes) + noise * counts / counts.sum()
    labels = np.eye(n_classes)[codes]
    noise_prior = _NOISE_PRIOR if len(codes) else _UNTESTED_NOISE_PRIOR
    noise_prior = noise_prior * overlap ** np.arange(len(_NOISE))
    typical = _INVERSE_TEMPERATURE * overlap**-0.25

    log_posterior, confusions = [], []
    for offset in _LOG_INVERSE_TEMPERATURE_GRID:
        clusters = softmax(typical * np.exp(offset) * margins, axis=0)
        confusion = 0.9 * expected + 0.1 / n_classes
        for _ in range(_EM_STEPS):
            # A miss near a boundary is put down to the soft-max, and only a deep one to confusion.
            responsibilities = clusters * confusion[:, :, codes]
            responsibilities /= responsibilities.sum(axis=1, keepdims=True)
            tally = responsibilities @ labels + _PSEUDO_LABELS[:, None, None] * expected
            totals = tally.sum(axis=2, keepdims=True)
            confusion = tally / totals
        # Each label is predicted by a tally from which it has itself been taken out.
        chances = (
            clusters * (tally[:, :, codes] - responsibilities) / (totals - responsibilities)
        ).sum(axis=1)
        log_prior = np.log(noise_prior) - (offset / _INVERSE_TEMPERATURE_SPREAD) ** 2 / 2
        log_posterior.append(log_prior + np.log(chances).sum(axis=1))
        confusions.append(confusion)

    posterior = softmax(log_posterior)
    beta = typical * np.exp(posterior.sum(axis=1) @ _LOG_INVERSE_TEMPERATURE_GRID)
    return beta, np.tensordot(posterior, np.array(confusions), axes=2)
