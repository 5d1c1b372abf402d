"""Keyword arguments as the library's options, and its results as arrays."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _inputs, _native
from ._native import Rows
from ._progress import Watcher
from .reports import Report

Arrays = dict[str, Any]

# A larger result stays in the pages that it was written to. Smaller ones are copied, so as not to keep a mapping each.
LARGEST_COPIED_BYTES = 1 << 20


def options(keywords: Mapping[str, Any]) -> list[tuple[str, Rows | str | None]]:
    """`max_iter=5` is `--max-iter 5`. True is a switch, None and False are nothing, and a list repeats its flag."""
    flags = {name: "device" if name == "devices" else name.replace("_", "-") for name in keywords}
    return [(flags[name], each) for name, value in keywords.items() for each in _values(name, value)]


def _values(name: str, value: Any) -> Iterator[Rows | str | None]:
    if value is None or isinstance(value, bool | np.bool_):
        yield from [None] if value else []
    elif isinstance(value, Rows):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _values(name, each)
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield _inputs.read(each, key).rows if _is_array(each) else f"{key}={_text(each)}"
    else:
        yield _inputs.read(value, name).rows if _is_array(value) else _text(value)


def _is_array(value: object) -> bool:
    return len(getattr(value, "shape", ())) > 0 or isinstance(value, list)


def _text(value: Any) -> str:
    if isinstance(value, range) and value.step == 1:
        return f"{value.start}..{value.stop - 1}"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def run(subject: str | Arrays, data: _inputs.Input, keywords: Mapping[str, Any]) -> tuple[Report, Arrays]:
    """Runs a workload, or labels the rows with a result. The arrays go by the names of their files."""
    if data.card is not None and not any(keywords.get(name) for name in ["devices", "device", "fleet"]):
        keywords = {**keywords, "devices": f"gpu:{data.card}"}
    with Watcher() as watcher:
        if isinstance(subject, str):
            printed, results, on_card = _native.run(subject, data.rows, options(keywords), watcher)
        else:
            printed, results, on_card = _native.predict(
                Rows.folder("the model", subject), data.rows, options(keywords), watcher
            )
    arrays = {name: np.asarray(array) for name, array in results.items()}
    arrays = {name: array.copy() if array.nbytes <= LARGEST_COPIED_BYTES else array for name, array in arrays.items()}
    return Report(*printed), {**arrays, **on_card}
