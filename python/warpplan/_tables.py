"""The columns of pandas, Polars and Arrow tables. None of those is imported here."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError


def is_table(data: object) -> bool:
    return hasattr(data, "column_names") or hasattr(data, "columns") and hasattr(data, "dtypes")


def numbers(table: Any, wanted: Collection[str]) -> tuple[list[str], list[NDArray[Any]]]:
    """The names, if all are strings, and the columns. A missing cell is NaN, and a column of vectors gives several."""
    if hasattr(table, "column_names"):
        pairs = list(zip(table.column_names, table.columns, strict=True))
    elif hasattr(table, "get_columns"):
        pairs = [(column.name, column) for column in table.get_columns()]
    else:
        pairs = list(table.items())
    names, columns = [], []
    for place, (name, column) in enumerate(pairs):
        values = _values(column)
        if values is None and wanted and not {str(name).lower(), str(place)} & {each.lower() for each in wanted}:
            # It only keeps its place, so that the others keep their numbers.
            values = np.broadcast_to(np.float32("nan"), len(column))
        if values is None:
            kind = getattr(column, "dtype", None) or column.type
            raise InputError(f"the column {name!r} holds text or other values ({kind}), not numbers; leave it out")
        names += [name] if values.ndim == 1 else [f"{name}[{index}]" for index in range(values.shape[1])]
        columns += [values] if values.ndim == 1 else list(values.T)
    return (names if all(isinstance(name, str) for name, _ in pairs) else []), columns


def _values(column: Any) -> NDArray[Any] | None:
    if hasattr(getattr(column, "type", None), "list_size") and column.null_count == 0:
        # Arrow's vectors of one length lie row after row.
        whole = column.combine_chunks() if hasattr(column, "chunks") else column
        flat = _values(whole.flatten())
        return None if flat is None else flat.reshape(len(column), column.type.list_size)
    values = np.asarray(column)
    if values.dtype == object:
        try:
            values = _from_objects(values)
        except (TypeError, ValueError):
            return None
    is_real = values.dtype.kind in "biuf" and values.dtype.itemsize <= 8 and values.ndim <= 2
    return values.astype(values.dtype.newbyteorder("="), copy=False) if is_real else None


def _from_objects(cells: NDArray[Any]) -> NDArray[Any]:
    """Lists of numbers, decimals, and booleans of which some are missing."""
    if any(isinstance(cell, str | bytes) for cell in cells):
        raise TypeError("text")
    if len(cells) > 0 and np.ndim(cells[0]) == 1:
        return np.stack(list(cells))
    return np.array([np.nan if cell is None or type(cell).__name__ == "NAType" else float(cell) for cell in cells])
