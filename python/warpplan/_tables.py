"""The columns of pandas, Polars and Arrow tables. None of those is imported here."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_table(data: object) -> bool:
    return hasattr(data, "column_names") or hasattr(data, "columns") and hasattr(data, "dtypes")


def numbers(table: Any, reads_words: bool) -> tuple[list[str], list[NDArray[Any]], dict[int, list[str]]]:
    """The names, if all are strings, the columns, and the words of those that hold text.

    A missing cell is NaN, and a column of vectors gives several. The library refuses text unless it is left out or
    one-hot, so without `reads_words` such a column only keeps its place.
    """
    if hasattr(table, "column_names"):
        pairs = list(zip(table.column_names, table.columns, strict=True))
    elif hasattr(table, "get_columns"):
        pairs = [(column.name, column) for column in table.get_columns()]
    else:
        pairs = list(table.items())
    names: list[str] = []
    columns: list[NDArray[Any]] = []
    words: dict[int, list[str]] = {}
    for name, column in pairs:
        values = _values(column)
        if values is None:
            values, words[len(columns)] = _coded(column) if reads_words else (np.broadcast_to(-1, len(column)), [])
        names += [name] if values.ndim == 1 else [f"{name}[{index}]" for index in range(values.shape[1])]
        columns += [values] if values.ndim == 1 else list(values.T)
    return (names if all(isinstance(name, str) for name, _ in pairs) else []), columns, words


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


def _is_missing(cell: object) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType") or isinstance(cell, float) and math.isnan(cell)


def _coded(column: Any) -> tuple[NDArray[Any], list[str]]:
    """Each cell as the index of its word, or -1 if it is missing, and the words."""
    codes: dict[str, int] = {}
    cells = column.to_pylist() if hasattr(column, "to_pylist") else column
    indices = [-1 if _is_missing(cell) else codes.setdefault(str(cell), len(codes)) for cell in cells]
    return np.array(indices, np.int32), list(codes)


def _from_objects(cells: NDArray[Any]) -> NDArray[Any]:
    """Lists of numbers, decimals, and booleans of which some are missing."""
    if any(isinstance(cell, str | bytes) for cell in cells):
        raise TypeError("text")
    if len(cells) > 0 and np.ndim(cells[0]) == 1:
        return np.stack(list(cells))
    return np.array([np.nan if _is_missing(cell) else float(cell) for cell in cells])
