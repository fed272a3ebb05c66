"""Small real reducers with one quirk each. They live in a module so that workers can load them."""

import os
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA


class Projection(BaseEstimator):
    """A seeded, noisy PCA with no transform. With a folder, it records each input there."""

    def __init__(self, noise=0.1, folder=None, random_state=None):
        self.noise = noise
        self.folder = folder
        self.random_state = random_state

    def fit(self, X, y=None):
        return self

    def fit_transform(self, X, y=None):
        assert y is None
        if self.folder:
            np.save(Path(self.folder) / f"{self.random_state}.npy", X)
        Y = PCA(2, svd_solver="full").fit_transform(X)
        return Y + np.random.default_rng(self.random_state).normal(size=Y.shape) * self.noise


class LosesRows(Projection):
    def fit_transform(self, X, y=None):
        Y = super().fit_transform(X)
        Y[:4] = np.nan
        return Y


class IgnoresSeed(Projection):
    def fit_transform(self, X, y=None):
        return super().fit_transform(X) + np.random.default_rng().normal(size=(len(X), 2)) / 100


class WrongShape(Projection):
    def fit_transform(self, X, y=None):
        return super().fit_transform(X)[1:]


class ChangesInput(Projection):
    def fit_transform(self, X, y=None):
        X -= X.mean(axis=0)
        return super().fit_transform(X)


def remembering():
    class Remembers(Projection):
        first = None

        def fit_transform(self, X, y=None):
            if Remembers.first is None:
                Remembers.first = X
            return super().fit_transform(Remembers.first)

    return Remembers()


class FailsOnThirdFit(Projection):
    """Raises, or with noise=0 kills its process, the first time that two fits have gone before."""

    def fit_transform(self, X, y=None):
        folder = Path(self.folder)
        if len(list(folder.glob("*.npy"))) >= 2:
            try:
                (folder / "failed").touch(exist_ok=False)
            except FileExistsError:
                return super().fit_transform(X)
            if self.noise == 0:
                os._exit(1)
            raise ArithmeticError("no convergence")
        return super().fit_transform(X)
