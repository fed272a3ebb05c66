"""The file of new rows, which ``--new`` and ``predict`` read in the same way."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from embedtrust._io import tables
from embedtrust._io.tables import Dialect, Table, some
from embedtrust._preparation import Donors
from embedtrust.cli import _h5ad
from embedtrust.cli._screen import Screen
from embedtrust.cli._study import NewTable
from embedtrust.saved import Answers, Inputs


def read_file(
    options: Namespace,
    file: str,
    screen: Screen,
    text_columns: Collection[str | None],
    expected: Sequence[str] = (),
) -> Table:
    """Read the file of one option, with the dialect options that go with it."""
    prefix = "" if file == "table" else file.removesuffix("_file") + "_"
    settings = ("separator", "decimal", "encoding", "header_line", "sheet")
    table = tables.read_table(
        getattr(options, file),
        Dialect(
            **{name: getattr(options, prefix + name) for name in settings},
            option_prefix="--" + prefix.replace("_", "-"),
        ),
        text_columns=list(filter(None, text_columns)),
        expected=expected,
    )
    screen.note(*table.notes)
    return table


def read_new_table(
    options: Namespace,
    file: str,
    inputs: Inputs,
    donors: Donors,
    screen: Screen,
    reference: Path | None = None,
) -> NewTable:
    """Read and check the rows in the file of the option `file`. `reference` is the fitted table."""
    id_column, label, names = inputs.id_column, inputs.label_column, inputs.valid.names
    if _h5ad.is_h5ad(path := getattr(options, file)):
        table = _h5ad.read_new_cells(path, reference, inputs.matrix, names, id_column or "id")
    else:
        table = read_file(options, file, screen, [id_column, label], names)
    if file == "table" and options.id:
        id_column = table.find(options.id)
    elif not (id_column and table.has(id_column)):
        id_column = table.guess_id_column()
        features = {table.find(name) for name in names if table.has(name)}
        id_column = None if id_column in features else id_column
    ids = table.ids(id_column) if id_column else "new" + table.ids(None)
    if not inputs.named:
        table = _by_position(table, id_column, inputs.width)
    rows = inputs.read_table(table, ids, donors, options.errors)
    if absent := [name for name in names if not table.has(name)]:
        screen.warn(
            f"{table.path} has no column {some(absent, 20)}, so its rows are judged by their "
            "other features."
        )
    labels = None
    if label:
        labels = table.text(label).to_numpy() if table.has(label) else np.full(len(ids), "", object)
    return NewTable(ids, rows, labels)


def _by_position(table: Table, id_column: str | None, width: int) -> Table:
    """Name the numeric columns as those of a model that was fitted on arrays."""
    columns = [
        name
        for name in table.columns
        if name != id_column and table.kind(name) in ("numbers", "empty")
    ]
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
        "Dropped {} new rows, for bad values or too few features.": ~answers.kept,
        "Judged {} new rows by the features that they have.": answers.kept
        & (answers.missing != ""),
    }
    return [
        sentence.format(f"{rows.sum():,} of the {len(rows):,}")
        for sentence, rows in counts.items()
        if rows.any()
    ]
