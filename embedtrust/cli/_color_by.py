"""The columns that --color-by names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from embedtrust._io.tables import MISSING, Table, match_columns
from embedtrust.cli._study import Study
from embedtrust.plot import MAX_COLOR_COLUMNS


def read_colors(patterns: Sequence[str], table: Table, study: Study) -> pd.DataFrame:
    """Return the values as the file has them, before any log or fill, for all of its rows.

    So far `study` has features only if they are the matrix of an .h5ad, which may be named too.
    """
    stored = [name for name in patterns if name in study.features and not table.has(name)]
    names = match_columns(table, [name for name in patterns if name not in stored])
    if (count := len(names) + len(stored)) > MAX_COLOR_COLUMNS:
        raise ValueError(f"--color-by names {count} columns; the limit is {MAX_COLOR_COLUMNS}.")
    columns = {name: _values(table, name) for name in names}
    for name in stored:
        values = study.rows.X[:, [study.features.index(name)]]
        columns[name] = np.ravel(values.toarray() if sparse.issparse(values) else values)
    return pd.DataFrame(columns)


def _values(table: Table, name: str) -> pd.Series | np.ndarray:
    if table.frame[name].dtype.kind == "M" or table.frame[name].dtype == "category":
        return table.frame[name]
    if table.kind(name) in ("numbers", "saved index"):
        return table.numbers(name)
    return table.text(name).mask(lambda cells: cells.isin(MISSING))
