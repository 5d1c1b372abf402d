"""TD and MG, which take rows block by block and can go on with more."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ._estimator import Columns, Devices, Estimator, Options, RandomState
from ._sklearn import ClusterMixin
from .mean_shift import widths
from .mixture import Mixture

if TYPE_CHECKING:
    from typing import Self


class Incremental(Estimator):
    """Its state is that of `--state`: clusters keep their numbers, and a batch that it has seen counts once."""

    block_rows: int | None
    half_life: int | None

    def _each_block(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: object = None) -> "Self":
        return self._absorb(X, np.empty(0, np.uint8))

    def partial_fit(self, X: Any, y: object = None) -> "Self":
        """Adds these rows to the model. `labels_` then has their clusters."""
        if not hasattr(self, "report_"):
            return self.fit(X)
        self._read_more(X)
        return self._absorb(X, self._state)

    def fit_predict(self, X: Any, y: object = None) -> Any:
        return self.fit(X).labels_

    def _absorb(self, X: Any, state: NDArray[np.uint8]) -> "Self":
        blocks = {"block_rows": self.block_rows, "half_life": self.half_life, "state": state}
        self._state: NDArray[np.uint8] = self._fit(X, self._each_block() | blocks).get("state.json", state)
        self.n_clusters_, self.n_samples_seen_ = self.report_.clusters, self.report_.blocks.rows_in_model
        return self


class IncrementalMixture(Incremental, Mixture):
    """TD: a Gaussian mixture of all rows so far, in bounded memory.

    Parameters
    ----------
    n_components, covariance_type, tol, reg_covar, max_iter, n_init, random_state
        As for `GaussianMixture`.
    block_rows : int, optional
        The rows that are clustered at a time. By default 16,384.
    half_life : int, optional
        A row's weight halves each time this many more have come.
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

    _workload = "td"

    def __init__(
        self,
        n_components: int | range = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int | str = "auto",
        random_state: RandomState = None,
        block_rows: int | None = None,
        half_life: int | None = None,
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
        self.random_state = random_state
        self.block_rows = block_rows
        self.half_life = half_life
        self.standardize = standardize
        self.missing = missing
        self.one_hot = one_hot
        self.devices = devices
        self.options = options

    def _each_block(self) -> dict[str, Any]:
        return self._search()


class IncrementalMeanShift(ClusterMixin, Incremental):
    """MG: the modes of all rows so far, joined where no valley lies between them.

    `nodes_` has the modes, and `node_labels_` the cluster of each.

    Parameters
    ----------
    bandwidth, max_iter
        As for `MeanShift`. An estimated bandwidth is that of the first batch.
    block_rows, half_life
        As for `IncrementalMixture`.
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

    _workload = "mg"
    _attributes: ClassVar = {"nodes.npy": "nodes_", "node_labels.npy": "node_labels_"}

    nodes_: Any
    node_labels_: Any

    def __init__(
        self,
        *,
        bandwidth: Any = None,
        max_iter: int = 300,
        block_rows: int | None = None,
        half_life: int | None = None,
        standardize: bool = False,
        missing: str = "refuse",
        one_hot: Columns = None,
        devices: Devices = None,
        options: Options = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.max_iter = max_iter
        self.block_rows = block_rows
        self.half_life = half_life
        self.standardize = standardize
        self.missing = missing
        self.one_hot = one_hot
        self.devices = devices
        self.options = options

    def _each_block(self) -> dict[str, Any]:
        return {"bandwidth": widths(self.bandwidth), "max_iter": self.max_iter}
