"""Read what other programs stored, and check their records against their data."""

from embedtrust._io.new_cells import new_cell_features
from embedtrust._io.scanpy_recipe import ScanpyRecipe, scanpy_recipe

__all__ = ["ScanpyRecipe", "new_cell_features", "scanpy_recipe"]
