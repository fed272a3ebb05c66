"""Tables as scientists have them: reading files, and turning columns into features and labels.

This is the input layer of the command line, so its messages name command-line options.
"""

from embedtrust.tables._cells import some
from embedtrust.tables._features import (
    FeatureRecipe,
    choose_features,
    find_sentinels,
    match_columns,
)
from embedtrust.tables._formats import add_ids, read_table, reading
from embedtrust.tables._labels import join_labels, tidy_labels
from embedtrust.tables._table import Dialect, Table
from embedtrust.tables._writing import write_csv

__all__ = [
    "Dialect",
    "FeatureRecipe",
    "Table",
    "add_ids",
    "choose_features",
    "find_sentinels",
    "join_labels",
    "match_columns",
    "read_table",
    "reading",
    "some",
    "tidy_labels",
    "write_csv",
]
