"""An existing map's coordinates, joined to the rows of the table."""

from argparse import Namespace

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import paired_distances

from embedtrust._io import tables
from embedtrust._io.tables import Table, some
from embedtrust.cli._screen import Screen
from embedtrust.cli._study import Rows

_JOIN_CURE = (
    "Pass --id COL and --embedding-id COL to join them by id, or save the map without row numbers "
    "to join them by row order."
)


def read_coordinates(
    options: Namespace,
    rows: Rows,
    table: Table,
    source: Table,
    id_column: str | None,
    screen: Screen,
) -> np.ndarray:
    """Return the existing map in the table's row order, NaN where a row has no place on it."""
    wanted = options.embedding or []
    own_ids = [name for name in (options.embedding_id, id_column) if name and source.has(name)]
    columns = tables.match_columns(source, wanted) or _likely_axes(source, own_ids)
    if not wanted and len(columns) not in (2, 3):
        raise ValueError(
            f"{source.path} has the numeric columns {some(columns, 20) or '(none)'}; "
            "name the coordinates with --embedding COL,COL."
        )
    if not wanted:
        screen.say(f"Coordinates: {some(columns)}")
    coordinates = np.column_stack([source.numbers(name) for name in columns])
    for axis in coordinates.T:
        axis[tables.find_sentinels(axis)] = np.nan
    if source is table:
        return coordinates

    keys = _map_keys(options, table, source, id_column)
    if keys is None and (keys := _shared_keys(table, source, columns)):
        screen.note(f"{source.path.name} is matched to the table by {keys[1].name!r}.")
    if keys is None:
        if len(source) != len(table):
            raise ValueError(
                f"{source.path} has {len(source):,} rows but {table.path} has {len(table):,}. To "
                "join them by id, pass --id COL and --embedding-id COL."
            )
        screen.note(f"{source.path.name} is matched to the table by row order, not by id.")
        return coordinates
    ids, placed = keys
    if not ids.isin(placed).any():
        raise ValueError(
            f"No id in {source.path} ({some(placed, 3)}) is in {table.path} "
            f"({some(ids, 3)}); see --embedding-id."
        )
    if len(extra := placed.difference(ids)):
        screen.note(f"{source.path.name} has rows that are not in the table: {some(extra)}.")
    joined = pd.DataFrame(coordinates, placed).reindex(ids).to_numpy()
    if placed.name == source.row_numbers_column() and not options.embedding_id:
        # A map that was numbered afresh has the numbers of a sorted table, but for other rows.
        if not len(extra) and _agreement(rows, coordinates) > _agreement(rows, joined) + 0.1:
            raise ValueError(
                f"{source.path} fits {table.path} better by row order than by its saved row "
                f"numbers. {_JOIN_CURE}"
            )
        screen.note(f"{source.path.name} is matched to the table by its saved row numbers.")
    return joined


def _likely_axes(source: Table, ids: list[str]) -> list[str]:
    """Return the numeric columns. Whole numbers beside two others are ids or clusters."""
    numeric = [name for name in source.columns if source.kind(name) == "numbers"]
    numeric = [name for name in numeric if name not in map(source.find, ids)]
    measured = [name for name in numeric if not source.is_whole(name)]
    return measured if len(measured) > 1 else numeric


def _shared_keys(table: Table, source: Table, axes: list[str]) -> tuple[pd.Index, pd.Index] | None:
    """Return a column of each file, wherever it stands, that shows which rows are the same."""
    texts = [name for name in table.columns if table.kind(name) == "text"]
    for theirs in source.columns:
        if (
            theirs in axes
            or theirs == source.row_numbers_column()
            or not source.is_distinct(theirs)
        ):
            continue
        # Unrelated columns may hold the same numbers, such as 1 to n, so those need the same name.
        for ours in [theirs, *texts] if table.has(theirs) else texts:
            if table.is_distinct(ours) and table.text(ours).isin(source.text(theirs)).mean() > 0.5:
                return table.ids(ours), source.ids(theirs)
    return None


def _agreement(rows: Rows, coordinates: np.ndarray) -> float:
    """Return the rank correlation of distances in the data and on the map, over random pairs."""
    i, j = np.random.default_rng(0).integers(rows.kept.sum(), size=(2, 2000))
    placed = coordinates[rows.kept]
    on_map = pd.Series(np.linalg.norm(placed[i] - placed[j], axis=1))
    return on_map.corr(pd.Series(paired_distances(rows.X[i], rows.X[j])), method="spearman")


def _map_keys(
    options: Namespace, table: Table, source: Table, id_column: str | None
) -> tuple[pd.Index, pd.Index] | None:
    """Return what names the rows in the table and in the map's file, or None if only order does."""
    ours, theirs = table.row_numbers_column(), source.row_numbers_column()
    shared = id_column if id_column and source.has(id_column) else None
    if shared and not options.id and source.find(shared) == theirs:
        shared = None
    name = options.embedding_id or shared or source.guess_id_column()
    if name and (id_column or (options.embedding_id and ours)):
        return table.ids(id_column or ours), source.ids(name)
    if theirs is None or (source.counts_rows(theirs) and (not ours or table.counts_rows(ours))):
        return None
    ids, placed = table.ids(ours or id_column), source.ids(theirs)
    covered = ids.isin(placed).all()
    if covered and (ours or id_column):
        return ids, placed
    if covered or ours:
        raise ValueError(
            f"{table.path} and {source.path} number their rows differently ({some(ids, 3)}; "
            f"{some(placed, 3)}). {_JOIN_CURE}"
        )
    return None
