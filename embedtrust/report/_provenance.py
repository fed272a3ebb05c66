"""The settings, seeds and versions that reproduce a run."""

import platform
import re
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import embedtrust
from embedtrust._pipelines import Step
from embedtrust._setting_text import setting_text
from embedtrust.propagation import PriorWeightedLabelPropagation
from embedtrust.reliability import EmbeddingReliability

# The libraries whose versions can change a result.
_LIBRARIES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "umap-learn",
    "openTSNE",
    "pacmap",
    "faiss-cpu",
    "pynndescent",
)


def describe(
    reliability: EmbeddingReliability,
    propagation: PriorWeightedLabelPropagation | None,
    settings: Mapping[str, object] | None,
    steps: Mapping[str, Step[Any]],
) -> dict[str, dict[str, str]]:
    """Return lists of names and values, each under a heading."""
    audit = _parameters(reliability)
    if reliability.random_state is None:
        audit["random_state"] = "None (no seed was set, so a rerun may differ)"
    if hasattr(reliability, "flags_"):
        audit["shuffle used"] = str(reliability.permute_)
        audit["shuffles run"] = str(reliability.n_permutations_)
    sections = {
        "This run": {str(name): setting_text(value) for name, value in (settings or {}).items()},
        "Origin of the map": reliability.origin_,
        **{f"Steps before the {name}": _earlier_steps(step) for name, step in steps.items()},
        "Reliability": audit,
        f"Reducer ({type(reliability.reducer_).__name__})": _parameters(reliability.reducer_),
        "Propagation": _parameters(propagation),
        "Versions": _versions(),
    }
    return {heading: entries for heading, entries in sections.items() if entries}


def _earlier_steps(last: Step[Any]) -> dict[str, str]:
    return {f"step {n}": setting_text(step) for n, step in enumerate(last.earlier, start=1)}


def _parameters(estimator: Any) -> dict[str, str]:
    if not hasattr(estimator, "get_params"):
        return {}
    parameters = estimator.get_params(deep=False)
    if "min_dist" in parameters and None not in (parameters.get("a"), parameters.get("b")):
        parameters |= dict.fromkeys(("min_dist", "spread"), "not used, since a and b are set")
    return {name: setting_text(value) for name, value in parameters.items()}


def _versions() -> dict[str, str]:
    names = list(_LIBRARIES)
    for plugin in metadata.entry_points(group="embedtrust.reducers"):
        if plugin.dist is not None and plugin.dist.name != "embedtrust":
            # A plugin is a thin adapter: the map depends on the libraries that it wraps.
            required = [re.split(r"[^\w.-]", line)[0] for line in plugin.dist.requires or ()]
            names += [plugin.dist.name, *required]
    installed = {
        name: found.version for name in names for found in metadata.distributions(name=name)
    }
    return {"embedtrust": embedtrust.__version__, "Python": platform.python_version()} | installed
