"""Paths, arrays, tables and tensors as the library's rows. Numbers are read where they lie."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _tables, _tensors
from ._native import Rows
from .errors import InputError


@dataclass
class Input:
    rows: Rows | str
    # None for a path.
    shape: tuple[int, ...] | None = None
    names: list[str] = field(default_factory=list)
    # The card that it lies on.
    card: int | None = None


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def read(data: Any, name: str, reads_words: bool = False) -> Input:
    """`name` is what errors call it. A table's text is read only if it `reads_words`, for one-hot columns."""
    if is_path(data):
        return Input(os.fsdecode(data))
    if _tables.is_table(data):
        names, columns, words = _tables.numbers(data, reads_words)
        shape = (len(data), len(columns))
        return Input(Rows.table(name, columns, names, words), shape, names)
    if _tensors.is_tensor(data):
        return Input(_tensors.rows(name, data), tuple(data.shape), card=_tensors.card_of(data))
    array = numbers(data, name)
    # An array with no columns has no rows to describe, and the caller says so.
    return Input(Rows.array(name, array.reshape(0) if array.shape[1:] == (0,) else array), array.shape)


def numbers(data: Any, name: str) -> NDArray[Any]:
    """As a NumPy array, which is a copy only if it has to be."""
    if hasattr(data, "nnz"):
        raise InputError(f"Sparse data is not supported; make {name} dense with .toarray()")
    if isinstance(data, bytes | bytearray):
        return np.frombuffer(data, np.uint8)
    if _tensors.is_tensor(data):
        return _tensors.to_host(data)
    if np.ma.is_masked(data):
        data = data.astype(np.result_type(data.dtype, np.float32)).filled(np.nan)
    try:
        array = np.asarray(data)
        if array.dtype == object:
            array = array.astype(np.float64)
    except ValueError as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} holds {array.dtype}")
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        what = "text" if array.dtype.kind in "SUT" else array.dtype
        raise InputError(f"{name} holds {what}, and not real numbers of up to 64 bits")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
