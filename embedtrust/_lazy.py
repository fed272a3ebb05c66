"""Names that a package loads on first use, so that a saved model runs without scikit-learn."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(package: str, **homes: list[str]) -> Callable[[str], Any]:
    """Return a ``__getattr__`` for `package`, given the names that each of its modules holds."""

    def load(name: str) -> Any:
        for module, names in homes.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
