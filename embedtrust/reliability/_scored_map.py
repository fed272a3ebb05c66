"""A table beside its map: scores for its own rows and for new ones, at any size."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from embedtrust._neighbors import Matrix, NeighborIndex, check_metric, without_direction
from embedtrust._settings import MIN_NEIGHBORS, is_count
from embedtrust.reliability._scores import UNDEFINED_SCORE, ReferenceScorer, scores_from_neighbors

EXACT_ROWS = 20_000  # max_reference="auto" scores against every row up to here
SAMPLE_ROWS = 10_000  # and against this many above it
OFF_MAP_SCORE = -1.0  # of a row that the reducer gave no finite coordinates
_MIN_SAMPLED_NEIGHBORS = 500  # an automatic sample grows until a neighbourhood holds this many
_LISTED_NEIGHBORS = 200  # counts up to here come from a search, larger ones from a full pass


class Scores(NamedTuple):
    main: np.ndarray
    local: np.ndarray
    neighbors: np.ndarray


class Neighborhoods(NamedTuple):
    """What the settings come to for one table."""

    size: int
    local_size: int  # 0 for no local score
    reference_rows: np.ndarray  # those among which the wide neighbourhood is taken, ascending
    listed: bool  # whether that neighbourhood comes from a search, and not from a full pass


@dataclass(frozen=True)
class ScoreSettings:
    """Everything that a score depends on besides the rows and their map."""

    neighborhood: float
    local_neighborhood: float | None
    metric: str
    max_reference: int | str | None
    seed: int

    def check(self, n_rows: int) -> None:
        """Raise unless ``n_rows`` rows can be scored this way."""
        check_metric(self.metric)
        n_reference = n_rows if is_count(self.neighborhood) else self.n_reference(n_rows)
        k = _size(self.neighborhood, n_reference)
        if not MIN_NEIGHBORS <= k < n_reference:
            raise ValueError(
                f"neighborhood={self.neighborhood!r} of n_samples={n_reference} rows is {k} "
                f"neighbours; a score needs at least {MIN_NEIGHBORS}, and fewer than the rows."
            )

    def is_large(self, n_rows: int) -> bool:
        """Whether a table has so many rows that samples may stand in for them."""
        return self.max_reference is not None and n_rows > EXACT_ROWS

    def n_reference(self, n_rows: int) -> int:
        """How many of the rows each row is compared with."""
        if self.max_reference is None or is_count(self.neighborhood):
            return n_rows
        if self.max_reference != "auto":
            return min(n_rows, int(self.max_reference))
        wanted = max(SAMPLE_ROWS, int(_MIN_SAMPLED_NEIGHBORS / self.neighborhood))
        return n_rows if n_rows <= max(EXACT_ROWS, wanted) else wanted

    def neighborhoods(self, n_rows: int) -> Neighborhoods:
        n_reference, local = self.n_reference(n_rows), self.local_neighborhood
        k = min(_size(self.neighborhood, n_reference), n_reference - 1)
        local_k = min(max(_size(local, n_rows), MIN_NEIGHBORS), n_rows - 1) if local else 0
        if n_reference < n_rows:
            rows = np.random.default_rng(self.seed).choice(n_rows, n_reference, replace=False)
            return Neighborhoods(k, local_k, np.sort(rows), False)
        listed = k <= _LISTED_NEIGHBORS and n_rows > EXACT_ROWS
        return Neighborhoods(k, local_k, np.arange(n_rows), listed)


def _size(neighborhood: float, n_rows: int) -> int:
    return int(neighborhood if is_count(neighborhood) else neighborhood * n_rows)


class ScoredMap:
    """Rows ``X`` with finite coordinates ``Y``, and the cheapest right way to score them."""

    def __init__(
        self,
        X: Matrix,
        Y: np.ndarray,
        metric: str,
        neighborhoods: Neighborhoods,
        n_jobs: int | None,
        **search: Any,
    ) -> None:
        self.X, self.Y, self.metric, self.n_jobs, self._search = X, Y, metric, n_jobs, search
        self.neighborhoods, self.reference_rows = neighborhoods, neighborhoods.reference_rows
        self.n_reference = len(self.reference_rows)

    @classmethod
    def of(
        cls, X: Matrix, Y: np.ndarray, settings: ScoreSettings, n_jobs: int | None
    ) -> "ScoredMap":
        sizes = settings.neighborhoods(len(Y))
        return cls(X, Y, settings.metric, sizes, n_jobs, random_state=settings.seed)

    def index_of(self, X: Matrix) -> NeighborIndex:
        """A neighbour search of ``X`` like that of the map's own rows."""
        return NeighborIndex(X, self.metric, self.n_jobs, **self._search)

    @cached_property
    def index(self) -> NeighborIndex:
        """The neighbour search in the original space."""
        return self.index_of(self.X)

    @cached_property
    def _map_index(self) -> NeighborIndex:
        return NeighborIndex(self.Y, n_jobs=self.n_jobs, **self._search)

    @cached_property
    def _scorer(self) -> ReferenceScorer:
        rows = self.reference_rows
        return ReferenceScorer(self.X[rows], self.Y[rows], self.metric)

    def own_scores(self) -> Scores:
        """Scores of the rows themselves."""
        return self.scores(self.X, self.Y, np.arange(len(self.Y)))

    def scores(self, Q: Matrix, points: np.ndarray, rows: np.ndarray | None = None) -> Scores:
        """Scores of ``Q`` placed at ``points``. If they are fitted rows, ``rows`` says which."""
        found = self._scores(Q, points, rows)
        # Such a row's neighbours come in row order, which a sorted table would make look right.
        arbitrary = without_direction(Q, self.metric)
        found.main[arbitrary] = found.local[arbitrary] = UNDEFINED_SCORE
        return found

    def _scores(self, Q: Matrix, points: np.ndarray, rows: np.ndarray | None) -> Scores:
        own = np.full(len(points), -1)
        if rows is not None:
            places = self.reference_rows.searchsorted(rows).clip(max=self.n_reference - 1)
            own = np.where(self.reference_rows[places] == rows, places, -1)
        k, local_k, _, listed = self.neighborhoods
        sampled = self.n_reference < len(self.Y)
        if not (listed or sampled):
            sizes = [k, local_k] if local_k else [k]
            scores, neighbors = self._scorer.scores(Q, points, own, sizes, local_k, self.n_jobs)
            return Scores(scores[0], scores[-1], neighbors)

        if sampled:
            (main,), neighbors = self._scorer.scores(Q, points, own, [k], 0, self.n_jobs)
            if not local_k:
                return Scores(main, main, neighbors)
        most = max(local_k, k if listed else 0)
        if Q is self.X:
            neighbors, on_map = self.index.graph(most)[1], self._map_index.graph(most)[0]
        else:
            neighbors = self.index.query(Q, most, rows)[1]
            on_map = self._map_index.query(points, most, rows)[0]

        def at(size: int) -> np.ndarray:
            return scores_from_neighbors(points, self.Y, neighbors[:, :size], on_map[:, :size])

        if listed:
            main = at(k)
        return Scores(main, at(local_k) if local_k else main, neighbors[:, :local_k])


