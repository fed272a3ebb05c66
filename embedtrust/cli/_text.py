"""Small pieces of tables and text that ``predict`` shares with the commands that fit."""

from collections.abc import Collection

import pandas as pd

from embedtrust._io.tables import tidy_labels
from embedtrust._labels import means_unknown

_MAX_LINES = 12


def tidied_labels(
    cells: pd.Series, classes: Collection[str], unlabelled: Collection[str] = ()
) -> tuple[pd.Series, list[str]]:
    """Return the labels, spelt as the `classes` and blank where not known, and any notes."""
    given = set(cells)
    unknown = [*unlabelled, *(cell for cell in given if means_unknown(cell, given))]
    return tidy_labels(cells, classes, unknown)


def with_ids(frame: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Return the table with the ids as its first column."""
    name = "id" if ids.name in frame.columns else ids.name
    return frame.set_axis(ids.rename(name)).reset_index()


def new_rows_text(new: pd.DataFrame) -> str:
    """Return the main results of some lines of results.csv."""
    shown = new.filter([new.columns[0], "score", "flag", "island", "predicted"])
    if "predicted" in new:
        best = new.iloc[:, 1:].filter(regex="^p_").max(axis=1)
        shown = shown.assign(probability=best.where(new["predicted"].notna()))
    if "island" in new:
        shown = shown.assign(island=new["island"].astype("string").fillna(""))
    shown = pd.concat([shown, new.filter(["novelty", "class_stability", "status"])], axis=1)
    return f"New rows\n{table_text(shown)}"


def table_text(table: pd.DataFrame) -> str:
    """Return the first lines of a table, indented."""
    percents = {
        name: "{:z.1%}".format for name in table if name.endswith(("share", "prior", "low", "high"))
    }
    text = table.head(_MAX_LINES).to_string(
        index=False, na_rep="", formatters=percents, float_format="{:z.3f}".format
    )
    more = [f"... and {len(table) - _MAX_LINES:,} more"] * (len(table) > _MAX_LINES)
    return "\n".join(f"  {line}" for line in [*text.split("\n"), *more])
