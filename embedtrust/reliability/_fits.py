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
        self._planned = self._repeats + [fit for way in shuffles for fit in _null_maps(way, sure)]
        self._n_likely = len(self._planned) + fewest - sure

    def embed(self, given: np.ndarray | None) -> tuple[Any, np.ndarray]:
        """The reducer and its map of the real data; unfitted, if the map is ``given``."""
        self.expect_more((given is None) + self._n_likely)
        if given is not None:
            return self.procedure.reducer, given
        # A first fit in this process compiles for all, and a reducer of unknown make stays here.
        if self._planned and fitting.is_compiled(self.procedure.reducer):
            return self._results([("real_map",)])[0]
        return self.run_here((self.procedure.real_map,))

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

    def _results(self, wanted: list[Fit], likely_next: str | None = None) -> list[Any]:
        if any(fit not in self._done for fit in wanted):
            spare = _null_maps(likely_next or self.procedure.design.shuffles[0], self._most)
            needed = self._missing(wanted + self._planned)
            n_fits = len(needed) + -len(needed) % self.count
            batch = self._missing(needed + spare)[:n_fits]
            tasks = [(getattr(self.procedure, name), *arguments) for name, *arguments in batch]
            are_last = set(self._missing(spare)) <= set(batch)
            self._done.update(zip(batch, self.run(tasks, are_last=are_last), strict=True))
        return [self._done[fit] for fit in wanted]

    def _missing(self, fits: list[Fit]) -> list[Fit]:
        return [fit for fit in dict.fromkeys(fits) if fit not in self._done]


def _null_maps(permute: str, n_shuffles: int) -> list[Fit]:
    return [("null_map", permute, number) for number in range(n_shuffles)]
