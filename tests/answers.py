"""What the tests of preparing rows and of a result's answers share."""

import json
import os

import numpy as np
import pandas as pd

CPU = "--device cpu"
# Two unlike cards beside the CPU. They are emulated, unless WARPPLAN_CARDS names real ones.
TWO = os.environ.get("WARPPLAN_CARDS", "sim:h100,memory=192KiB sim:t4,memory=128KiB").split()
CARDS = f"--device {TWO[0]} --device {TWO[1]} --device cpu --split even"
FLEETS = [CPU, CARDS]


def blobs(rows=900, dims=3, clusters=4, seed=0, apart=4):
    draws = np.random.default_rng(seed)
    return apart * draws.normal(size=(clusters, dims))[draws.integers(clusters, size=rows)] + draws.normal(
        size=(rows, dims)
    )


def customers(rows=600, gaps=True, seed=0):
    """Three kinds of people, in columns of very different sizes. With `gaps`, the first and the last row have some."""
    draws = np.random.default_rng(seed)
    kind = draws.integers(3, size=rows)
    cities = np.array(["Lyon", "Paris, 5e", "Zürich"])
    table = pd.DataFrame(
        {
            "name": [f"person {row}" for row in range(rows)],
            "age": np.round(np.array([24, 45, 68])[kind] + 3 * draws.normal(size=rows)),
            "city": cities[np.where(draws.random(rows) < 0.9, kind, draws.integers(3, size=rows))],
            "income": np.round(np.array([21e3, 90e3, 40e3])[kind] + 5e3 * draws.normal(size=rows), 2),
        }
    )
    for column in ["age", "city", "income"] if gaps else []:
        table.loc[[0, rows - 1, *np.flatnonzero(draws.random(rows) < 0.04)], column] = None
    return table


def spread(table):
    """Its columns as --one-hot city makes them."""
    cities = pd.get_dummies(table.city, prefix="city", prefix_sep="=", dtype=float).mask(table.city.isna())
    return pd.concat([table.age, cities, table.income], axis=1)


def command(call, folder, line, out="out"):
    """Returns the report, and the arrays by name."""
    report = call(*line.split(), "--out", out, "--overwrite", hide_cards="--device gpu" not in line)
    # A card that is lost leaves its rows to the others, and would go untested.
    assert not report["incidents"]
    return report, {path.stem: np.load(path) for path in (folder / out).glob("*.npy")}


def same_bytes(one, other, names=None):
    assert names or one.keys() == other.keys()
    for name in names or one:
        assert one[name].tobytes() == other[name].tobytes(), name


def stored(folder, name="out"):
    return json.loads((folder / name / "report.json").read_text())
