"""AnnData files as input: ``obs`` serves as the table, and Scanpy's records as the settings."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from embedtrust._io.tables import Dialect, Table, reading
from embedtrust._preparation import ReferenceCells
from embedtrust.cli._screen import Screen
from embedtrust.cli._study import Rows, Study


def is_h5ad(path: Path) -> bool:
    """Say whether the file is AnnData, by its name."""
    return path.suffix.lower() == ".h5ad"


def _read(path: Path) -> Any:
    with reading(path, "AnnData", ("anndata", "anndata")):
        import anndata

        return anndata.read_h5ad(path)


def load(options: Namespace, screen: Screen) -> tuple[Table, Study, Any]:
    """Return ``obs`` with the cells' names first, the features and map as stored, and the whole."""
    from embedtrust._io.scanpy import scanpy_recipe  # and so scikit-learn, which predict avoids

    adata = _read(options.table)
    basis = None
    if options.embedding and len(options.embedding) == 1 and not options.embedding_file:
        basis = options.embedding[0]
    elif not (
        options.embedding or options.embedding_file or options.reducer or options.reducer_param
    ):
        basis = next((key for key in ("X_umap", "umap") if key in adata.obsm), None)
    recipe = scanpy_recipe(adata, basis, matrix=options.matrix, neighbors_key=options.neighbors_key)

    name = next(n for n in (adata.obs.index.name, "cell", "obs_names") if n and n not in adata.obs)
    obs = Table(options.table, adata.obs.rename_axis(name).reset_index())
    used = recipe.describe()
    if options.metric:
        used["distance"] = f"{options.metric}, from --metric"
    screen.note(
        f"{options.table.name}: {len(obs):,} cells.",
        *(f"{part.capitalize()}: {text}." for part, text in used.items()),
    )
    study = Study(
        options.table.name,
        Rows.whole(obs.ids(options.id or name), recipe.X),
        recipe.feature_names,
        embedding=recipe.embedding,
        scanpy=recipe,
    )
    return obs, study, adata


def feature_table(options: Namespace, study: Study) -> Table | None:
    """Return the features as a table if they need work by column, which makes them dense."""
    X = study.rows.X
    by_column = options.features or options.exclude or options.log or options.range
    finite = np.isfinite(X.data if sparse.issparse(X) else X).all()
    if by_column or options.standardise or options.new or not finite:
        return Table(options.table, _frame(X, study.features))
    return None


def describe_cells(adata: Any, study: Study) -> ReferenceCells:
    """Return what new cells are checked against and projected by."""
    from embedtrust._io.scanpy import reference_cells

    assert study.scanpy
    return reference_cells(adata, study.scanpy.source, study.features)


def read_new_cells(
    path: Path, reference: ReferenceCells | None, features: list[str], id_column: str
) -> Table:
    """Return the features of the cells in `path`, on the axes of the `reference`, with ids."""
    from embedtrust._io.scanpy import new_cell_features

    adata = _read(path)
    frame = new_cell_features(adata, reference, features)
    ids = np.asarray(adata.obs.get(id_column, adata.obs_names))
    frame = pd.concat([pd.Series(ids, name=id_column), frame], axis=1)
    return Table(path, frame, Dialect(new_rows=True))


def _frame(X: Any, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else np.asarray(X), columns=names)
