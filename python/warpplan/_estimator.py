"""What all estimators share. A fit is a run of the library, and what follows it is that run's `predict`."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from . import _calls, _inputs, _tensors
from ._calls import Arrays
from ._sklearn import BaseEstimator, NotFittedError
from .errors import InputError
from .reports import Report

Devices = str | Sequence[str] | None
Columns = str | Sequence[str | int] | None
Options = Mapping[str, Any] | None
RandomState = int | np.random.RandomState | np.random.Generator | None

# The options that say where a call runs, and so hold for `predict` too.
PLACING = {"fleet", "host_memory", "scratch", "split", "device_timeout", "by_place"}


def seed(random_state: RandomState) -> Any:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    return random_state


def weights(sample_weight: Any) -> Any:
    """An array, a path or a column's name, as the option `weights`."""
    return None if sample_weight is None else _inputs.read(sample_weight, "sample_weight").rows


def unless_auto(value: Any) -> Any:
    return None if isinstance(value, str) and value == "auto" else value


class Estimator(BaseEstimator):
    _workload: ClassVar[str]
    # The attributes that hold the model, by the names of their files.
    _attributes: ClassVar[dict[str, str]]

    standardize: bool
    missing: str
    one_hot: Columns
    devices: Devices
    options: Options

    labels_: Any
    cluster_sizes_: Any
    n_features_in_: int
    n_iter_: int
    report_: Report

    def predict(self, X: Any) -> Any:
        """Each row's cluster, or -1 if it is dropped."""
        return self._answer(X, "labels")

    @property
    def clusters_(self) -> dict[str, Any]:
        """The columns of `clusters.csv`: each cluster's size, and its mean in each named column."""
        self._check_fitted()
        names, *lines = csv.reader(io.StringIO(self._clusters_csv))
        columns = np.array([[float(cell or "nan") for cell in line] for line in lines]).T
        return dict(zip(names, columns, strict=True)) | {"cluster": np.arange(len(lines))}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = self.missing != "refuse"
        return tags

    def _answer(self, X: Any, name: str, **keywords: Any) -> Any:
        """One array of what `predict` writes."""
        return _tensors.in_kind(self._apply(X, **keywords)[1][f"{name}.npy"], X)

    def _fit(self, X: Any, keywords: Mapping[str, Any]) -> Arrays:
        missing = None if self.missing == "refuse" else self.missing
        one_hot = None if self.one_hot is None else [str(column) for column in np.atleast_1d(self.one_hot)]
        options = {"standardize": self.standardize, "missing": missing, "one_hot": one_hot, **(self.options or {})}
        rows = self._read(X, bool(options["one_hot"]))
        if "out" in options:
            raise InputError("an estimator keeps its result in memory; warpplan.run(..., out=) writes a folder")
        report, arrays = _calls.run(self._workload, rows, {"devices": self.devices, **keywords, **options})
        self.report_, self.n_iter_ = report, report.iterations
        self.n_features_in_ = rows.shape[1] if rows.shape else len(self._model_columns())
        vars(self).pop("feature_names_in_", None)
        if any(names := rows.names if rows.shape else self._model_columns()):
            self.feature_names_in_ = np.array(names, dtype=object)
        for file, attribute in self._attributes.items():
            setattr(self, attribute, _tensors.in_kind(arrays[file], X))
        self.labels_ = _tensors.in_kind(arrays["labels.npy"], X) if "labels.npy" in arrays else None
        self.cluster_sizes_ = _tensors.in_kind(arrays["sizes.npy"], X)
        self._clusters_csv = arrays["clusters.csv"].tobytes().decode(errors="replace")
        return arrays

    def _apply(self, X: Any, **keywords: Any) -> tuple[Report, Arrays]:
        """Runs `predict` with the model as its attributes now have it."""
        model = {file: np.ascontiguousarray(self._array(attribute)) for file, attribute in self._attributes.items()}
        model["report.json"] = np.frombuffer(self.report_.to_json().encode(), np.uint8)
        placing = {name: value for name, value in (self.options or {}).items() if name.replace("-", "_") in PLACING}
        return _calls.run(model, self._read_more(X), {"devices": self.devices, **placing, **keywords})

    def _check_fitted(self) -> None:
        if not hasattr(self, "report_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    def _array(self, attribute: str) -> Any:
        self._check_fitted()
        return _inputs.numbers(getattr(self, attribute), attribute)

    def _model_columns(self) -> list[str]:
        """Those that the fit read, before any was made one-hot. They are empty if they have no names."""
        data = self.report_.data
        if "preparation" in data and data.preparation.inputs:
            return [column.name for column in data.preparation.inputs]
        return list(data.get("columns", [""] * self.report_.data_dims))

    def _read(self, X: Any, reads_words: bool) -> _inputs.Input:
        rows = _inputs.read(X, "X", reads_words)
        if rows.shape is not None and len(rows.shape) != 2:
            raise InputError(f"X has shape {rows.shape}, and must have two axes. Reshape your data to rows x columns")
        for count, what in zip(rows.shape or (), ["sample(s)", "feature(s)"], strict=False):
            if count == 0:
                raise InputError(f"X is empty: it has 0 {what} (shape={rows.shape}) while a minimum of 1 is required.")
        return rows

    def _read_more(self, X: Any) -> _inputs.Input:
        """Rows like those of the fit. Where both have names, the library matches the columns by them."""
        known = self._model_columns()
        rows = self._read(X, len(known) < self.report_.data_dims or self.one_hot is not None)
        if rows.shape and not (any(known) and rows.names) and rows.shape[1] not in (self.n_features_in_, len(known)):
            name = type(self).__name__
            raise InputError(
                f"X has {rows.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input"
            )
        return rows
