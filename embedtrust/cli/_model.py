"""The model of a run: what ``--save-model`` writes, and what answers the rows of ``--new``."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._fields import Fields, Tree
from embedtrust._io import MAX_BYTES, check_destination
from embedtrust._neighbors import stays_sparse
from embedtrust._preparation import Steps, followed_by
from embedtrust.cli._study import Study
from embedtrust.saved import Part, Predictor, model_fields


def check_model_path(path: Path, inputs: Collection[Path], outputs: Collection[Path]) -> None:
    """Raise unless the model can be saved at `path`, harming no other file."""
    for role, others in (("an input", inputs), ("an output", outputs)):
        if path.resolve() in map(Path.resolve, others):
            raise ValueError(f"--save-model {path} is {role} of this run. Choose another name.")
    check_destination(path)


def check_model_size(X: Any, preprocessor: Any) -> None:
    """Raise if the table's features alone are too many for a model's file."""
    n_rows, n_features = X.shape[0], getattr(preprocessor, "n_components", X.shape[1])
    if 8 * n_rows * n_features > MAX_BYTES / 2 or (preprocessor is None and stays_sparse(X)):
        raise ValueError(
            f"--save-model cannot hold {n_rows:,} rows of {n_features:,} features. Reduce them "
            "with --pca."
        )


def run_fields(options: Namespace, study: Study, *parts: tuple[Any, Any]) -> Tree:
    """Return the fields of a model of these estimators, each given after its PCA or None."""
    recipe = study.recipe
    steps = recipe.steps if recipe else Steps.none(len(study.features))
    fitted = [Part(followed_by(steps, pca), estimator) for pca, estimator in parts if estimator]
    record = {"command": options.command_line, "seed": options.seed, "table": study.name}
    return model_fields(study.inputs(options), fitted, recipe.donors if recipe else None, **record)


def widen_filled_rows(options: Namespace, study: Study, pca: Any, classifier: Any) -> None:
    """Give each filled row the probabilities of a new row with the same gaps.

    The fit took the filled values as measured, and is too sure of such rows. Labels stand.
    """
    filled = study.rows.problems[study.rows.kept] != ""
    rows = np.flatnonzero(filled & (study.rows.y == "") & classifier.reached_)
    if study.recipe is None or not len(rows):
        return
    model = Predictor.restore(Fields(run_fields(options, study, (pca, classifier))))
    found = model.classify(study.recipe.checked.values[np.flatnonzero(study.rows.kept)[rows]])
    reached = pd.notna(found["predicted"])
    averaged = np.column_stack([found[name] for name in classifier.get_feature_names_out()])
    classifier.label_distributions_[rows[reached]] = averaged[reached]
    classifier.transduction_ = classifier.classes_[classifier.label_distributions_.argmax(axis=1)]
