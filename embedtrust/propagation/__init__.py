"""What every row is, from a few labels: graph, solve, inference, priors."""

from typing import TYPE_CHECKING

from embedtrust._lazy import on_first_use
from embedtrust.propagation._fitted_classifier import Classified, FittedClassifier
from embedtrust.propagation._graph import natural_gamma

if TYPE_CHECKING:
    from embedtrust.propagation._estimator import PriorWeightedLabelPropagation
    from embedtrust.propagation._held_out import HeldOutLabels
    from embedtrust.propagation._suggestions import first_labels

__getattr__ = on_first_use(
    __name__,
    _estimator=["PriorWeightedLabelPropagation"],
    _held_out=["HeldOutLabels"],
    _suggestions=["first_labels"],
)
