"""The file of new rows, which ``--new`` and ``predict`` read in the same way."""

from argparse import Namespace
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from embedtrust._io import tables
from embedtrust._io.tables import Dialect, Table, part_of, some
from embedtrust._preparation import Donors
from embedtrust.cli import _h5ad
from embedtrust.cli._screen import Screen
from embedtrust.cli._study import NewTable
from embedtrust.saved import Answers, Inputs


def dialect_of(options: Namespace, file: str, new_rows: bool = False) -> Dialect:
    """Return what the options say of how the file of the option `file` is written."""
    prefix = "" if file == "table" else file.removesuffix("_file") + "_"
    return Dialect(
        **{name: getattr(options, prefix + name) for name in tables.DIALECT_SETTINGS},
        option_prefix="--" + prefix.replace("_", "-"),
        new_rows=new_rows,
    )


def read_file(
    options: Namespace,
    file: str,
    screen: Screen,
    text_columns: Collection[str | None],
    expected: Sequence[str] = (),
    new_rows: bool = False,
) -> Table:
    """Read the file of one option, with the dialect options that go with it."""
    table = tables.read_table(
        getattr(options, file),
        dialect_of(options, file, new_rows),
        text_columns=list(filter(None, text_columns)),
        expected=expected,
    )
    screen.note(*table.notes)
    return table


def read_new_table(
    options: Namespace, file: str, inputs: Inputs, screen: Screen, donors: Donors | None = None
) -> NewTable:
    """Read and check the rows in the file of the option `file`. A fit to come gives `donors`."""
    id_column, label, names = inputs.id_column, inputs.label_column, inputs.valid.names
    if _h5ad.is_h5ad(path := getattr(options, file)):
        table = _h5ad.read_new_cells(path, inputs.cells, names, id_column or "id")
        screen.note(*dialect_of(options, file).describe_unused(path))
    else:
        table = read_file(options, file, screen, [id_column, label], names, new_rows=True)
    features = inputs.features.columns_in(table)

    def other_column(name: str | None) -> str | None:
        found = table.match(name) if name else None
        return None if found in features else found

    if file == "table" and options.id:
        id_column = table.find(options.id)
    else:
        id_column = other_column(id_column) or other_column(table.guess_id_column())
    ids, label_column = _row_names(table, id_column, screen), other_column(label)
    labels = table.text(label_column).to_numpy() if label_column else np.full(len(ids), "", object)
    if not inputs.named:
        table = _by_position(table, id_column, inputs.width)
    rows = inputs.read_table(table, ids, options.errors)
    _describe_columns(table, inputs, options.errors, screen, donors)
    return NewTable(ids, rows, labels if label else None)


def _row_names(table: Table, id_column: str | None, screen: Screen) -> pd.Index:
    """Nothing is joined by these ids, so one that is blank or repeated need not stop the rest."""
    numbered = "new" + table.ids(None)
    if id_column is None:
        return numbered
    given = table.text(id_column)
    ids = pd.Index(np.where(given == "", numbered, given), dtype=object, name=id_column)
    if ids.has_duplicates:
        screen.warn(f"{table.path} repeats the ids {some(ids[ids.duplicated()].unique())}.")
    return ids


def _describe_columns(
    table: Table, inputs: Inputs, errors: Sequence[str], screen: Screen, donors: Donors | None
) -> None:
    """Say what the table lacks. Before a fit, stop if that would waste the long work."""
    if not len(table):
        screen.note(f"{table.path} has no rows.")
        return
    found = dict(zip(inputs.valid.names, inputs.features.columns_in(table), strict=True))
    columns = f"Its columns are {some(table.columns, 40)}."
    if absent := some((name for name in found if not found[name]), 20):
        row = np.array([[0 if own else np.nan for own in found.values()]])
        if donors and not donors.suffice(row)[0]:
            raise ValueError(
                f"{table.path} lacks the feature columns {absent}, which leaves too few to go on. "
                f"{columns}"
            )
        screen.warn(f"{table.path} has no column {absent}, so its rows have only other features.")
    if respelt := [f"{name} from {own!r}" for name, own in found.items() if own and own != name]:
        screen.note(f"{table.path.name}: read {some(respelt)}.")
    if errors and not any(inputs.features.error_columns(table, errors).values()):
        lack = f"{table.path} has no column of errors that fits {some(errors)}"
        if donors:
            raise ValueError(f"{lack}, where * stands for a feature's name. {columns}")
        screen.warn(f"{lack}, so its values are taken as exact.")


def _by_position(table: Table, id_column: str | None, width: int) -> Table:
    """Name the numeric columns as those of a model that was fitted on arrays."""
    columns = [
        name
        for name in table.columns
        if name != id_column and table.kind(name) in ("numbers", "empty")
    ]
    if not len(table):
        return Table(
            table.path, pd.DataFrame(columns=tables.numbered_columns(width)), table.dialect
        )
    if len(columns) != width:
        raise ValueError(
            f"The model was fitted on {width} columns without names, but {table.path} has "
            f"{len(columns)} of numbers: {some(columns, 40)}."
        )
    frame = table.frame[columns].set_axis(tables.numbered_columns(width), axis=1)
    return Table(table.path, frame, table.dialect, table.decimal, table.doubtful)


def describe_gaps(answers: Answers) -> list[str]:
    """Return a sentence on the new rows that were judged without some features, or not at all."""
    counts = {
        "Dropped {}, for bad values or too few features.": ~answers.kept,
        "Judged {} with some features missing.": answers.kept & (answers.missing != ""),
    }
    return [
        sentence.format(part_of(rows.sum(), len(rows), "new row"))
        for sentence, rows in counts.items()
        if rows.any()
    ]
