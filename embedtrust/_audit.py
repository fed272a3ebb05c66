"""The fits behind an audit: the real map, its repeats, and the maps of shuffled copies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust._numerics import null
from embedtrust._numerics.distances import Matrix
from embedtrust._numerics.scored_map import Yardstick, score_map
from embedtrust._numerics.shuffles import shuffle
from embedtrust._workers import Task, Workers
from embedtrust.reducers._fitting import fit_map, fit_preprocessor, is_compiled

_PROBE_ROWS = 400
_REAL, _NULL, _RECHECK = range(3)


class Tables(NamedTuple):
    """The input as given, which is shuffled, and as preprocessed, which is mapped."""

    raw: Matrix
    features: Matrix


class MapScores(NamedTuple):
    scores: np.ndarray  # NaN for a row that is off the map
    probe: np.ndarray  # the coordinates of a few rows


@dataclass(frozen=True)
class Procedure:
    """How a table becomes a scored map. The real and the shuffled data go through the same one."""

    reducer: Any
    preprocessor: Any
    column_names: np.ndarray | None
    yardstick: Yardstick  # without local scores, which no null uses
    seed: int
    n_threads: int | None

    def _seeds(self, kind: int, number: int) -> list[int]:
        """Seeds for shuffling, preprocessing and mapping, the same wherever the task runs."""
        return (np.random.SeedSequence([self.seed, kind, number]).generate_state(3) >> 1).tolist()

    def preprocess(self, X: Matrix, kind: int = _REAL, number: int = 0) -> tuple[Any, Matrix]:
        table = X if self.preprocessor is None else with_names(X, self.column_names)
        return fit_preprocessor(self.preprocessor, table, self._seeds(kind, number)[1])

    def real_map(self, tables: Tables, repeat: int = 0) -> tuple[Any, np.ndarray]:
        return fit_map(self.reducer, tables.features, self._seeds(_REAL, repeat)[2])

    def repeated_map(self, tables: Tables, repeat: int) -> MapScores:
        return self._scored(tables.features, self.real_map(tables, repeat)[1])

    def null_map(self, tables: Tables, permute: str, number: int, kind: int = _NULL) -> MapScores:
        shuffling, _, mapping = self._seeds(kind, number)
        _, features = self.preprocess(shuffle(tables.raw, permute, shuffling), kind, number)
        return self._scored(features, fit_map(self.reducer, features, mapping)[1])

    def _scored(self, X: Matrix, Y: np.ndarray) -> MapScores:
        scores = score_map(X, Y, self.yardstick, self.n_threads)[1].main
        return MapScores(np.where(np.isfinite(Y).all(axis=1), scores, np.nan), _probe(Y).copy())


def with_names(X: Matrix, column_names: np.ndarray | None) -> Any:
    """``X`` with its column names back, for a preprocessor that picks columns by name."""
    if column_names is None or not isinstance(X, np.ndarray):
        return X
    return pd.DataFrame(X, columns=column_names)


def _probe(rows: Matrix) -> Matrix:
    return rows[:: 1 + rows.shape[0] // _PROBE_ROWS]


class NullBuilder:
    """Collects shuffles, a fixed number of them or until the flags settle."""

    def __init__(
        self,
        procedure: Procedure,
        tables: Tables,
        permute: str,
        n_permutations: int | str,
        quantiles: tuple[float, float],
    ) -> None:
        self._procedure, self._tables, self._permute = procedure, tables, permute
        self._quantiles = quantiles
        self._auto = n_permutations == "auto"
        self._fewest = null.MIN_SHUFFLES if self._auto else int(n_permutations)
        self.done: list[MapScores] = []

    def _tasks(self, start: int, stop: int) -> list[Task]:
        numbers = range(start, min(stop, null.MAX_SHUFFLES) if self._auto else stop)
        return [(self._procedure.null_map, self._permute, number) for number in numbers]

    def first_tasks(self, n_others: int, n_workers: int) -> list[Task]:
        """The shuffles that are surely needed, and more if workers would otherwise stand idle."""
        idle = -(n_others + self._fewest) % n_workers if self._auto else 0
        return self._tasks(0, self._fewest + idle)

    def finish(self, Y: np.ndarray, scores: np.ndarray, workers: Workers) -> np.ndarray:
        """The null scores, one row a shuffle.

        The rule is tried after each shuffle in turn, and any that ran beyond the stopping point
        are dropped, so the number of workers does not affect the result.
        """
        done = self.done
        check_same_axes(Y.shape[1], done[0].probe.shape[1])
        self._check_forgets(done[0])
        count = self._fewest
        while True:
            if count > len(done):
                done += workers.run(self._tasks(len(done), len(done) + workers.count))
            null_scores = np.array([found.scores for found in done[:count]])
            if not self._auto or count == null.MAX_SHUFFLES:
                return null_scores
            needed = null.shuffles_needed(scores, null_scores, *self._quantiles)
            if needed <= count:
                return null_scores
            workers.expect_more(min(needed, null.MAX_SHUFFLES) - len(done))
            count += 1

    def _check_forgets(self, first: MapScores) -> None:
        # A row keeps its own values under the row shuffle, so only columns can settle a suspicion.
        if self._shows_real_rows(first) and self._shows_real_rows(
            self._procedure.null_map(self._tables, "columns", 0, _RECHECK)
        ):
            raise ValueError(
                "The map of shuffled data still shows the real rows' neighbours, so the null would "
                "be false. The reducer or the preprocessor remembers its data."
            )

    def _shows_real_rows(self, found: MapScores) -> bool:
        on_map = np.flatnonzero(np.isfinite(found.probe).all(axis=1))
        yardstick = Yardstick(0.5, None, self._procedure.yardstick.metric, None, 0)
        if len(on_map) < 8:
            return False
        real_rows = _probe(self._tables.features)[on_map]
        fit_to_real = score_map(real_rows, found.probe[on_map], yardstick, 1)[1].main.mean()
        by_chance = min(0.9, 2.5 / np.sqrt(len(on_map)))
        return bool(fit_to_real > max(by_chance, np.nanmean(found.scores)))


def first_fits(
    procedure: Procedure,
    Y: np.ndarray | None,
    n_repeats: int,
    shuffles: NullBuilder | None,
    workers: Workers,
) -> tuple[Any, np.ndarray, list[np.ndarray]]:
    """Make the real map unless ``Y`` is given, its repeats and the first shuffles, side by side.

    Returns the reducer, the map, and the scores of each repeat.
    """
    real: list[Task] = [(procedure.real_map,)] if Y is None else []
    # A first fit in this process compiles for all, and a reducer of unknown make stays here.
    here, tasks = ([], real) if shuffles and is_compiled(procedure.reducer) else (real, [])
    if shuffles:
        tasks = tasks + [(procedure.repeated_map, repeat) for repeat in range(1, n_repeats)]
        tasks += shuffles.first_tasks(len(tasks), workers.count)
    workers.expect_more(len(here) + len(tasks))
    results = [workers.run_here(task) for task in here] + workers.run(tasks)
    reducer, coordinates = results.pop(0) if Y is None else (procedure.reducer, Y)
    if shuffles:
        shuffles.done = results[n_repeats - 1 :]
    return reducer, coordinates, [repeat.scores for repeat in results[: n_repeats - 1]]


def check_same_axes(n_axes: int, n_reducer_axes: int) -> None:
    if n_axes != n_reducer_axes:
        raise ValueError(
            f"The embedding has {n_axes} columns but the reducer gives {n_reducer_axes}, and "
            f"scores of the two do not compare. Give the reducer n_components={n_axes}."
        )
