"""Audit and annotate the cells of an AnnData object, on the features that Scanpy used."""

from embedtrust._io.scanpy import ScanpyRecipe, scanpy_recipe
from embedtrust.single_cell._annotate import annotate_anndata
from embedtrust.single_cell._audit import audit_anndata

__all__ = ["ScanpyRecipe", "annotate_anndata", "audit_anndata", "scanpy_recipe"]
