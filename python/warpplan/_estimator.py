"""What all estimators share. A fit is a run of the library, and what follows it is that run's `predict`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from . import _calls, _inputs, _tables, _tensors
from ._calls import Arrays
from ._sklearn import BaseEstimator, NotFittedError
from .errors import InputError
from .reports import Report

Devices = str | Sequence[str] | None
Options = Mapping[str, Any] | None
RandomState = int | np.random.RandomState | np.random.Generator | None

# The options that say where a call runs, and so hold for `predict` too.
PLACING = {"fleet", "host_memory", "scratch", "split", "device_timeout", "by_place"}


def seed(random_state: RandomState) -> Any:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    return random_state


def unless_auto(value: Any) -> Any:
    return None if isinstance(value, str) and value == "auto" else value


class Estimator(BaseEstimator):
    _workload: ClassVar[str]
    # The attributes that hold the model, by the names of their files.
    _attributes: ClassVar[dict[str, str]]

    devices: Devices
    options: Options

    labels_: Any
    n_features_in_: int
    n_iter_: int
    report_: Report

    def predict(self, X: Any) -> Any:
        """Each row's cluster."""
        return _tensors.in_kind(self._apply(X)[1]["labels.npy"], X)

    def _fit(self, X: Any, keywords: Mapping[str, Any]) -> Arrays:
        options = dict(self.options or {})
        rows = self._read(X, _inputs.listed(options.get("columns")))
        if "out" in options:
            raise InputError("an estimator keeps its result in memory; warpplan.run(..., out=) writes a folder")
        report, arrays = _calls.run(self._workload, rows, {"devices": self.devices, **keywords, **options})
        self.report_, self.n_iter_ = report, report.iterations
        self.n_features_in_ = rows.shape[1] if rows.shape else report.data_dims
        vars(self).pop("feature_names_in_", None)
        if names := rows.names if rows.shape else report.data.get("columns"):
            self.feature_names_in_ = np.array(names, dtype=object)
        for file, attribute in self._attributes.items():
            setattr(self, attribute, _tensors.in_kind(arrays[file], X))
        self.labels_ = _tensors.in_kind(arrays["labels.npy"], X) if "labels.npy" in arrays else None
        return arrays

    def _apply(self, X: Any, **keywords: Any) -> tuple[Report, Arrays]:
        """Runs `predict` with the model as its attributes now have it."""
        model = {file: np.ascontiguousarray(self._array(attribute)) for file, attribute in self._attributes.items()}
        model["report.json"] = np.frombuffer(self.report_.to_json().encode(), np.uint8)
        placing = {name: value for name, value in (self.options or {}).items() if name.replace("-", "_") in PLACING}
        return _calls.run(model, self._read_more(X), {"devices": self.devices, **placing, **keywords})

    def _matrix(self, X: Any) -> Any:
        """The model's columns of X, as one array on the host."""
        if _inputs.is_path(X):
            raise InputError("this takes rows in memory, and not a path")
        names, known = self._read_more(X).names, self.report_.data.get("columns", [])
        if not _tables.is_table(X):
            rows = _inputs.numbers(X, "X")
        else:
            columns = _tables.numbers(X, known)[1]
            if names and known:
                by_name = dict(zip(names, columns, strict=True))
                if missing := [name for name in known if name not in by_name]:
                    raise InputError(f"the model's column {missing[0]!r} is missing from X")
                columns = [by_name[name] for name in known]
            rows = np.column_stack(columns)
        if rows.shape[1] != self.report_.data_dims:
            raise InputError(f"give just the {self.report_.data_dims} columns that the model was fitted to")
        return rows

    def _array(self, attribute: str) -> Any:
        if not hasattr(self, "report_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return _inputs.numbers(getattr(self, attribute), attribute)

    def _read(self, X: Any, wanted: Sequence[str]) -> _inputs.Input:
        rows = _inputs.read(X, "X", wanted)
        if rows.shape is not None and len(rows.shape) != 2:
            raise InputError(f"X has shape {rows.shape}, and must have two axes. Reshape your data to rows x columns")
        for count, what in zip(rows.shape or (), ["sample(s)", "feature(s)"], strict=False):
            if count == 0:
                raise InputError(f"X is empty: it has 0 {what} (shape={rows.shape}) while a minimum of 1 is required.")
        return rows

    def _read_more(self, X: Any) -> _inputs.Input:
        """Rows like those of the fit. Where both have names, the library matches the columns by them."""
        known = self.report_.data.get("columns", [])
        rows = self._read(X, known)
        if (
            rows.shape
            and not (known and rows.names)
            and rows.shape[1] not in (self.n_features_in_, self.report_.data_dims)
        ):
            name = type(self).__name__
            raise InputError(
                f"X has {rows.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input"
            )
        return rows
