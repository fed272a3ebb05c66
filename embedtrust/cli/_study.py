"""What a command works on, once the files have been read."""

from argparse import Namespace
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from embedtrust._io.tables import FeatureRecipe
from embedtrust._preparation import ReferenceCells, ValidValues
from embedtrust.saved import FeatureNames, Inputs, NewRows

if TYPE_CHECKING:
    from embedtrust._io.scanpy import ScanpyRecipe


@dataclass
class Rows:
    """The rows of the table. `X` has only those that are `kept`; the rest have one entry a row."""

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
class NewTable:
    """Rows that play no part in the fit. Their labels are only shown."""

    ids: pd.Index
    rows: NewRows
    labels: np.ndarray | None


@dataclass
class Study:
    """The table, and all else that came with it. The arrays go with `rows.X`."""

    name: str
    rows: Rows
    features: list[str]
    new: NewTable | None = None
    groups: np.ndarray | None = None
    colors: pd.DataFrame | None = None
    candidates: np.ndarray | None = None
    embedding: np.ndarray | None = None
    confidence: np.ndarray | None = None
    priors: dict[str, float] | None = None
    scanpy: "ScanpyRecipe | None" = None
    recipe: FeatureRecipe | None = None
    id_column: str | None = None
    columns: list[str] = field(default_factory=list)  #: all those beside the features
    cells: ReferenceCells | None = None

    def inputs(self, options: Namespace) -> Inputs:
        """Return what new rows must hold."""
        width, recipe = len(self.features), self.recipe
        any_size = ValidValues.of_any_size(self.features, np.full(width, -np.inf))
        return Inputs(
            recipe.valid if recipe else any_size,
            FeatureNames.among(self.features, self.columns).exact,
            np.arange(width),
            width,
            named=True,
            bad_values=getattr(options, "bad_values", "stop"),
            id_column=self.id_column,
            label_column=getattr(options, "label", None),
            cells=self.cells,
        )
