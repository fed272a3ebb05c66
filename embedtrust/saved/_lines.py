"""The lines of results.csv: each row's results, if it has any, and what became of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

# They come last, so that every other column keeps its place; and a dropped row leaves them blank.
_LAST_COLUMNS = ("island", "cluster", "broken", "novelty")


def result_lines(
    results: Mapping[str, Any],
    kept: np.ndarray,
    problems: np.ndarray,
    filled: np.ndarray,
    labels: np.ndarray | None = None,
    missing: np.ndarray | None = None,
) -> dict[str, Any]:
    """Spread the `kept` rows' results over all the rows, and return the columns.

    `missing` is for new rows alone, and names the features that each lacks.
    """
    places = np.where(kept, np.cumsum(kept) - 1, -1)
    results = {name: values for name, values in results.items() if name != "null_percentile"}

    def spread(values: Any) -> Any:
        return pd.api.extensions.take(values, places, allow_fill=True)

    def holds(values: Any) -> np.ndarray:
        return np.append(values, False)[places].astype(bool)

    last = {name: results.pop(name) for name in _LAST_COLUMNS if name in results}
    states = {
        "new": np.full(len(kept), missing is not None),
        "dropped": ~kept,
        "filled": kept & filled,
        "far": holds(results.pop("far")) if "far" in results else False,
        "scattered": holds(results.pop("scattered")) if "scattered" in results else False,
        "unreached": holds(pd.isna(results["predicted"])) if "predicted" in results else False,
    }
    status = np.full(len(kept), "", dtype=object)
    for word, is_so in states.items():
        status[is_so] += f";{word}"
    if missing is not None:
        status[missing != ""] += ";missing:" + missing[missing != ""]
    lines: dict[str, Any] = {}
    for name, values in results.items():
        if name == "predicted" and labels is not None:
            lines["label"] = labels
        lines[name] = spread(values)
    if labels is not None:
        lines.setdefault("label", labels)
    lines["status"] = np.array([words[1:] or "ok" for words in status], dtype=object)
    lines["problem"] = problems
    for name, values in last.items():
        lines[name] = spread(values if values.dtype.kind == "f" else pd.array(values))
    return lines
