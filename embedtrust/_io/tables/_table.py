"""A table in memory, whatever file it came from."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import MISSING, as_text, fold, parse_numbers, some
from embedtrust._io.tables._kinds import INDEX_NAME, are_numbers, are_padded_ids, kind_of_whole

DIALECT_SETTINGS = ("separator", "decimal", "encoding", "header_line", "sheet")


@dataclass(frozen=True)
class Dialect:
    """How a file is written. Whatever is None is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    option_prefix: str = "--"
    #: Whether each row needs an answer. Then a blank row counts, and there may be no rows at all.
    new_rows: bool = False

    def option(self, name: str) -> str:
        """Return the command-line option that sets `name` for this file."""
        return self.option_prefix + name

    def describe_unused(self, path: Path, *used: str) -> list[str]:
        """Return a sentence on any settings that were given, but that `path`'s reader lacks."""
        given = [name for name in DIALECT_SETTINGS if getattr(self, name) is not None]
        unused = ", ".join(
            self.option(name.replace("_", "-")) for name in given if name not in used
        )
        return [f"Ignored {unused}, since the format of {path.name} has no use for that."] * bool(
            unused
        )


def numbered_columns(count: int) -> list[str]:
    """Return names for columns that have none."""
    return [f"column{j + 1}" for j in range(count)]


def _tidy(name: object) -> str:
    return " ".join(str(name).split())


@dataclass
class Table:
    """Named columns, and what is needed to read them as numbers or text.

    With a `doubtful` mark, 1,234 could be either of two numbers, and is read as neither.
    `notes` tell the user what was passed over in the file, such as a title or a footer.
    """

    path: Path
    frame: pd.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    decimal: str = "."
    doubtful: str = ","
    index_columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.set_frame(self.frame)

    def set_frame(self, frame: pd.DataFrame) -> None:
        """Take these columns, under tidy and distinct names."""
        names = list(map(_tidy, frame.columns))
        frame = frame.copy(deep=False)
        frame.columns = [name or f"(unnamed {j + 1})" for j, name in enumerate(names)]
        frame.index = pd.RangeIndex(len(frame))
        if frame.columns.has_duplicates:
            twice = some(frame.columns[frame.columns.duplicated()].unique())
            raise ValueError(f"{self.path} has more than one column called {twice}; rename them.")
        # A separator at the start or the end of each line makes a column of nothing.
        for name in frame.columns[[not name for name in names]]:
            if (as_text(frame[name]) == "").all():
                del frame[name]
        if frame.empty and not self.dialect.new_rows:
            raise ValueError(f"{self.path} has no rows of data; expected a header, then rows.")
        self.frame = frame
        self._by_fold: dict[str, list[str]] = {}
        for name in frame.columns:
            self._by_fold.setdefault(fold(name), []).append(name)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        """The columns' names, in order."""
        return list(self.frame.columns)

    def has(self, name: str) -> bool:
        """Say whether a column has this name, letter case and spaces aside."""
        return fold(name) in self._by_fold

    def match(self, name: str, exactly: bool = False) -> str | None:
        """Return the column called `name`, if any. With `exactly`, no other spelling will do."""
        if exactly:
            return _tidy(name) if _tidy(name) in self.frame.columns else None
        return self.find(name) if self.has(name) else None

    def find(self, name: str) -> str:
        """Return the column called `name`, letter case and spaces aside."""
        if name in self.frame.columns:
            return name
        found = self._by_fold.get(fold(name), [])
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
        return parse_numbers(as_text(column), self.decimal, self.doubtful)

    def kind(self, name: str) -> str:
        """Return "numbers", or else "saved index", "ids", "codes", "empty" or "text"."""
        column = self.frame[name]
        # A plain "index" may be a spectral or refractive one.
        if name in self.index_columns or (INDEX_NAME.fullmatch(name) and name != "index"):
            return "saved index"
        if column.dtype.kind not in "iuf":
            cells = [cell for cell in as_text(column) if cell not in MISSING]
            if not (cells and are_numbers(cells)):
                return "text" if cells else "empty"
        values = self.numbers(name)
        values = values[~np.isnan(values)]
        if not len(values):
            return "empty" if column.dtype.kind in "iuf" else "numbers"
        if not self.is_whole(name):
            return "numbers"
        if name == "index" or (column.dtype.kind in "iu" and self.counts_rows(name)):
            return "saved index"
        return kind_of_whole(column, values)

    def is_whole(self, name: str) -> bool:
        """Say whether no number in a column has a fraction, or is too large to have one."""
        values = self.numbers(name)
        huge = self.frame[name].dtype.kind == "f" and (np.abs(values) > 2**63).any()
        return not (huge or (np.floor(values) < values).any())

    def counts_rows(self, name: str) -> bool:
        """Say whether a column is 0, 1, 2... or 1, 2, 3..."""
        values = self.numbers(name)
        return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())

    def guess_id_column(self) -> str | None:
        """Return the column that plainly names the rows, if there is one."""
        named = self._by_fold.get("id", []) + self.index_columns
        kinds = {name: self.kind(name) for name in self.columns[:2]}
        others = [
            name for name in kinds if kinds[name] != "numbers" and not self._is_numbered(name)
        ]
        ids = [name for name in kinds if kinds[name] == "ids"]
        return next(filter(self.is_distinct, named + others + ids), None)

    def row_numbers_column(self) -> str | None:
        """Return the column in which R or pandas saved its row numbers, if there is one."""
        saved = filter(self._is_numbered, filter(INDEX_NAME.fullmatch, self.columns))
        return next(filter(self.is_distinct, saved), None)

    def _is_numbered(self, name: str) -> bool:
        cells = self.text(name)
        return cells.str.isdigit().all() and not are_padded_ids(cells)

    def is_distinct(self, name: str) -> bool:
        """Say whether every row has its own value in a column."""
        cells = self.text(name)
        return cells.is_unique and (cells != "").all()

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
