"""What a command works on, once the files have been read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._io.scanpy import ScanpyRecipe


@dataclass
class Rows:
    """The rows of one file. `X` has only those that are `kept`; the rest have one entry a row."""

    ids: pd.Index
    X: Any
    kept: np.ndarray
    problems: np.ndarray
    labels: np.ndarray | None = None

    @classmethod
    def whole(cls, ids: pd.Index, X: Any) -> "Rows":
        """Return rows with nothing wrong."""
        return cls(ids, X, np.ones(len(ids), dtype=bool), np.full(len(ids), "", dtype=object))

    def drop(self, dropped: np.ndarray, problem: str) -> None:
        """Leave out more rows."""
        self.problems[dropped & self.kept] = problem
        self.X = self.X[~dropped[self.kept]]
        self.kept = self.kept & ~dropped

    @property
    def y(self) -> Any:
        """The labels of the rows in `X`, "" where there is none; None if none were given."""
        return None if self.labels is None else self.labels[self.kept]


@dataclass
class Study:
    """The table, and all else that came with it. The arrays go with `rows.X`."""

    name: str
    rows: Rows
    features: list[str]
    new: Rows | None = None
    groups: np.ndarray | None = None
    embedding: np.ndarray | None = None
    confidence: np.ndarray | None = None
    priors: dict[str, float] | None = None
    scanpy: ScanpyRecipe | None = None

    @property
    def X_new(self) -> Any:
        """The features of the new rows that are kept; None if there are none."""
        return self.new.X if self.new and self.new.kept.any() else None
