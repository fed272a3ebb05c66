"""Scheduling: which of an audit's fits run when, and where."""

from typing import Any

import numpy as np

from embedtrust.reducers import fitting
from embedtrust.reliability._flags import MAX_SHUFFLES
from embedtrust.reliability._procedure import MapScores, Procedure, Tables
from embedtrust.reliability._workers import Workers

Fit = tuple[str, *tuple[Any, ...]]  # a method of Procedure, and its arguments


class Fits(Workers):
    """Hands out the fits of one audit, and runs those that will be wanted side by side.

    Each depends on its seed alone, so making it early, or making one too many to keep a worker
    busy, changes no result.
    """

    def __init__(self, procedure: Procedure, tables: Tables, n_jobs: int | None) -> None:
        super().__init__(
            tables, n_jobs, "mapping and shuffling" if procedure.design.shuffles else "mapping"
        )
        self.procedure, self.tables = procedure, tables
        shuffles, n_permutations, _, n_repeats, fewest, _ = procedure.design
        self._done: dict[Fit, Any] = {}
        self._most = MAX_SHUFFLES if n_permutations == "auto" else int(n_permutations)
        self._repeats: list[Fit] = [("repeated_map", i) for i in range(1, n_repeats) if shuffles]
        sure = 1 if len(shuffles) > 1 else fewest
        self._planned = [fit for way in shuffles for fit in _null_maps(way, sure)] + self._repeats
        self._n_likely = len(self._planned) + fewest - sure
        self._running: list[Fit] = []

    def embed(self, given: np.ndarray | None) -> tuple[Any, np.ndarray]:
        """The reducer and its map of the real data; unfitted, if the map is ``given``.

        The first shuffles are left running, so that the workers are busy while the map is scored.
        """
        self.expect_more((given is None) + self._n_likely)
        shuffles, *_, fewest, _ = self.procedure.design
        real: list[Fit] = [("real_map",)]
        if given is not None:
            self._done[real[0]] = self.procedure.reducer, given
        elif not (shuffles and fitting.is_compiled(self.procedure.reducer)):
            # A first fit in this process compiles for all, and a reducer of unknown make stays.
            (self._done[real[0]],) = self.run([(self.procedure.real_map,)], here=True)
        if shuffles:
            firsts = [fit for way in shuffles for fit in _null_maps(way, 1)]
            self._start(real + firsts, self._planned + _null_maps(shuffles[0], fewest))
        return self._results(real)[0]

    def repeats(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The real data's maps from other seeds, each with its scores."""
        return self._results(self._repeats)

    def accepts(self, permute: str) -> bool:
        """Whether the preprocessor and the reducer take values that are shuffled this way."""
        return not isinstance(self._results(_null_maps(permute, 1))[0], ValueError)

    def shuffled(self, permute: str, n_shuffles: int) -> list[MapScores]:
        """The maps of the first shuffled copies of one kind."""
        maps = self._results(_null_maps(permute, n_shuffles), permute)
        for found in maps:
            if isinstance(found, ValueError):
                raise found
        return maps

    def small_copies(self, permute: str, n_copies: int) -> list[Any]:
        """The maps of shuffled samples of the rows, or the errors that they were too small for."""
        wanted: list[Fit] = [("small_null_map", permute, number) for number in range(n_copies)]
        self._results(self._running.copy())
        self._start(wanted, [])
        return self._results(wanted)

    def _results(self, wanted: list[Fit], likely_next: str | None = None) -> list[Any]:
        while self._running and self._missing(wanted):
            (self._done[self._running.pop(0)],) = self.take(1)
        if self._missing(wanted):
            spare = _null_maps(likely_next or self.procedure.design.shuffles[0], self._most)
            self._start(wanted + self._planned, spare)
            return self._results(wanted)
        return [self._done[fit] for fit in wanted]

    def _start(self, needed: list[Fit], spare: list[Fit]) -> None:
        """Start the ``needed`` fits, and as many ``spare`` ones as would keep every worker busy."""
        needed = self._missing(needed)
        batch = self._missing(needed + spare)[: len(needed) + -len(needed) % self.count]
        are_last = any(
            set(self._missing(self._planned + _null_maps(way, self._most))) <= set(batch)
            for way in self.procedure.design.shuffles
        )
        self.start(
            [(getattr(self.procedure, name), *rest) for name, *rest in batch], are_last=are_last
        )
        self._running = batch

    def _missing(self, fits: list[Fit]) -> list[Fit]:
        return [fit for fit in dict.fromkeys(fits) if fit not in self._done]


def _null_maps(permute: str, n_shuffles: int) -> list[Fit]:
    return [("null_map", permute, number) for number in range(n_shuffles)]
