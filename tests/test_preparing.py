"""--standardize, --missing and --one-hot, beside pandas and scikit-learn."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from answers import CARDS, CPU, blobs, command, customers, same_bytes, spread, stored
from conftest import BINARY
from sklearn.cluster import KMeans, MeanShift
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

PREPARE = "--id-column name --one-hot city --standardize"
WORKLOADS = ["kmeans -k 3", "gmm -k 3 --n-init 1", "mean-shift --bandwidth 2", "td -k 3 --n-init 1", "mg --bandwidth 2"]


@pytest.fixture
def run(call, tmp_path):
    return lambda line, out="out": command(call, tmp_path, line, out)


@pytest.fixture
def table(tmp_path):
    table = customers()
    table.to_csv(tmp_path / "people.csv", index=False)
    return table


@pytest.mark.parametrize("rule", ["drop", "mean"])
def test_kmeans_gives_the_pipeline_of_scikit_learn(run, tmp_path, table, rule):
    columns = spread(table)
    kept = columns.notna().all(axis=1).to_numpy() | (rule == "mean")
    scaler = StandardScaler()
    rows = scaler.fit_transform(SimpleImputer().fit_transform(columns[kept]))
    start = columns.dropna().iloc[:3]
    start.iloc[:, ::-1].to_csv(tmp_path / "start.csv", index=False)
    theirs = KMeans(3, init=scaler.transform(start.to_numpy()), n_init=1, tol=0).fit(rows)

    job = f"run kmeans people.csv {PREPARE} --missing {rule} --init start.csv --tol 0 --distances"
    report, files = run(f"{job} {CPU}")
    assert report["data"]["columns"] == list(columns)
    assert (files["labels"][kept] == theirs.labels_).all() and (files["labels"][~kept] == -1).all()
    np.testing.assert_allclose(files["centres"], scaler.inverse_transform(theirs.cluster_centers_), atol=1e-8)
    np.testing.assert_allclose(files["distances"][kept], theirs.transform(rows).min(axis=1), rtol=1e-9)
    assert np.isnan(files["distances"][~kept]).all() and report["profile"]["dropped_rows"] == (~kept).sum()
    assert report["inertia"] == pytest.approx(theirs.inertia_, rel=1e-10)
    beside_ids = pd.read_csv(tmp_path / "out/labels.csv")
    assert list(beside_ids.name) == list(table.name) and (beside_ids.label == files["labels"]).all()
    same_bytes(files, run(f"{job} {CARDS}")[1])


@pytest.mark.parametrize("workload", WORKLOADS)
def test_every_format_and_fleet_gives_the_same_bytes_and_predict_repeats_them(run, tmp_path, table, workload):
    table.astype({"city": "category"}).to_parquet(tmp_path / "people.parquet", row_group_size=170)
    table.astype({"city": "category"}).to_feather(tmp_path / "people.arrow", chunksize=170)
    (tmp_path / "parts").mkdir()
    for part, rows in enumerate([slice(0, 1), slice(1, 250), slice(250, None)]):
        table[rows].to_parquet(tmp_path / f"parts/{part}.parquet")
    name, flags = workload.split(" ", 1)
    job = f"{flags} {PREPARE} --missing drop"
    _, files = run(f"run {name} people.csv {job} {CPU}", "model")
    assert len(files["labels"]) == len(table) and ((files["labels"] == -1) == table.isna().any(axis=1)).all()
    for data, fleet in [
        ("people.parquet", CPU),
        ("parts", CPU),
        ("people.arrow", "--device sim:h100 --device cpu --split even"),
    ]:
        same_bytes(files, run(f"run {name} {data} {job} {fleet}")[1])
        assert (tmp_path / "out/clusters.csv").read_bytes() == (tmp_path / "model/clusters.csv").read_bytes()

    # Other statistics, another order of the columns, and a city that is absent.
    some = (table.city != "Lyon").to_numpy()
    table[some].iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    assert (run(f"predict model new.csv {CPU}")[1]["labels"] == files["labels"][some]).all()
    assert (run(f"predict model people.csv --missing mean {CPU}")[1]["labels"] >= 0).all()


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_mixture_is_written_and_started_in_the_datas_own_units(run, tmp_path, covariance):
    rows = blobs() * [1e4, 1, 1e-3] + [5e5, 0, 7]
    np.save(tmp_path / "rows.npy", rows)
    flags = f"--standardize --covariance {covariance} --reg-covar 1e-30 --tol 0 {CPU}"
    _, start = run(f"run gmm rows.npy -k 4 --n-init 1 --max-iter 1 {flags}", "start")
    report, files = run(f"run gmm rows.npy --init start --max-iter 2 --probabilities {flags}")
    precisions = np.linalg.inv(start["covariances"]) if covariance == "full" else 1 / start["covariances"]
    given = {"weights_init": start["weights"], "means_init": start["means"], "precisions_init": precisions}
    theirs = GaussianMixture(4, covariance_type=covariance, reg_covar=0, max_iter=2, tol=0, **given)
    with pytest.warns(UserWarning):
        theirs.fit(rows)
    np.testing.assert_allclose(files["means"], theirs.means_, rtol=1e-6)
    np.testing.assert_allclose(files["covariances"], theirs.covariances_, rtol=1e-5)
    np.testing.assert_allclose(files["log_density"], theirs.score_samples(rows), atol=1e-4)
    assert report["bic"] == pytest.approx(theirs.bic(rows), rel=1e-7)


def test_a_bandwidth_is_in_standard_deviations(run, tmp_path):
    rows = blobs(400, 2, apart=9) * [1e3, 1e-2]
    np.save(tmp_path / "rows.npy", rows)
    scaler = StandardScaler().fit(rows)
    np.save(tmp_path / "scaled.npy", scaler.transform(rows))
    _, files = run(f"run mean-shift rows.npy --standardize --bandwidth 0.5 {CPU}")
    _, by_hand = run(f"run mean-shift scaled.npy --bandwidth 0.5 {CPU}", "by-hand")
    assert (files["labels"] == by_hand["labels"]).all()
    np.testing.assert_allclose(files["centres"], scaler.inverse_transform(by_hand["centres"]), rtol=1e-9)
    assert len(files["centres"]) == len(MeanShift(bandwidth=0.5).fit(scaler.transform(rows)).cluster_centers_)


def test_long_gaps_in_an_array_keep_their_places_with_little_memory(run, tmp_path):
    rows = blobs(700_000, 2).astype(np.float32)
    rows[:300_000, 0], rows[400_000:400_003, 1], rows[-280_000:, 1] = np.nan, np.nan, np.nan
    kept = ~np.isnan(rows).any(axis=1)
    np.save(tmp_path / "rows.npy", rows)
    np.save(tmp_path / "kept.npy", rows[kept])
    job = f"-k 3 --init random --max-iter 1 --nearest 2 --host-memory 8MiB {CPU}"
    (_, files), (_, alone) = run(f"run kmeans rows.npy --missing drop {job}"), run(f"run kmeans kept.npy {job}", "kept")
    same_bytes(files, alone, ["centres", "sizes"])
    assert (files["labels"][kept] == alone["labels"]).all() and (files["labels"][~kept] == -1).all()
    assert (files["nearest"] == np.flatnonzero(kept)[alone["nearest"]]).all()


def test_numbers_can_be_categories_and_a_constant_column_stays(run, tmp_path):
    rows = np.c_[blobs(90, 1), np.tile([10, 2, -1], 30), np.full(90, 0.1)]
    np.save(tmp_path / "rows.npy", rows)
    report, files = run(f"run kmeans rows.npy -k 3 --one-hot 1 --standardize {CPU}", "model")
    assert report["data"]["columns"] == ["0", "1=-1", "1=2", "1=10", "2"]
    assert (files["centres"][:, -1] == 0.1).all()
    same_bytes(files, run(f"predict model rows.npy {CPU}")[1], ["labels"])


@pytest.mark.parametrize("sizes", [["S", "M", "S", "L"], ["5+", "2", "5+", "3"]])
def test_a_table_may_have_only_categories(run, tmp_path, sizes):
    table = pd.DataFrame({"colour": ["dark red", "blue", "dark red", "None"], "size": sizes})
    table.to_csv(tmp_path / "rows.csv", index=False, sep=";")
    report, files = run(f"run kmeans rows.csv -k 3 --one-hot colour,size {CPU}", "model")
    expected = pd.get_dummies(table, prefix_sep="=", dtype=float)
    assert report["data"]["columns"] == list(expected) and not report["data"]["notes"]
    assert (files["centres"][files["labels"]] == expected).all(axis=None)
    same_bytes(files, run(f"predict model rows.csv {CPU}")[1], ["labels"])


def test_a_new_category_counts_as_none_and_is_warned_of(run, tmp_path, table):
    _, model = run(f"run kmeans people.csv -k 3 --columns age --one-hot city --missing mean {CPU}", "model")
    (tmp_path / "new.csv").write_text("city,age\nOslo,30\nOslo,\n")
    line = [BINARY, "predict", "model", "new.csv", "--distances", "--out", "new", *CPU.split()]
    assert (
        b"`city` has values that the model"
        in subprocess.run(line, cwd=tmp_path, capture_output=True, check=True).stderr
    )
    rows = np.array([[30, 0, 0, 0], [table.age.mean(), 0, 0, 0]])
    expected = np.linalg.norm(rows[:, None] - model["centres"], axis=2).min(axis=1)
    np.testing.assert_allclose(np.load(tmp_path / "new/distances.npy"), expected)


def test_every_spelling_of_a_missing_cell_keeps_its_row(run, tmp_path):
    lines = ["a,b", ",", "1,2", "NA,3", "", "4,nan", "5,6.5", '"",7', "#N/A,8", "a,b", "9,null", "3,1", ","]
    (tmp_path / "rows.csv").write_text("\n".join(lines) + "\n")
    report, files = run(f"run kmeans rows.csv -k 1 --missing drop {CPU}")
    assert list(files["labels"]) == [-1, 0, -1, -1, 0, -1, -1, -1, 0, -1]
    assert "all is missing: there are 2, from line 2" in report["data"]["notes"][0]


@pytest.mark.parametrize("workload", ["td -k 3 --n-init 1", "mg --bandwidth 2"])
def test_a_state_and_a_stream_keep_the_first_preparation(run, tmp_path, workload):
    days = [customers(500, seed=seed) for seed in range(2)]
    days[1]["income"] *= 1.1
    name, flags = workload.split(" ", 1)
    job = f"{flags} --block-rows 256 --id-column name {CPU}"
    for day, table in enumerate(days):
        table.to_csv(tmp_path / "day.csv", index=False)
        prepare = "--one-hot city --standardize --missing drop" if day == 0 else ""
        report, files = run(f"run {name} day.csv {job} {prepare} --state files.json", "files")
        line = [BINARY, "run", name, "-", *f"{job} {prepare} --state piped.json --out out --overwrite".split()]
        subprocess.run(line, cwd=tmp_path, input=table.to_csv(index=False).encode(), capture_output=True, check=True)
        piped = {path.stem: np.load(path) for path in (tmp_path / "out").glob("*.npy")}
        same_bytes(files, piped, [name for name in files if name not in ("labels", "sizes")])
        assert ((piped["labels"] == -1) == table.isna().any(axis=1)).all()
        assert list(piped["sizes"]) == list(np.bincount(piped["labels"] + 1, minlength=len(piped["sizes"]) + 1)[1:])
        np.testing.assert_allclose(report["data"]["preparation"]["means"], spread(days[0]).dropna().mean())
    assert run(f"run {name} day.csv {job} --state files.json")[0]["blocks"]["count"] == 0


def test_a_long_stream_is_prepared_by_its_first_rows(tmp_path):
    rows = blobs(40_000, 2)
    rows[::7, 0], rows[-5:, 1] = np.nan, np.nan
    np.save(piped := io.BytesIO(), rows)
    line = f"run mg - --bandwidth 1 --block-rows 1000 --max-iter 2 --standardize --missing drop --out out {CPU}"
    subprocess.run([BINARY, *line.split()], cwd=tmp_path, input=piped.getvalue(), capture_output=True, check=True)
    assert ((np.load(tmp_path / "out/labels.npy") == -1) == np.isnan(rows).any(axis=1)).all()
    np.testing.assert_allclose(
        stored(tmp_path)["data"]["preparation"]["means"], pd.DataFrame(rows[:16384]).dropna().mean()
    )


def test_a_plan_keeps_the_preparation_and_resume_knows_it(call, run, tmp_path, table):
    table.assign(visits=np.arange(len(table)) % 4).to_parquet(tmp_path / "people.parquet")
    job = f"kmeans people.parquet -k 3 {PREPARE} --weights visits {CPU} --missing"
    call(*f"plan {job} drop --out plan.yaml".split())
    same_bytes(run("run --plan plan.yaml", "planned")[1], run(f"run {job} drop")[1])
    assert call(*f"run {job} drop --out out --resume".split()) == stored(tmp_path)
    with pytest.raises(RuntimeError, match="was made for"):
        call(*f"run {job} mean --out out --resume".split())


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("run kmeans people.csv -k 2 --columns age", "the cell is empty.*--missing drop"),
        ("run kmeans people.csv -k 2 --id-column name --missing drop", "--one-hot 2"),
        ("run kmeans people.csv -k 2 --columns age --one-hot town", "--one-hot: there is no column `town`"),
        ("run kmeans holes.npy -k 1", "row 0, column 1 .* is NaN; --missing drop"),
        ("run kmeans holes.npy -k 1 --standardize", "row 0 .*, column 1 .* is NaN; --missing drop"),
        ("run kmeans holes.npy -k 1 --missing drop", "no row is left"),
        ("run kmeans holes.npy -k 1 --missing mean", "every cell of column 1"),
        ("run kmeans endless.npy -k 1 --missing drop", "row 2 .*, column 0 .* is infinite"),
        ("run sort plain.npy --standardize", "are for the clusterings"),
        ("predict plain plain.npy --standardize", "made without --standardize"),
        ("predict plain plain.npy --missing mean", "no means to fill in"),
        ("predict plain plain.npy --one-hot 0", "--one-hot names other columns"),
    ],
)
def test_bad_input_is_named(run, tmp_path, table, line, fault):
    np.save(tmp_path / "holes.npy", [[1, np.nan], [2, np.nan]])
    np.save(tmp_path / "endless.npy", [np.nan, 1, np.inf])
    np.save(tmp_path / "plain.npy", [1.0, 2.0, 4.0])
    run(f"run kmeans plain.npy -k 1 {CPU}", "plain")
    with pytest.raises(RuntimeError, match=fault):
        run(f"{line} {CPU}")
