"""What the page says of the classes, beginning with whether they beat a guess."""

from typing import Any

import pandas as pd

from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.report._wording import Finding, Lead, counted, listed, percent, span


def class_headline(classes: pd.DataFrame, n_rows: int) -> str:
    """Return the one sentence about the rows, for a map that has no flags."""
    shares = classes["most_probable_share"]
    return (
        f"From {classes['labelled'].sum():,} labels in {len(classes):,} classes, "
        f"{percent(shares.max())} of the {n_rows:,} rows are most probably {shares.idxmax()}."
    )


def class_verdict(held_out: Any) -> Lead:
    """Compare the held-out predictions with always guessing the commonest label."""
    if held_out is None:
        return Lead("The classes are untested: no label was held out.")
    return Lead(held_out.describe(), warns=not held_out.beats_guessing)


def recognised(held_out: Any) -> pd.DataFrame:
    """Count each testable class's labelled rows (``size``) and the right ones (``sum``)."""
    return _tested(held_out).groupby("label")["right"].agg(["sum", "size"])


def class_findings(classes: pd.DataFrame, held_out: Any, sensitivity: Any) -> list[Finding]:
    """Return the classes' shares, and how far they can be relied on."""
    found = [Finding("Shares", _shares(classes)), Finding("Classes", _winners(classes))]
    if held_out is not None and len(_tested(held_out)):
        found.append(Finding("Held out", _accuracy(held_out)))
    if sensitivity is not None:
        changed = {"data-list": "prior_alternative"} if len(sensitivity.rows) else None
        found.append(Finding("Other priors", _other_priors(sensitivity), changed))
    return found


def counts_stand_in(model: PriorWeightedLabelPropagation) -> bool:
    """Whether, for want of priors, the labels' counts move the classes' borders."""
    return model.priors is None and (model.prior_mode == "match" or not model.calibrate)


def class_cautions(propagation: PriorWeightedLabelPropagation, classes: pd.DataFrame) -> list[str]:
    """Return what a reader must know before quoting the classes' numbers."""
    said = []
    if counts_stand_in(propagation):
        said.append(
            "No priors were given, so the labels' counts, plus one each, stand in for them. That "
            "is right only if the labelled rows are a random sample."
        )
    if len(echoes := classes.index[classes["echoes_prior"].astype(bool)]):
        said.append(
            f"The estimated share mostly echoes its prior for {listed(echoes)}. These labels "
            "cannot measure it, so do not quote it as a finding."
        )
    if unreached := int((~propagation.reached_).sum()):
        said.append(
            f"{counted(unreached, 'row is', 'rows are')} reached by no label, so given no class."
        )
    return said


def _tested(held_out: Any) -> pd.DataFrame:
    tested = held_out.rows[held_out.rows["testable"]].reset_index(drop=True)
    return tested.assign(right=tested["label"] == tested["predicted"])


def _shares(classes: pd.DataFrame) -> str:
    largest = classes.sort_values("share", ascending=False, kind="stable")
    shares = listed(
        f"{line.Index} {percent(line.share)} ({span(line.share_low, line.share_high)})"
        for line in largest.itertuples()
    )
    return f"Estimated, with 90% intervals: {shares}."


def _winners(classes: pd.DataFrame) -> str:
    largest = classes["most_probable_share"].sort_values(ascending=False, kind="stable")
    shares = listed(f"{name} {percent(share)}" for name, share in largest.items())
    return (
        f"By most probable class: {shares}. In all, {percent(classes['confident_share'].sum())} "
        f"of the unlabelled rows are above 99% for a class. This rests on "
        f"{classes['labelled'].sum():,} labels and on any priors."
    )


def _accuracy(held_out: Any) -> str:
    interval = span(*held_out.accuracy_interval)
    by_class = recognised(held_out)
    text = (
        f"Accuracy is {percent(held_out.accuracy)} (95% interval {interval}). With the classes "
        f"weighted equally it is {percent(held_out.balanced_accuracy)}, where guessing gets "
        f"{percent(1 / len(by_class))}."
    )
    if len(missed := by_class["size"][by_class["sum"] == 0]):
        names = listed(f"{name} (0 of {size:,})" for name, size in missed.items())
        text += f" Never recognised: {names}."
    return f"{text} {held_out.caution}" if held_out.caution else text


def _other_priors(sensitivity: Any) -> str:
    shares = sensitivity.shares
    name = (shares["estimated_high"] - shares["estimated_low"]).idxmax()
    line = shares.loc[name]
    changed = counted(len(sensitivity.rows), "row changes", "rows change")
    return (
        f"Over the ranges tried, the estimated share of {name} varies most: "
        f"{span(line['estimated_low'], line['estimated_high'])}. It is the most probable class of "
        f"{span(line['low'], line['high'])} of the rows. In all, {changed} class."
    )
