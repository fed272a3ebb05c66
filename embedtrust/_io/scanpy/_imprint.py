"""Measure which features left their mark on a map.

UMAP and t-SNE pull each cell towards its few nearest neighbours, even those that are nearest only
by noise. Other features of the same cells share the clusters, but not that noise. Nearness on the
map is the logarithm of a rank, so no measure depends on the map's units.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from embedtrust._io.scanpy._matrices import Space, spread_out
from embedtrust._neighbors import Matrix, NeighborIndex, ReferenceRows

FEWEST_CELLS = 50
_ANCHOR_CELLS = 600
_NEAREST, _FURTHER = slice(0, 2), slice(10, 30)
_NEGLIGIBLE = 0.1  # a debt
_SURE = 4  # standard errors


class Margins(NamedTuple):
    """How far ahead other features must be."""

    ratio: float
    debt: float
    debt_if_smoother: float


# Removing cells wears the mark away, and smooth features then fit nearly as well as the true ones.
ALL_CELLS, SOME_CELLS = Margins(1.5, _NEGLIGIBLE, 0.25), Margins(2.0, 0.3, 0.75)


def is_positive(values: np.ndarray, errors: float = _SURE) -> bool:
    """Say whether the mean over cells is above zero by more than chance."""
    return bool(values.mean() > errors * values.std() / np.sqrt(len(values)))


class Imprints:
    """The marks that spaces left on the map ``Y``. ``read`` returns a space's finite features."""

    def __init__(self, Y: np.ndarray, read: Callable[[Space], Matrix], margins: Margins) -> None:
        self._Y, self._tree, self._read, self._margins = Y, KDTree(Y), read, margins
        self._anchors = spread_out(len(Y), _ANCHOR_CELLS)
        self._neighbors = cache(self._find_neighbors)
        self.strength, self.debt = cache(self._strength), cache(self._debt)

    def _find_neighbors(self, space: Space) -> np.ndarray:
        X = self._read(space)
        index = NeighborIndex(X, space.known_metric, exact_limit=X.shape[0])
        return index.query(X[self._anchors], _FURTHER.stop, own=self._anchors)[1]

    def _remoteness(self, cells: np.ndarray) -> np.ndarray:
        """The log of the rank that each of an anchor's ``cells`` has among its map neighbours."""
        centres = np.broadcast_to(self._Y[self._anchors, None], self._Y[cells].shape)
        radii = np.linalg.norm(self._Y[cells] - centres, axis=2) * (1 + 1e-9)
        within = self._tree.query_ball_point(centres, radii, return_length=True)
        return np.log(np.maximum(within - 1, 1))

    def _strength(self, space: Space) -> np.ndarray:
        """How much nearer on the map each anchor's nearest cells are than its next nearest."""
        nearest, further = (self._neighbors(space)[:, part] for part in (_NEAREST, _FURTHER))
        return self._remoteness(further).mean(axis=1) - self._remoteness(nearest).mean(axis=1)

    def _debt(self, space: Space, given: Space) -> np.ndarray:
        """What the map owes to ``space`` that ``given`` cannot explain.

        Each near neighbour in ``space`` is compared with the cells just before and just after it
        in ``given``. If ``given`` made the map, the map treats the three alike.
        """
        X, neighbors = self._read(given), self._neighbors(space)[:, :3]
        reference = ReferenceRows(X, given.known_metric)
        before, after = neighbors.copy(), neighbors.copy()
        for i, anchor in enumerate(self._anchors):
            distances = reference.distances_from(X[[anchor]])[0]
            distances[anchor] = np.nan
            for j, neighbor in enumerate(neighbors[i]):
                gaps = distances - distances[neighbor]
                gaps[neighbor] = np.nan
                # Ties count, or features that tell no cells apart would explain everything.
                nearer, further = np.flatnonzero(gaps <= 0), np.flatnonzero(gaps >= 0)[::-1]
                if len(nearer) and len(further):
                    before[i, j] = nearer[gaps[nearer].argmax()]
                    after[i, j] = further[gaps[further].argmin()]
        expected = (self._remoteness(before) + self._remoteness(after)) / 2
        return (expected - self._remoteness(neighbors)).mean(axis=1)

    def outweighs(self, stronger: np.ndarray, weaker: np.ndarray) -> bool:
        """Say whether one strength is well and surely above another."""
        by_far = stronger.mean() > self._margins.ratio * weaker.mean()
        return bool(by_far) and is_positive(stronger - weaker)

    def owes(self, space: Space, given: Space) -> bool:
        """Say whether the debt is more than negligible, and more than chance."""
        debt = self.debt(space, given)
        return bool(debt.mean() > _NEGLIGIBLE) and is_positive(debt)

    def beats(self, rival: Space, space: Space) -> bool:
        """Say whether the map clearly came from ``rival`` rather than from ``space``."""
        if rival == space:
            return False
        nested = replace(rival, width=space.width) == space
        # Smoothness lets a map follow fewer columns than made it, but never more.
        if nested and self.owes(*sorted([rival, space], key=lambda each: -each.width)):
            return rival.width > space.width
        debts = self.debt(rival, space), self.debt(space, rival)
        # Fewer columns, or angles alone, drop some noise, which flatters them on a smooth map.
        is_smoother = rival.width < space.width or rival.metric != space.metric
        margin = self._margins.debt_if_smoother if is_smoother else self._margins.debt
        for verdict, (owed, other) in [(True, debts), (False, debts[::-1])]:
            is_large = owed.mean() > margin and is_positive(owed)
            is_alone = not is_positive(other - 0.05 * owed.mean(), errors=2)
            if is_large and is_alone and is_positive(owed - other, errors=2.5):
                return verdict
        # For the same reason, two or three columns can look strong without having made the map.
        return rival.width > 3 and self.outweighs(self.strength(rival), self.strength(space))

    def best_width(self, space: Space, n_columns: int, *, is_recorded: bool) -> Space:
        """Return ``space``, or as many of its matrix's first columns as the map shows."""

        def strongest(widths: np.ndarray) -> Space:
            spaces = [replace(space, width=int(width)) for width in np.unique(widths.round())]
            return max(spaces, key=lambda each: self.strength(each).mean())

        ladder = np.unique([*np.geomspace(2, n_columns, 12).round(), space.width])
        rungs = [replace(space, width=int(width)) for width in ladder]
        step = rungs.index(strongest(ladder))
        fewest = ladder[max(step - 1, 0)]
        while rungs[step] != rungs[-1] and any(
            self.owes(wider, rungs[step]) for wider in (rungs[step + 1], rungs[-1])
        ):
            fewest, step = ladder[step] + 1, step + 1
        if rungs[step] == space and is_recorded:
            return space
        best = strongest(np.linspace(fewest, ladder[min(step + 1, len(ladder) - 1)], 25))
        is_shown = self.beats(best, space) if is_recorded else self.owes(best, space)
        return best if is_shown else space
