"""Figures for papers, in the manner of scikit-learn's displays."""

from embedtrust.plot._checks import as_coordinates, check_axes, one_per_row
from embedtrust.plot._class_probability import ClassProbabilityDisplay
from embedtrust.plot._column_values import Columns, as_columns, color_scale
from embedtrust.plot._columns import MAX_COLOR_COLUMNS, ColumnDisplay
from embedtrust.plot._islands import MAX_NUMBERED_ISLANDS, IslandDisplay
from embedtrust.plot._known_examples import MAX_CIRCLED_ROWS, encode_classes
from embedtrust.plot._maps import at_least_two_dimensions
from embedtrust.plot._outlines import island_middles, island_outlines
from embedtrust.plot._reliability import ReliabilityDisplay, draw_histogram, score_limits
from embedtrust.plot._tuning import TuningDisplay, candidate_names, tuning_figure_size

__all__ = [
    "ClassProbabilityDisplay",
    "ColumnDisplay",
    "IslandDisplay",
    "ReliabilityDisplay",
    "TuningDisplay",
]
