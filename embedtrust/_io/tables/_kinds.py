"""What a column holds: measurements, or text, ids and codes that would pass for them."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import fold, looks_numeric

_WITH_UNIT = re.compile(r"[+-]?\d+[.,]\d+(?:[eE][+-]?\d+)? ?(?:[^\W\d_]|[°±])")
# What pandas, R and Polars call an index that was saved with the data.
INDEX_NAME = re.compile(
    r"|\(unnamed \d+\)|Unnamed: \d+(\.\d+)?|level_0|index|__index_level_\d+__|\.\.\.1"
)
# These three are matched against names in snake case, and count only for columns of whole numbers.
_ID_NAME = re.compile(
    r"(.*_)?(ids?|idx|key|recno|seq|\w*(obj|object|source|target|fiber|sample|cell|user)id)|id_.*"
    r"|(.*_)?(row|sample|patient|subject|serial|trigger|object|record)(_?(no|nr|num|number|id))?"
)
_CODE_NAME = re.compile(
    r"(.*_)?((clusters?|class|labels?|(cell|sub)?type|leiden|louvain|kmeans|hdbscan|snn_res)"
    r"(_?(res|r|k)?_?\d+)*|group|batch|category|kind|species|code|target|donor|plate|fold|ident)"
)
_COUNT_NAME = re.compile(r"(n|num|number|count|total)_.*|.*_(per|in|on)_.*")


def are_padded_ids(cells: Collection[str]) -> bool:
    """Say whether the cells are like 007, 010, 125: distinct digits, some with leading zeros."""
    digits = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return digits and any(len(cell) > 1 and cell[0] == "0" for cell in cells)


def may_hold_ids(name: str, cells: Collection[str]) -> bool:
    """Say whether a column's name or first cells mark it as ids or a saved index."""
    return fold(name) == "id" or INDEX_NAME.fullmatch(name) is not None or are_padded_ids(cells)


def are_numbers(cells: Collection[str]) -> bool:
    """Say whether half the cells are numbers, so that the others are faults and not text."""
    # "1.5 s" is a measurement that cannot be read, unless it is one of a few doses or sizes.
    varied = len(set(cells)) > 10
    found = sum(looks_numeric(cell) or bool(varied and _WITH_UNIT.match(cell)) for cell in cells)
    return 2 * found >= len(cells) and not are_padded_ids(cells)


def kind_of_whole(column: pd.Series, values: np.ndarray) -> str:
    """Return "ids", "codes" or "numbers" for a column whose `values` are whole numbers."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", str(column.name)).strip("_").lower()
    # Counts repeat when they are packed this closely, and never run to 16 digits.
    packed = 20 <= len(values) > np.ptp(values) / 2 and len(np.unique(values)) == len(values)
    long = column.dtype.kind != "f" and np.abs(values).min() >= 1e15
    words = "" if _COUNT_NAME.fullmatch(words) else words
    if _ID_NAME.fullmatch(words) or packed or long:
        return "ids"
    coded = _CODE_NAME.fullmatch(words) or isinstance(column.dtype, pd.CategoricalDtype)
    return "codes" if coded else "numbers"
