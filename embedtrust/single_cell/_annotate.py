"""Classify the cells of an AnnData object from a column that names a few of them."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from embedtrust._io.scanpy import scanpy_recipe
from embedtrust._labels import means_unknown
from embedtrust._results import class_columns
from embedtrust._settings import check_settings
from embedtrust.exceptions import EmbedTrustWarning
from embedtrust.model_selection import describe_methods, leave_one_out, suggest_labels
from embedtrust.propagation import Classified, PriorWeightedLabelPropagation
from embedtrust.single_cell._keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData

_COLUMNS = ("predicted", "probability", "novelty", "novel_group", "label_next")


def annotate_anndata(
    adata: "AnnData",
    label: str,
    priors: Mapping[Any, float] | None = None,
    *,
    label_confidence: str | None = None,
    candidates: str | None = None,
    n_suggestions: int = 10,
    matrix: str | None = None,
    neighbors_key: str | None = None,
    key_added: str = "embedtrust",
    **params: Any,
) -> PriorWeightedLabelPropagation:
    """Give every cell a class, its probability and its novelty, and say which to label next.

    The labels spread over the features and the distance behind Scanpy's neighbour graph.

    Parameters
    ----------
    adata : AnnData
        With the default `key_added`, it gains:

        - in ``obs``: ``embedtrust_predicted`` (missing where no label reaches), ``_probability``,
          ``_novelty``, ``_novel_group``, and ``_label_next``, the suggested cells' ranks from 1;
        - in ``obsm``: ``embedtrust_probabilities``, in the order of the predicted categories;
        - in ``uns["embedtrust_annotation"]``: the tables ``classes``, ``label_next`` and
          ``novel_groups``, the ``held_out`` figures, the ``methods`` paragraph and the ``origin``.
    label : str
        The column of ``obs`` with the known classes. A missing value means no label, and so does
        a word such as "Unknown", unless the priors name it. With fewer than two classes, only the
        suggestions are written.
    priors : mapping, optional
        Each class's rough share of the cells.
    label_confidence : str, optional
        A column with each label's chance of being right.
    candidates : str, optional
        A boolean column: the cells that can still be labelled.
    n_suggestions : int, default=10
    matrix : str, optional
        The features, if not the graph's: a key of ``obsm``, ``"X"`` or a layer.
    neighbors_key : str, optional
        The graph in ``uns``, if not Scanpy's default one.
    key_added : str, default="embedtrust"
        The start of the new keys.
    **params
        Other parameters of :class:`~embedtrust.PriorWeightedLabelPropagation`.

    Returns
    -------
    PriorWeightedLabelPropagation
        Fitted, if there are two classes, for plots and reports.
    """
    check_settings(n_suggestions=n_suggestions)
    keys = {name: f"{key_added}_{name}" for name in (*_COLUMNS, "probabilities", "annotation")}
    check_key(adata, keys["annotation"])
    y, confidence, allowed = (
        _column(adata, name, keys) for name in (label, label_confidence, candidates)
    )
    if allowed is not None and pd.api.types.infer_dtype(allowed) != "boolean":
        raise ValueError(f"obs[{candidates!r}] must be True or False, to serve as candidates.")
    given = y.dropna().unique().tolist()
    named = () if priors is None else dict(priors)
    y = y.mask(y.isin([name for name in given if means_unknown(name, given) and name not in named]))

    recipe = scanpy_recipe(adata, None, matrix=matrix, neighbors_key=neighbors_key)
    if not matrix and "bbknn" in adata.uns.get(recipe.neighbors_key, {}).get("params", {}):
        warnings.warn(
            "BBKNN balanced this graph over the batches, but the features behind it are not, so "
            "labels may not cross between batches. Pass corrected features as matrix=.",
            EmbedTrustWarning,
            stacklevel=2,
        )
    steps = [clone(recipe.preprocessor)] if recipe.preprocessor is not None else []
    X = steps[0].fit_transform(recipe.X) if steps else recipe.X
    model = PriorWeightedLabelPropagation(priors, metric=recipe.metric).set_params(**params)
    if not sparse.issparse(X):
        X = pd.DataFrame(X, adata.obs_names)
    if y.nunique() < 2:
        warnings.warn(
            f"obs[{label!r}] names fewer than two classes, so only the cells to label first are "
            f"written, in obs[{keys['label_next']!r}].",
            EmbedTrustWarning,
            stacklevel=2,
        )
        suggested = suggest_labels(model, X, y, n_suggestions, candidates=allowed)
        _write(adata, keys, suggested, {}, {"methods": ""})
        return model

    model.fit(X, y, confidence)
    suggested = suggest_labels(model, n=n_suggestions, candidates=allowed)
    record = _record(model, adata.obs_names) | {
        "methods": describe_methods(None, make_pipeline(*steps, model)),
        "origin": recipe.describe() | {"distance": model.metric, "labels": label},
    }
    _write(adata, keys, suggested, _obs_columns(model), record)
    if colors := _label_colors(adata, label, model.classes_):
        adata.uns[f"{keys['predicted']}_colors"] = colors
    adata.obsm[keys["probabilities"]] = model.label_distributions_.copy()
    return model


def _write(
    adata: "AnnData", keys: dict[str, str], suggested: pd.DataFrame, columns: dict, record: dict
) -> None:
    """Put the `columns`, the `record` and the suggestions in the place of any earlier ones."""
    ranks = np.full(len(adata), np.nan)
    ranks[suggested["row"]] = 1 + np.arange(len(suggested))
    for name, values in (dict.fromkeys(_COLUMNS) | columns | {"label_next": ranks}).items():
        adata.uns.pop(f"{keys[name]}_colors", None)
        if values is not None:
            adata.obs[keys[name]] = values
        elif keys[name] in adata.obs:
            del adata.obs[keys[name]]
    adata.obsm.pop(keys["probabilities"], None)
    named = suggested.set_axis(adata.obs_names[suggested["row"]])
    adata.uns[keys["annotation"]] = record | {"label_next": _storable(named)}


def _column(adata: "AnnData", name: str | None, keys: dict[str, str]) -> Any:
    if name is None:
        return None
    if not isinstance(name, str) or name not in adata.obs:
        raise ValueError(f"Expected the name of a column of obs, one of {list(adata.obs)}.")
    if name in keys.values():
        raise ValueError(f"obs[{name!r}] would be overwritten. Choose another key_added.")
    return adata.obs[name].astype(object)


def _obs_columns(model: PriorWeightedLabelPropagation) -> dict[str, Any]:
    found = Classified(model.label_distributions_, model.reached_, model.novelty_)
    columns = class_columns(model.classes_.tolist(), found)
    groups = model.novel_groups_
    return {
        # A file cannot hold numbers that are kept as objects.
        "predicted": columns["predicted"].rename_categories(pd.Index(model.classes_.tolist())),
        "probability": np.where(model.reached_, found.probabilities.max(axis=1), np.nan),
        "novelty": columns["novelty"].copy(),
        "novel_group": pd.Categorical.from_codes(groups, np.arange(groups.max() + 1)),
    }


def _record(model: PriorWeightedLabelPropagation, cells: pd.Index) -> dict[str, Any]:
    """Return the tables and figures, in types that an .h5ad file can hold."""
    held_out, groups = leave_one_out(model), model.novel_groups(cells)
    figures = ("accuracy", "balanced_accuracy", "expected_accuracy", "log_loss")
    tables = {
        "classes": model.summary(),
        "novel_groups": groups.assign(
            predicted=groups["predicted"].map(str, na_action="ignore").fillna("")
        ),
    }
    return {name: _storable(table) for name, table in tables.items()} | {
        "held_out": {name: getattr(held_out, name) for name in figures}
        | {"accuracy_interval": list(held_out.accuracy_interval), "caution": held_out.caution or ""}
    }


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    text = dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), "category")
    return table.astype(text).set_axis(pd.Index(map(str, table.index), dtype=object))


def _label_colors(adata: "AnnData", label: str, classes: Any) -> list[str]:
    """Return the colours that Scanpy has given the labels, so that the predictions match."""
    known, colors = adata.obs[label].astype("category").cat.categories, f"{label}_colors"
    by_class = dict(zip(known, adata.uns.get(colors, ()), strict=False))
    return [by_class[name] for name in classes] if set(classes) <= set(by_class) else []
