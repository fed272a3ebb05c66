"""Find a reducer by name. Nothing is imported until its name is used."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import cloudpickle
from sklearn.base import clone

from embedtrust.reducers._unpackaged import import_factory

GROUP = "embedtrust.reducers"
_BUILT_IN = [
    EntryPoint(name.lower(), f"embedtrust.reducers._{name.lower()}:{name}", GROUP)
    for name in ("UMAP", "TSNE", "PaCMAP", "PCA")
]
_COMPILED_ON_IMPORT = ("umap", "pacmap")

_registered: dict[str, Any] = {}


def _key(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


def _installed() -> list[EntryPoint]:
    return [*_BUILT_IN, *entry_points(group=GROUP)]


def _source(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else "built in"


def available_reducers() -> dict[str, str]:
    """Each reducer's name, with where it comes from. This imports none of them."""
    sources: dict[str, list[str]] = {}
    for entry in _installed():
        sources.setdefault(entry.name.lower(), []).append(_source(entry))
    found = {name: " and ".join(among) for name, among in sources.items()}
    found.update({name: "registered at run time" for name, _ in _registered.values()})
    return dict(sorted(found.items()))


def register_reducer(name: str, factory: Any, *, overwrite: bool = False) -> None:
    """Make a reducer available by name, in this process and the workers that it starts.

    Parameters
    ----------
    name : str
        Letter case, hyphens and underscores are ignored.
    factory : class, function or estimator
        Called with no arguments, or cloned, it gives an estimator with ``fit_transform``.
    overwrite : bool, default=False
        Whether to replace a reducer that already has the name.
    """
    if not isinstance(name, str) or not _key(name):
        raise TypeError(f"A reducer's name must be text; got {name!r}.")
    if not (callable(factory) or hasattr(factory, "fit_transform")):
        raise TypeError(f"factory must be a class, a function or an estimator; got {factory!r}.")
    if not overwrite and _key(name) in map(_key, available_reducers()):
        raise ValueError(f"A reducer named {name!r} exists; pass overwrite=True to replace it.")
    _registered[_key(name)] = name.lower(), factory


def make_reducer(name: str, **params: Any) -> Any:
    """A new reducer of that name, with ``params`` set.

    The name is one of `available_reducers`, or ``"module:Class"`` for any class with
    ``fit_transform``. The module is sought on ``sys.path``, and then in the current directory.

    Examples
    --------
    >>> from embedtrust.reducers import make_reducer
    >>> make_reducer("t-SNE", perplexity=50)
    TSNE(perplexity=50)
    >>> make_reducer("sklearn.manifold:Isomap", n_neighbors=20)
    Isomap(n_neighbors=20)
    """
    return find_reducer(name, {}, params)


def find_reducer(name: str, sent: dict[str, bytes], params: dict[str, Any]) -> Any:
    """A new reducer of that name. ``sent`` is the `registered_reducers` of another process."""
    if not isinstance(name, str):
        raise TypeError(f"A reducer's name must be text; got {name!r}.")
    if _key(name) in _registered:
        reducer = _build(_registered[_key(name)][1])
    elif _key(name) in sent:
        reducer = _build(cloudpickle.loads(sent[_key(name)]))
    elif ":" in name:
        return _build_unpackaged(name, params)
    else:
        reducer = _load(name)
    return reducer.set_params(**params) if params else reducer


def _build_unpackaged(name: str, params: dict[str, Any]) -> Any:
    factory = import_factory(name)
    try:
        # A class of the user's own may need its settings at once, and may have no set_params.
        reducer = factory(**params) if isinstance(factory, type) else _build(factory)
    except TypeError as error:
        raise TypeError(f"Cannot make a reducer of {name!r}: {error}") from error
    if params and not isinstance(factory, type):
        reducer.set_params(**params)
    # Left to themselves, KernelPCA and its like keep every dimension, which is no map.
    is_open = getattr(reducer, "n_components", 2) in (None, "auto") and "n_components" not in params
    return (
        reducer.set_params(n_components=2)
        if is_open and hasattr(reducer, "set_params")
        else reducer
    )


def _build(factory: Callable[[], Any]) -> Any:
    is_instance = hasattr(factory, "fit_transform") and not isinstance(factory, type)
    reducer = clone(factory, safe=False) if is_instance else factory()
    if not hasattr(reducer, "fit_transform"):
        raise TypeError(f"{factory!r} gave {reducer!r}, which has no fit_transform.")
    return reducer


def _load(name: str) -> Any:
    # Reading every package's metadata costs milliseconds, but a clash must not go unseen.
    entries = [entry for entry in _installed() if _key(entry.name) == _key(name)]
    if not entries:
        raise ValueError(
            f"Unknown reducer {name!r}; choose from {', '.join(available_reducers())}, "
            "or name a class as module:Class."
        )
    if len(entries) > 1:
        raise ValueError(
            f"The reducer name {name!r} is claimed by {' and '.join(map(_source, entries))}. "
            "Uninstall one, or pass the reducer itself."
        )
    try:
        return _build(entries[0].load())
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"The reducer {name!r} from {_source(entries[0])} is broken: "
            f"{type(error).__name__}: {error}"
        ) from error


def preload(name: str, is_first: bool) -> None:
    """Import a built-in reducer's library. While that means compiling, one caller does it."""
    if _key(name) in _COMPILED_ON_IMPORT:
        with suppress(Exception):  # a fit will say what is wrong
            if is_first or _load(name).is_compiled():
                import_module(_key(name))


def registered_reducers() -> dict[str, bytes]:
    """Run-time registrations in a form that can travel to another process."""
    exported = {}
    for key, (_, factory) in _registered.items():
        with suppress(Exception):  # one that cannot travel must not stop the others
            exported[key] = cloudpickle.dumps(factory)
    return exported
