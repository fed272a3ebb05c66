"""Partly labelled targets and class priors, from what users pass to plain arrays."""

import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from embedtrust._validation import mask_of

# The last three are what NumPy and pandas make of a marker when they turn it into text.
_MARKERS = (-1, "-1", "", "-1.0", "nan", "<NA>")
_PLACEHOLDER = re.compile(
    r"unk|unknown|un(labell?ed|assigned|classified|annotated|identified|determined|defined)"
    r"|not[ _-]?(known|labell?ed|assigned|classified|available|applicable)|no[ _-]?label|missing"
    r"|tbd|none|null|nan|n/?a|[?.-]+|-(9+|32768|2147483648)(\.0+)?",
    re.IGNORECASE,
)
# The largest value of a field, or -1 in an unsigned one.
_FULL_FIELDS = (99, 999, 9999, 2**8 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**64 - 1)


def means_unknown(label: Any, classes: Collection[Any] = ()) -> bool:
    """Whether a label, such as "Unknown" or -999, reads as a placeholder for no label.

    A code such as 255 does unless `classes` count up to it.
    """
    text = str(label).strip()
    if text.removesuffix(".0") in map(str, _FULL_FIELDS):
        previous = str(int(text.removesuffix(".0")) - 1)
        return previous not in (str(other).removesuffix(".0") for other in classes)
    return _PLACEHOLDER.fullmatch(text) is not None


def as_labels(y: Any, n_rows: int | None = None) -> NDArray[Any]:
    """Return `y` as a 1-D array in which every value keeps its type, one for each of `n_rows`."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Left to itself NumPy would turn ["a", 1] into text, and nullable integers into floats.
    if isinstance(y, list | tuple):
        y = np.array([None if label is np.ma.masked else label for label in y], dtype=object)
    elif isinstance(getattr(y, "dtype", None), pd.api.extensions.ExtensionDtype):
        y = y.astype(object)
    labels = np.asarray(y)
    labels = labels.astype(labels.dtype.newbyteorder("="), copy=False)  # FITS is big-endian
    if (masked := mask_of(y)).any():
        labels = np.where(masked, np.array(None), labels)
    if labels.ndim != 1:
        from sklearn.utils.validation import column_or_1d  # slow to import, and seldom needed

        labels = column_or_1d(labels, warn=True)
    if labels.dtype.kind in "SO" and any(isinstance(v, bytes) for v in pd.unique(labels)):
        labels = np.array([_decoded(label) for label in labels.tolist()], dtype=object)
    if n_rows not in (None, len(labels)):
        raise ValueError(f"y has {len(labels)} entries; expected one for each of {n_rows} rows.")
    return labels


def _decoded(label: Any) -> Any:
    """FITS and HDF5 store text as padded bytes."""
    return label.decode().rstrip() if isinstance(label, bytes) else label


def is_labelled(y: ArrayLike) -> NDArray[np.bool_]:
    """Say which rows have a label: -1, "-1", None, NaN, pd.NA and "" all mean none."""
    codes, values = pd.factorize(as_labels(y))
    named = [(v.strip() if isinstance(v, str) else v) not in _MARKERS for v in values.tolist()]
    # Missing values have the code -1, which picks the last entry.
    return np.array([*named, False])[codes]


def encode_labels(y: ArrayLike) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes, and each row's position among them or -1 if it has no label."""
    labels = as_labels(y)
    labelled = is_labelled(labels)
    if not labelled.any():
        raise ValueError(
            f"None of the {len(labels)} rows has a label; expected labels of at least two classes. "
            "embedtrust.model_selection.suggest_labels chooses rows to start with."
        )
    given = pd.Series(labels[labelled]).infer_objects().to_numpy()
    kind = pd.api.types.infer_dtype(given)
    if kind not in ("string", "integer", "boolean", "floating"):
        raise ValueError(
            f"Unknown label type: expected all text or all whole numbers, got {_some(given)}."
        )
    if kind == "floating" and not (np.isfinite(given) & (given == np.round(given))).all():
        raise ValueError(
            f"Unknown label type: expected classes, got continuous values such as {_some(given)}."
        )
    codes = np.full(len(labels), -1, dtype=np.intp)
    codes[labelled], classes = pd.factorize(given, sort=True)
    if len(classes) < 2:
        raise ValueError(
            f"The labels hold only one class, {_some(classes)}; expected at least two."
        )
    return classes, codes


def check_confidence(confidence: Any, labelled: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each label's chance of being right. It is 1 where none is given."""
    if confidence is None:
        return np.ones(len(labelled))
    values = pd.to_numeric(as_labels(confidence)).astype(np.float64)
    if values.shape != labelled.shape:
        raise ValueError(f"label_confidence has {len(values)} entries for {len(labelled)} rows.")
    if len(bad := np.flatnonzero(labelled & ((values < 0) | (values > 1)))):
        raise ValueError(
            f"label_confidence must be from 0 to 1; got {values[bad[0]]:g} in row {bad[0]}."
        )
    return np.where(np.isnan(values), 1, values)


def deal_folds(rows: np.ndarray, codes: np.ndarray, n_folds: int) -> list[np.ndarray]:
    """Deal ``rows`` out class by class, so that every fold leaves each class some of its labels.

    StratifiedKFold refuses classes smaller than the number of folds, which is our usual case.
    """
    by_class = rows[np.argsort(codes, kind="stable")]
    return [np.sort(by_class[fold::n_folds]) for fold in range(n_folds)]


def resolve_priors(
    priors: Mapping[Any, float] | ArrayLike | None, classes: NDArray[Any]
) -> NDArray[np.float64] | None:
    """Return the priors, if there are any, in the order of `classes` and summing to 1."""
    names = classes.tolist()
    if priors is None:
        check_no_placeholder(names, names)
        return None
    if isinstance(priors, Mapping | pd.Series):
        by_class = {_decoded(name): share for name, share in priors.items()}
        check_no_placeholder([name for name in names if name not in by_class], names)
        if unknown := [name for name in by_class if name not in names]:
            raise ValueError(
                f"There is a prior for {_some(unknown)} but no labelled example; "
                f"the labelled classes are {names}."
            )
        if missing := [name for name in names if name not in by_class]:
            raise ValueError(
                f"There is no prior for {_some(missing)}; expected one for each of {names}."
            )
        shares = [by_class[name] for name in names]
    else:
        if np.shape(priors) != (len(names),):
            check_no_placeholder(names, names)
            raise ValueError(f"Expected one prior for each of {names}, got {priors!r}.")
        shares = np.asarray(priors).tolist()
    for name, share in zip(names, shares, strict=True):
        if not (isinstance(share, Real) and 0 < float(share) < np.inf):
            raise ValueError(f"The prior of {name!r} must be a positive number, got {share}.")
    scaled = np.array(shares, dtype=np.float64) / max(shares)
    return scaled / scaled.sum()


def check_no_placeholder(unnamed: list[Any], classes: list[Any]) -> None:
    """Raise if one of the `unnamed` classes, which have no prior, reads as no label."""
    if found := [name for name in unnamed if means_unknown(name, classes)]:
        raise ValueError(
            f"The label {_some(found)} looks like a placeholder, but would become a class. Mark "
            "unlabelled rows with None, NaN or -1 (in a signed type), or name it in priors if it "
            "is a class."
        )


def _some(values: Any) -> str:
    return ", ".join(map(repr, pd.Series(values, dtype=object).drop_duplicates().head(8).tolist()))
