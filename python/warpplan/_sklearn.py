"""scikit-learn's base classes where it is installed, and what is needed of them where it is not."""

import inspect
from typing import TYPE_CHECKING, Any

from .errors import Error, InputError


class _Parameters:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Any:
        for name, value in params.items():
            if name not in self.get_params():
                raise InputError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        usual = inspect.signature(type(self)).parameters
        changed = [f"{name}={value!r}" for name, value in self.get_params().items() if value is not usual[name].default]
        return f"{type(self).__name__}({', '.join(changed)})"


class BaseEstimator(_Parameters): ...


class ClusterMixin: ...


class DensityMixin: ...


class TransformerMixin: ...


class _NotFitted(ValueError, AttributeError): ...


if not TYPE_CHECKING:
    try:
        from sklearn.base import BaseEstimator, ClusterMixin, DensityMixin, TransformerMixin  # noqa: F401
        from sklearn.exceptions import NotFittedError as _NotFitted
    except ImportError:
        pass


class NotFittedError(Error, _NotFitted):
    """An estimator was used before `fit`."""
