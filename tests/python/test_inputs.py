"""Every kind of array gives the command's bytes, and every bad one an exception that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import warpplan

X = np.random.default_rng(0).integers(0, 200, (400, 3)).astype(np.float64)
COLUMNS = dict(zip("abc", X.T, strict=True))


class Tensor:
    """It speaks only DLPack, and brings results back in kind."""

    device = "cpu"

    def __init__(self, array):
        self.array, self.shape, self.__dlpack__ = array, array.shape, array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__

    def __array_namespace__(self):
        return self

    def asarray(self, array, device):
        return Tensor(array)


@pytest.mark.parametrize(
    ("model", "words", "attributes"),
    [
        (warpplan.KMeans(4, random_state=3), "kmeans -k 4 --seed 3", {"centres": "cluster_centers_"}),
        (warpplan.GaussianMixture(2, n_init=1), "gmm -k 2 --n-init 1", {"covariances": "covariances_"}),
        (warpplan.MeanShift(bandwidth=70), "mean-shift --bandwidth 70", {"centres": "cluster_centers_"}),
        (warpplan.IncrementalMixture(2), "td -k 2 --state state.json", {"means": "means_"}),
        (warpplan.IncrementalMeanShift(bandwidth=70), "mg --bandwidth 70 --state state.json", {"nodes": "nodes_"}),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_python_and_the_command_give_the_same_bytes(model, words, attributes, call, tmp_path):
    workload, *flags = words.split()
    for part in np.split(X, 2) if hasattr(model, "partial_fit") else [X]:
        np.save(tmp_path / "rows.npy", part)
        call("run", workload, "rows.npy", "--out", "out", "--overwrite", *flags)
        getattr(model, "partial_fit", model.fit)(part)
        for file, attribute in (attributes | {"labels": "labels_"}).items():
            assert getattr(model, attribute).tobytes() == np.load(tmp_path / f"out/{file}.npy").tobytes()
        np.testing.assert_array_equal(model.predict(tmp_path / "rows.npy"), model.labels_)


def test_every_layout_gives_the_same_centres(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    kinds = {
        "lists": X.tolist(),
        "by columns": np.asfortranarray(X),
        "backwards": X[::-1, ::-1].copy()[::-1, ::-1],
        "every other": np.repeat(X, 2, axis=0)[::2],
        "unaligned": unaligned,
        "big-endian": X.astype(">f8"),
        "integers": X.astype(np.int64),
        "mapped": np.load(tmp_path / "rows.npy", mmap_mode="r"),
        "path": tmp_path / "rows.npy",
        "pandas": pd.DataFrame(COLUMNS).astype({"a": "Int32", "b": np.uint8}),
        "polars": pl.DataFrame(COLUMNS),
        "polars vectors": pl.DataFrame({"vector": X}),
        "arrow": pa.concat_tables([pa.table(COLUMNS)[:7], pa.table(COLUMNS)[7:]]),
        "arrow vectors": pa.table({"vector": pa.FixedSizeListArray.from_arrays(X.ravel(), 3)}),
    }
    model = warpplan.KMeans(3, n_init=1)
    expected = model.fit(X).cluster_centers_.tobytes()
    for name, rows in kinds.items():
        assert model.fit(rows).cluster_centers_.tobytes() == expected, name
    labels = model.labels_
    assert model.fit(Tensor(np.asfortranarray(X))).cluster_centers_.array.tobytes() == expected
    np.testing.assert_array_equal(model.predict(Tensor(X)).array, labels)
    chosen = warpplan.KMeans(3, n_init=1, options={"columns": ["a", "b", "c"]})
    assert chosen.fit(pd.DataFrame({"name": "text", **COLUMNS})).cluster_centers_.tobytes() == expected


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.empty((0, 3)), "empty"),
        (np.empty((3, 0)), "empty"),
        (pd.DataFrame(), "empty"),
        (np.where(X == X[5, 1], np.nan, X), r"row \d+, column \d .* is NaN"),
        (np.ma.masked_equal(X, X[5, 1]), "is NaN"),
        (pl.DataFrame({"a": [1, None, 3]}), "row 1, column 0 .* is NaN"),
        (X[:, 0], "Reshape"),
        (X.reshape(200, 2, 3)[::2], "(?i)reshape"),
        (np.float64(1), "Reshape"),
        ([[1, 2], [3]], "not an array of numbers"),
        (np.zeros((2, 70_000)), "too many"),
        (X.astype(str), "holds text"),
        (X.astype(complex), "Complex"),
        (X.astype("datetime64[s]"), "not real numbers"),
        (scipy.sparse.csr_array(X), "Sparse"),
        (pd.DataFrame({"city": "Oslo", **COLUMNS}), "`city`.* holds text"),
        (pl.DataFrame({"city": ["Oslo"] * 400, **COLUMNS}), "`city`.* holds text"),
        (pa.table({"city": ["Oslo"] * 400, **COLUMNS}), "`city`.* holds text"),
        ("missing.npy", "cannot read missing.npy"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_rows_are_named(rows, cause):
    with pytest.raises(warpplan.InputError, match=cause):
        warpplan.KMeans(2).fit(rows)


@pytest.mark.parametrize(
    ("keywords", "kind", "cause"),
    [
        ({"devices": "gpu:99"}, warpplan.Error, "gpu:99"),
        ({"devices": "h900"}, ValueError, "unknown device"),
        ({"n_clusters": 401}, ValueError, "more than the 400 rows"),
        ({"n_clusters": -1}, ValueError, "whole number"),
        ({"init": X[:2, :2]}, ValueError, "2 centres of 2 columns"),
        ({"options": {"max_itre": 1}}, ValueError, "did you mean `max-iter`"),
    ],
)
def test_bad_options_are_named(keywords, kind, cause):
    with pytest.raises(kind, match=cause):
        warpplan.KMeans(**{"n_clusters": 2, **keywords}).fit(X)
