"""CSV files that are safe to open in a spreadsheet, and JSON lines for scripts."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

import pandas as pd

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def _as_inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


class _LineFeeds(io.TextIOBase):
    """Takes one row at a time, and ends it with a line feed in place of CR LF."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, row: str) -> int:
        return self._file.write(row.removesuffix("\r\n") + "\n")


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Write the columns of `frame`, with an apostrophe before text that would run as a formula."""
    inert = frame.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_as_inert)
    )
    with (
        target.open("w", encoding="utf-8", newline="")
        if isinstance(target, Path)
        else nullcontext(target)
    ) as text:
        # Before Python 3.13 a cell with a CR is quoted only if the line's end has one too.
        inert.rename(columns=_as_inert).to_csv(_LineFeeds(text), index=False, lineterminator="\r\n")


def json_lines(frame: pd.DataFrame) -> Iterator[str]:
    """Yield one JSON object a row, with null for no value. pandas' own would round numbers."""
    cells = frame.astype(object).where(frame.notna(), None)
    return (json.dumps(row, allow_nan=False) for row in cells.to_dict("records"))
