"""Which points on a map you can believe, and what everything else is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from embedtrust.exceptions import EmbedTrustWarning

if TYPE_CHECKING:
    from embedtrust.propagation import PriorWeightedLabelPropagation
    from embedtrust.reliability import EmbeddingReliability, reliability_scores

__version__ = "0.1.0"

__all__ = [
    "EmbedTrustWarning",
    "EmbeddingReliability",
    "PriorWeightedLabelPropagation",
    "reliability_scores",
]

# Loaded on first use, so that the command line can print its help without scikit-learn.
_HOMES = {
    "EmbeddingReliability": "embedtrust.reliability",
    "PriorWeightedLabelPropagation": "embedtrust.propagation",
    "reliability_scores": "embedtrust.reliability",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