def score_map(
    X: Matrix, Y: np.ndarray, settings: ScoreSettings, n_jobs: int | None
) -> tuple[ScoredMap, Scores]:
    """Score every row. Rows off the map get the lowest score, and the rest ignore them."""
    scored, on_map = _part_on_map(X, Y, settings, n_jobs)
    found, rows = scored.own_scores(), np.flatnonzero(on_map)
    if on_map.all():
        return scored, found
    main, local = np.full((2, len(Y)), OFF_MAP_SCORE)
    neighbors = np.empty((len(Y), found.neighbors.shape[1]), np.intp)
    main[rows], local[rows], neighbors[rows] = found.main, found.local, rows[found.neighbors]
    if neighbors.size:
        neighbors[~on_map] = rows[scored.index.query(X[~on_map], neighbors.shape[1])[1]]
    return scored, Scores(main, local, neighbors)


def wide_scores(
    X: Matrix, Y: np.ndarray, rows: np.ndarray, settings: ScoreSettings, n_jobs: int | None
) -> np.ndarray:
    """The scores of some ``rows``, as `score_map` gives them, but NaN for those off the map."""
    scored, on_map = _part_on_map(X, Y, replace(settings, local_neighborhood=None), n_jobs)
    kept, scores = rows[on_map[rows]], np.full(len(rows), np.nan)
    scores[on_map[rows]] = scored.scores(X[kept], Y[kept], np.cumsum(on_map)[kept] - 1).main
    return scores


def _part_on_map(
    X: Matrix, Y: np.ndarray, settings: ScoreSettings, n_jobs: int | None
) -> tuple[ScoredMap, np.ndarray]:
    """The rows that have finite coordinates, and which they are."""
    on_map = np.isfinite(Y).all(axis=1)
    if on_map.all():
        return ScoredMap.of(X, Y, settings, n_jobs), on_map
    rows = np.flatnonzero(on_map)
    if 2 * len(rows) < len(Y):
        raise ValueError(
            f"Only {len(rows)} of {len(Y)} rows have finite coordinates; at least half must."
        )
    settings.check(len(rows))
    return ScoredMap.of(X[rows], Y[rows], settings, n_jobs), on_map


@cache
def compile_kernels() -> None:
    """Fill numba's cache on disk, so that workers do not each compile the same code."""
    X = np.arange(16.0).reshape(8, 2)
    score_map(X, X, ScoreSettings(0.5, None, "euclidean", None, 0), 1)[0].index.graph(1)
