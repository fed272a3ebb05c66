"""The fits behind an audit: the real map, its repeats, and the maps of shuffled copies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust._numerics import null
from embedtrust._numerics.distances import Matrix
from embedtrust._numerics.scored_map import Yardstick, score_map
from embedtrust._numerics.shuffles import shuffle
from embedtrust._workers import Workers
from embedtrust.reducers._fitting import fit_map, fit_preprocessor, is_compiled

_PROBE_ROWS = 400
_REAL, _NULL, _RECHECK = range(3)
# Columns are scDEED's shuffle, and give way only if that would change this share of the flags.
_MATERIAL_SHARE = 0.02

Fit = tuple[str, *tuple[Any, ...]]  # a method of Procedure, and its arguments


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

    def null_map(
        self, tables: Tables, permute: str, number: int, kind: int = _NULL
    ) -> MapScores | ValueError:
        """The scores of a shuffled copy, or the error with which a step refused its values."""
        shuffling, _, mapping = self._seeds(kind, number)
        try:
            with np.errstate(invalid="ignore"):
                _, features = self.preprocess(shuffle(tables.raw, permute, shuffling), kind, number)
            return self._scored(features, fit_map(self.reducer, features, mapping)[1])
        except ValueError as error:
            if permute != "centred-rows":
                raise
            return error  # centred values can be negative, which a log or NMF cannot take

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


class Fits:
    """Hands out the fits of one audit, and runs those that will be wanted side by side.

    Each depends on its seed alone, so making it early, or making one too many to keep a worker
    busy, changes no result.
    """

    def __init__(
        self,
        procedure: Procedure,
        tables: Tables,
        workers: Workers,
        shuffles: Sequence[str],
        n_permutations: int | str,
        n_repeats: int,
    ) -> None:
        self.procedure, self.tables, self._workers = procedure, tables, workers
        self._done: dict[Fit, Any] = {}
        self._most = null.MAX_SHUFFLES if n_permutations == "auto" else int(n_permutations)
        self._repeats: list[Fit] = [("repeated_map", i) for i in range(1, n_repeats) if shuffles]
        self._shuffles = shuffles
        sure = 1 if len(shuffles) > 1 else null.fewest_shuffles(n_permutations)
        self._planned = self._repeats + [fit for way in shuffles for fit in _null_maps(way, sure)]

    def real_map(self) -> tuple[Any, np.ndarray]:
        """The fitted reducer, and its map of the real data."""
        # A first fit in this process compiles for all, and a reducer of unknown make stays here.
        if self._planned and is_compiled(self.procedure.reducer):
            return self._results([("real_map",)], self._shuffles[0])[0]
        self.expect_more(1 + len(self._planned))
        return self._workers.run_here((self.procedure.real_map,))

    def repeats(self) -> list[np.ndarray]:
        """The scores of the real data's maps from other seeds."""
        return [found.scores for found in self._results(self._repeats, self._shuffles[0])]

    def shuffled(self, permute: str, n_shuffles: int) -> list[Any]:
        """The first shuffles of one kind, as `Procedure.null_map` gives them."""
        return self._results(_null_maps(permute, n_shuffles), permute)

    def expect_more(self, n_fits: int) -> None:
        """Tell the progress bar how many fits are thought to remain."""
        self._workers.expect_more(n_fits)

    def _results(self, wanted: list[Fit], spare_shuffle: str) -> list[Any]:
        if any(fit not in self._done for fit in wanted):
            batch = self._missing(wanted + self._planned)
            spare = self._missing(_null_maps(spare_shuffle, self._most))
            idle = -len(batch) % self._workers.count
            batch += islice((fit for fit in spare if fit not in batch), idle)
            tasks = [(getattr(self.procedure, name), *arguments) for name, *arguments in batch]
            self._workers.expect_more(len(tasks))
            self._done.update(zip(batch, self._workers.run(tasks), strict=True))
        return [self._done[fit] for fit in wanted]

    def _missing(self, fits: Iterable[Fit]) -> list[Fit]:
        return [fit for fit in dict.fromkeys(fits) if fit not in self._done]


def _null_maps(permute: str, n_shuffles: int) -> list[Fit]:
    return [("null_map", permute, number) for number in range(n_shuffles)]


def choose_shuffle(
    fits: Fits, shuffles: Sequence[str], scores: np.ndarray, quantiles: tuple[float, float]
) -> str:
    """Map one copy shuffled each way, and go on with the way that leaves less structure.

    Structure that outlives a shuffle raises the null's scores, and so lowers the flags. Where the
    choice is close the two give the same flags, so a small change in the data cannot cause a jump.
    """
    if len(shuffles) == 1:
        return shuffles[0]
    usual, other = (fits.shuffled(permute, 1)[0] for permute in shuffles)
    if isinstance(other, ValueError):
        return shuffles[0]
    before, after = (
        null.flag_levels(scores, null.thresholds(trial.scores, *quantiles))
        for trial in (usual, other)
    )
    return shuffles[1] if np.mean(before - after) > _MATERIAL_SHARE else shuffles[0]


def draw_null(
    fits: Fits,
    permute: str,
    n_permutations: int | str,
    scores: np.ndarray,
    quantiles: tuple[float, float],
) -> np.ndarray:
    """The null scores, one row a shuffle: a fixed number of them, or until the flags settle."""
    for n_shuffles in count(null.fewest_shuffles(n_permutations)):
        maps = fits.shuffled(permute, n_shuffles)
        for found in maps:
            if isinstance(found, ValueError):
                raise found
        null_scores = np.array([found.scores for found in maps])
        if n_permutations != "auto":
            break
        needed = min(null.shuffles_needed(scores, null_scores, *quantiles), null.MAX_SHUFFLES)
        if needed <= n_shuffles:
            break
        fits.expect_more(needed - n_shuffles)
    return null_scores


def check_null_is_honest(fits: Fits, permute: str, Y: np.ndarray) -> None:
    """Raise if the first shuffled map has other axes than ``Y``, or shows the real rows."""
    first = fits.shuffled(permute, 1)[0]
    if isinstance(first, ValueError):
        raise first
    check_same_axes(Y.shape[1], first.probe.shape[1])
    # A row keeps its own values under the row shuffle, so only columns can settle a suspicion.
    if _shows_real_rows(fits, first) and _shows_real_rows(
        fits, fits.procedure.null_map(fits.tables, "columns", 0, _RECHECK)
    ):
        raise ValueError(
            "The map of shuffled data still shows the real rows' neighbours, so the null would "
            "be false. The reducer or the preprocessor remembers its data."
        )


def _shows_real_rows(fits: Fits, found: Any) -> bool:
    on_map = np.flatnonzero(np.isfinite(found.probe).all(axis=1))
    yardstick = Yardstick(0.5, None, fits.procedure.yardstick.metric, None, 0)
    if len(on_map) < 8:
        return False
    real_rows = _probe(fits.tables.features)[on_map]
    fit_to_real = score_map(real_rows, found.probe[on_map], yardstick, 1)[1].main.mean()
    by_chance = min(0.9, 2.5 / np.sqrt(len(on_map)))
    return bool(fit_to_real > max(by_chance, np.nanmean(found.scores)))


def check_same_axes(n_axes: int, n_reducer_axes: int) -> None:
    if n_axes != n_reducer_axes:
        raise ValueError(
            f"The embedding has {n_axes} columns but the reducer gives {n_reducer_axes}, and "
            f"scores of the two do not compare. Give the reducer n_components={n_axes}."
        )
