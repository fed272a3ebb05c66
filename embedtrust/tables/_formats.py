"""One reader for each kind of file, chosen by its suffix."""

import gzip
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from embedtrust.tables._cells import fold, looks_numeric, some
from embedtrust.tables._delimited import numbered_columns, parse_delimited, read_large_plain_table
from embedtrust.tables._table import Dialect, Table


def read_table(
    path: str | os.PathLike[str],
    dialect: Dialect | None = None,
    *,
    text_columns: Collection[str] = (),
    expected: Collection[str] = (),
) -> Table:
    """Read delimited text, or an .xlsx, Parquet, FITS or .npy file.

    Parameters
    ----------
    path : path
        The file. Text and FITS may be compressed with gzip.
    dialect : Dialect, optional
        What should not be worked out from the file.
    text_columns : collection of str
        Columns to keep as they were typed, such as ids with leading zeros.
    expected : collection of str
        Other columns that the caller needs. They help to find the header and the sheet.

    Returns
    -------
    Table
    """
    path, dialect = Path(path), dialect or Dialect()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, dialect, text_columns, expected)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path, dialect)
    if suffix in (".fits", ".fit", ".fts"):
        return _read_fits(path, dialect)
    if suffix == ".npy":
        return _read_array(path, dialect)
    if suffix in (".xls", ".ods", ".npz", ".h5", ".hdf5", ".h5ad", ".json", ".rds", ".zip"):
        raise ValueError(
            f"Cannot read {path} as a table; expected delimited text, .xlsx, Parquet, FITS or .npy."
        )
    if table := read_large_plain_table(path, dialect, text_columns, expected):
        return table
    return parse_delimited(read_text(path, dialect), path, dialect, text_columns, expected)


