"""Splitters for maps and for partly labelled data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_scalar

from embedtrust._labels import as_labels, deal_folds, is_labelled
from embedtrust._validation import check_same_order, draw_seed, row_names

Split = tuple[np.ndarray, np.ndarray]


class WholeData(BaseCrossValidator):
    """One split that trains and tests on every row, so that a search scores the map itself."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield all rows twice."""
        rows = np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
        yield rows, rows.copy()

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Always 1."""
        return 1


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. Unlabelled rows are in every training set.

    The only example of a class always trains too: without it, the class could not be fitted.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=False
        Whether to shuffle each class's rows before dealing them to the folds.
    random_state : int, RandomState or Generator, optional
    """

    def __init__(self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None):
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield training and test rows."""
        if y is None:
            raise ValueError("LabeledKFold needs the labels, y.")
        check_consistent_length(X, y)
        check_same_order(row_names(X), y, "y")
        labelled = np.flatnonzero(is_labelled(y))
        if self.shuffle:
            labelled = np.random.default_rng(draw_seed(self.random_state)).permutation(labelled)
        codes, _ = pd.factorize(as_labels(y)[labelled])
        testable = np.bincount(codes)[codes] > 1
        check_scalar(self.n_splits, "n_splits", (int, np.integer), min_val=2)
        if self.n_splits > (n_testable := testable.sum()):
            raise ValueError(
                f"n_splits={self.n_splits}, but only {n_testable} labelled rows can be held out."
            )
        for test in deal_folds(labelled[testable], codes[testable], self.n_splits):
            yield np.setdiff1d(np.arange(len(y)), test), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits
