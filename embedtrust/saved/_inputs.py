"""The columns that a model takes, and how new rows and their errors are matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust._fields import Fields, Tree
from embedtrust._io.tables import Table, describe_faults, read_cells, some
from embedtrust._neighbors import dense
from embedtrust._preparation import Cells, Checked, ReferenceCells, ValidValues
from embedtrust._validation import as_table
from embedtrust.saved._columns import FeatureNames, as_error_frame, frame_table, is_shared

BAD_VALUES = ("stop", "drop", "fill")


class NewRows(NamedTuple):
    """Rows by the model's columns."""

    checked: Checked
    refused: np.ndarray  #: which rows get no results because of a wrong value
    errors: Checked | None  #: NaN where an error is blank or wrong


def as_rows(X: Any, width: int) -> Any:
    """Return one row, or a list of dicts, as a table; and anything else as it is."""
    if isinstance(X, Mapping | pd.Series):
        return pd.DataFrame(X if all(map(np.ndim, dict(X).values())) else [X])
    if isinstance(X, list | tuple) and all(isinstance(row, Mapping | pd.Series) for row in X):
        return pd.DataFrame(list(X)) if X else np.empty((0, width))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    return np.reshape(as_table(X), (1, -1)) if len(np.shape(X)) < 2 else X


@dataclass(frozen=True)
class Inputs:
    """What a table must hold. Without names, its columns are at `positions` among `width`."""

    valid: ValidValues
    exact: np.ndarray  #: which names no other spelling may stand for, as ``B`` beside ``b``
    positions: np.ndarray
    width: int
    named: bool
    bad_values: str
    id_column: str | None = None
    label_column: str | None = None
    cells: ReferenceCells | None = None  #: if the fitted table was an AnnData object

    def fields(self) -> Tree:
        return {
            **self.valid.fields(),
            "exact": self.exact,
            "positions": self.positions,
            "width": self.width,
            "named": self.named,
            "bad_values": self.bad_values,
            "id": self.id_column,
            "label": self.label_column,
            "cells": self.cells and self.cells.fields(),
        }

    @classmethod
    def restore(cls, saved: Fields) -> "Inputs":
        valid, width = ValidValues.restore(saved), saved.count("width", 1, 2**31)
        return cls(
            valid,
            saved.booleans("exact", len(valid.names)),
            saved.integers("positions", len(valid.names), below=width),
            width,
            saved.choice("named", (True, False)),
            saved.choice("bad_values", BAD_VALUES),
            saved.text("id") if saved.has("id") else None,
            saved.text("label") if saved.has("label") else None,
            ReferenceCells.restore(saved.part("cells")) if saved.has("cells") else None,
        )

    @property
    def features(self) -> FeatureNames:
        return FeatureNames(self.valid.names, self.exact)

    def read_table(self, table: Table, ids: pd.Index, patterns: Sequence[str] = ()) -> NewRows:
        """Take the features from a table, and their errors from the columns that match."""
        cells = self._cells_in(table)
        errors = self.features.errors_beside(table, patterns) if patterns else None
        return self._checked(cells, errors, table.path, ids)

    def read(self, X: Any, errors: Any) -> NewRows:
        """Take the features and errors from Python objects. A DataFrame is read as a table is."""
        ids = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(X)[0])
        by_name = self.named and isinstance(X, pd.DataFrame)
        if isinstance(errors, str):
            if not by_name:
                raise ValueError(f"errors={errors!r} names columns, but X or the model has none.")
            return self.read_table(frame_table(X, "X"), ids, errors.split(","))
        if not by_name:
            cells = Cells(self._by_position(X, "X"), {})
        elif (values := self._plain_numbers(X)) is not None:
            cells = Cells(values, {})
        else:
            cells = self._cells_in(frame_table(X, "X"))
        if errors is None:
            return self._checked(cells, None, Path("X"), ids)
        # One wrong number for many rows is a mistake in the call, and no row's fault.
        strict = len(ids) > 1 and is_shared(errors)
        return self._checked(cells, self._errors(errors, X, cells), Path("X"), ids, strict)

    def _cells_in(self, table: Table) -> Cells:
        if not any(columns := self.features.columns_in(table)):
            raise ValueError(
                f"{table.path} lacks the feature columns {some(self.valid.names, 20)}. Its columns "
                f"are {some(table.columns, 40) or 'none'}."
            )
        return read_cells(table, columns)

    def _by_position(self, values: Any, name: str) -> np.ndarray:
        values = dense(as_table(values))
        if values.ndim != 2 or values.shape[1] != self.width:
            raise ValueError(
                f"{name} must have rows of the {self.width} columns that the model was fitted on; "
                f"got the shape {values.shape}."
            )
        return values[:, self.positions]

    def _plain_numbers(self, X: pd.DataFrame) -> np.ndarray | None:
        """The features, if each is a column of numbers under its exact name. It is only quicker."""
        names = self.valid.names
        if not (X.columns.is_unique and set(names) <= set(X.columns)):
            return None
        frame = X if X.columns.tolist() == names else X.take(X.columns.get_indexer(names), axis=1)
        numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes)
        return frame.to_numpy(np.float64, copy=True, na_value=np.nan) if numeric else None

    def _errors(self, errors: Any, X: Any, cells: Cells) -> Cells:
        """Take errors by the model's names or those of `X`, and else in the order of `X`."""
        frame, has_columns = as_error_frame(errors, X), isinstance(X, pd.DataFrame)
        if not isinstance(frame, pd.DataFrame):
            if not (self.named and has_columns):
                return Cells(self._by_position(frame, "errors"), {})
            frame = pd.DataFrame(frame, columns=X.columns)
        table, features = frame_table(frame, "errors"), self.features
        others = list(map(str, X.columns)) if has_columns else []
        is_table = isinstance(errors, pd.DataFrame)
        if not (self.named or any(features.columns_in(table))):
            if has_columns:
                names = [others[j] for j in self.positions]
                features = FeatureNames.among(names, others)
            elif is_table:
                return Cells(self._by_position(frame, "errors"), {})
        return features.errors_in(table, others, cells.values if is_table else None)

    def _checked(
        self, cells: Cells, errors: Cells | None, source: Path, ids: pd.Index, strict: bool = False
    ) -> NewRows:
        checked, refused = self.valid.check(cells), np.zeros(len(ids), dtype=bool)
        bars = errors and self.valid.check_errors(errors, checked.values)
        wrong = checked.wrong | (bars.faults if bars else {})
        if strict and bars and bars.faults:
            name, faults = next(iter(bars.faults.items()))
            raise ValueError(f"In errors, {name} {next(iter(faults.values()))}.")
        if wrong and self.bad_values == "stop":
            raise ValueError(
                f"{describe_faults(wrong, source, ids)}\nWith --bad-values drop such a row gets "
                "no results, and with fill it is judged without that value."
            )
        if self.bad_values == "drop":
            refused[list(set().union(*wrong.values()))] = True
        return NewRows(checked, refused, bars)
