"""Some columns of a table as numbers, and messages about the cells that are not."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from embedtrust._io.tables._cells import MISSING, is_doubtful, part_of, some
from embedtrust._io.tables._table import Table
from embedtrust._preparation import Cells


def read_cells(table: Table, columns: Sequence[str | None]) -> Cells:
    """Read the `columns` as numbers. None stands for one that is blank throughout."""
    cells = Cells(np.full((len(table), len(columns)), np.nan, order="F"), {})
    for j, name in enumerate(columns):
        if name is None:
            continue
        cells.values[:, j] = table.numbers(name)
        if (gaps := np.isnan(cells.values[:, j])).any():
            unread = (text := table.text(name)[gaps])[~text.isin(MISSING)]
            _check_marks(table, name, unread)
            cells.unread.update({(row, j): cell for row, cell in unread.items()})
    return cells


def _check_marks(table: Table, name: str, unread: pd.Series) -> None:
    """Refuse numbers such as 1,234: they are not bad values to drop, but good ones in doubt."""
    doubtful = unread[[is_doubtful(cell) for cell in unread]]
    if len(doubtful):
        option = table.dialect.option("decimal")
        raise ValueError(
            f"{table.path}, column {name!r}, row {doubtful.index[0] + 1}: {doubtful.iloc[0]!r} "
            f"could have a decimal mark or a thousands separator. Pass {option} comma if the "
            f"file writes one and a half as 1,5, or {option} point if as 1.5."
        )


def describe_faults(faults: dict[str, dict[int, str]], source: object, ids: pd.Index) -> str:
    """Name the first bad value of each of the first few columns that have any."""
    lines = []
    for name, found in list(faults.items())[:6]:
        row, fault = next(iter(found.items()))
        where = f"row {row + 1}" + ("" if ids[row] == str(row + 1) else f" ({ids[row]})")
        more = f" ({len(found):,} bad values in this column)" if len(found) > 1 else ""
        lines.append(f"  column {name!r}, {where}: the value {fault}{more}")
    if len(faults) > len(lines):
        lines.append(f"  and so on in {some(list(faults)[len(lines) :], 4)}")
    n_rows = len(set().union(*faults.values()))
    where = part_of(n_rows, len(ids), "row", "its")
    return "\n".join([f"{source} has bad values in {where}:", *lines])
