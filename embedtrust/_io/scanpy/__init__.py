"""Read what Scanpy stored, and check its records against the data."""

from embedtrust._io.scanpy._new_cells import new_cell_features, reference_cells
from embedtrust._io.scanpy._recipe import ScanpyRecipe, scanpy_recipe
