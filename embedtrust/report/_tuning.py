"""What the page says of a search: which map it shows, and what won."""

from typing import Any

import numpy as np

from embedtrust._pipelines import find_step
from embedtrust.model_selection import candidate_names
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._wording import Lead


def map_shown(reliability: EmbeddingReliability, tuning: Any) -> Lead:
    """Say whose map the rest of the page is about, and how it fared against the user's own."""
    results, beats_existing = tuning.cv_results_, tuning.beats_existing_
    best = candidate_names(results)[tuning.best_index_]
    comparison = tuning.describe().splitlines()[0]  # the Tuning section's own words
    if _shows_winner(reliability, tuning):
        shown = f"This page shows the search's best candidate ({best})"
        if beats_existing is None:
            return Lead(f"{shown}.")
        return Lead(f"{shown}, not your own map. {comparison}", not beats_existing)
    if np.isclose(results["mean_score"][results["baseline"]], reliability.scores_.mean()).any():
        text = f"This page shows your own map, not the search's best candidate ({best})."
        return Lead(f"{text} {comparison}", beats_existing)
    return Lead(f"This page does not show the map of the search's best candidate ({best}).", True)


def search_verdict(reliability: EmbeddingReliability, tuning: Any) -> list[str]:
    """Return the search's own statements. The last is about its audit, so may not apply here."""
    statements = tuning.describe().splitlines()
    return statements if _shows_winner(reliability, tuning) else statements[:-1]


def _shows_winner(reliability: EmbeddingReliability, tuning: Any) -> bool:
    winner = find_step(tuning.best_estimator_, EmbeddingReliability, "tuning").estimator
    return np.array_equal(winner.embedding_, reliability.embedding_, equal_nan=True)
