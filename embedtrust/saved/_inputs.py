"""The columns that a model takes, and how new rows and their errors are matched to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust._fields import Fields, Tree
from embedtrust._io.tables import Table, describe_faults, fold, read_cells, some
from embedtrust._neighbors import dense
from embedtrust._preparation import Cells, Checked, Donors, ValidValues
from embedtrust._validation import as_table, check_same_order, row_names

BAD_VALUES = ("stop", "drop", "fill")


class NewRows(NamedTuple):
    """Rows by the model's columns."""

    checked: Checked
    refused: np.ndarray  #: which rows get no results because of a wrong value
    errors: np.ndarray | None  #: NaN for a blank in a column of errors


@dataclass(frozen=True)
class Inputs:
    """What a table must hold. Without names, its columns are at `positions` among `width`."""

    valid: ValidValues
    positions: np.ndarray
    width: int
    named: bool
    bad_values: str
    id_column: str | None = None
    label_column: str | None = None
    matrix: str | None = None  #: where in an AnnData object the columns were

    def fields(self) -> Tree:
        return {
            **self.valid.fields(),
            "positions": self.positions,
            "width": self.width,
            "named": self.named,
            "bad_values": self.bad_values,
            "id": self.id_column,
            "label": self.label_column,
            "matrix": self.matrix,
        }

    @classmethod
    def restore(cls, saved: Fields) -> "Inputs":
        valid, width = ValidValues.restore(saved), saved.count("width", 1, 2**31)
        return cls(
            valid,
            saved.integers("positions", len(valid.names), below=width),
            width,
            saved.choice("named", (True, False)),
            saved.choice("bad_values", BAD_VALUES),
            *(saved.text(name) if saved.has(name) else None for name in ("id", "label", "matrix")),
        )

    def columns_of(self, table: Table, donors: Donors) -> list[str | None]:
        """Return the table's column for each feature, or None. Raise if too many are absent."""
        found = [table.find(name) if table.has(name) else None for name in self.valid.names]
        if not donors.suffice(np.array([[0 if name else np.nan for name in found]]))[0]:
            absent = [name for name, own in zip(self.valid.names, found, strict=True) if not own]
            raise ValueError(
                f"{table.path} lacks the feature columns {some(absent, 20)}, which leaves too few "
                f"to go on. Its columns are {some(table.columns, 40)}."
            )
        return found

    def read_table(
        self, table: Table, ids: pd.Index, donors: Donors, patterns: Sequence[str] = ()
    ) -> NewRows:
        """Take the features from a table, and their errors from the columns that match."""
        errors = None
        if patterns:
            columns = error_columns(patterns, self.valid.names, table.has)
            if not any(columns):
                raise ValueError(
                    f"{table.path} has no column of errors that fits {some(patterns)}, where * "
                    f"stands for a feature's name. Its columns are {some(table.columns, 40)}."
                )
            errors = self._errors_in(table, columns)
        cells = read_cells(table, self.columns_of(table, donors))
        return self._checked(cells, errors, table.path, ids)

    def read(self, X: Any, errors: Any, donors: Donors) -> NewRows:
        """Take the features and errors from Python objects. A DataFrame is read as a table is."""
        ids = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(X)[0])
        if isinstance(errors, str):
            if not (self.named and isinstance(X, pd.DataFrame)):
                raise ValueError(f"errors={errors!r} names columns, but X or the model has none.")
            return self.read_table(Table(Path("X"), X), ids, donors, errors.split(","))
        if not (self.named and isinstance(X, pd.DataFrame)):
            cells = Cells(self._by_position(X, "X"), {})
        elif (values := self._plain_numbers(X)) is not None:
            cells = Cells(values, {})
        else:
            table = Table(Path("X"), X)
            cells = read_cells(table, self.columns_of(table, donors))
        return self._checked(cells, None if errors is None else self._errors(errors, X), "X", ids)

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

    def _errors(self, errors: Any, X: Any) -> Cells:
        """Take errors by name if they and the model have names, and else in the order of `X`."""
        n_rows, width = np.shape(X)
        if isinstance(errors, Mapping | pd.Series):
            for column in (errors := dict(errors)).values():
                check_same_order(row_names(X), column, "errors")
            errors = pd.DataFrame(
                {name: np.asarray(errors[name]) for name in errors}, range(n_rows)
            )
        elif isinstance(errors, pd.DataFrame):
            check_same_order(row_names(X), errors, "errors")
            if len(errors) != n_rows:
                raise ValueError(f"errors has {len(errors):,} rows, but X has {n_rows:,}.")
        elif np.shape(errors) in ((), (width,), (n_rows, width)):
            errors = np.broadcast_to(as_table(errors), (n_rows, width))
            if self.named and isinstance(X, pd.DataFrame):
                errors = pd.DataFrame(errors, columns=X.columns)
        else:
            raise ValueError(
                f"errors must have the shape of X, {n_rows, width}, or of one of its rows; got "
                f"{np.shape(errors)}."
            )
        if not (self.named and isinstance(errors, pd.DataFrame)):
            return Cells(self._by_position(errors, "errors"), {})

        table, names = Table(Path("errors"), errors), self.valid.names
        suffixed = error_columns(["*_error", "*_err"], names, table.has)
        columns = [a or (b if table.has(b) else None) for a, b in zip(suffixed, names, strict=True)]
        # A misspelt name would pass for an exact feature.
        known = {fold(str(name)) for name in [*columns, *getattr(X, "columns", ())]}
        unknown = [name for name in table.columns if fold(name) not in known]
        if not any(columns) or (unknown and not all(columns)):
            raise ValueError(
                f"errors has the columns {some(unknown or table.columns)}, which are not features; "
                f"expected any of {some(names, 40)}."
            )
        return self._errors_in(table, columns)

    def _errors_in(self, table: Table, columns: list[str | None]) -> Cells:
        errors = read_cells(table, columns)
        errors.values[:, [name is None for name in columns]] = 0
        return errors

    def _checked(self, cells: Cells, errors: Cells | None, source: Any, ids: pd.Index) -> NewRows:
        checked = self.valid.check(cells)
        wrong, refused = checked.wrong, np.zeros(len(ids), dtype=bool)
        if wrong and self.bad_values == "stop":
            raise ValueError(
                f"{describe_faults(wrong, source, ids)}\nWith --bad-values drop such a row gets "
                "no results, and with fill it is judged by its other features."
            )
        if self.bad_values == "drop":
            refused[list(set().union(*wrong.values()))] = True
        if errors is None:
            return NewRows(checked, refused, None)
        bad = (errors.values < 0) | np.isinf(errors.values)
        for cell in errors.unread:
            bad[cell] = True
        # Beside a value that is not used, a catalogue often has -999 for its error too.
        bad &= ~np.isnan(checked.values) & ~refused[:, None]
        if bad.any():
            row, j = np.argwhere(bad)[0].tolist()
            given = errors.unread.get((row, j), errors.values[row, j].item())
            raise ValueError(
                f"{source}, row {row + 1} ({ids[row]}): the error of {self.valid.names[j]} is "
                f"{given!r}; expected one standard deviation, from 0 up, or a blank."
            )
        return NewRows(checked, refused, np.where(np.isnan(checked.values), 0, errors.values))


def error_columns(
    patterns: Sequence[str], features: Sequence[str], exists: Callable[[str], bool]
) -> list[str | None]:
    """Return each feature's column of errors, from patterns such as ``*_error`` or ``t90=dt``."""
    found: dict[str, str] = {}
    by_fold = {fold(name): name for name in features}
    for pattern in map(str.strip, patterns):
        feature, is_pair, column = (part.strip() for part in pattern.partition("="))
        if is_pair and fold(feature) in by_fold:
            found[by_fold[fold(feature)]] = column
        elif is_pair or pattern.count("*") != 1:
            raise ValueError(
                f"Cannot tell which feature has the errors {pattern!r}. Give a pattern such as "
                f"'*_error', or FEATURE=COLUMN; the features are {some(features, 40)}."
            )
        else:
            for name in features:
                if exists(column := pattern.replace("*", name)) and fold(column) != fold(name):
                    found.setdefault(name, column)
    return [found.get(name) for name in features]
