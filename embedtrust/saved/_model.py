"""Save fitted estimators as one file, and answer new rows from it."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from embedtrust._fields import Fields
from embedtrust._io import check_destination, read_archive, reporting_damage, write_archive
from embedtrust.saved._fitted import fields_of
from embedtrust.saved._inputs import BAD_VALUES, as_rows
from embedtrust.saved._predictor import Predictor


class SavedModel:
    """A model from `load_model`, which takes raw columns and gives results.

    Attributes
    ----------
    features : list of str
        The columns that it reads. They are ``column1``, ``column2``... if it was fitted on arrays.
    classes : list or None
        The classes, if it has a classifier.
    record : dict
        When it was made, with which versions and settings, and by which command if any.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.features = list(predictor.inputs.valid.names)
        self.classes = predictor.classifier and list(predictor.classifier[1].classes)
        self.record = predictor.record

    def predict(self, X: Any, errors: Any = None, *, bad_values: str | None = None) -> pd.DataFrame:
        """Place, flag and classify rows. A row's result does not depend on the others.

        Parameters
        ----------
        X : DataFrame, list of dicts, or array-like of shape (n_rows, n_features)
            Raw values; a dict, Series or 1-D array is one row. Columns are matched by name where
            both they and the model have names, and others are ignored. A NaN, or a column that is
            absent, is a missing feature.
        errors : str, DataFrame, dict, array-like or float, optional
            Standard deviations in the units of ``X``: a pattern such as ``"*_error"`` for columns
            of ``X``, columns under the features' own names, or numbers in the shape of ``X``.
        bad_values : {"stop", "drop", "fill"}, optional
            What a wrong value or error, such as -999, does: raise ValueError, leave its row
            without results, or count as missing. The default is the ``--bad-values`` of the run
            that saved the model, and "drop" for a model from `save_model`.

        Returns
        -------
        DataFrame
            The columns of results.csv, indexed as ``X``. With ``errors``, each class also has the
            interval ``low_<class>`` to ``high_<class>``, and ``class_stability`` is the share of
            the draws that give the predicted class.
        """
        predictor, inputs = self._predictor, self._predictor.inputs
        if bad_values not in (None, *BAD_VALUES):
            raise ValueError(f"bad_values must be one of {BAD_VALUES}; got {bad_values!r}.")
        X = as_rows(X, inputs.width)
        inputs = replace(inputs, bad_values=bad_values or inputs.bad_values)
        answers = predictor.answer(inputs.read(X, errors))
        labels = None
        if inputs.label_column:
            labels = np.full(len(answers.kept), None)
            if inputs.label_column in getattr(X, "columns", ()):
                labels = X[inputs.label_column].to_numpy(dtype=object, copy=True)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(answers.lines(labels), index, copy=False)

    def __repr__(self) -> str:
        has_map = self._predictor.map is not None
        return (
            f"<SavedModel of {len(self.features)} features, map={has_map}, classes={self.classes}>"
        )


def save_model(path: str | os.PathLike[str], *fitted: Any) -> None:
    """Write fitted estimators, and the steps before them, as one file that holds no code.

    The file appears whole or not at all, and replaces nothing but another saved model. It contains
    the features of the fitted rows. See :doc:`saved-models`.

    Parameters
    ----------
    path : path-like
    *fitted : estimators
        An `EmbeddingReliability`, a `PriorWeightedLabelPropagation`, or one of each fitted on the
        same rows. Each may end a Pipeline, or a branch of a FeatureUnion that ends one.
        Transformers given before them apply to both.

    Raises
    ------
    ValueError
        If a step cannot be stored. The message names it, and nothing is written.
    """
    check_destination(path)
    fields = fields_of(fitted)
    Predictor.restore(Fields(fields))  # a file that could not be loaded is never written
    write_archive(path, fields)


def load_model(path: str | os.PathLike[str]) -> SavedModel:
    """Read a file from `save_model` or ``--save-model``. No code in it is run.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged or too large, or has a newer format.
    """
    return SavedModel(load_predictor(path))


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    fields = Fields(read_archive(path))
    with reporting_damage(path):
        return Predictor.restore(fields)
