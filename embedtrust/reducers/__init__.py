"""Reducers by name: the built-in adapters, plugins, and those registered at run time."""

from embedtrust.reducers._base import Reducer
from embedtrust.reducers._pacmap import global_seed_kept
from embedtrust.reducers._registry import (
    available_reducers,
    make_reducer,
    preload,
    register_reducer,
    registered_reducers,
)
from embedtrust.reducers._umap import curve_settings

__all__ = ["Reducer", "available_reducers", "make_reducer", "register_reducer"]
