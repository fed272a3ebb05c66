"""Tables as scientists have them: reading files, and turning columns into features and labels.

This is the input layer of the command line, so its messages name command-line options.
"""

from embedtrust._io.tables._cells import MISSING, fold, part_of, some
from embedtrust._io.tables._features import (
    FeatureRecipe,
    choose_features,
    find_sentinels,
    match_columns,
)
from embedtrust._io.tables._formats import STANDARD_INPUT, add_ids, read_table, reading
from embedtrust._io.tables._labels import join_labels, tidy_labels
from embedtrust._io.tables._numbers import describe_faults, read_cells
from embedtrust._io.tables._table import DIALECT_SETTINGS, Dialect, Table, numbered_columns
from embedtrust._io.tables._writing import json_lines, write_csv
