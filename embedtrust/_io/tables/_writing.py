"""CSV files that are safe to open in a spreadsheet, and JSON lines for scripts."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def _as_inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns of `frame`, with an apostrophe before text that would run as a formula."""
    inert = frame.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_as_inert)
    )
    inert.rename(columns=_as_inert).to_csv(path, index=False)


def json_lines(frame: pd.DataFrame) -> Iterator[str]:
    """Yield one JSON object a row, with null for no value. pandas' own would round numbers."""
    cells = frame.astype(object).where(frame.notna(), None)
    return (json.dumps(row, allow_nan=False) for row in cells.to_dict("records"))
