"""The functions, such as a log, that a column may go through before anything else."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from embedtrust._fields import Fields


class Function(NamedTuple):
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]
    least: float  #: the smallest value that it takes


_ABOVE_ZERO = float(np.nextafter(0, 1))
NONE = "none"
FUNCTIONS = {
    NONE: Function(np.positive, np.positive, -np.inf),
    "log10": Function(np.log10, lambda values: 10**values, _ABOVE_ZERO),
    "log": Function(np.log, np.exp, _ABOVE_ZERO),
    "log2": Function(np.log2, np.exp2, _ABOVE_ZERO),
    "log1p": Function(np.log1p, np.expm1, float(np.nextafter(-1, 0))),
    "sqrt": Function(np.sqrt, lambda values: np.maximum(values, 0) ** 2, 0.0),
    "arcsinh": Function(np.arcsinh, np.sinh, -np.inf),
}


class Functions:
    """One function for each column, which is the last axis of any array."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = np.array(list(names), dtype=object)
        self._columns = {name: self.names == name for name in set(self.names) - {NONE}}

    @classmethod
    def restore(cls, saved: Fields, n_columns: int) -> "Functions":
        names = saved.values("functions", n_columns, str)
        if not set(names) <= set(FUNCTIONS):
            saved.refuse("functions", f"among {', '.join(FUNCTIONS)}")
        return cls(names)

    @property
    def least(self) -> np.ndarray:
        """The smallest value that each column may hold."""
        return np.array([FUNCTIONS[name].least for name in self.names])

    def forward(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        for name, columns in self._columns.items():
            values[..., columns] = FUNCTIONS[name].forward(values[..., columns])
        return values

    def inverse(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        for name, columns in self._columns.items():
            values[..., columns] = FUNCTIONS[name].inverse(values[..., columns])
        return values
