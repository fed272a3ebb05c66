"""What every row is, from a few labels: graph, solve, inference, priors."""

from embedtrust.propagation._estimator import PriorWeightedLabelPropagation
from embedtrust.propagation._graph import natural_gamma
from embedtrust.propagation._held_out import HeldOutLabels
from embedtrust.propagation._suggestions import first_labels
