"""The one form to which all storable preprocessing comes: pick, log, scale and project."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from embedtrust._fields import Fields, Tree
from embedtrust._preparation._functions import NONE, Functions


@dataclass(frozen=True)
class Steps:
    """``(functions(X[:, columns]) - center) / scale``, then ``@ matrix + intercept`` if any."""

    columns: np.ndarray
    functions: Functions
    center: np.ndarray
    scale: np.ndarray
    matrix: np.ndarray | None = None
    intercept: np.ndarray | None = None

    @classmethod
    def none(cls, n_columns: int) -> "Steps":
        """The steps that change nothing."""
        functions = Functions([NONE] * n_columns)
        return cls(np.arange(n_columns), functions, np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def side_by_side(cls, parts: list["Steps"]) -> "Steps":
        """The steps whose features are those of each of the `parts` in turn."""
        joined = cls(
            np.concatenate([part.columns for part in parts]),
            Functions(name for part in parts for name in part.functions.names),
            np.concatenate([part.center for part in parts]),
            np.concatenate([part.scale for part in parts]),
        )
        if all(part.matrix is None for part in parts):
            return joined
        matrices, intercepts = zip(*(part.projection() for part in parts), strict=True)
        return replace(joined, matrix=block_diag(*matrices), intercept=np.concatenate(intercepts))

    def fields(self) -> Tree:
        return {
            "columns": self.columns,
            "functions": self.functions.names.tolist(),
            "center": self.center,
            "scale": self.scale,
            "matrix": self.matrix,
            "intercept": self.intercept,
        }

    @classmethod
    def restore(cls, saved: Fields, n_columns: int, n_features: int) -> "Steps":
        projects = saved.has("matrix")
        columns = saved.integers("columns", None if projects else n_features, below=n_columns)
        return cls(
            columns,
            Functions.restore(saved, len(columns)),
            saved.floats("center", len(columns)),
            saved.floats("scale", len(columns), low=np.finfo(float).tiny.item()),
            saved.floats("matrix", len(columns), n_features) if projects else None,
            saved.floats("intercept", n_features) if projects else None,
        )

    @property
    def n_features(self) -> int:
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    def projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the intercept, even if they change nothing."""
        if self.matrix is None or self.intercept is None:
            return np.eye(len(self.columns)), np.zeros(len(self.columns))
        return self.matrix, self.intercept

    def apply(self, values: np.ndarray) -> np.ndarray:
        """The features of rows whose values are all valid."""
        # A value too large for the arithmetic is as far from the fitted rows as any can be.
        with np.errstate(over="ignore"):
            scaled = (self.functions.forward(values[..., self.columns]) - self.center) / self.scale
        scaled = scaled.clip(-1e300, 1e300)
        return scaled if self.matrix is None else scaled @ self.matrix + self.intercept

    def undo_scaling(self, features: np.ndarray) -> np.ndarray:
        """The picked columns after their functions, as far as a projection has kept them."""
        if self.matrix is not None:
            features = (features - self.intercept) @ np.linalg.pinv(self.matrix)
        return features * self.scale + self.center

    def then_pick(self, features: np.ndarray) -> "Steps":
        if self.matrix is not None:
            matrix, intercept = self.projection()
            return replace(self, matrix=matrix[:, features], intercept=intercept[features])
        functions = Functions(self.functions.names[features])
        return Steps(self.columns[features], functions, self.center[features], self.scale[features])

    def then_scale(self, center: np.ndarray | float, scale: np.ndarray | float) -> "Steps":
        if self.matrix is not None:
            matrix, intercept = self.projection()
            return replace(self, matrix=matrix / scale, intercept=(intercept - center) / scale)
        return replace(self, center=self.center + center * self.scale, scale=self.scale * scale)

    def then_project(self, matrix: np.ndarray) -> "Steps":
        matrix = matrix.astype(np.float64)
        if self.matrix is None:
            return replace(self, matrix=matrix, intercept=np.zeros(matrix.shape[1]))
        return replace(self, matrix=self.matrix @ matrix, intercept=self.intercept @ matrix)
