"""Settings as text for others to read. An array among them may hold the data, so is not shown."""

import inspect
from collections.abc import Callable, Mapping
from enum import Enum
from numbers import Number
from os import PathLike
from typing import Any

import numpy as np

_MOST_NUMBERS = 8  # a longer list of numbers is an array in all but name
_PLAIN = (Number, np.generic, np.dtype, Enum, PathLike, range, slice, type(None))


def setting_text(value: Any, special: Callable[[Any], str | None] = lambda _: None) -> str:
    """Write a value, and all that it holds, on one line. ``special`` may word any part itself."""

    def text(part: Any) -> str:
        if own := special(part):
            return own
        if isinstance(part, str):
            return str(part) if part is value else repr(str(part))
        if isinstance(part, _PLAIN):
            return str(part)
        if hasattr(part, "shape") and not isinstance(part, type):
            return f"an array of shape {tuple(part.shape)}"
        if isinstance(part, Mapping):
            return f"{{{', '.join(f'{text(key)}: {text(item)}' for key, item in part.items())}}}"
        if isinstance(part, list | tuple | set | frozenset):
            if _is_array(part):
                return f"an array of length {len(part)}"
            items = ", ".join(map(text, part))
            return f"({items})" if isinstance(part, tuple) else f"[{items}]"
        if hasattr(part, "__name__"):
            return str(part.__name__)
        # Not its repr, which would print the arrays that it holds.
        settings = (f"{name}={text(item)}" for name, item in changed_settings(part).items())
        return f"{type(part).__name__}({', '.join(settings)})"

    return text(value)


def changed_settings(estimator: Any, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Those of an object's parameters, or of these ``settings``, that differ from its defaults."""
    parameters = inspect.signature(type(estimator).__init__).parameters
    if settings is None and hasattr(estimator, "get_params"):
        settings = estimator.get_params(deep=False)
    elif settings is None:
        own = getattr(estimator, "__dict__", {})
        settings = {name: own[name] for name in parameters if name in own}
    return {
        name: value
        for name, value in (settings or {}).items()
        if name not in parameters or repr(value) != repr(parameters[name].default)
    }


def _is_array(items: Any) -> bool:
    """Whether a list holds many numbers, or rows of them."""
    return sum(isinstance(item, Number) for item in items) > _MOST_NUMBERS or any(
        isinstance(row, list | tuple) and row and all(isinstance(cell, Number) for cell in row)
        for row in items
    )
