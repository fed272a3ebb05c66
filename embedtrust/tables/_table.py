"""A table in memory, whatever file it came from."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from embedtrust.tables._cells import (
    MISSING,
    are_padded_ids,
    as_text,
    fold,
    looks_numeric,
    parse_numbers,
    some,
)

# What pandas, R and Polars call an index that was saved with the data.
_INDEX_NAME = re.compile(
    r"|\(unnamed \d+\)|Unnamed: \d+(\.\d+)?|level_0|index|__index_level_\d+__|\.\.\.1"
)


@dataclass(frozen=True)
class Dialect:
    """How a file is written. Whatever is None is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    option_prefix: str = "--"

    def option(self, name: str) -> str:
        """Return the command-line option that sets `name` for this file."""
        return self.option_prefix + name


def may_hold_ids(name: str) -> bool:
    """Say whether a column's name alone marks it as ids or a saved index."""
    return fold(name) == "id" or _INDEX_NAME.fullmatch(name) is not None


@dataclass
class Table:
    """Named columns, and what is needed to read them as numbers or text.

    `notes` tell the user what was passed over in the file, such as a title or a footer.
    """

    path: Path
    frame: pd.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    decimal: str = "."
    index_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        names = [" ".join(str(name).split()) for name in self.frame.columns]
        frame = self.frame.copy(deep=False)
        frame.columns = [name or f"(unnamed {j + 1})" for j, name in enumerate(names)]
        frame.index = pd.RangeIndex(len(frame))
        if frame.columns.has_duplicates:
            twice = some(frame.columns[frame.columns.duplicated()].unique())
            raise ValueError(f"{self.path} has more than one column called {twice}; rename them.")
        # A separator at the start or the end of each line makes a column of nothing.
        for name in frame.columns[[not name for name in names]]:
            if (as_text(frame[name]) == "").all():
                del frame[name]
        if frame.empty:
            raise ValueError(f"{self.path} has no rows of data; expected a header, then rows.")
        self.frame = frame

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        """The columns' names, in order."""
        return list(self.frame.columns)

    def has(self, name: str) -> bool:
        """Say whether a column has this name, letter case and spaces aside."""
        return fold(name) in map(fold, self.columns)

    def find(self, name: str) -> str:
        """Return the column called `name`, letter case and spaces aside."""
        if name in self.frame.columns:
            return name
        found = [column for column in self.columns if fold(column) == fold(name)]
        if len(found) > 1:
            raise ValueError(f"In {self.path}, {name!r} could be any of {found}; spell it exactly.")
        if not found:
            close = get_close_matches(name, self.columns, n=1)
            raise ValueError(
                f"{self.path} has no column {name!r}"
                + (f" (did you mean {close[0]!r}?)" if close else "")
                + f". Its columns are {some(self.columns, 40)}."
            )
        return found[0]

    def text(self, name: str) -> pd.Series:
        """Return a column as strings, empty where there is no value."""
        return as_text(self.frame[self.find(name)])

    def numbers(self, name: str) -> np.ndarray:
        """Return a column as floats, NaN where a cell is missing or not a number."""
        column = self.frame[self.find(name)]
        if column.dtype.kind in "biuf":
            return column.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
        return parse_numbers(as_text(column), self.decimal, certain=bool(self.dialect.decimal))

    def kind(self, name: str) -> str:
        """Return "numbers", or else what the column is: "saved index", "empty" or "text"."""
        column = self.frame[name]
        if name in self.index_columns or self._is_saved_index(name):
            return "saved index"
        if column.dtype.kind in "iuf":
            return "numbers" if column.notna().any() else "empty"
        cells = [cell for cell in as_text(column) if cell not in MISSING]
        if not cells:
            return "empty"
        if are_padded_ids(cells):
            return "text"
        # A few words among numbers are faults to report, not a reason to lose the column.
        return "numbers" if 2 * sum(map(looks_numeric, cells)) >= len(cells) else "text"

    def _is_saved_index(self, name: str) -> bool:
        if name == "index" and not (self.numbers(name) % 1 == 0).all():
            return False  # A spectral or refractive index.
        if _INDEX_NAME.fullmatch(name):
            return True
        column = self.frame[name]
        counts_rows = column.dtype.kind in "iu" and column.notna().all() and len(column) > 2
        return bool(counts_rows and column.iloc[0] in (0, 1) and (np.diff(column) == 1).all())

    def guess_id_column(self) -> str | None:
        """Return the column that plainly names the rows, if there is one."""
        named = [name for name in self.columns if fold(name) == "id"] + self.index_columns
        for name in named + [name for name in self.columns[:2] if self.kind(name) != "numbers"]:
            cells = self.text(name)
            counter = cells.str.isdigit().all() and not are_padded_ids(cells)
            if cells.is_unique and (cells != "").all() and (name in named or not counter):
                return name
        return None

    def ids(self, name: str | None) -> pd.Index:
        """Return the ids in a column, all present and distinct; with None, row numbers from 1."""
        if name is None:
            return pd.Index([str(row + 1) for row in range(len(self))], dtype=object, name="row")
        ids = pd.Index(self.text(name), dtype=object, name=self.find(name))
        if (ids == "").any():
            rows = some(np.flatnonzero(ids == "") + 1)
            raise ValueError(f"{self.path}: the id column {name!r} is empty in row {rows}.")
        if ids.has_duplicates:
            twice = ids[ids.duplicated()].unique()
            rows = some(np.flatnonzero(ids == twice[0]) + 1)
            raise ValueError(
                f"{self.path}: duplicate id {twice[0]!r} in column {name!r}, rows {rows}"
                + (f" (also {some(twice[1:], 4)})" if len(twice) > 1 else "")
                + "; each id must stand once."
            )
        return ids
