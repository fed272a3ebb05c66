"""Estimators and their settings as a methods section names them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from embedtrust._pipelines import active_steps
from embedtrust._setting_text import changed_settings, setting_text
from embedtrust.model_selection._credits import Credits
from embedtrust.reducers import Reducer
from embedtrust.reducers.fitting import SEED_NAMES

# These change no result, or are what a fit of PaCMAP leaves behind.
_NOT_SETTINGS = ("n_jobs", "verbose", "memory", "tqdm_kwds", "pair_neighbors", "pair_MN", "pair_FP")
_IN_PRINT = {"TSNE": "t-SNE"}


def listed(items: Sequence[str]) -> str:
    """``a``, ``a and b``, or ``a, b and c``."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def method_name(estimator: Any) -> str:
    """The name by which readers know an estimator."""
    return _IN_PRINT.get(type(estimator).__name__, type(estimator).__name__)


def named(estimator: Any, credits: Credits, n_rows: int, *, reseeded: bool = True) -> str:
    """An estimator with its papers, its main settings, and all that differ from its defaults.

    The seeds of one that an audit has ``reseeded`` follow from the audit's, and are left out.
    """

    def in_prose(value: Any) -> str | None:
        if hasattr(value, "get_params") and not isinstance(value, type):
            return named(value, credits, n_rows, reseeded=reseeded)
        if isinstance(value, float | np.floating):
            return f"{value:.6g}"
        return value if isinstance(value, str) else None

    def shown(value: Any) -> str:
        return setting_text(value, in_prose)

    if isinstance(estimator, Pipeline):
        return " followed by ".join(map(shown, active_steps(estimator))) or "no step"
    skipped = (*_NOT_SETTINGS, *(SEED_NAMES if reseeded else ()))
    settings = ", ".join(
        f"{name}={shown(value)}"
        for name, value in _telling_settings(estimator, n_rows).items()
        if name not in skipped
    )
    details = "; ".join(filter(None, [*credits.use(estimator), settings]))
    return method_name(estimator) + f" ({details})" * bool(details)


def _telling_settings(estimator: Any, n_rows: int) -> dict[str, Any]:
    if not isinstance(estimator, Reducer):
        return changed_settings(estimator)
    settings = estimator.settings_for(n_rows)
    main = {name: settings[name] for name in estimator.default_grid if name in settings}
    return main | changed_settings(estimator, settings)
