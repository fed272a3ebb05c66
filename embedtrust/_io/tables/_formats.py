"""One reader for each kind of file, chosen by its suffix."""

import gzip
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import fold, is_doubtful, looks_numeric, some
from embedtrust._io.tables._delimited import parse_delimited
from embedtrust._io.tables._table import Dialect, Table, numbered_columns

STANDARD_INPUT = Path("standard input")  #: given as "-", and read as text
_ASTROPY = ("astropy", "fits")
# These formats go by many suffixes, but each announces itself at the start of a line.
_SIGNATURES = {
    "ascii.ecsv": r"# %ECSV",
    "ascii.tdat": r"<HEADER>",
    "votable": r"(<\?xml.*)?\s*<(\w+:)?VOTABLE",
    "ascii.mrt": r"Byte-by-byte Description",
    "ascii.ipac": r"\|.*\n\|([ -]*(char|int|long|double|float|real|date)\w*[ -]*\|)+\s*$",
    "ascii.sextractor": r"# +1 [A-Z_]+\b.*\n# +\d+ [A-Z_]+",
}


def read_table(
    path: str | os.PathLike[str],
    dialect: Dialect | None = None,
    *,
    text_columns: Sequence[str] = (),
    expected: Sequence[str] = (),
) -> Table:
    """Read delimited text, JSON lines, an .xlsx, Parquet or .npy file, or one of astropy's formats.

    `dialect` says what should not be worked out from the file. `text_columns` are kept as they were
    typed, such as ids with leading zeros. They and the `expected` columns help to find the header
    and the sheet.
    """
    path, dialect = STANDARD_INPUT if str(path) == "-" else Path(path), dialect or Dialect()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix

    def using(table: Table, *settings: str) -> Table:
        table.notes += dialect.describe_unused(path, *settings)
        return table

    if suffix in (".xlsx", ".xlsm"):
        table = _read_workbook(path, dialect, text_columns, expected)
        return using(table, "sheet", "decimal", "header_line")
    if suffix in (".parquet", ".pq") or (path.is_dir() and any(path.rglob("*.parquet"))):
        return using(_read_parquet(path, dialect))
    if suffix in (".fits", ".fit", ".fts"):
        return using(_read_fits(path, dialect), "sheet")
    if suffix == ".npy":
        return using(_read_array(path, dialect))
    if suffix in (".xls", ".ods", ".npz", ".h5", ".hdf5", ".h5ad", ".json", ".rds", ".zip"):
        raise ValueError(
            f"Cannot read {path} as a table; expected delimited text, JSON lines, .xlsx, Parquet, "
            "FITS or .npy."
        )
    lines = _read_lines(path, dialect)
    if re.match(r'\s*\{\s*["}]', "".join(lines[:10])):
        return using(_read_json_lines(path, lines, dialect), "encoding")
    head = "".join(line[:5000] for line in lines[:2000] if line[0] in "#<B| ")
    for name, signature in _SIGNATURES.items():
        if re.search(f"(?m)^{signature}", head):
            table = _read_with_astropy(path, lines, name, dialect)
            return using(table, "encoding", *["sheet"] * (name == "votable"))
    table = parse_delimited(lines, path, dialect, text_columns, expected)
    return using(table, "encoding", "separator", "decimal", "header_line")


def _read_lines(path: Path, dialect: Dialect) -> list[str]:
    cure = f"pass {dialect.option('encoding')}, such as cp1252 or utf-16 for a file saved by Excel"
    with reading(path, "text"), _open_text(path, dialect.encoding or "utf-8") as file:
        try:
            lines = [file.readline().removeprefix("\ufeff") or "\n", *file]
        except UnicodeError as error:
            raise ValueError(f"it is not in {dialect.encoding or 'UTF-8'}; {cure}") from error
        if any("\0" in line for line in lines):
            raise ValueError(f"it has NUL characters; remove them, or {cure}")
    return lines


def _open_text(path: Path, encoding: str) -> TextIO:
    if path is STANDARD_INPUT:
        return io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read()), encoding)
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding)


def _read_json_lines(path: Path, lines: list[str], dialect: Dialect) -> Table:
    rows = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            with reading(path, f"one JSON object a line, at line {number}"):
                rows.append({**json.loads(line)})
    # As objects, so that an id of 19 digits stays whole beside a null.
    frame = pd.DataFrame(rows, dtype=object)
    return Table(path, frame, dialect)


