"""The rows, packed for the page's map. ``page/rows.js`` unpacks them."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import Colormap, to_hex

from embedtrust.plot import MAX_CIRCLED_ROWS, at_least_two_dimensions, palette, score_limits
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._islands import island_data
from embedtrust.report._rows import Rows

# Neighbour lists are most of a large page, so past this many entries each list is cut short.
MAX_NEIGHBOR_ENTRIES = 6_000_000
MIN_NEIGHBORS = 5
# Probabilities travel as whole hundredths of a percent, which is what the page shows.
PROBABILITY_STEPS = 10_000

_NUMBERS: tuple[str, ...] = (
    "score",
    "local_score",
    "null_percentile",
    "flag_stability",
    "broken",
    "far",
)
_NUMBERS += "island", "cluster"
_CATEGORIES = ("flag", "predicted", "label", "group")


def map_data(rows: Rows, reliability: EmbeddingReliability) -> dict[str, Any]:
    """Return all that the map's scripts need, ready to be written as JSON."""
    table = rows.table
    kept = max(MIN_NEIGHBORS, MAX_NEIGHBOR_ENTRIES // len(table))
    neighbors = rows.neighbors[:, :kept]
    probabilities = np.rint(rows.probabilities.fillna(0).to_numpy(float) * PROBABILITY_STEPS)
    points = at_least_two_dimensions(rows.coordinates)
    return {
        "ids": table["id"].tolist(),
        "nFitted": rows.n_fitted,
        "nDimensions": rows.coordinates.shape[1],
        "coordinates": [pack(axis, "f8") for axis in points.T],
        "islands": island_data(reliability, points[: rows.n_fitted]) if "island" in table else None,
        "nNeighbors": neighbors.shape[1],
        "neighbors": pack(neighbors, "i4"),
        "numbers": {name: pack(table[name], "f4") for name in _NUMBERS if name in table},
        "categories": {name: _pack_category(table[name]) for name in _CATEGORIES if name in table},
        "probabilities": [pack(column, "u2") for column in probabilities.T],
        "probabilitySteps": PROBABILITY_STEPS,
        "scoreLimits": {name: score_limits(table[name].to_numpy()) for name in _NUMBERS[:2]},
        "maxCircledRows": MAX_CIRCLED_ROWS,
        "palette": {
            "flags": palette.FLAG_COLORS,
            "verdicts": palette.VERDICT_COLORS,
            "dashes": palette.VERDICT_DASHES,
            "classes": palette.CLASS_COLORS,
            "unreached": palette.UNREACHED_COLOR,
            "score": _ramp(palette.SCORE_COLORMAP),
            "probability": _ramp(palette.PROBABILITY_COLORMAP),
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


def _pack_category(column: pd.Series) -> dict[str, Any]:
    order = list(palette.FLAG_COLORS) if column.name == "flag" else None
    values = pd.Categorical(column, categories=order)
    return {"names": [str(name) for name in values.categories], "codes": pack(values.codes, "i4")}


def _ramp(colormap: Colormap) -> list[str]:
    return [to_hex(color) for color in colormap(np.linspace(0, 1, 64))]
