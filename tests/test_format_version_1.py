"""The promise of the format: these files give these answers, in every release.

Never make the files again, nor loosen the comparison. A change to what a file's fields mean needs
a new format version, and a reader that still answers version 1 as here.

The rows are simulated. `command` is from --save-model, with logs, a range, components and a given
map with islands. `paths`, `published`, `cosine` and `rbf` are from save_model, with the other rules
of the classifier; the map of `cosine` is `listed`. `pca` and `latent` are from .h5ad files.
"""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from embedtrust import load_model
from embedtrust.cli import main

FOLDER = Path(__file__).parent / "data" / "version1"


@pytest.mark.parametrize("name", ["command", "paths", "published", "cosine", "rbf"])
def test_a_file_of_version_1_gives_its_answers(name):
    model, new = load_model(FOLDER / f"{name}.embedtrust"), pd.read_csv(FOLDER / "new.csv")
    results = pd.read_csv(StringIO(model.predict(new, errors="*_error").to_csv(index=False)))
    expected = pd.read_csv(FOLDER / f"{name}.csv")
    pd.testing.assert_frame_equal(results[expected.columns], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["pca", "latent"])
def test_a_file_of_version_1_answers_cells(name, tmp_path):
    table = pd.read_csv(FOLDER / "cells.csv", index_col="cell")
    cells = AnnData(table.filter(regex="^g"))
    line = ["predict", f"{FOLDER / name}.embedtrust", f"{tmp_path}/new.h5ad"]
    line += ["--out", f"{tmp_path}/out"]
    cells.obsm["X_latent"] = table.filter(regex="^z").to_numpy()
    cells.write_h5ad(tmp_path / "new.h5ad")
    assert main(line) == 0
    results, expected = map(pd.read_csv, (tmp_path / "out/results.csv", FOLDER / f"{name}.csv"))
    pd.testing.assert_frame_equal(results[expected.columns], expected, rtol=0, atol=1e-6)

    cells.X, cells.obsm["X_latent"] = np.expm1(cells.X).round(), -cells.obsm["X_latent"]
    cells.write_h5ad(tmp_path / "new.h5ad")
    assert main(line) == 1
