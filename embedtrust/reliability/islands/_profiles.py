"""Lay the rows near a border on the line from one side to the other, and count them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from embedtrust._neighbors import Matrix, dense
from embedtrust.reliability.islands._features import N_NEIGHBORS, Features

SHRINKAGE = 0.1  # of the mean variance, added in every direction, so that none is mere noise
_TINY = 1e-300
GRID_STEPS = 3  # sides nearer than this many steps of a discrete feature lack links by its grid


class Profile(NamedTuple):
    """What lies between two sets of rows."""

    middle: int = 0  # rows in the emptiest window between the sides
    side: int = 0  # rows in as wide a window at the median of the thinner side
    separation: float = 0.0  # between the medians, in pooled standard deviations
    across: int = 0  # links that span the border
    within: int = 0  # links that span a parallel cut through a side's median, whichever has fewer
    on_grid: bool = False

    def excess(self, ratio: float) -> float:
        """By how many normal deviates ``middle`` exceeds ``ratio`` times ``side``."""
        counts = np.array([self.middle, self.side])
        if not counts.any():
            return 0.0
        expected = counts.sum() * np.array([ratio, 1]) / (1 + ratio)
        deviance = 2 * xlogy(counts, counts / expected).sum()
        return float(np.sign(counts[0] - expected[0]) * np.sqrt(max(deviance, 0)))


def profile(features: Features, a: np.ndarray, b: np.ndarray) -> Profile:
    """The profile along the line between the means of the rows ``a`` and the rows ``b``."""
    if min(len(a), len(b)) < 2:
        return Profile()
    first, second, axis = _project(features.points[a], features.points[b])
    return _count(features, a, b, first, second, np.linalg.norm(axis * features.steps))


def whitened_profile(features: Features, a: np.ndarray, b: np.ndarray) -> Profile:
    """The same after whitening, which shows the gap between long clusters side by side."""
    if min(len(a), len(b)) < 2:
        return Profile()
    points = features.points[np.concatenate([a, b])]
    steps = features.steps
    if points.shape[1] > points.shape[0]:  # the same distances, in no more columns than rows
        squares, axes = np.linalg.eigh(dense(points @ points.T))
        points, steps = axes * np.sqrt(squares.clip(min=0)), np.zeros(len(squares))
    A, B = np.split(dense(points), [len(a)])
    residuals = np.vstack([A - A.mean(axis=0), B - B.mean(axis=0)])
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    if variances.mean() <= 0:
        return Profile()
    whiten = axes / np.sqrt(variances + SHRINKAGE * variances.mean())
    A, B = A @ whiten, B @ whiten
    axis = B.mean(axis=0) - A.mean(axis=0)
    step = np.linalg.norm(whiten @ axis * steps) / (np.linalg.norm(axis) + _TINY)
    return _count(features, a, b, _discriminant(A, axis, -1), _discriminant(B, axis, 1), step)


def _discriminant(points: np.ndarray, axis: np.ndarray, sign: int) -> np.ndarray:
    """One side's whitened rows on Fisher's discriminant, each left out of its own direction.

    A row is taken out of its mean, and out of the scatter by the Sherman-Morrison formula.
    """
    residuals, pull = points - points.mean(axis=0), 1 / (len(points) - 1)
    directions = axis - sign * pull * residuals
    leverage = (1 + pull) * np.vecdot(residuals, residuals)
    correction = (1 + pull) * np.vecdot(residuals, directions) / (1 - leverage)
    directions += correction[:, None] * residuals
    from_middle = sign * axis / 2 + (1 + pull / 2) * residuals
    return np.vecdot(from_middle, directions) / np.linalg.norm(directions, axis=1).clip(min=_TINY)


def _project(A: Matrix, B: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each side's rows lie on the line between their means, and the line's direction.

    Each row is left out of its own mean. Otherwise it would pull the line towards itself, and in
    many dimensions any two sets that a map had chosen would seem apart.
    """
    mean_a, mean_b = A.mean(axis=0), B.mean(axis=0)
    axis = mean_b - mean_a
    length = max(axis @ axis, _TINY)  # squared
    positions = []
    for points, mean, sign in (A, mean_a, -1), (B, mean_b, 1):
        along = sign * (points @ axis - mean @ axis)
        own = (points * points).sum(axis=1) - 2 * (points @ mean) + mean @ mean
        pull = 1 / (points.shape[0] - 1)
        product = length / 2 + along - pull * own * (1 + pull / 2)
        norm = np.sqrt((length - 2 * pull * along + pull**2 * own).clip(min=_TINY))
        positions.append(sign * product / norm)
    return positions[0], positions[1], axis / np.sqrt(length)


def _count(
    features: Features,
    a: np.ndarray,
    b: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    step: Any,
) -> Profile:
    # Counts and ratings have gaps between their values, which the dither fills.
    first, second = first + step * features.dither[a], second + step * features.dither[b]
    left, right = np.median(first), np.median(second)
    deviations = np.abs(np.concatenate([first - left, second - right]))
    spread = np.sqrt(np.pi / 2) * deviations.mean()  # a standard deviation that strays spare
    apart = right - left
    width = max(apart / 3, spread / 2)
    between = (left + right) / 2 + max(apart / 2 - width, 0) * np.linspace(-1, 1, 5)
    centres = np.array([left, right, *between])[:, None]
    counts = (np.abs(np.concatenate([first, second]) - centres) <= width / 2).sum(axis=1)

    # Each side is cut in two at its median; 4 stands for all other rows.
    rows, quarter = np.concatenate([a, b]), np.full(len(features.original), 4, np.int8)
    quarter[a], quarter[b] = first > left, 2 + (second > right)
    # A small set must look outside itself for its neighbours, so fewer of them count.
    linked = features.link_ranks[rows] < min(len(a), len(b), N_NEIGHBORS)
    pairs = 5 * quarter[rows, None] + quarter[features.neighbors[rows]]
    links = np.bincount(pairs[linked], minlength=20).reshape(4, 5)
    return Profile(
        middle=int(counts[2:].min()),
        side=int(counts[:2].min()),
        separation=float(apart / (spread or np.inf)),
        across=int(links[:2, 2:4].sum()),
        within=int(min(links[0, 1], links[2, 3])),
        on_grid=bool(abs(apart) < GRID_STEPS * step),
    )
