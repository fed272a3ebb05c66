"""Labels as people type them, from the table itself or joined by id from a second file."""

import re
from collections import Counter
from collections.abc import Collection
from unicodedata import normalize

import pandas as pd

from embedtrust._io.tables._cells import MISSING, some
from embedtrust._io.tables._table import Table
from embedtrust._labels import is_labelled


def _key(label: str) -> str:
    """Return the form in which labels are compared; 3.0 is what a gap in its column makes of 3."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(normalize("NFC", label).split()))


def _compared(label: str) -> str:
    return normalize("NFKC", _key(label)).casefold().removesuffix(".")


def tidy_labels(
    cells: pd.Series, classes: Collection[str] = (), unlabelled: Collection[str] = ()
) -> tuple[pd.Series, list[str]]:
    """Return labels with one spelling a class and "" for none, and notes on what was merged.

    Spellings that differ in letter case or spaces are one class, unless `classes` has both. The
    spelling kept is the one in `classes`, or else the commonest.
    """
    none = set(map(_compared, (*MISSING, *unlabelled)))
    spellings = {_compared(name): name for name in classes}
    tidy = {}
    for cell, _ in Counter(cells).most_common():
        key = _compared(cell)
        if cell in classes:
            tidy[cell] = cell
        elif key not in spellings and (key in none or not is_labelled([key])[0]):
            tidy[cell] = ""
        else:
            tidy[cell] = spellings.setdefault(key, _key(cell))
    changes = [
        f"{cell!r} as {repr(label) if label else 'no label'}"
        for cell, label in tidy.items()
        if label != _key(cell)
    ]
    return cells.map(tidy).astype(object), [f"Read {some(changes)}."] if changes else []


def join_labels(
    labels: pd.DataFrame,
    source: Table,
    ids: pd.Index,
    *,
    prefix: tuple[str, str] | None = None,
    skip_unmatched: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the line of `labels` for each of `ids`, and notes on the join. No label is "".

    `labels` come from `source` and are indexed by its ids, in which `prefix` (old, new) is
    rewritten first.
    """
    if prefix:
        old, new = prefix
        labels = labels.rename(
            lambda name: new + name[len(old) :] if name.startswith(old) else name
        )
        if labels.index.has_duplicates:
            twice = some(labels.index[labels.index.duplicated()])
            raise ValueError(f"{source.path}: duplicate id {twice} after rewriting {old!r}.")
    labels = labels[labels["label"] != ""]
    unmatched = labels.index[~labels.index.isin(ids)]
    n_matched = len(labels) - len(unmatched)
    if len(unmatched) and not (skip_unmatched and n_matched):
        raise ValueError(
            f"{len(unmatched):,} of the {len(labels):,} labels in {source.path} match no row: "
            f"{some(unmatched, 5)}. The table's ids look like {', '.join(ids[:3])}. Pass "
            "--id-prefix OLD=NEW to rewrite the start of the labels' ids, --labels-id to use "
            "another column, or --skip-unmatched to go on with the labels that match."
        )
    notes = [f"{source.path.name}: matched {n_matched:,} of {len(labels):,} labels."]
    if len(unmatched):
        notes.append(f"Skipped the labels that match no row: {some(unmatched, 100)}.")
    return labels.reindex(ids).fillna({"label": ""}).reset_index(drop=True), notes
