"""Which column of a table holds each feature, and which its error."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embedtrust._io.tables import Dialect, Table, fold, read_cells, some
from embedtrust._preparation import Cells
from embedtrust._validation import as_table, check_same_order, row_names

_USUAL_PATTERNS = ("*_error", "*_err")


class FeatureNames(NamedTuple):
    """Features' names, and which of them must be spelt exactly."""

    names: Sequence[str]
    exact: np.ndarray

    @classmethod
    def among(cls, names: Sequence[str], columns: Collection[str] = ()) -> "FeatureNames":
        """A name is exact if another, or one of the `columns`, differs from it only in spelling."""
        counts = Counter(map(fold, {*names, *columns}))
        return cls(names, np.array([counts[fold(name)] > 1 for name in names]))

    def columns_in(self, table: Table) -> list[str | None]:
        """Return the table's column for each feature, or None."""
        return list(map(table.match, self.names, self.exact))

    def error_columns(self, table: Table, patterns: Sequence[str]) -> dict[int, str | None]:
        """Return columns by their features' positions, from patterns like ``*_error`` or ``a=da``.

        None is a column that was named, but is not there.
        """
        found: dict[int, str | None] = {}
        for pattern in map(str.strip, patterns):
            feature, is_pair, column = (part.strip() for part in pattern.partition("="))
            if is_pair and (position := self._position(feature)) is not None:
                found[position] = table.match(column, self.exact[position])
            elif is_pair or pattern.count("*") != 1:
                raise ValueError(
                    f"Cannot tell which feature has the errors {pattern!r}. Give a pattern such as "
                    f"'*_error', or FEATURE=COLUMN; the features are {some(self.names, 40)}."
                )
            else:
                for j, name in enumerate(self.names):
                    own = table.match(pattern.replace("*", name), self.exact[j])
                    if own and fold(own) != fold(name):
                        found.setdefault(j, own)
        return found

    def errors_beside(self, table: Table, patterns: Sequence[str]) -> Cells:
        """Read the errors that stand beside the values. A first notice may have none."""
        columns = self.error_columns(table, patterns)
        if not any(columns.values()) and self.error_columns(table, _USUAL_PATTERNS):
            raise ValueError(
                f"{table.path} has no column of errors that fits {some(patterns)}, where * "
                f"stands for a feature's name. Its columns are {some(table.columns, 40)}."
            )
        return self._read(table, columns)

    def errors_in(self, table: Table, others: Collection[str], values: np.ndarray | None) -> Cells:
        """Read errors under the features' names, or under those with ``_error``.

        The table may be the one with the rows' `values` and `others` columns, which are no errors.
        """
        suffixed = self.error_columns(table, _USUAL_PATTERNS)
        own = self.columns_in(table)
        plain: dict[int, str | None] = {j: name for j, name in enumerate(own) if name}
        errors = self._read(table, plain)
        known = {fold(str(name)) for name in [*own, *suffixed.values(), *others] if name}
        unknown = [name for name in table.columns if fold(name) not in known]
        # A misspelt name would pass for an exact feature.
        if not (plain or suffixed) or (unknown and len(suffixed or plain) < len(own)):
            raise ValueError(
                f"errors has the columns {some(unknown or table.columns)}, which are not features; "
                f"expected any of {some(self.names, 40)}."
            )
        repeats = np.zeros(len(own), dtype=bool)
        if values is not None:
            repeats = ((errors.values == values) | np.isnan(values)).all(axis=0)
        if suffixed and (mixed := [own[j] for j in plain if j not in suffixed and not repeats[j]]):
            raise ValueError(
                f"errors has {some(suffixed.values())}, so {some(mixed)} could be values or "
                "errors. Name all the errors in one way."
            )
        return self._read(table, suffixed) if suffixed or repeats.all() else errors

    def _position(self, feature: str) -> int | None:
        for j, name in enumerate(self.names):
            if name == feature or (not self.exact[j] and fold(name) == fold(feature)):
                return j
        return None

    def _read(self, table: Table, columns: dict[int, str | None]) -> Cells:
        """A feature with no column is exact. If none has one, all the errors are blank."""
        errors = read_cells(table, [columns.get(j) for j in range(len(self.names))])
        if columns:
            errors.values[:, [j not in columns for j in range(len(self.names))]] = 0
        return errors


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    return Table(Path(name), frame, Dialect(new_rows=True))


def is_shared(errors: Any) -> bool:
    """Say whether the same errors serve every row."""
    if isinstance(errors, Mapping | pd.Series):
        return not any(map(np.ndim, dict(errors).values()))
    return not _are_records(errors) and np.ndim(errors) < 2


def as_error_frame(errors: Any, X: Any) -> pd.DataFrame | np.ndarray:
    """Return the errors with a row for each of `X`: a DataFrame if they have names."""
    n_rows, width = np.shape(X)
    if isinstance(errors, Mapping | pd.Series):
        for column in (errors := dict(errors)).values():
            check_same_order(row_names(X), column, "errors")
        return pd.DataFrame({name: np.asarray(errors[name]) for name in errors}, range(n_rows))
    if isinstance(errors, pd.DataFrame) or _are_records(errors):
        check_same_order(row_names(X), errors, "errors")
        if len(errors) != n_rows:
            raise ValueError(f"errors has {len(errors):,} rows, but X has {n_rows:,}.")
        return pd.DataFrame(errors)
    if np.shape(errors) not in ((), (width,), (n_rows, width)):
        raise ValueError(
            f"errors must have the shape of X, {n_rows, width}, or of one of its rows; got "
            f"{np.shape(errors)}."
        )
    return np.broadcast_to(as_table(errors), (n_rows, width))


def _are_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and any(isinstance(row, Mapping) for row in rows)
