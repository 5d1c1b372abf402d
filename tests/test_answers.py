"""Sizes, means, distances, nearest rows, probabilities, weights and a range of k, beside NumPy and scikit-learn."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from answers import CARDS, CPU, FLEETS, TWO, blobs, command, customers, same_bytes, spread, stored
from conftest import BINARY
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score


@pytest.fixture
def run(call, tmp_path):
    def with_arrays(line, out="out", **arrays):
        for name, array in arrays.items():
            np.save(tmp_path / name, array)
        return command(call, tmp_path, line, out)

    return with_arrays


def distances(rows, centres):
    return np.linalg.norm(rows[:, None].astype(float) - centres, axis=2)


@pytest.mark.parametrize(
    "workload",
    [
        "kmeans -k 3 --max-iter 1",
        "kmeans -k 3 --metric cosine",
        "gmm -k 3",
        "mean-shift",
        "td -k 3",
        "mg --bandwidth 2",
    ],
)
def test_sizes_and_means_are_those_of_the_labels(run, tmp_path, workload):
    table = customers(gaps=False)
    table.to_csv(tmp_path / "people.csv", index=False)
    name, *flags = workload.split()
    report, files = run(f"run {name} people.csv {' '.join(flags)} --id-column name --one-hot city --standardize {CPU}")
    groups, found = (
        spread(table).groupby(files["labels"]),
        pd.read_csv(tmp_path / "out/clusters.csv", index_col="cluster"),
    )
    assert files["sizes"].dtype == np.int64 and list(files["sizes"]) == list(groups.size()) == list(found.pop("size"))
    assert list(found) == list(spread(table))
    np.testing.assert_allclose(found, groups.mean(), rtol=1e-11, atol=1e-12)
    assert ((found == 0).to_numpy() == (groups.mean() == 0).to_numpy()).all()
    for column in report["profile"]["columns"]:
        values = spread(table)[column["name"]]
        assert (column["mean"], column["deviation"]) == pytest.approx((values.mean(), values.std(ddof=0)))


def test_the_summary_and_the_page_say_what_sets_a_cluster_apart(tmp_path):
    table = customers().rename(columns={"age": "=<b>age</b>", "income": "size"})
    table.to_csv(tmp_path / "people.csv", index=False)
    flags = "-k 3 --id-column name --one-hot city --missing drop --out out --html page.html"
    line = [BINARY, "run", "kmeans", "people.csv", *flags.split(), *CPU.split()]
    text = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    kept = table.dropna()
    rich = kept[kept["size"] > 65e3]
    [said] = [
        line for line in text.splitlines() if f"size {rich['size'].mean():,.0f} ({kept['size'].mean():,.0f})" in line
    ]
    assert f" {len(rich)} " in said and f"city=Paris, 5e {(rich.city == 'Paris, 5e').mean():.0%}" in said
    assert f"{len(table) - len(kept)} rows have a missing cell" in text
    page = (tmp_path / "page.html").read_text()
    assert "high size" in page and "&lt;b&gt;age" in page and "<b>age" not in page
    header = (tmp_path / "out/clusters.csv").read_text().splitlines()[0]
    assert header == 'cluster,size,\'=<b>age</b>,city=Lyon,"city=Paris, 5e",city=Zürich,mean_size'


def test_unnamed_columns_are_described_by_the_centres(run, tmp_path):
    rows = blobs(apart=0) + np.outer(np.arange(900) < 300, [0, 50, 0])
    report, files = run(f"run kmeans rows.npy -k 2 --no-labels {CPU}", rows=rows)
    assert sorted(files["sizes"]) == [300, 600] and list(pd.read_csv(tmp_path / "out/clusters.csv")) == [
        "cluster",
        "size",
    ]
    columns, (_, small) = report["profile"]["columns"], report["profile"]["clusters"]
    assert [columns[trait]["name"] for trait in small["traits"]] == ["column 1"]
    assert small["means"][0] == pytest.approx(rows[:300, 1].mean())


@pytest.mark.parametrize("workload", ["kmeans rows.npy -k 4", "mean-shift rows.npy --bandwidth 3"])
def test_distances_are_to_each_rows_centre(run, workload):
    rows = blobs(500).astype(np.float32)
    _, files = run(f"run {workload} --distances {CPU}", "model", rows=rows)
    np.testing.assert_allclose(files["distances"], distances(rows, files["centres"]).min(axis=1), rtol=1e-14)
    same_bytes(files, run(f"predict model rows.npy --distances {CARDS}")[1], ["labels", "distances", "sizes"])


@pytest.mark.parametrize("fleet", FLEETS)
@pytest.mark.parametrize(("count", "nearest", "dtype"), [(700, 5, "f4"), (700, 200, "f8"), (9, 12, "f8")])
def test_the_nearest_rows_may_be_of_any_cluster(run, fleet, count, nearest, dtype):
    rows = np.round(blobs(count, apart=1)).astype(dtype)
    start = np.r_[rows[:5], [[40, 0, 0]]]
    job = f"run kmeans rows.npy --init start.npy --max-iter 0 --nearest {nearest} {fleet}"
    found = run(job, rows=rows, start=start)[1]["nearest"]
    assert found.shape == (6, nearest) and (found[:, count:] == -1).all()
    assert (found[:, :count] == np.argsort(distances(rows, start).T, kind="stable")[:, :nearest]).all()


@pytest.mark.parametrize(
    ("workload", "dims", "dtype"),
    [("gmm -k 5", 6, "f4"), ("gmm -k 2..5 --covariance diag", 3, "f8"), ("td -k 4 --block-rows 300", 2, "f8")],
)
def test_probabilities_and_densities_are_those_of_the_mixture(run, workload, dims, dtype):
    rows = blobs(777, dims, apart=2).astype(dtype)
    name, flags = workload.split(" ", 1)
    job = f"run {name} rows.npy {flags} --n-init 1 --max-iter 3 --probabilities"
    _, files = run(f"{job} {CPU}", "model", rows=rows)
    parts = zip(files["weights"], files["means"], files["covariances"], strict=True)
    logs = np.array(
        [np.log(weight) + multivariate_normal(mean, spread).logpdf(rows) for weight, mean, spread in parts]
    ).T
    np.testing.assert_allclose(files["log_density"], logsumexp(logs, axis=1), rtol=1e-11)
    np.testing.assert_allclose(files["probabilities"], np.exp(logs - logsumexp(logs, axis=1)[:, None]), atol=1e-12)
    assert (files["probabilities"].argmax(axis=1) == files["labels"]).all()
    same_bytes(files, run(f"predict model rows.npy --probabilities {CARDS}")[1], ["probabilities", "log_density"])
    _, alone = run(f"predict model rows.npy --log-density {CARDS}")
    assert "probabilities" not in alone and alone["log_density"].tobytes() == files["log_density"].tobytes()


def test_labels_as_parquet_join_the_table(run, tmp_path):
    table = customers().assign(account=lambda table: 10**17 + 3 * table.index)
    table.to_csv(tmp_path / "people.csv", index=False)
    job = f"people.csv -k 3 --columns age,income --missing drop --labels-parquet {CPU}"
    for flags, name, ids in [
        ("--id-column name", "name", table.name),
        ("--id-column account", "account", table.account),
        ("", "id", table.index),
    ]:
        _, files = run(f"run kmeans {job} --distances {flags}")
        expected = pd.DataFrame({name: ids, "label": files["labels"], "distance": files["distances"]})
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out/labels.parquet"), expected)
    _, files = run(f"run gmm {job} --probabilities")
    np.testing.assert_array_equal(
        pd.read_parquet(tmp_path / "out/labels.parquet").probability, files["probabilities"].max(axis=1)
    )


@pytest.mark.parametrize("fleet", FLEETS)
@pytest.mark.parametrize(
    ("dtype", "flags"),
    [("f4", "--init start.npy"), ("f8", "--init start.npy --metric cosine"), ("f8", "-k 5 --n-init 2")],
)
def test_whole_weights_give_the_bytes_of_repeated_rows(run, fleet, dtype, flags):
    rows, weights = blobs(700, 5).astype(dtype), np.random.default_rng(1).integers(5, size=700)
    # The last two start with no rows, and the farthest row weighs nothing.
    rows[3], weights[3] = 25, 0
    start = np.r_[rows[:3], np.full((2, 5), -1e3)]
    ours, files = run(
        f"run kmeans rows.npy --weights w.npy {flags} --max-iter 4 {fleet}", rows=rows, w=weights, start=start
    )
    theirs, repeated = run(f"run kmeans more.npy {flags} --max-iter 4 {CPU}", more=np.repeat(rows, weights, axis=0))
    same_bytes(files, repeated, ["centres"])
    assert (np.repeat(files["labels"], weights) == repeated["labels"]).all() and (
        files["sizes"] == repeated["sizes"]
    ).all()
    assert (ours["iterations"], ours["inertia"]) == pytest.approx((theirs["iterations"], theirs["inertia"]), rel=1e-14)


def test_weighted_rows_stream_through_a_small_card_beside_resident_ones(run):
    job = "run kmeans rows.npy --weights w.npy -k 3 --init random --n-init 1 --max-iter 3 --tol 0 --nearest 2"
    report, files = run(f"{job} --device sim:h100,sms=1,memory=64KiB", rows=blobs(2500), w=np.arange(2500) % 7 / 3)
    assert 0 < report["devices"][0]["resident_rows"] < 2500
    same_bytes(files, run(f"{job} {CPU}")[1])


def test_any_weights_agree_with_scikit_learn_on_any_fleet(run, tmp_path):
    rows, weights = blobs(800), np.random.default_rng(1).lognormal(-9, 3, size=800)
    pd.DataFrame({"a": rows[:, 0], "mass": weights, "b": rows[:, 1], "c": rows[:, 2]}).to_parquet(
        tmp_path / "t.parquet"
    )
    report, files = run(f"run kmeans t.parquet --weights mass --init start.npy --tol 0 {CPU}", "model", start=rows[:4])
    theirs = KMeans(4, init=rows[:4], n_init=1, tol=0).fit(rows, sample_weight=weights)
    np.testing.assert_allclose(files["centres"], theirs.cluster_centers_, rtol=1e-12)
    np.testing.assert_allclose(files["sizes"], np.bincount(theirs.labels_, weights), rtol=1e-12)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "model/clusters.csv")[["a", "b", "c"]], files["centres"], rtol=1e-12
    )
    assert report["inertia"] == pytest.approx(theirs.inertia_, rel=1e-12)
    same_bytes(
        files, run(f"run kmeans rows.npy --weights w.npy --init start.npy --tol 0 {CARDS}", rows=rows, w=weights)[1]
    )
    same_bytes(files, run(f"predict model t.parquet {CPU}")[1], ["labels"])


@pytest.mark.parametrize("init", ["random", "kmeans++", "random --train-rows 50"])
def test_a_start_is_drawn_in_proportion_to_weight(run, init):
    rows, weights = np.arange(100.0), np.where(np.arange(100) < 10, 8.1, 0.1)
    job = f"run kmeans rows.npy --weights w.npy -k 1 --max-iter 0 --n-init 1 --init {init} {CPU}"
    heavy = [run(f"{job} --seed {seed}", rows=rows, w=weights)[1]["centres"][0, 0] < 10 for seed in range(20)]
    assert sum(heavy) >= 14


@pytest.mark.parametrize(("dims", "covariance"), [(3, "full"), (6, "diag")])
def test_a_weighted_mixture_is_that_of_repeated_rows(run, dims, covariance):
    rows, weights = blobs(500, dims, apart=2), np.random.default_rng(1).integers(4, size=500)
    flags = f"-k 3..4 --n-init 1 --max-iter 3 --covariance {covariance} --standardize"
    ours, files = run(f"run gmm rows.npy --weights w.npy {flags} {CPU}", rows=rows, w=weights)
    theirs, repeated = run(f"run gmm more.npy {flags} {CPU}", more=np.repeat(rows, weights, axis=0))
    for name in ["weights", "means", "covariances", "sizes"]:
        np.testing.assert_allclose(files[name], repeated[name], rtol=1e-9)
    assert (ours["bic"], ours["log_likelihood"]) == pytest.approx((theirs["bic"], theirs["log_likelihood"]))
    same_bytes(files, run(f"run gmm rows.npy --weights w.npy {flags} {CARDS}")[1])


def test_a_range_of_k_keeps_the_best_silhouette(run, tmp_path):
    rows = blobs(400, 4, clusters=5, apart=9)
    report, files = run(f"run kmeans rows.npy -k 2..7 --n-init 2 --html page.html {CPU}", rows=rows)
    assert [fit["k"] for fit in report["candidates"]] == [2, 3, 4, 5, 6, 7] and report["clusters"] == 5
    for fit in report["candidates"]:
        single, alone = run(f"run kmeans rows.npy -k {fit['k']} --n-init 2 {CPU}")
        assert (fit["silhouette"], fit["inertia"]) == pytest.approx(
            (silhouette_score(rows, alone["labels"]), single["inertia"])
        )
        if fit["k"] == 5:
            same_bytes(files, alone)
    assert "silhouette by clusters" in (tmp_path / "page.html").read_text()
    # A card that keeps its rows also keeps their sums, which must not pass from one k to the next.
    on_card, same = run(f"run kmeans rows.npy -k 2..7 --n-init 2 --device {TWO[0]}")
    assert on_card["candidates"] == report["candidates"]
    same_bytes(files, same)


def test_resume_adds_what_is_asked_for_and_keeps_the_rest(call, run, tmp_path):
    job = f"run kmeans rows.npy -k 3 --weights w.npy {CPU}"
    run(f"{job} --nearest 2 --distances", rows=blobs(), w=np.ones(900))
    call(*f"{job} --nearest 4 --labels-parquet --out out --resume".split())
    assert np.load(tmp_path / "out/nearest.npy").shape == (3, 4)
    assert list(pd.read_parquet(tmp_path / "out/labels.parquet")) == ["id", "label", "distance"]
    before = stored(tmp_path)
    assert call(*f"{job} --out out --resume".split()) == before
    np.save(tmp_path / "w.npy", np.full(900, 2))
    with pytest.raises(RuntimeError, match="other values"):
        call(*f"{job} --out out --resume".split())


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("gmm rows.npy -k 2 --distances", "--distances is for kmeans and mean-shift"),
        ("kmeans rows.npy -k 2 --probabilities", "--probabilities is for gmm and td"),
        ("kmeans rows.npy -k 2 --nearest 0", "at least 1"),
        ("kmeans rows.npy -k 2 --nearest 4e9 --host-memory 1GiB", "too little for so many --nearest"),
        ("kmeans rows.npy -k 2 --no-labels --labels-parquet", "writes labels"),
        ("kmeans rows.npy -k 1..3", "must start at 2"),
        ("kmeans rows.npy -k 3..2", "rise"),
        ("kmeans rows.npy -k 2..4 --init rows.npy", "cannot be the range"),
        ("kmeans rows.npy -k 2 --weights short.npy", "one weight for each of the data's 4 rows"),
        ("kmeans rows.npy -k 2 --weights negative.npy", "weight of row 1 .* is -1"),
        ("gmm rows.npy -k 2 --weights zeros.npy", "every weight is zero"),
        ("gmm rows.npy -k 2 --weights absent.npy", "names no file: there is no column `absent.npy`"),
        ("td rows.npy -k 2 --weights zeros.npy", "takes no --weights"),
    ],
)
def test_bad_input_is_named(run, line, fault):
    with pytest.raises(RuntimeError, match=fault):
        run(f"run {line} {CPU}", rows=blobs(4), short=np.ones(3), negative=[1, -1, 1, 1], zeros=np.zeros(4))


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs mpirun")
@pytest.mark.parametrize("job", ["kmeans -k 2..3 --nearest 3 --distances", "gmm -k 3 --probabilities"])
def test_ranks_give_the_same_bytes(run, tmp_path, job):
    table = customers(900).assign(visits=lambda table: table.index % 3)
    (tmp_path / "parts").mkdir()
    # The first rank decodes no row of Lyon.
    for part, rows in enumerate([table[table.city != "Lyon"], table[table.city == "Lyon"]]):
        rows.to_csv(tmp_path / f"parts/{part}.csv", index=False)
    flags = "--n-init 1 --id-column name --one-hot city --missing drop --standardize --weights visits --labels-parquet"
    line = f"run {job} parts {flags} {CPU} --split even"
    ranks = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", BINARY, *line.split(), "--out", "ranks"]
    done = subprocess.run(ranks, cwd=tmp_path, capture_output=True, text=True, check=False)
    if "--features mpi" in done.stderr:
        pytest.skip("needs a build with `mpi`")
    assert done.returncode == 0, done.stderr
    run(line)
    for file in stored(tmp_path)["files"]:
        assert (tmp_path / "ranks" / file["file"]).read_bytes() == (tmp_path / "out" / file["file"]).read_bytes()
