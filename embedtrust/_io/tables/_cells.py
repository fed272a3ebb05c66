"""What a cell means: a number, a gap or text, however it was typed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd

#: Spellings of "no value" in pandas, R, SAS, spreadsheets, databases and astronomical catalogues.
MISSING = frozenset(
    spelling
    for word in ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None", "--", ".", "?", r"\N")
    for spelling in (word, word.lower(), word.upper())
)

_EXPONENT = r"(?:[eEdD][+-]?\d+)?"
# Wide on purpose: a column of "<0.5" or "1,234" must stop the run, not be passed over as text.
_NUMBER_LIKE = re.compile(
    rf"[<>=~(+\-\u2212$€£\s]*[.,]?\d+(?:[.,'\u2019\s]\d{{3}})*(?:[.,]\d*)?{_EXPONENT}\s*[%)$€£-]?"
)
_EITHER_WAY = re.compile(r"[+\-\u2212]?[1-9]\d{0,2}([.,])\d{3}")
_TYPOGRAPHY = str.maketrans("\u2212\uff0d\uff0e", "--.")
OTHER_MARK = {".": ",", ",": "."}


def fold(name: str) -> str:
    """Return the form in which column names are compared: no case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", normalize("NFKC", name)).casefold()


def looks_numeric(cell: str) -> bool:
    """Say whether a person would take the cell for a number."""
    return _NUMBER_LIKE.fullmatch(cell) is not None


def is_doubtful(cell: str, marks: str = ".,") -> bool:
    """Say whether the cell is like ``1,234`` or ``1.234``, with one of `marks`."""
    found = _EITHER_WAY.fullmatch(cell)
    return found is not None and found[1] in marks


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


def parse_numbers(cells: pd.Series, decimal: str, doubtful: str) -> np.ndarray:
    """Return text cells as floats, NaN where a cell is not a number or has a `doubtful` mark."""
    readers = []
    for mark in (decimal, OTHER_MARK[decimal]):
        between = OTHER_MARK[mark] + "'\u2019 \u00a0\u2009\u202f"
        grouped, fraction = rf"[1-9]\d{{0,2}}(?:[{between}]\d{{3}})+", rf"(?:[{mark}]\d*)?"
        plain = str.maketrans({mark: ".", "d": "e", "D": "e", **dict.fromkeys(between)})
        readers.append(
            (re.compile(rf"[+-]?(?:{grouped}{fraction}|\d*{fraction}{_EXPONENT})"), plain)
        )

    def parse(cell: str) -> float:
        cell = cell.translate(_TYPOGRAPHY)
        for number, plain in readers:
            if number.fullmatch(cell) and not is_doubtful(cell, doubtful):
                with suppress(ValueError):
                    return float(cell.translate(plain))
        return np.nan

    return np.array([parse(cell) for cell in cells], dtype=np.float64)


def part_of(count: int, total: int, noun: str, whose: str = "the") -> str:
    """Return words such as "2 of the 5 rows", or "the only row"."""
    return f"{whose} only {noun}" if total == 1 else f"{count:,} of {whose} {total:,} {noun}s"


def some(values: Iterable[object], limit: int = 8) -> str:
    """List the first few values for a message, and count the rest."""
    shown = [str(value) for value in values]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest
