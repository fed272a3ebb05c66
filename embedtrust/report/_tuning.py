"""What the page says of a search: which map it shows, and what won."""

from typing import Any

import numpy as np

from embedtrust.model_selection import candidate_names
from embedtrust.plot import final_step
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._wording import Lead


def map_shown(reliability: EmbeddingReliability, tuning: Any) -> Lead:
    """Say whose map the rest of the page is about, and how it fared against the user's own."""
    results, beats_existing = tuning.cv_results_, tuning.beats_existing_
    best = candidate_names(results)[tuning.best_index_]
    if _shows_winner(reliability, tuning):
        shown = f"This page shows the search's best candidate ({best})"
        if beats_existing is None:
            return Lead(f"{shown}.")
        if beats_existing:
            return Lead(f"{shown}, which is better than your own map.")
        return Lead(f"{shown}, not your own map. It is no better than yours: keep yours.", True)
    if np.isclose(results["mean_score"][results["baseline"]], reliability.scores_.mean()).any():
        outcome = "better" if beats_existing else "no better"
        text = f"This page shows your own map. The search's best candidate ({best}) is {outcome}."
        return Lead(text, beats_existing)
    return Lead(f"This page does not show the map of the search's best candidate ({best}).", True)


def search_verdict(reliability: EmbeddingReliability, tuning: Any) -> list[str]:
    """Return the search's own statements. The last is about its audit, so may not apply here."""
    statements = tuning.describe().splitlines()
    return statements if _shows_winner(reliability, tuning) else statements[:-1]


def _shows_winner(reliability: EmbeddingReliability, tuning: Any) -> bool:
    winner, _ = final_step(tuning.best_estimator_, EmbeddingReliability, "tuning.best_estimator_")
    return np.array_equal(winner.embedding_, reliability.embedding_, equal_nan=True)
