"""What the audit of the map means, in sentences that claim no more than was tested."""

import numpy as np
import pandas as pd

from embedtrust.plot.palette import FLAG_COLORS
from embedtrust.reliability import MAX_COMPARED_GROUPS, EmbeddingReliability, misleading_pairs
from embedtrust.report._islands import island_finding
from embedtrust.report._rows import Rows
from embedtrust.report._wording import Finding, counted, decimal, group_name, percent, setting

_FATES = {
    "dropped": "had bad or missing values, and got no place, flag or class",
    "filled": "had bad or missing values filled in. Such a row's results rest partly on a guess",
}


def flag_counts(reliability: EmbeddingReliability) -> dict[str, int]:
    """Count the rows with each flag; empty when there is no null."""
    if not hasattr(reliability, "flags_"):
        return {}
    return {flag: int(np.sum(reliability.flags_ == flag)) for flag in FLAG_COLORS}


def headline(reliability: EmbeddingReliability) -> str:
    """Return the one sentence about the rows."""
    n_rows = len(reliability.scores_)
    if counts := flag_counts(reliability):
        share, chance = counts["trustworthy"] / n_rows, 1 - reliability.trustworthy_quantile
        if share <= min(2 * chance, 0.5):
            return (
                f"This map shows little sign of beating shuffled data: {percent(share)} of its "
                f"{n_rows:,} rows pass a test that {setting(chance)} pass by chance."
            )
        return (
            f"{'Only ' if share < 0.5 else ''}{percent(share)} of the {n_rows:,} rows are placed "
            "better on this map than shuffled data is."
        )
    return f"These {n_rows:,} rows are scored, but not tested against shuffled data."


def findings(
    reliability: EmbeddingReliability,
    rows: Rows,
    by_group: pd.DataFrame | None,
    pairs: pd.DataFrame | None,
) -> list[Finding]:
    """Return the results that qualify the headline on the map."""
    broken = rows.link("broken", True) if reliability.broken_.any() else None
    found = [Finding("Close up", _close_up(reliability), broken, "List the broken rows")]
    if "island" in rows.table and reliability.islands_.max() > 0:
        found.insert(0, Finding("Islands", island_finding(reliability.island_summary())))
    if "flag_stability" in rows.table:
        stable = percent(np.mean(reliability.flag_stability_ == 1))
        text = f"{stable} of the rows keep their flag in all {reliability.n_repeats} repeats"
        found.append(Finding("Other seeds", f"{text} of the map."))
    if by_group is not None and len(by_group) > 1:
        worst = rows.link("group", by_group.index[0])
        found.append(Finding("Worst group", _worst_group(by_group), worst))
    if pairs is not None:
        found += [Finding(kind, f"{text}.") for kind, text in misleading_pairs(pairs).items()]
    elif by_group is not None and "island" in rows.table:
        limit = f"Groups are compared in pairs only if there are 2 to {MAX_COMPARED_GROUPS}."
        found.append(Finding("Pairs", limit))
    return found


def row_findings(rows: Rows) -> list[Finding]:
    """Return what became of the rows that were not simply fitted."""
    found = []
    for word, fate in _FATES.items():
        if count := int(rows.has_status(word).sum()):
            text = f"{count:,} of the {len(rows.table):,} input rows {fate}."
            found.append(Finding(word.capitalize(), text, {"data-list": f"status:{word}"}))
    if len(rows.added):
        found.append(Finding("New rows", _new_rows(rows), {"data-list": "status:new"}))
    return found


def cautions(reliability: EmbeddingReliability, rows: Rows) -> list[str]:
    """Return what a reader must know before quoting the map's numbers."""
    said = []
    if not hasattr(reliability, "flags_"):
        said.append(
            "No shuffled copies were mapped (n_permutations=0), so no row is flagged. The scores "
            "rank the rows, but do not say whether the map beats chance."
        )
    if reliability.sampled_:
        said.append(
            "The scores are sampled estimates: each row is compared with "
            f"{reliability.n_reference_:,} reference rows, not all {len(rows.fitted):,}."
        )
    if unplaced := int((~np.isfinite(reliability.embedding_).all(axis=1)).sum()):
        said.append(
            f"{counted(unplaced, 'row has', 'rows have')} no coordinates and cannot be drawn."
            + (" Such rows count as dubious." if "flag" in rows.table else "")
        )
    return said


def _close_up(reliability: EmbeddingReliability) -> str:
    broken, kind, flagged = reliability.broken_, "rows", hasattr(reliability, "flags_")
    meaning = "the map puts their true neighbours far away"
    if hasattr(reliability, "islands_"):
        meaning += ", or puts them on a piece torn from a larger island"
        meaning += ". They are dubious whatever their score" * flagged
    elif flagged:
        broken, kind = broken[reliability.flags_ == "trustworthy"], "trustworthy rows"
    count = int(broken.sum())
    return (
        f"{count:,} of the {len(broken):,} {kind} {'is' if count == 1 else 'are'} broken. "
        f"Rows are broken if {meaning}."
    )


def _worst_group(by_group: pd.DataFrame) -> str:
    worst = by_group.iloc[0]
    measure = f"a mean score of {decimal(worst['mean_score'])}"
    if "trustworthy_share" in by_group:
        measure = (
            f"{percent(worst['trustworthy_share'])} trustworthy and "
            f"{percent(worst['dubious_share'])} dubious"
        )
    size = counted(int(worst["n"]), "row", "rows")
    return f"{group_name(by_group.index[0])} ({size}), with {measure}."


def _new_rows(rows: Rows) -> str:
    new = rows.table.iloc[rows.added]
    placed = new[rows.axes].notna().all(axis=1)
    sentence = counted(placed.sum(), "is marked with a star", "are marked with stars")
    if "flag" in new:
        flags = new["flag"][placed]
        sentence += ": " + ", ".join(f"{(flags == flag).sum():,} {flag}" for flag in FLAG_COLORS)
    troubles = [
        ((~placed).sum(), "has", "have", "no place on the map"),
        (rows.has_status("far").sum(), "lies", "lie", "far from all the fitted rows"),
        ((new["broken"] == "True").sum(), "is", "are", "broken"),
        (new["predicted"].isna().sum() if rows.classes else 0, "has", "have", "no class"),
    ]
    said = [f"{counted(count, one, many)} {what}" for count, one, many, what in troubles if count]
    return ". ".join([sentence, *said]) + "."
