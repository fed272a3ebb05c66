"""The user's own columns, by which the map can be coloured."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

from embedtrust.plot import Columns, as_columns, color_scale
from embedtrust.report._rows import Rows


def add_columns(rows: Rows, color_by: Columns | None) -> list[dict[str, Any]]:
    """Give the rows these columns, and return each one's name, key and colour scale."""
    described = []
    given = [] if color_by is None else as_columns(color_by, len(rows.fitted))
    for position, column in enumerate(given):
        # Keys go by position, since a column may have any name.
        entry: dict[str, Any] = {"name": column.name, "key": f"column {position}"}
        if column.dtype.kind == "M":
            entry["isDate"] = True
            column = (column - pd.Timestamp(0)) / pd.Timedelta(milliseconds=1)
        if column.dtype.kind == "f":
            scale = color_scale(column.dropna().to_numpy() if column.count() else np.zeros(1))
            entry |= {"limits": [scale.vmin, scale.vmax], "isLog": isinstance(scale, LogNorm)}
        rows.add({entry["key"]: column}, "color_by")
        described.append(entry)
    return described
