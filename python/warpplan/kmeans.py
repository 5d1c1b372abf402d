"""Exact k-means."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _inputs, _tensors
from ._estimator import Devices, Estimator, Options, RandomState, seed, unless_auto
from ._sklearn import ClusterMixin, TransformerMixin
from .errors import InputError

# `transform` widens this many values at a time.
BLOCK_VALUES = 1 << 20


class KMeans(TransformerMixin, ClusterMixin, Estimator):
    """k-means whose labels are those of float64, with the same bytes on any devices.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", an array of centres, or a path
    n_init : int or "auto"
        "auto" is from 10 starts on small data to 1 on large.
    max_iter, tol
        As in scikit-learn.
    random_state : int or generator, optional
        An integer is `--seed`. None is 0, so a fit can always be repeated.
    metric : "euclidean" or "cosine"
    algorithm, copy_x, verbose
        Accepted as scikit-learn has them. The method is Lloyd's, and X is never changed.
    devices : str or list of str, optional
        Such as `"gpu:0"`, `"cpu"` or `"sim:h100"`. By default the GPUs found, or else the CPU.
    options : dict, optional
        Any other flags of `warpplan run`, such as `{"host_memory": "8GiB", "columns": ["x", "y"]}`.
    """

    _workload = "kmeans"
    _attributes: ClassVar = {"centres.npy": "cluster_centers_"}

    cluster_centers_: Any
    inertia_: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: RandomState = None,
        metric: str = "euclidean",
        algorithm: str = "lloyd",
        copy_x: bool = True,
        verbose: int = 0,
        devices: Devices = None,
        options: Options = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.metric = metric
        self.algorithm = algorithm
        self.copy_x = copy_x
        self.verbose = verbose
        self.devices = devices
        self.options = options

    def fit(self, X: Any, y: object = None) -> "KMeans":
        if self.algorithm not in ("lloyd", "elkan"):
            raise InputError(f"algorithm must be 'lloyd' or 'elkan', not {self.algorithm!r}")
        keywords = {
            "k": self.n_clusters,
            "init": _inputs.read(self.init, "init").rows,
            "n_init": unless_auto(self.n_init),
            "max_iter": self.max_iter,
            "tol": self.tol,
            "seed": seed(self.random_state),
            "metric": self.metric,
        }
        self._fit(X, keywords)
        self.inertia_ = self.report_.inertia
        return self

    def fit_predict(self, X: Any, y: object = None) -> Any:
        return self.fit(X).labels_

    def fit_transform(self, X: Any, y: object = None) -> Any:
        return self.fit(X).transform(X)

    def score(self, X: Any, y: object = None) -> float:
        """The inertia of X, negated."""
        return -float(self._apply(X)[0].inertia)

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre. It is computed on the host."""
        centres = self._array("cluster_centers_")
        rows = self._matrix(X)
        distances = np.empty((len(rows), len(centres)), np.float32 if rows.dtype == np.float32 else np.float64)
        # About the centres' mean, the squares cancel least.
        origin = centres.mean(axis=0)
        centres = centres - origin
        step = max(1, BLOCK_VALUES // max(centres.shape))
        for start in range(0, len(rows), step):
            block = rows[start : start + step].astype(np.float64)
            if self.report_.workload.metric == "cosine":
                block /= np.linalg.norm(block, axis=1, keepdims=True)
            if not np.isfinite(block).all():
                row = start + np.argmin(np.isfinite(block).all(axis=1))
                raise InputError(f"row {row} of X (counted from 0) has NaN or infinity, or no direction for the cosine")
            block -= origin
            squares = (block**2).sum(axis=1, keepdims=True) - 2 * block @ centres.T + (centres**2).sum(axis=1)
            distances[start : start + step] = np.sqrt(np.maximum(squares, 0))
        return _tensors.in_kind(distances, X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        return np.array([f"kmeans{index}" for index in range(len(self._array("cluster_centers_")))], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
