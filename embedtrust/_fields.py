"""The named arrays and plain values of a saved model, each checked as it is taken.

Compiled code does not check bounds, so nothing from a file is used before its type, shape and
range are known to be right.
"""

import sys
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

Tree = dict[str, Any]  #: of arrays, numbers, text, booleans, None, and lists and trees of those
Size = int | None  #: the length of an axis; None is any from 1


class Fields:
    """One part of a model. Each method returns the field `name`, or raises ValueError."""

    def __init__(self, tree: Any, path: str = "") -> None:
        if not isinstance(tree, dict):
            raise ValueError(f"{path.rstrip('.')} should have named fields")
        self.tree, self._path = tree, path

    def refuse(self, name: str, expected: str) -> NoReturn:
        raise ValueError(f"{self._path}{name} should be {expected}")

    def has(self, name: str) -> bool:
        """Say whether a field that may be null is not. It must be there either way."""
        if name not in self.tree:
            self.refuse(name, "present")
        return self.tree[name] is not None

    def part(self, name: str) -> "Fields":
        return Fields(self.tree.get(name), f"{self._path}{name}.")

    def values(self, name: str, size: Size, *kinds: type) -> list[Any]:
        """A list whose items are all of one of the `kinds`."""
        items = self.tree.get(name)
        if not isinstance(items, list) or not _fits(len(items), size):
            self.refuse(name, f"a list of {size or 'some'} items")
        if not any(all(type(item) is kind for item in items) for kind in kinds):
            self.refuse(name, f"a list of {' or '.join(kind.__name__ for kind in kinds)}")
        return items

    def choice(self, name: str, options: Collection[Any]) -> Any:
        value = self.tree.get(name)
        if not any(type(value) is type(option) and value == option for option in options):
            self.refuse(name, f"one of {', '.join(map(str, options))}")
        return value

    def text(self, name: str) -> str:
        value = self.tree.get(name)
        if not isinstance(value, str):
            self.refuse(name, "text")
        return value

    def number(self, name: str, low: float = 0, high: float = np.inf) -> float:
        value = self.tree.get(name)
        value = np.inf if isinstance(value, str) and value == "inf" else value  # JSON has none
        if isinstance(value, bool) or not isinstance(value, int | float):
            self.refuse(name, "a number")
        if not low <= value <= high:
            self.refuse(name, f"from {low} to {high}")
        return float(value)

    def positive(self, name: str) -> float:
        return self.number(name, sys.float_info.min)

    def count(self, name: str, low: int, high: int) -> int:
        value = self.tree.get(name)
        if type(value) is not int or not low <= value <= high:
            self.refuse(name, f"a whole number from {low} to {high}")
        return value

    def floats(
        self, name: str, *shape: Size, low: float = -np.inf, finite: bool = True
    ) -> np.ndarray:
        values = self._array(name, np.float64, shape)
        if (finite and not np.isfinite(values).all()) or (values < low).any():
            self.refuse(name, f"{'finite ' * finite}numbers from {low}")
        return values

    def integers(self, name: str, *shape: Size, below: int, low: int = 0) -> np.ndarray:
        values = self._array(name, np.int64, shape)
        if ((values < low) | (values >= below)).any():
            self.refuse(name, f"whole numbers from {low} to {below - 1}")
        return values

    def booleans(self, name: str, *shape: Size) -> np.ndarray:
        return self._array(name, np.bool_, shape)

    def _array(self, name: str, dtype: type, shape: tuple[Size, ...]) -> np.ndarray:
        values = self.tree.get(name)
        if not (
            isinstance(values, np.ndarray)
            and values.dtype.kind == np.dtype(dtype).kind
            and values.ndim == len(shape)
            and all(map(_fits, values.shape, shape))
        ):
            sizes = " x ".join("n" if size is None else str(size) for size in shape)
            self.refuse(name, f"an array of {sizes} {dtype.__name__}")
        return np.ascontiguousarray(values, dtype)


def _fits(length: int, size: Size) -> bool:
    return length > 0 if size is None else length == size
