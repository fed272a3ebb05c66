"""Checks on input that both estimators share."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from embedtrust._numerics.distances import Matrix

FEATURE_FORMAT: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool, **limits: Any) -> Matrix:
    """``X`` as a finite float array or CSR matrix, with its feature names recorded or checked."""
    X = validate_data(estimator, X, reset=reset, **FEATURE_FORMAT, **limits)
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()  # SciPy would otherwise sort the caller's matrix in place
        X.sum_duplicates()
    return X
