"""Gaussian mixtures."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _inputs
from ._estimator import Columns, Devices, Estimator, Options, RandomState, seed, unless_auto, weights
from ._native import Rows
from ._sklearn import DensityMixin
from .errors import InputError


def _inverse(covariances: NDArray[Any]) -> NDArray[Any]:
    return np.linalg.inv(covariances) if covariances.ndim == 3 else 1 / covariances


class Mixture(DensityMixin, Estimator):
    """What a fitted mixture can do, however it was fitted."""

    _attributes: ClassVar = {"weights.npy": "weights_", "means.npy": "means_", "covariances.npy": "covariances_"}

    n_components: int | range
    covariance_type: str
    tol: float
    reg_covar: float | None
    max_iter: int
    n_init: int | str
    random_state: RandomState

    weights_: Any
    means_: Any
    covariances_: Any

    def _search(self) -> dict[str, Any]:
        return {
            "k": self.n_components,
            "covariance": self.covariance_type,
            "tol": self.tol,
            "reg_covar": self.reg_covar,
            "max_iter": self.max_iter,
            "n_init": unless_auto(self.n_init),
            "seed": seed(self.random_state),
        }

    @property
    def precisions_(self) -> NDArray[Any]:
        return _inverse(self._array("covariances_"))

    @property
    def precisions_cholesky_(self) -> NDArray[Any]:
        covariances = self._array("covariances_")
        if covariances.ndim == 2:
            return _inverse(np.sqrt(covariances))
        return np.triu(_inverse(np.linalg.cholesky(covariances)).transpose(0, 2, 1))

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability in each component."""
        return self._answer(X, "probabilities", probabilities=True)

    def score_samples(self, X: Any) -> Any:
        """The log of the mixture's density at each row."""
        return self._answer(X, "log_density", log_density=True)

    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of the rows."""
        return float(self._apply(X)[0].log_likelihood)

    def bic(self, X: Any) -> float:
        return float(self._apply(X)[0].bic)

    def aic(self, X: Any) -> float:
        report, covariances = self._apply(X)[0], self._array("covariances_")
        dims = covariances.shape[1]
        each = 1 + dims + (dims * (dims + 1) // 2 if covariances.ndim == 3 else dims)
        return float(2 * (report.clusters * each - 1) - 2 * report.log_likelihood * report.data_rows)

    def sample(self, n_samples: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
        """Rows drawn from the mixture, and the component of each."""
        shares, means, covariances = map(self._array, self._attributes.values())
        random = np.random.default_rng(seed(self.random_state))
        counts = random.multinomial(n_samples, shares / shares.sum())
        full = covariances if covariances.ndim == 3 else map(np.diag, covariances)
        parts = [random.multivariate_normal(*each) for each in zip(means, full, counts, strict=True)]
        return np.concatenate(parts), np.repeat(np.arange(len(counts)), counts)


class GaussianMixture(Mixture):
    """EM in float64, with the same bytes on any devices.

    Parameters
    ----------
    n_components : int or range
        From a range, such as `range(2, 21)`, BIC chooses.
    covariance_type : "full" or "diag"
    tol, max_iter, warm_start
        As in scikit-learn.
    reg_covar : float, optional
        By default a millionth of each column's variance within a cluster.
    n_init : int or "auto"
        "auto" is from 10 starts on small data to 1 on large.
    weights_init, means_init, precisions_init : arrays, optional
        A mixture to start from. Give all three or none.
    random_state : int or generator, optional
        An integer is `--seed`. None is 0.
    standardize : bool
        Clusters each column scaled to variance 1. The model stays in the data's own units.
    missing : "refuse", "drop" or "mean"
        A dropped row gets the label -1.
    one_hot : list of columns, optional
        Each value of these becomes a column of 0 and 1.
    devices : str or list of str, optional
        Such as `"gpu:0"`, `"cpu"` or `"sim:h100"`. By default the GPUs found, or else the CPU.
    options : dict, optional
        Any other flags of `warpplan run`, such as `{"host_memory": "8GiB", "columns": ["x", "y"]}`.
    """

    _workload = "gmm"

    def __init__(
        self,
        n_components: int | range = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int | str = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: RandomState = None,
        warm_start: bool = False,
        standardize: bool = False,
        missing: str = "refuse",
        one_hot: Columns = None,
        devices: Devices = None,
        options: Options = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.standardize = standardize
        self.missing = missing
        self.one_hot = one_hot
        self.devices = devices
        self.options = options

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> "GaussianMixture":
        self._fit(X, self._search() | self._start() | {"weights": weights(sample_weight)})
        self.converged_, self.lower_bound_ = self.report_.converged, self.report_.log_likelihood
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Any:
        return self.fit(X, y, sample_weight).labels_

    def _start(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ["weights_init", "means_init", "precisions_init"]}
        if self.warm_start and hasattr(self, "report_"):
            arrays, count = [self._array(attribute) for attribute in self._attributes.values()], {"k": None}
        elif all(value is None for value in given.values()):
            return {}
        elif any(value is None for value in given.values()):
            raise InputError("give all of weights_init, means_init and precisions_init, or none")
        else:
            shares, means, precisions = (_inputs.numbers(value, name) for name, value in given.items())
            arrays, count = [shares, means, _inverse(precisions)], {}
        files = dict(zip(self._attributes, map(np.ascontiguousarray, arrays), strict=True))
        return {"init": Rows.folder("the first mixture", files), **count}
