"""Arrays of PyTorch, CuPy and any other library that speaks DLPack. None of those is imported here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Rows


def is_tensor(data: object) -> bool:
    # Arrow's arrays speak DLPack too, but only while no cell is missing.
    return hasattr(data, "__dlpack__") and hasattr(data, "shape") and not isinstance(data, np.ndarray)


def _library(data: object) -> str:
    return next(
        (
            name
            for name in ("torch", "cupy")
            if any(kind.__module__.split(".")[0] == name for kind in type(data).__mro__)
        ),
        "",
    )


def rows(name: str, tensor: Any) -> Rows:
    if _library(tensor) == "torch":
        tensor = tensor.detach()
    return Rows.dlpack(name, tensor.__dlpack__())


def to_host(tensor: Any) -> NDArray[Any]:
    match _library(tensor):
        case "torch":
            tensor = tensor.detach().cpu()
            tensor = tensor.float() if tensor.dtype == sys.modules["torch"].bfloat16 else tensor
        case "cupy":
            tensor = tensor.get()
    return np.from_dlpack(tensor)


def in_kind(array: NDArray[Any], like: Any) -> Any:
    """As an array of the same library as `like`, and on the same device, if that is a tensor."""
    if not is_tensor(like):
        return array
    match _library(like):
        case "torch":
            return sys.modules["torch"].from_numpy(array).to(like.device)
        case "cupy":
            with like.device:
                return sys.modules["cupy"].asarray(array)
    if hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().asarray(array, device=like.device)
    return array
