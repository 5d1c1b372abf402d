"""Arrow's files and streams, and bfloat16 in .npy: each must give the bytes of the same rows in a plain array."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import ROWS, arrays, refusal, result, result_of, run

NAMES = [f"a name that no view holds, {row}" if row % 3 else f"n{row}" for row in range(len(ROWS))]


def save(path, table, stream=False, rows=170, **options):
    with (pa.ipc.new_stream if stream else pa.ipc.new_file)(
        path, table.schema, options=pa.ipc.IpcWriteOptions(**options)
    ) as file:
        file.write_table(table, max_chunksize=rows)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_columns_are_found_among_any_others(tmp_path, stream, compression):
    count = len(ROWS)
    table = {
        "nothing": pa.nulls(count),
        "name": pa.array(NAMES, pa.string_view()),
        "tags": pa.array([[("a", 1)]] * count, pa.map_(pa.string(), pa.int8())),
        "x": pa.array([Decimal(value) for value in ROWS[:, 0]], pa.decimal128(9, 3)),
        "words": pa.array([["a", "b"]] * count),
        "point": pa.StructArray.from_arrays(
            [ROWS[:, 1].astype("f4"), pa.array(NAMES, pa.large_string())], ["y", "name"]
        ),
        "z": pa.array(ROWS[:, 2]).dictionary_encode(),
    }
    save(tmp_path / "data", pa.table(table), stream, compression=compression)
    expected = result_of(tmp_path, ROWS)
    for ids in ["name", "point.name"]:
        assert result(tmp_path, "data", "--columns", "x,point.y,z", "--id-column", ids) == expected
        assert list(pd.read_csv(tmp_path / "out/labels.csv")[ids]) == NAMES
    assert result(tmp_path, "-", "--columns", "x,point.y,z", input=(tmp_path / "data").read_bytes()) == expected


@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("kind", [pa.list_(pa.float32(), 3), pa.list_(pa.float32()), pa.large_list(pa.float32())])
def test_a_column_of_vectors_is_the_rows(tmp_path, kind, compression):
    rows = ROWS.astype("f4")
    save(
        tmp_path / "data.arrow",
        pa.table({"text": NAMES, "vector": pa.array(list(rows), kind)}),
        compression=compression,
    )
    assert result(tmp_path, "data.arrow") == result_of(tmp_path, rows)
    holes = pa.array([None, *rows[:300], None, None, *rows[300:]], kind)
    for write in [
        lambda table: save(tmp_path / "holes", table, compression=compression),
        lambda table: pq.write_table(table, tmp_path / "holes"),
    ]:
        write(pa.table({"vector": holes}))
        assert "row 0 (counted from 0), column 0 (`vector`), is null; --missing drop" in refusal(tmp_path, "holes")
        centres, labels = result(tmp_path, "holes", "--missing", "drop")
        assert [centres, np.delete(np.frombuffer(labels, "i4"), [0, 301, 302]).tobytes()] == result_of(tmp_path, rows)


def test_what_pandas_and_polars_write(tmp_path):
    frame = pd.DataFrame({"x": ROWS[:, 0], "is_large": ROWS[:, 1] > 0, "z": (8 * ROWS[:, 2]).astype("i2")}, index=NAMES)
    expected = result_of(tmp_path, frame.to_numpy(float))
    frame.to_feather(tmp_path / "pandas.feather")
    assert result(tmp_path, "pandas.feather") == expected
    table = pytest.importorskip("polars").from_pandas(frame.reset_index())
    table.write_ipc(tmp_path / "polars.arrow", compression="lz4")
    table.write_ipc_stream(tmp_path / "polars.arrows")
    for name in ["polars.arrow", "polars.arrows"]:
        assert result(tmp_path, name, "--id-column", "index") == expected
        assert list(pd.read_csv(tmp_path / "out/labels.csv")["index"]) == NAMES


@pytest.mark.parametrize("deltas", [False, True])
def test_a_streams_dictionary_may_change(tmp_path, deltas):
    batches = [(["a", "b"], [0, 1, 0]), (["a", "b", "c"], [2, 2, 1]), (["c", "a"], [0, 1, 1])]
    tables = [pa.table({"kind": pa.DictionaryArray.from_arrays(codes, words)}) for words, codes in batches]
    save(tmp_path / "data", pa.concat_tables(tables), stream=True, emit_dictionary_deltas=deltas)
    written = arrays(tmp_path, "run", "kmeans", "data", "-k", "3", "--one-hot", "kind")
    assert "".join("abc"[column] for column in written["centres"][written["labels"]].argmax(axis=1)) == "abaccbcaa"


def test_a_ragged_list_and_a_cut_file_are_refused(tmp_path):
    save(tmp_path / "data.arrow", pa.table({"vector": [[1.0, 2.0]] * 200 + [[3.0]]}))
    assert "row 200 (counted from 0), column 0 (`vector`), has 1 values" in refusal(tmp_path, "data.arrow")
    for stream in [False, True]:
        save(tmp_path / "data.arrow", pa.table({"x": ROWS[:, 0]}), stream)
        (tmp_path / "data.arrow").write_bytes((tmp_path / "data.arrow").read_bytes()[:-300])
        assert "damaged or truncated" in refusal(tmp_path, "data.arrow")


def test_a_damaged_byte_is_never_a_crash(tmp_path):
    table = pa.table(
        {
            "name": pa.array(NAMES[:6], pa.string_view()),
            "kind": pa.array(list("abcabc")).dictionary_encode(),
            "v": list(ROWS[:6]),
        }
    )
    save(tmp_path / "whole", table, stream=True)
    whole = np.fromfile(tmp_path / "whole", "u1")
    for place in range(8, len(whole), 7):
        np.where(np.arange(len(whole)) == place, whole ^ 0xF3, whole).tofile(tmp_path / "data.arrow")
        done = run(
            tmp_path,
            "run",
            "kmeans",
            "data.arrow",
            "-k",
            "1",
            "--n-init",
            "1",
            "--id-column",
            "name",
            "--one-hot",
            "kind",
        )
        assert done.returncode in (0, 2), (place, done.stderr)


def test_bfloat16_is_two_raw_bytes_in_npy(tmp_path):
    high = (ROWS.astype("f4").view("u4") >> 16).astype("u2")
    np.save(tmp_path / "data.npy", high.view("V2"))
    expected = result_of(tmp_path, (high.astype("u4") << 16).view("f4"))
    assert result(tmp_path, "data.npy") == expected
    # ml_dtypes gives it a byte order.
    (tmp_path / "data.npy").write_bytes((tmp_path / "data.npy").read_bytes().replace(b"'|V2'", b"'<V2'", 1))
    assert result(tmp_path, "data.npy") == expected
