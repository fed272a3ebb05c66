"""The adapter for PaCMAP, and the handling of PaCMAP objects that users build themselves."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar
from threadpoolctl import ThreadpoolController

from embedtrust._neighbors import Matrix
from embedtrust.reducers._base import Reducer

_PAIRS = ("pair_neighbors", "pair_MN", "pair_FP")


def is_pacmap(reducer: Any) -> bool:
    """Whether this is an object of the pacmap package, without importing it."""
    return "pacmap" in sys.modules and isinstance(reducer, sys.modules["pacmap"].PaCMAP)


@contextmanager
def global_seed_kept() -> Iterator[None]:
    """Put back the seed that PaCMAP keeps in a global, which the user's own object relies on."""
    seed = getattr(sys.modules.get("pacmap.pacmap"), "_RANDOM_STATE", None)
    try:
        yield
    finally:
        if "pacmap.pacmap" in sys.modules:
            vars(sys.modules["pacmap.pacmap"])["_RANDOM_STATE"] = seed


def rebuilt(kind: type, settings: dict[str, Any], seed: int) -> Any:
    """A PaCMAP to be fitted at once, without the pairs that an earlier fit left in its settings.

    The seed takes effect only in the constructor, which writes it to a global. Neighbouring seeds
    share most of their far pairs, so it is scrambled first.
    """
    seed = int(np.random.default_rng(seed).integers(2**20, 2**30))
    logger = logging.getLogger("pacmap.pacmap")  # it logs a warning for every seed
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return kind(**{**settings, **dict.fromkeys(_PAIRS), "random_state": seed})
    finally:
        logger.disabled = was_disabled


class PaCMAP(Reducer):
    """PaCMAP (Wang, Huang, Rudin & Shaposhnik 2021), with the parameters of ``pacmap.PaCMAP``."""

    metrics: ClassVar[dict[str, str]] = {
        "euclidean": "euclidean",
        # Its own "angular" centres the rows first. Ours come at unit length, so this is exact.
        "cosine": "euclidean",
        "cityblock": "manhattan",
    }
    default_grid: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [5, 10, 20, 40],
        "FP_ratio": [1.0, 2.0],
    }

    def __init__(
        self,
        n_neighbors: int | None = 10,
        *,
        n_components: int = 2,
        metric: str | None = None,
        MN_ratio: float = 0.5,
        FP_ratio: float = 2.0,
        lr: float = 1.0,
        num_iters: int | tuple[int, int, int] = (100, 100, 250),
        apply_pca: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.MN_ratio = MN_ratio
        self.FP_ratio = FP_ratio
        self.lr = lr
        self.num_iters = num_iters
        self.apply_pca = apply_pca
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        if self.n_neighbors is not None:  # None is PaCMAP's own rule, which grows with the rows
            check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)

    def settings_for(self, n_rows: int) -> dict[str, Any]:
        # With more pairs a row than there are rows, PaCMAP would lower this with a logged warning.
        room = int((n_rows - 2) / (1 + self.MN_ratio + self.FP_ratio))
        lowered = {"n_neighbors": max(1, room)} if (self.n_neighbors or 10) > room else {}
        return self.get_params() | lowered

    def embed(self, X: Matrix, metric: str, seed: int) -> np.ndarray:
        import pacmap

        settings = self.settings_for(len(X))
        del settings["metric"]
        settings["distance"] = metric
        # A seeded fit puts faiss on one thread itself, and never sets it back.
        openmp = ThreadpoolController().select(user_api="openmp")
        with openmp.limit(limits=1), global_seed_kept():
            return rebuilt(pacmap.PaCMAP, settings, seed).fit_transform(X, save_pairs=False)