@contextmanager
def reading(path: Path, kind: str, needs: tuple[str, str] | None = None) -> Iterator[None]:
    """Explain a missing file, a missing library (`needs`: its module, our extra) or damage."""
    if path is not STANDARD_INPUT and ((path.is_dir() and kind != "Parquet") or not path.exists()):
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
    path: Path, dialect: Dialect, text_columns: Sequence[str], expected: Sequence[str]
) -> Table:
    with reading(path, "a workbook", ("openpyxl", "excel")):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    name = _data_sheet(sheets, path, dialect, [*text_columns, *expected])
    # Sheets have titles, footers and numbers typed as text, just as text files do.
    text = sheets[name].map(_as_typed).to_csv(sep="\t", header=False, index=False)
    lines = [line + "\n" for line in text.splitlines()]
    table = parse_delimited(lines, path, replace(dialect, separator="\t"), text_columns, expected)
    if len(sheets) > 1:
        table.notes.insert(0, f"{path.name}: read the sheet {name!r}.")
    return table


def _as_typed(cell: object) -> str:
    text = " ".join(str(cell).split())
    # The number 1.134 is not in doubt as that text would be, and a fourth decimal says so.
    return text + "0" if isinstance(cell, float) and is_doubtful(text) else text


def _data_sheet(
    sheets: dict[str, pd.DataFrame], path: Path, dialect: Dialect, expected: Sequence[str]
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
    return Table(path, _spread_vectors(frame), dialect, index_columns=index)


def _read_fits(path: Path, dialect: Dialect) -> Table:
    with reading(path, "FITS", _ASTROPY):
        from astropy import table
        from astropy.io import fits

        with fits.open(path, memmap=False) as units:
            tables = {
                (str(number), unit.name.upper()): unit
                for number, unit in enumerate(units)
                if isinstance(unit, fits.BinTableHDU | fits.TableHDU)
            }
            chosen = [key for key in tables if not dialect.sheet or dialect.sheet.upper() in key]
            if not tables:
                raise ValueError("it holds no table")
            if len(chosen) != 1:
                raise ValueError(
                    f"its tables are {some(' '.join(key).strip() for key in tables)}; "
                    f"pass {dialect.option('sheet')} with the number or name of one"
                )
            gaps = dict(_find_nulls(tables[chosen[0]]))
            data = table.Table.read(tables[chosen[0]])
        for name, mask in gaps.items():
            data[name] = np.ma.masked_where(mask, data[name].data)
        return Table(path, _from_astropy(data), dialect)


def _find_nulls(unit: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the gaps that astropy misses: FITS marks them in the stored values, before scaling."""
    stored = unit.data.view(np.ndarray)
    for column in unit.columns:
        if unit.header["XTENSION"] == "TABLE":
            null = str(column.null or "").strip().encode()
            yield column.name, np.isin(np.strings.strip(stored[column.name]), [b"", null])
            # Once it has converted the column, astropy could only trip over a null that is text.
            unit.data.field(column.name)
            column.null = None
        elif column.null is not None and (column.bscale or column.bzero):
            yield column.name, stored[column.name] == column.null


def _read_with_astropy(path: Path, lines: list[str], name: str, dialect: Dialect) -> Table:
    with reading(path, name.removeprefix("ascii.").upper(), _ASTROPY):
        from astropy import table

        if name == "votable":
            sheet = int(s) if (s := dialect.sheet) and s.isdecimal() else s
            data = table.Table.read(path, format=name, table_id=sheet, use_names_over_ids=True)
        else:
            data = table.Table.read("".join(lines), format=name, guess=False)
        return Table(path, _from_astropy(data), dialect)


def _from_astropy(data: Any) -> pd.DataFrame:
    def column(name: str) -> pd.Series:
        if data[name].ndim > 1:
            return pd.Series(list(data[name].reshape(len(data), -1)))
        return data[[name]].to_pandas(index=False)[name]

    return _spread_vectors(pd.DataFrame({name: column(name) for name in data.colnames}))


def _spread_vectors(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each element a column, where cells hold vectors of one length."""
    frame, parts = frame.reset_index(drop=True), []
    for name, column in frame.items():
        cells = column.to_numpy() if column.dtype.kind == "O" else []
        vectors = {i: v for i, v in enumerate(cells) if isinstance(v, np.ndarray) and v.size}
        if len({vector.shape for vector in vectors.values()}) == 1:
            block = pd.DataFrame(_native(np.ma.stack([*vectors.values()])), [*vectors])
            column = block.set_axis([f"{name}_{j + 1}" for j in block], axis=1).reindex(frame.index)
        parts.append(column)
    return pd.concat(parts, axis=1)


def _native(array: np.ndarray) -> np.ndarray:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _read_array(path: Path, dialect: Dialect) -> Table:
    with reading(path, "a NumPy array"):
        array = _native(np.load(path, allow_pickle=False))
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
        lines = (line.strip().strip('"') for line in _read_lines(path, table.dialect))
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
    table.set_frame(pd.concat([pd.Series(ids, name=name, dtype=object), table.frame], axis=1))
