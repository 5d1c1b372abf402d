"""Mean shift with a uniform kernel."""

from typing import Any, ClassVar

import numpy as np

from ._estimator import Columns, Devices, Estimator, Options
from ._sklearn import ClusterMixin


def widths(bandwidth: Any) -> list[Any] | None:
    return None if bandwidth is None else list(np.atleast_1d(bandwidth))


class MeanShift(ClusterMixin, Estimator):
    """Mean shift, with the same bytes on any devices.

    Parameters
    ----------
    bandwidth : float or one for each column, optional
        By default it is estimated from a sample. `bandwidth_` has what was used.
    max_iter : int
    bin_seeding, n_jobs
        Accepted as scikit-learn has them. The seeds are always thinned, and `devices` says where the work goes.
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

    _workload = "mean-shift"
    _attributes: ClassVar = {"centres.npy": "cluster_centers_"}

    cluster_centers_: Any

    def __init__(
        self,
        *,
        bandwidth: Any = None,
        max_iter: int = 300,
        bin_seeding: bool = True,
        n_jobs: int | None = None,
        standardize: bool = False,
        missing: str = "refuse",
        one_hot: Columns = None,
        devices: Devices = None,
        options: Options = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.max_iter = max_iter
        self.bin_seeding = bin_seeding
        self.n_jobs = n_jobs
        self.standardize = standardize
        self.missing = missing
        self.one_hot = one_hot
        self.devices = devices
        self.options = options

    def fit(self, X: Any, y: object = None) -> "MeanShift":
        self._fit(X, {"bandwidth": widths(self.bandwidth), "max_iter": self.max_iter})
        self.bandwidth_ = np.array(self.report_.workload.bandwidth)
        return self

    def fit_predict(self, X: Any, y: object = None) -> Any:
        return self.fit(X).labels_

    def distances(self, X: Any) -> Any:
        """Each row's distance to its own centre."""
        return self._answer(X, "distances", distances=True)