def read_text(path: Path, dialect: Dialect) -> str:
    """Return a file's text, with line feeds for line ends."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, "text"):
        try:
            with opener(path, "rb") as file:
                text: str = file.read().decode(dialect.encoding or "utf-8")
        except UnicodeError as error:
            raise ValueError(
                f"it is not in {dialect.encoding or 'UTF-8'}; pass {dialect.option('encoding')}, "
                "such as cp1252 or utf-16 for a file saved by Excel"
            ) from error
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def reading(path: Path, kind: str, needs: tuple[str, str] | None = None) -> Iterator[None]:
    """Explain a missing file, a missing library (`needs`: its module, our extra) or damage."""
    if path.is_dir() or not path.exists():
        raise ValueError(f"{path} {'is a folder' if path.exists() else 'does not exist'}.")
    if needs and find_spec(needs[0]) is None:
        raise ValueError(f"Reading {path} needs {needs[0]}: pip install 'embedtrust[{needs[1]}]'")
    try:
        # The libraries warn of styles, units and keywords, none of which is read here.
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise ValueError(f"Cannot read {path} as {kind}: {str(error).rstrip('.')}.") from error


def _read_workbook(
    path: Path, dialect: Dialect, text_columns: Collection[str], expected: Collection[str]
) -> Table:
    with reading(path, "a workbook", ("openpyxl", "excel")):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    name = _data_sheet(sheets, path, dialect, [*text_columns, *expected])
    # Sheets have titles, footers and numbers typed as text, just as text files do.
    text = (
        sheets[name]
        .map(lambda cell: " ".join(str(cell).split()))
        .to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    )
    table = parse_delimited(text, path, replace(dialect, separator="\t"), text_columns, expected)
    if len(sheets) > 1:
        table.notes.insert(0, f"{path.name}: read the sheet {name!r}.")
    return table


def _data_sheet(
    sheets: dict[str, pd.DataFrame], path: Path, dialect: Dialect, expected: Collection[str]
) -> str:
    if dialect.sheet is not None:
        for name in sheets:
            if fold(name) == fold(dialect.sheet):
                return name
        raise ValueError(f"{path} has no sheet {dialect.sheet!r}; it has {some(sheets, 20)}.")

    def evidence(sheet: pd.DataFrame) -> tuple[int, bool, bool]:
        top = [[str(cell) for cell in row] for row in sheet.head(100).to_numpy()]
        names = set(map(fold, expected))
        known = max((len(names.intersection(map(fold, row))) for row in top), default=0)
        return known, sum(sum(map(looks_numeric, row)) > 1 for row in top) > 1, bool(top)

    found = {name: evidence(sheet) for name, sheet in sheets.items()}
    best = [name for name in sheets if found[name] == max(found.values())]
    if len(best) > 1 and any(found[best[0]]):
        raise ValueError(
            f"{path} has more than one sheet that could be the table: {some(best, 20)}. "
            f"Pass {dialect.option('sheet')} NAME."
        )
    return best[0]


def _read_parquet(path: Path, dialect: Dialect) -> Table:
    with reading(path, "Parquet", ("pyarrow", "parquet")):
        frame = pd.read_parquet(path)
        index = [str(name) for name in frame.index.names if name and name not in frame.columns]
        if index or not (frame.index.name or isinstance(frame.index, pd.RangeIndex)):
            frame = frame.reset_index()
    return Table(path, frame, dialect, index_columns=index)


def _read_fits(path: Path, dialect: Dialect) -> Table:
    with reading(path, "FITS", ("astropy", "fits")):
        from astropy import table
        from astropy.io import fits

        with fits.open(path, memmap=False) as units:
            tables = {
                str(number): unit
                for number, unit in enumerate(units)
                if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
            }
            chosen = [
                unit
                for number, unit in tables.items()
                if dialect.sheet is None or dialect.sheet.upper() in (number, unit.name.upper())
            ]
            if len(chosen) != 1:
                held = some(f"{number} {unit.name}".strip() for number, unit in tables.items())
                raise ValueError(
                    f"its tables are {held}; pass {dialect.option('sheet')} with the number or "
                    "name of one"
                    if tables
                    else "it holds no table"
                )
            data = table.Table.read(chosen[0])
        # A cell may hold a vector, such as a burst's latent features.
        for name in [name for name in data.colnames if data[name].ndim > 1]:
            vectors = data[name].reshape(len(data), -1)
            names = [f"{name}_{j + 1}" for j in range(vectors.shape[1])]
            data.add_columns(list(vectors.T), [data.colnames.index(name)] * len(names), names)
            data.remove_column(name)
        frame = data.to_pandas()
    return Table(path, frame, dialect)


def _read_array(path: Path, dialect: Dialect) -> Table:
    with reading(path, "a NumPy array"):
        array = np.load(path, allow_pickle=False)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.names:
            frame = pd.DataFrame(array)
        elif array.ndim == 2:
            frame = pd.DataFrame(array, columns=numbered_columns(array.shape[1]))
        else:
            raise ValueError(f"its shape is {array.shape}; expected rows by columns")
    return Table(path, frame, dialect)


def add_ids(table: Table, path: Path, name: str) -> None:
    """Give `table` a first column `name` from a file of ids: one a line, or a 1-D .npy array."""
    if path.suffix.lower() == ".npy":
        with reading(path, "a NumPy array"):
            ids = np.load(path, allow_pickle=False).ravel().tolist()
    else:
        lines = (line.strip().strip('"') for line in read_text(path, table.dialect).split("\n"))
        ids = list(filter(None, lines))
        # One line too many is a header only if it says so: otherwise every id would be shifted.
        if len(ids) == len(table) + 1 and fold(ids[0]) in (fold(name), "id", "ids", "name"):
            del ids[0]
    if len(ids) != len(table):
        raise ValueError(
            f"{path} has {len(ids):,} ids but {table.path} has {len(table):,} rows. "
            "If its first line is a header, give that name to --id."
        )
    if table.has(name):
        raise ValueError(f"{table.path} already has a column {name!r}; leave out the file of ids.")
    table.frame = pd.concat([pd.Series(ids, name=name, dtype=object), table.frame], axis=1)
