"""Audit the map in an AnnData object against the graph, features and algorithm that made it."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from embedtrust._io.scanpy import scanpy_recipe
from embedtrust._results import result_table
from embedtrust._setting_text import setting_text
from embedtrust.model_selection import describe_methods
from embedtrust.plot.palette import FLAG_COLORS
from embedtrust.reducers import make_reducer
from embedtrust.reliability import EmbeddingReliability
from embedtrust.single_cell._keys import check_key

if TYPE_CHECKING:
    from anndata import AnnData

# Scanpy colours a category by name, and a number by a scale.
_OBS_TYPES = {
    "score": float,
    "local_score": float,
    "flag": pd.CategoricalDtype(["dubious", "intermediate", "trustworthy"]),
    "island": "category",
    "cluster": "category",
    "broken": bool,
}


def audit_anndata(
    adata: "AnnData",
    basis: str = "umap",
    *,
    matrix: str | None = None,
    neighbors_key: str | None = None,
    key_added: str = "embedtrust",
    **params: Any,
) -> EmbeddingReliability:
    """Score and flag each cell of a stored map, and write the results to ``adata.obs``.

    The null is made as the map was. Scanpy's records in ``adata.uns`` give the settings, and the
    data show which graph and features they belong to. If that cannot be settled, a ValueError
    names the option that settles it.

    Parameters
    ----------
    adata : AnnData
        Gains the ``obs`` columns ``embedtrust_score``, ``_local_score``, ``_flag``, ``_island``,
        ``_cluster`` and ``_broken``, as far as the fit has them. ``uns["embedtrust"]`` gets
        the ``methods`` paragraph, the ``thresholds`` and the ``origin``, and
        ``uns["embedtrust_flag_colors"]`` the flags' colours. Nothing else in it changes.
    basis : str, default="umap"
        The map's key in ``obsm``, with or without ``X_``.
    matrix : str, optional
        The features: a key of ``obsm``, ``"X"`` or a layer. By default, those that made the
        map. Genes are cut to those that Scanpy's PCA used, and are shuffled before a
        PCA of the same size, as scDEED does.
    neighbors_key : str, optional
        The graph that the map was made from, in ``uns``. By default, the one that fits the map.
    key_added : str, default="embedtrust"
        The start of the new columns' names, and the key in ``uns``.
    **params
        Parameters of :class:`~embedtrust.EmbeddingReliability`, which override what was recorded.
        ``reducer`` is required if the map's settings were not recorded.

    Returns
    -------
    EmbeddingReliability
        Fitted, for plots, reports and ``summary(groups=...)``. Its ``origin_`` says in words
        which map, graph, features, distance and algorithm were used; so does its report.
    """
    check_key(adata, key_added)
    recipe = scanpy_recipe(adata, basis, matrix=matrix, neighbors_key=neighbors_key)
    settings = {"metric": recipe.metric, "preprocessor": recipe.preprocessor} | params
    reducer = settings.get("reducer") or recipe.reducer
    if reducer is None:
        raise ValueError(
            f"adata.uns does not record how the map {basis!r} was made. Pass the reducer that "
            "made it, such as reducer=make_reducer('umap', n_neighbors=15, min_dist=0.5)."
        )
    if isinstance(reducer, str):
        settings["reducer"] = make_reducer(reducer, **recipe.settings_for(reducer))
    audit = EmbeddingReliability(**settings)
    origin = recipe.describe() | {
        "distance": audit.metric,
        "null": setting_text(audit.reducer),
        "preparation": f"The features were taken from {recipe.source} in an AnnData object.",
    }
    table = result_table(audit.fit(recipe.X, embedding=recipe.embedding, origin=origin))

    record: dict[str, Any] = {"methods": describe_methods(audit), "origin": origin}
    for name, dtype in _OBS_TYPES.items():
        adata.uns.pop(f"{key_added}_{name}_colors", None)
        if name in table:
            adata.obs[f"{key_added}_{name}"] = table[name].astype(dtype).values
        elif f"{key_added}_{name}" in adata.obs:  # an earlier audit's does not go with these scores
            del adata.obs[f"{key_added}_{name}"]
    if "flag" in table:
        record["thresholds"] = dict(zip(("dubious", "trustworthy"), audit.thresholds_, strict=True))
        flags = adata.obs[f"{key_added}_flag"].cat.categories
        adata.uns[f"{key_added}_flag_colors"] = [FLAG_COLORS[flag] for flag in flags]
    adata.uns[key_added] = record
    return audit
