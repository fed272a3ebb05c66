"""TriMap as an embedtrust reducer."""

from typing import Any, ClassVar

import numpy as np
import torch
from trimap import TorchTRIMAP

from embedtrust.reducers import Reducer


class TriMap(Reducer):
    """TriMap (Amid & Warmuth 2019), with the parameters of ``trimap.TorchTRIMAP``.

    The package's older ``TRIMAP`` class takes no seed, so it cannot give a repeatable null.
    """

    metrics: ClassVar[dict[str, str]] = {
        "euclidean": "euclidean",
        "cosine": "cosine",
        "cityblock": "manhattan",
    }
    default_grid: ClassVar[dict[str, list[Any]]] = {"n_inliers": [6, 12, 24], "n_outliers": [4, 8]}

    def __init__(
        self,
        n_inliers: int = 12,
        *,
        n_components: int = 2,
        metric: str | None = None,
        n_outliers: int = 4,
        n_random: int = 3,
        weight_temp: float = 0.5,
        lr: float = 0.1,
        n_iters: int = 400,
        random_state: Any = None,
    ) -> None:
        self.n_inliers = n_inliers
        self.n_components = n_components
        self.metric = metric
        self.n_outliers = n_outliers
        self.n_random = n_random
        self.weight_temp = weight_temp
        self.lr = lr
        self.n_iters = n_iters
        self.random_state = random_state

    def embed(self, X: np.ndarray, metric: str, seed: int) -> np.ndarray:
        settings = {**self.get_params(), "distance": metric, "random_state": seed}
        settings["n_dims"] = settings.pop("n_components")
        del settings["metric"]
        n_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the order of its sums, and so the map, depends on the threads
        try:
            return TorchTRIMAP(**settings, device="cpu").fit_transform(X).numpy()
        finally:
            torch.set_num_threads(n_threads)
