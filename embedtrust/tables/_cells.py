"""What a cell means: a number, a gap or text, however it was typed."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd

#: Spellings of "no value" in pandas, R, spreadsheets, databases and astronomical catalogues.
MISSING = frozenset(
    spelling
    for word in ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None", "--", "?", r"\N")
    for spelling in (word, word.lower(), word.upper())
)

_EXPONENT = r"(?:[eEdD][+-]?[0-9]+)?"
# Wide on purpose: a column of "<0.5" or "1,234" must stop the run, not be passed over as text.
_NUMBER_LIKE = re.compile(
    rf"[<>=~(+\-\u2212$€£\s]*[.,]?[0-9]+(?:[.,'\u2019\s][0-9]{{3}})*(?:[.,][0-9]*)?{_EXPONENT}\s*[%)$€£-]?"
)
_THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+"


def fold(name: str) -> str:
    """Return the form in which column names are compared: no case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", normalize("NFKC", name)).casefold()


def looks_numeric(cell: str) -> bool:
    """Say whether a person would take the cell for a number."""
    return _NUMBER_LIKE.fullmatch(cell) is not None


def are_padded_ids(cells: Collection[str]) -> bool:
    """Say whether the cells are like 007, 010, 125: distinct digits, some with leading zeros."""
    padded = any(len(cell) > 1 and cell[0] == "0" for cell in cells)
    return padded and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def find_decimal_mark(cells: Iterable[str]) -> str:
    """Return the mark that most cells prove to be decimal; ``1,234`` proves nothing."""
    marked = [cell for cell in cells if looks_numeric(cell)]

    def proofs(mark: str) -> int:
        decimal = re.compile(rf"[^{mark}]*[{mark}][0-9]+{_EXPONENT}")
        grouped = re.compile(_THOUSANDS.format(mark=mark))
        return sum(bool(decimal.fullmatch(cell) and not grouped.fullmatch(cell)) for cell in marked)

    return "," if proofs(",") > proofs(".") else "."


def as_text(column: pd.Series) -> pd.Series:
    """Return the cells as stripped strings, empty where there is no value."""

    def spell(value: object) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="replace").strip()
        # Whole numbers turn into floats as soon as their column has a gap.
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

    cells = column.astype(object).where(column.notna(), "")
    spelt = [cell.strip() if type(cell) is str else spell(cell) for cell in cells.to_numpy()]
    return pd.Series(spelt, index=column.index, dtype=object)


def is_doubtful(cell: str, decimal: str) -> bool:
    """Say whether the cell is like ``1,234`` in a file whose decimal mark seems to be the point."""
    return re.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}[{_other(decimal)}][0-9]{{3}}", cell) is not None


def parse_numbers(cells: pd.Series, decimal: str, *, certain: bool) -> np.ndarray:
    """Return text cells as floats, NaN where a cell is not a number or could be either of two.

    If the user is `certain` of the `decimal` mark, the other mark separates thousands. If not, each
    cell must prove what it means by that mark, as ``1,5`` and ``1,234.5`` do.
    """

    def reader(mark: str) -> tuple[re.Pattern[str], dict[int, str | None]]:
        between = _other(mark) + "'\u2019 \u00a0\u2009\u202f"
        grouped, fraction = _THOUSANDS.format(mark=between), rf"(?:[{mark}][0-9]*)?"
        plain = str.maketrans({mark: ".", "d": "e", "D": "e", **dict.fromkeys(between)})
        return re.compile(rf"{grouped}{fraction}|[+-]?[0-9]*{fraction}{_EXPONENT}"), plain

    readers = [reader(decimal)] if certain else [reader(decimal), reader(_other(decimal))]

    def parse(cell: str) -> float:
        cell = cell.replace("\u2212", "-")
        if certain or _other(decimal) not in cell or not is_doubtful(cell, decimal):
            for number, plain in readers:
                if number.fullmatch(cell):
                    with suppress(ValueError):
                        return float(cell.translate(plain))
        return np.nan

    return np.array([parse(cell) for cell in cells], dtype=np.float64)


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def some(values: Iterable[object], limit: int = 8) -> str:
    """List the first few values for a message, and count the rest."""
    shown = [str(value) for value in values]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest
