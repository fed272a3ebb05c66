"""What the page says and draws about the islands."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from embedtrust.plot import MAX_NUMBERED_ISLANDS, island_middles, island_outlines
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._rows import Rows
from embedtrust.report._wording import counted

MAX_OUTLINED_DIMENSIONS = 4  # each pair of them needs outlines of its own


def island_data(
    reliability: EmbeddingReliability, points: np.ndarray, rows: Rows, axes: tuple[int, int]
) -> dict[str, Any]:
    """Return what the page says of each island and what ``page/islands.js`` draws."""
    islands, gaps, summary = reliability.islands_, reliability.gaps_, reliability.island_summary()
    points = points[rows.fitted]
    pairs = combinations(range(min(points.shape[1], MAX_OUTLINED_DIMENSIONS)), 2)
    all_broken = pd.Series(reliability.broken_).groupby(islands).all()
    torn = summary["joined_to"][all_broken].dropna()
    contacts = rows.fitted[gaps[["first_row", "second_row"]].to_numpy()]
    return {
        "verdicts": summary["verdict"].tolist(),
        "tornFrom": {int(island): int(other) for island, other in torn.items()},
        "middles": rows.fitted[island_middles(points, islands)[:MAX_NUMBERED_ISLANDS]].tolist(),
        "outlines": {
            f"{i},{j}": [
                [loop.T.tolist() for loop in loops]
                for loops in island_outlines(points[:, [i, j]], islands)
            ]
            for i, j in {*pairs, (min(axes), max(axes))}
        },
        "bridges": {
            verdict: contacts[gaps["verdict"] == verdict].tolist()
            for verdict in ("joined", "undecided")
        },
    }


def island_finding(summary: pd.DataFrame) -> str:
    """Count the islands of each verdict."""
    counts = summary["verdict"].value_counts()
    phrases = {
        "separate": "separate, with a gap all round in the data",
        "joined": "joined to another, across a gap that is only on the map",
        "undecided": "undecided",
    }
    said = (
        f"{counted(counts[v], 'is', 'are')} {text}" for v, text in phrases.items() if v in counts
    )
    return "; ".join(said) + ". Only the map's gaps are tested: an island may hide several groups."
