"""The page's rows: one for each line of the results, whether it was fitted, new or dropped."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._validation import axis_names
from embedtrust.plot.palette import FLAG_COLORS
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability
from embedtrust.report._wording import Link

_WHOLE_NUMBERS = ("island", "cluster")


class Rows:
    """All that the page knows of each row.

    ``table`` has the ``id``, the results' other ``columns``, and whatever `add` gave it, each as
    floats or as a Categorical. ``fitted`` and ``added`` are the positions of X's and X_new's rows.
    """

    def __init__(
        self,
        results: pd.DataFrame,
        reliability: EmbeddingReliability,
        propagation: PriorWeightedLabelPropagation | None,
    ) -> None:
        self.axes = axis_names(reliability.embedding_.shape[1])
        self.classes = [] if propagation is None else [str(name) for name in propagation.classes_]
        needed = [*self.axes, "score", "local_score", "broken", "status"]
        needed += ["predicted", *(f"p_{name}" for name in self.classes)] if self.classes else []
        self.id_name, *self.columns = results.columns
        if missing := [name for name in needed if name not in self.columns]:
            raise ValueError(f"results must be the table of results.csv; it lacks {missing}.")

        self.table = pd.DataFrame({"id": results.iloc[:, 0].astype(str).to_numpy()})
        orders = {"flag": list(FLAG_COLORS), "predicted": self.classes, "broken": ["False", "True"]}
        for name in self.columns:
            column = results[name].astype("Int64") if name in _WHOLE_NUMBERS else results[name]
            self.table[name] = _as_column(column, orders.get(name))

        new, kept = self.has_status("new"), ~self.has_status("dropped")
        self.fitted, self.added = np.flatnonzero(kept & ~new), np.flatnonzero(kept & new)
        scores = self.table["score"].to_numpy()[self.fitted]
        if len(scores) != len(reliability.scores_) or not np.allclose(scores, reliability.scores_):
            raise ValueError(
                f"results must hold the {len(reliability.scores_):,} fitted rows, in their order, "
                "with the scores of this fit."
            )

    @property
    def new(self) -> pd.DataFrame:
        """The new rows, dropped ones included."""
        return self.table[self.has_status("new")]

    def has_status(self, word: str) -> np.ndarray:
        """Say of each row whether this is one of the words of its status."""
        status = self.table["status"]
        with_word = [text for text in status.cat.categories if word in _words(text)]
        return status.isin(with_word).to_numpy()

    def add(self, columns: Mapping[str, pd.Series], source: str) -> None:
        """Take columns that are indexed by position among the fitted rows, and may skip some."""
        for name, column in columns.items():
            if len(beyond := column.index.difference(range(len(self.fitted)))):
                raise ValueError(
                    f"{source} must come from the {len(self.fitted)} fitted rows; "
                    f"it names row {beyond[-1]}."
                )
            self.table[name] = pd.Series(_as_column(column), self.fitted[column.index])

    def link(self, column: str, value: Any) -> Link:
        """Return the attribute of a button that lists the fitted rows with this value."""
        (code,) = self.table[column].cat.categories.get_indexer([str(value)])
        return {"data-list": f"{column}:{-1 if pd.isna(value) else code}"}


def _words(status: str) -> list[str]:
    """The last word may have details after a colon, which are the user's own text."""
    return status.partition(":")[0].split(";")


def _as_column(column: pd.Series, order: Sequence[str] | None = None) -> Any:
    """Return floats as they are, and anything else as categories of text; "" is no value."""
    if column.dtype.kind == "f" and order is None:
        return column.to_numpy(np.float64, na_value=np.nan)
    values = pd.Categorical(column)
    texts = values.categories.map(str)
    names = pd.Index(texts[texts != ""].unique() if order is None else order, dtype=object)
    if len(unknown := texts.difference([*names, ""])):
        raise ValueError(f"results has {unknown[0]!r} in {column.name!r}; expected one of {order}.")
    return pd.Categorical.from_codes(np.append(names.get_indexer(texts), -1)[values.codes], names)
