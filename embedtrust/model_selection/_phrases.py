"""Estimators and their settings as a methods section names them."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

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

    def shown(value: Any) -> str:
        if hasattr(value, "get_params") and not isinstance(value, type):
            return named(value, credits, n_rows, reseeded=reseeded)
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(shown, value))}]"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key}: {shown(item)}' for key, item in value.items())}}}"
        if len(shape := getattr(value, "shape", ())) > 1:
            return f"an array of shape {shape}"
        if isinstance(value, float | np.floating):
            return f"{value:.6g}"
        if type(value).__str__ is object.__str__ and " at 0x" in repr(value):
            return getattr(value, "__name__", type(value).__name__)
        return " ".join(str(getattr(value, "__name__", value)).split())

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


def active_steps(pipeline: Pipeline) -> list[Any]:
    """The steps that do something."""
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _telling_settings(estimator: Any, n_rows: int) -> dict[str, Any]:
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(type(estimator)).parameters.items()
    }
    if isinstance(estimator, Reducer):
        settings = estimator.settings_for(n_rows)
        main = [name for name in estimator.default_grid if name in settings]
        settings = dict.fromkeys(main) | settings  # they come first
        defaults = {name: v for name, v in defaults.items() if name not in main}
    elif hasattr(estimator, "get_params"):
        settings = estimator.get_params(deep=False)
    else:
        settings = {name: getattr(estimator, name) for name in defaults if hasattr(estimator, name)}
    return {
        name: value
        for name, value in settings.items()
        if name not in defaults or repr(value) != repr(defaults[name])
    }
