"""All that a fit knows of new rows, in the form that a saved model keeps."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedtrust._fields import Fields, Tree
from embedtrust.propagation._graph import BATCH_SIZE, NeighborKernel
from embedtrust.propagation._novelty import Novelty
from embedtrust.propagation._rules import Extension


class Classified(NamedTuple):
    """One entry a row."""

    probabilities: NDArray[np.float64]  #: the priors, where no label reaches
    reached: NDArray[np.bool_]
    novelty: NDArray[np.float64]


@dataclass(frozen=True)
class FittedClassifier:
    """The estimator's own parts that answer for new rows, without its graph."""

    classes: list[Any]
    kernel: NeighborKernel
    extend: Extension
    novelty: Novelty

    @property
    def features(self) -> Any:
        return self.kernel.features

    def fields(self) -> Tree:
        return {
            "classes": [c.item() if isinstance(c, np.generic) else c for c in self.classes],
            **self.extend.fields(),
            "graph": self.kernel.fields(),
            "novelty": self.novelty.fields(),
        }

    @classmethod
    def restore(cls, saved: Fields) -> "FittedClassifier":
        classes = saved.values("classes", None, str, int, float, bool)
        if len(set(classes)) < max(len(classes), 2):
            saved.refuse("classes", "two or more, all different")
        kernel = NeighborKernel.restore(saved.part("graph"))
        n_axes = None if kernel.centre is None else len(kernel.centre)
        extend = Extension.restore(saved, kernel.n_rows, len(classes), n_axes)
        novelty = Novelty.restore(saved.part("novelty"), kernel.n_rows, n_axes)
        return cls(classes, kernel, extend, novelty)

    def classify(self, features: NDArray[np.float64]) -> Classified:
        """Judge each row by its neighbours among the fitted rows, or as the one that it equals."""
        starts = range(0, len(features), BATCH_SIZE)
        related = (self.kernel.relate(features[start : start + BATCH_SIZE]) for start in starts)
        found = [(*self.extend(new), self.novelty.of_new(new)) for new in related]
        return Classified(*map(np.concatenate, zip(*found, strict=True)))
