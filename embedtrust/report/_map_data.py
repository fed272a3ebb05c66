"""The rows, packed for the page's map. ``page/rows.js`` unpacks them."""

import base64
import io
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import Colormap, to_hex

from embedtrust._io.tables import write_csv
from embedtrust.plot import (
    MAX_CIRCLED_ROWS,
    as_coordinates,
    at_least_two_dimensions,
    check_axes,
    palette,
    score_limits,
)
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._islands import island_data
from embedtrust.report._rows import Rows

# Neighbour lists are much of a large page, so past this many entries each list is cut short.
MAX_NEIGHBOR_ENTRIES = 6_000_000
MIN_NEIGHBORS = 5


def map_data(
    rows: Rows, reliability: EmbeddingReliability, X_new: Any, axes: tuple[int, int]
) -> dict[str, Any]:
    """Return all that the map's scripts need, ready to be written as JSON."""
    table = rows.table
    points = at_least_two_dimensions(as_coordinates(table[rows.axes]))
    check_axes(axes, points.shape[1])
    neighbors = _neighbors(rows, reliability, X_new)
    numbers = table.select_dtypes(float)
    headings = [str(rows.id_name), *rows.columns]
    reach = reliability.neighborhood
    return {
        "ids": {"names": (ids := table["id"].tolist()), "cells": _cells(ids)},
        "headings": {"names": headings, "cells": _cells(headings)},
        "numbers": {name: pack(column, "f8") for name, column in numbers.items()},
        "categories": {
            name: _pack_category(column) for name, column in table.select_dtypes("category").items()
        },
        "fitted": pack(rows.fitted, "i4"),
        "added": pack(rows.added, "i4"),
        "dimensions": rows.axes,
        "band": pack(points[:, 1], "f8") if len(rows.axes) == 1 else None,
        "axes": [int(axis) for axis in axes],
        "islands": island_data(reliability, points, rows, axes) if "island" in table else None,
        "nNeighbors": neighbors.shape[1],
        "neighbors": pack(neighbors, "i4"),
        "scoreReach": round(reach * len(rows.fitted)) if isinstance(reach, float) else int(reach),
        "thresholds": getattr(reliability, "thresholds_", None),
        "scoreLimits": {name: score_limits(table[name]) for name in ("score", "local_score")},
        "maxCircledRows": MAX_CIRCLED_ROWS,
        "palette": {
            "flags": palette.FLAG_COLORS,
            "verdicts": palette.VERDICT_COLORS,
            "dashes": palette.VERDICT_DASHES,
            "classes": palette.CLASS_COLORS,
            "absent": palette.ABSENT_COLOR,
            "unreached": palette.UNREACHED_COLOR,
            "score": _ramp(palette.SCORE_COLORMAP),
            "probability": _ramp(palette.PROBABILITY_COLORMAP),
            "novelty": _ramp(palette.NOVELTY_COLORMAP),
        },
    }


def pack(values: np.ndarray | pd.Series, dtype: str) -> dict[str, str]:
    """Compress an array into text.

    All the first bytes come first, then all the second, and so on: high bytes hardly vary, and
    side by side they compress to almost nothing.
    """
    array = np.ascontiguousarray(values, dtype=f"<{dtype}").ravel()
    planes = array.view(np.uint8).reshape(-1, array.itemsize).T
    return {"dtype": dtype, "bytes": base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()}


def _neighbors(rows: Rows, reliability: EmbeddingReliability, X_new: Any) -> np.ndarray:
    """Return each row's true neighbours as rows of the page, and -1 for a dropped row's."""
    if (given := 0 if X_new is None else np.shape(X_new)[0]) != len(rows.added):
        raise ValueError(f"results has {len(rows.added)} new rows, but X_new has {given}.")
    kept = max(MIN_NEIGHBORS, MAX_NEIGHBOR_ENTRIES // len(rows.table))
    of_fitted = reliability.neighbors_[:, :kept]
    neighbors = np.full((len(rows.table), of_fitted.shape[1]), -1, dtype=np.int32)
    neighbors[rows.fitted] = rows.fitted[of_fitted]
    if given:
        neighbors[rows.added] = rows.fitted[reliability.kneighbors(X_new)[:, :kept]]
    return neighbors


def _pack_category(column: pd.Series) -> dict[str, Any]:
    names = column.cat.categories.tolist()
    return {"names": names, "cells": _cells(names), "codes": pack(column.cat.codes, "i4")}


def _cells(texts: Sequence[str]) -> dict[int, str]:
    """Return, by position, the cells of those texts that ``results.csv`` quotes or marks.

    Its own writer makes them, so the page needs no rule for keeping text as text.
    """
    file: Any = io.StringIO()
    write_csv(pd.DataFrame({"text": pd.Series(texts, dtype=object), "end": 0}), file)
    lines = file.getvalue().partition("\n")[2]
    cells = re.findall(r'((?:"[^"]*")+|[^,]*),0\r?\n', lines)
    pairs = enumerate(zip(texts, cells, strict=True))
    return {position: cell for position, (text, cell) in pairs if cell != text}


def _ramp(colormap: Colormap) -> list[str]:
    return [to_hex(color) for color in colormap(np.linspace(0, 1, 64))]
