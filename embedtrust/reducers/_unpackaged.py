"""Find a reducer that is named as ``module:Class``."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
from joblib.externals.loky.backend import reduction


def import_factory(name: str) -> Any:
    """The class, function or estimator, from ``sys.path`` or else from the current directory."""
    module_name, _, attribute = (part.strip() for part in name.partition(":"))
    parts = [*module_name.split("."), *attribute.split(".")]
    if module_name.endswith(".py") or not all(part.isidentifier() for part in parts):
        raise ValueError(
            f"Expected module:Class, as in my_reducer:Mine for the class Mine in my_reducer.py; "
            f"got {name!r}. Leave out the .py and any folder, which can go on PYTHONPATH."
        )
    module = _import(module_name, name)
    try:
        factory = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = {key: value for key, value in vars(module).items() if not key.startswith("_")}
        others = [key for key, value in public.items() if hasattr(value, "fit_transform")]
        raise ValueError(
            f"The module {module_name!r}, from {getattr(module, '__file__', 'Python itself')}, "
            f"has no {attribute!r}." + f" It has {', '.join(others)}." * bool(others)
        ) from None
    is_function = callable(factory) and not isinstance(factory, type)
    if not (is_function or hasattr(factory, "fit_transform")):
        raise TypeError(f"{name!r} is not a reducer: it has no fit_transform.")
    return factory


def _import(module_name: str, name: str) -> ModuleType:
    package = module_name.partition(".")[0]
    importlib.invalidate_caches()  # the file may have been written a moment ago
    try:
        if package in sys.modules or find_spec(package):
            return importlib.import_module(module_name)
        with _searching_last(Path.cwd()):
            return importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if f"{module_name}.".startswith(f"{missing}."):
            raise ValueError(
                f"The reducer {name!r} needs a module {module_name!r}, which is neither installed "
                f"nor in {Path.cwd()}."
            ) from None
        raise ValueError(
            f"The reducer {name!r} failed to import: {type(error).__name__}: {error}"
        ) from error


@contextmanager
def _searching_last(folder: Path) -> Iterator[None]:
    """Search a folder for one import only, so that its other files stand in for no library.

    Workers do not search it, and may be on other machines, so what it gave travels as code.
    """
    before = set(sys.modules)
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            home = folder / name.partition(".")[0]
            # Not every file under the folder: a virtual environment may be there too.
            if file.is_relative_to(home) or file == home.with_suffix(".py"):
                # Dask's pickler and joblib's, which may be a copy of its own.
                for pickler in (cloudpickle, reduction.cloudpickle):
                    pickler.register_pickle_by_value(sys.modules[name])
