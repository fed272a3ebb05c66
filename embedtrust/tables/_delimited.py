"""Delimited text. The layout is found from a few lines at each end, and pandas reads the rest."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from embedtrust.tables import _layout
from embedtrust.tables._cells import MISSING, are_padded_ids, find_decimal_mark, fold, some
from embedtrust.tables._table import Dialect, Table, may_hold_ids

_HEAD_LINES = 200
_TAIL_LINES = 50
# Wide tables need no more evidence than this many characters give.
_SAMPLE_SIZE = 50_000
# pandas' quick parser can be off in the last bit, which is enough to change a UMAP. The exact one
# takes twice as long, so it is used where nobody can feel that.
_EXACT_SIZE = 8_000_000
_PIECE_SIZE = 2**18
_UNEVEN = (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning)


@dataclass(frozen=True)
class _Layout:
    """The columns, and where the rows are: `lines_before` lines in, from `start` to `end`."""

    names: list[str]
    is_text: list[bool]
    separator: str
    decimal: str
    lines_before: int
    start: int
    end: int
    notes: list[str]


def parse_delimited(
    text: str,
    path: Path,
    dialect: Dialect,
    text_columns: Collection[str],
    expected: Collection[str],
) -> Table:
    """Return the table in `text`, whose lines end in a line feed."""
    if "\0" in text:
        raise ValueError(
            f"{path} is not text in this encoding; if it is a table, "
            f"pass {dialect.option('encoding')}, such as utf-16."
        )
    try:
        layout = _find_layout(text, path, dialect, text_columns, expected)
        frame = _read_span(text, layout)
        if _may_have_blank_rows(frame):
            # Only the text can tell ",,," from "NaN,NaN,NaN", which is a row with missing values.
            blank = rf'(?m)^(?:[{re.escape(layout.separator)} \t]|"")+$'
            text = re.sub(blank, "", text[layout.start : layout.end])
            frame = _read_span(text, replace(layout, start=0, end=len(text)))
    except _UNEVEN as error:
        cause = str(error).removeprefix("Error tokenizing data. C error: ").strip().rstrip(".")
        raise ValueError(
            f"{path} is not an even table: {cause}. Look for a stray separator or quote, "
            f"or pass {dialect.option('separator')} or {dialect.option('header-line')}."
        ) from error
    return Table(path, frame, dialect, layout.decimal, notes=layout.notes)


def read_large_plain_table(
    path: Path, dialect: Dialect, text_columns: Collection[str], expected: Collection[str]
) -> Table | None:
    """Return a large file's table if it is just a header and rows, which pandas reads from disk.

    For any other file return None, and leave it to `parse_delimited` to read or to explain.
    """
    with suppress(OSError, ValueError, *_UNEVEN):
        if path.stat().st_size < _EXACT_SIZE or dialect.encoding or path.suffix.lower() == ".gz":
            return None
        with path.open("rb") as file:
            head = file.read(_PIECE_SIZE).split(b"\n")[:-1]
            file.seek(-_PIECE_SIZE, io.SEEK_END)
            tail = file.read().split(b"\n")[1:]
        ends = b"\n".join(head + tail).decode("utf-8-sig").replace("\r\n", "\n")
        layout = _find_layout(ends, path, dialect, text_columns, expected)
        if len(head) > 2 and layout.lines_before == 1 and not ends[layout.end :].strip():
            frame = _read_rows(path, layout, skiprows=1)
            if not _may_have_blank_rows(frame):
                return Table(path, frame, dialect, layout.decimal)
    return None


def _find_layout(
    text: str,
    path: Path,
    dialect: Dialect,
    text_columns: Collection[str],
    expected: Collection[str],
) -> _Layout:
    lines = _first_lines(text, dialect.header_line or 0)
    separator = dialect.separator or _layout.find_separator(lines)
    rows = _layout.split_lines(lines, separator)
    if not any(map(any, rows)):
        raise ValueError(f"{path} is empty; expected a header, then rows.")
    header = _header_position(rows, path, dialect, [*text_columns, *expected])
    first = next((i for i in range(header + 1, len(rows)) if any(rows[i])), len(rows))
    start = sum(len(line) + 1 for line in lines[:first])

    tail = _last_lines(text, start)
    n_footer = _layout.count_footer(_layout.split_lines(tail, separator), rows[first:])
    footer = tail[len(tail) - n_footer :]
    end = len(text) - sum(len(line) + 1 for line in footer)
    if end <= start:
        raise ValueError(f"{path} has no rows of data; expected a header, then rows.")
    body = rows[first : first + text.count("\n", start, min(end, sum(map(len, lines)))) + 1]

    names = _column_names(rows[header] if header >= 0 else None, body)
    decimal = dialect.decimal or find_decimal_mark(chain.from_iterable(body))
    verbatim = set(map(fold, text_columns))
    is_text = [
        fold(name) in verbatim
        or may_hold_ids(name)
        or are_padded_ids([row[j] for row in body if len(row) > j and row[j]])
        for j, name in enumerate(names)
    ]
    notes = [
        f"{path.name}: passed over the {part} {some(map(_quoted, skipped), 3)}."
        for part, around in (("title", lines[: max(header, 0)]), ("footer", footer))
        if (skipped := [line for line in (s.strip(separator + " ") for s in around) if line])
    ]
    return _Layout(names, is_text, separator, decimal, first, start, end, notes)


class _Span(io.TextIOBase):
    """Part of a text as a file, without the copy that would take a third as long as parsing it.

    Empty lines stand in for what comes before, so that pandas' messages count lines rightly.
    """

    def __init__(self, text: str, start: int, end: int, lines_before: int) -> None:
        pieces = (text[i : min(i + _PIECE_SIZE, end)] for i in range(start, end, _PIECE_SIZE))
        self._pieces = filter(None, chain(["\n" * lines_before], pieces))

    def read(self, size: int | None = -1) -> str:
        return next(self._pieces, "")


def _read_span(text: str, layout: _Layout) -> pd.DataFrame:
    span = _Span(text, layout.start, layout.end, layout.lines_before)
    return _read_rows(
        span, layout, float_precision="round_trip" if len(text) < _EXACT_SIZE else None
    )


def _read_rows(source: Path | _Span, layout: _Layout, **more: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        # A column with a word far down comes back as numbers and text, which Table.numbers reads.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        # From pandas 3.1 on, every parser is the exact one.
        warnings.filterwarnings("ignore", "The 'float_precision' argument")
        frame = pd.read_csv(
            source,
            sep=layout.separator,
            decimal=layout.decimal,
            names=range(len(layout.names)),
            index_col=False,
            skipinitialspace=True,
            dtype={j: object for j, as_is in enumerate(layout.is_text) if as_is},
            na_values={j: {""} if as_is else MISSING for j, as_is in enumerate(layout.is_text)},
            keep_default_na=False,
            **more,
        )
    frame.columns = layout.names
    return frame


def _first_lines(text: str, skipped: int) -> list[str]:
    lines: list[str] = []
    for line in islice(re.finditer(r"(.*)(?:\n|\Z)", text), skipped + _HEAD_LINES):
        if line.start() > _SAMPLE_SIZE and len(lines) > skipped + 20:
            break
        lines.append(line[1])
    return lines


def _last_lines(text: str, start: int) -> list[str]:
    cut = text.rfind("\n", start, max(start, len(text) - _SAMPLE_SIZE))
    return text[max(start, cut + 1) :].split("\n")[-_TAIL_LINES:]


def _header_position(
    rows: list[_layout.Row], path: Path, dialect: Dialect, expected: Collection[str]
) -> int:
    """Return the header's position among the lines, or -1 if the file has none."""
    option = dialect.option("header-line")
    if dialect.header_line is not None:
        if dialect.header_line > len(rows):
            raise ValueError(f"{option} is {dialect.header_line}, past the end of {path}.")
        return dialect.header_line - 1
    header = _layout.find_header(rows, expected)
    if header is None:
        raise ValueError(
            f"{path} seems to start with numbers where the column names should be. Pass "
            f"{option} N if line N holds the names, or {option} 0 if there are none."
        )
    return header


def _column_names(header: _layout.Row | None, body: list[_layout.Row]) -> list[str]:
    width = _layout.usual_width(body)[0]
    if header is None:
        return numbered_columns(width)
    names = [name.lstrip("# ") or name if j == 0 else name for j, name in enumerate(header)]
    if width <= len(names):
        return names or [""]
    if not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    # R writes no name above its row names. They are distinct, and every row has one.
    row_names = [row[0] for row in body if len(row) == len(names) + 1]
    if len(set(row_names)) == sum(map(any, body)):
        return ["", *names]
    raise csv.Error(f"the header has {len(names)} cells but most rows have {width}")


def numbered_columns(count: int) -> list[str]:
    """Return names for columns that have none."""
    return [f"column{j + 1}" for j in range(count)]


def _may_have_blank_rows(frame: pd.DataFrame) -> bool:
    # A column with no gap settles it, and the first one usually has none.
    return all(column.isna().any() for _, column in frame.items())


def _quoted(line: str) -> str:
    return repr(line if len(line) <= 60 else line[:57] + "...")
