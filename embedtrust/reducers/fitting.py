"""Fit any reducer or preprocessor so that the result depends on its input and seed alone."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numba
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from embedtrust._neighbors import Matrix
from embedtrust._progress import stage
from embedtrust._threads import one_blas_thread
from embedtrust._validation import FEATURE_FORMAT
from embedtrust.reducers._base import Reducer
from embedtrust.reducers._pacmap import global_seed_kept, is_pacmap, rebuilt
from embedtrust.reducers._registry import find_reducer

# Two fits at once in one process would share PaCMAP's seed, and abort numba's default thread pool.
_ONE_FIT_AT_A_TIME = threading.RLock()
SEED_NAMES = ("random_state", "seed", "random_seed")


def resolve(reducer: Any, sent: dict[str, bytes] | None = None) -> Any:
    """The estimator that the ``reducer`` parameter stands for."""
    if reducer is None or isinstance(reducer, str):
        return find_reducer("umap" if reducer is None else reducer, sent or {}, {})
    if "openTSNE" in sys.modules and type(reducer) is sys.modules["openTSNE"].TSNE:
        from openTSNE.sklearn import TSNE  # the same settings, and a fit_transform

        return TSNE(**reducer.get_params(deep=False))
    if isinstance(reducer, type) or not hasattr(reducer, "fit_transform"):
        raise TypeError(
            f"reducer must be a name or an estimator with fit_transform; got {reducer!r}."
        )
    return reducer


@global_seed_kept()
def configured(reducer: Any, metric: str) -> Any:
    """An unfitted copy whose adapters have inherited ``metric`` and passed their checks."""
    reducer = seeded(resolve(reducer), 0)
    for part in _parts(reducer):
        if isinstance(part, Reducer):
            part.metric = part.metric or metric
            part.check_settings()
    return reducer


def check_takes_features(estimator: Any, X: Matrix) -> None:
    """Raise if ``estimator`` would read ``X`` as distances or affinities between the rows."""
    for name, value in _settings(estimator).items():
        # After a step that computes distances from features, the setting is sound.
        is_first = "__" not in name or X.shape[0] == X.shape[1]
        if is_first and isinstance(value, str) and value.startswith("precomputed"):
            raise ValueError(
                f"With {name}={value!r}, X is a matrix between rows. A shuffled copy of that is "
                "not the matrix of any data, so the null would be false. Pass the features as X, "
                "and name their distance with metric=."
            )


def check_carries_no_data(estimator: Any, n_rows: int) -> None:
    """Raise if a setting describes the real rows, since it would outlive their shuffling."""
    for name, value in _settings(estimator).items():
        for item in value if isinstance(value, tuple) else [value]:
            shape: Any = getattr(item, "shape", ())
            is_index = hasattr(item, "query") and not shape
            if is_index or (len(shape) > 1 and shape[0] == n_rows):
                raise ValueError(
                    f"The reducer remembers its data through {name}, so shuffling would not "
                    f"destroy the structure and the null would be false. Leave {name} unset."
                )


def is_compiled(reducer: Any) -> bool:
    """Whether ``reducer`` is known to be ready to run in several workers at once."""
    return isinstance(reducer, Reducer) and reducer.is_compiled()


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _parts(estimator: Any) -> list[Any]:
    nested = (value for value in _settings(estimator).values() if hasattr(value, "get_params"))
    return [estimator, *(part for part in nested if not isinstance(part, type))]


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy with every seed set, nested ones too, that starts no jobs of its own."""
    if is_pacmap(estimator):
        return rebuilt(type(estimator), estimator.get_params(), seed)
    estimator = clone(estimator, safe=False)
    rng = np.random.default_rng(seed)
    if not hasattr(estimator, "get_params"):
        for name in SEED_NAMES:
            # A generator that its constructor made is left alone: a number could not replace it.
            if isinstance(getattr(estimator, "__dict__", {}).get(name, ""), Integral | None):
                setattr(estimator, name, int(rng.integers(2**31 - 1)))
    changes: dict[str, Any] = {}
    for name, value in sorted(_settings(estimator).items()):
        last = name.rpartition("__")[2]
        if last in SEED_NAMES:
            changes[name] = int(rng.integers(2**31 - 1))
        elif last == "n_jobs" and value is not None:
            changes[name] = 1
        elif is_pacmap(value):
            changes[name] = seeded(value, seed)
    return estimator.set_params(**changes) if changes else estimator


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """One thread, plain arrays, and global generators that are seeded and then put back.

    Results can depend on the number of threads, which differs between a worker and its parent.
    """
    plain_arrays = config_context(transform_output="default")
    with (
        _ONE_FIT_AT_A_TIME,
        global_seed_kept(),
        one_blas_thread(),
        threadpool_limits(1),
        plain_arrays,
    ):
        n_threads = numba.get_num_threads()
        states = np.random.get_state(), random.getstate()  # noqa: NPY002
        numba.set_num_threads(1)
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            numba.set_num_threads(n_threads)
            np.random.set_state(states[0])  # noqa: NPY002
            random.setstate(states[1])


def fit_map(reducer: Any, X: Matrix, seed: int) -> tuple[Any, np.ndarray]:
    """A fitted copy of ``reducer``, and its map of ``X``. It is never shown any labels."""
    with _isolated(seed):
        fitted = seeded(reducer, seed)
        copies_it = getattr(type(fitted), "fit", None) is Reducer.fit
        Y = fitted.fit_transform(X if copies_it else X.copy())
    Y = np.array(Y.toarray() if sparse.issparse(Y) else Y, dtype=np.float64, order="C")
    if Y.ndim != 2 or len(Y) != X.shape[0] or not Y.size:
        raise ValueError(
            f"The reducer returned shape {Y.shape} for {X.shape[0]} rows; expected one row of "
            "coordinates for each."
        )
    return fitted, Y


def fit_preprocessor(preprocessor: Any, X: Matrix, names: Any, seed: int) -> tuple[Any, Matrix]:
    """A fitted copy of ``preprocessor``, and ``X`` as new rows would come out of it."""
    if preprocessor is None:
        return None, X
    with stage("preprocessing"), _isolated(seed):
        # Not fit_transform: for randomised PCA that differs from transforming the same rows.
        fitted = seeded(preprocessor, seed).fit(_named_copy(X, names))
        return fitted, preprocessed(fitted, X, names)


def preprocessed(fitted: Any, X: Matrix, names: Any) -> Matrix:
    """``X`` as it comes out of the ``fitted`` preprocessor, if there is one."""
    if fitted is None:
        return X
    features = fitted.transform(_named_copy(X, names))
    return check_array(features, input_name="preprocessed X", **FEATURE_FORMAT)


def _named_copy(X: Matrix, names: Any) -> Any:
    """A copy with its column names back, for a preprocessor that picks columns by name."""
    return (X if names is None or sparse.issparse(X) else pd.DataFrame(X, columns=names)).copy()
