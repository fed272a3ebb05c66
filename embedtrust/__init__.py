"""Which points on a map you can believe, and what everything else is."""

from typing import TYPE_CHECKING

from embedtrust._lazy import on_first_use
from embedtrust.exceptions import EmbedTrustWarning

if TYPE_CHECKING:
    from embedtrust.propagation import PriorWeightedLabelPropagation
    from embedtrust.reliability import EmbeddingReliability, reliability_scores
    from embedtrust.saved import SavedModel, load_model, save_model

__version__ = "0.2.0"

__all__ = [
    "EmbedTrustWarning",
    "EmbeddingReliability",
    "PriorWeightedLabelPropagation",
    "SavedModel",
    "load_model",
    "reliability_scores",
    "save_model",
]

# Loaded on first use, so that the command line can print its help without scikit-learn.
__getattr__ = on_first_use(
    __name__,
    propagation=["PriorWeightedLabelPropagation"],
    reliability=["EmbeddingReliability", "reliability_scores"],
    saved=["SavedModel", "load_model", "save_model"],
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
