"""k-means by mini-batches."""

import numpy as np
import pytest
from answers import CARDS, CPU, blobs, command, same_bytes
from sklearn.cluster import KMeans

FIT = "run kmeans rows.npy --algorithm minibatch --n-init 1"


def nearest(rows, centres):
    return ((rows[:, None].astype(float) - centres) ** 2).sum(axis=2).argmin(axis=1)


def test_sorted_blobs_are_all_found_from_random_rows(call, tmp_path):
    draws = np.random.default_rng(0)
    truth = np.sort(draws.integers(100, size=30_000))
    rows = (draws.uniform(-20, 20, (100, 8))[truth] + draws.normal(size=(30_000, 8))).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    report, arrays = command(call, tmp_path, f"{FIT} -k 100 {CPU}")
    assert len(set(zip(arrays["labels"], truth, strict=True))) == 100
    assert report["inertia"] == pytest.approx(rows.size, rel=0.01)
    np.testing.assert_array_equal(arrays["labels"][::10], nearest(rows[::10], arrays["centres"]))


@pytest.mark.parametrize("seed", range(2))
def test_wide_blobs_do_not_all_merge_into_one_idle_centre(call, tmp_path, seed):
    draws = np.random.default_rng(3)
    truth = draws.integers(600, size=40_000)
    rows = (draws.uniform(-10, 10, (600, 256))[truth] + draws.normal(size=(40_000, 256))).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    report, _ = command(call, tmp_path, f"{FIT} -k 640 --seed {seed} {CPU}")
    assert report["inertia"] < 1.1 * rows.size


def test_small_far_clusters_get_centres_of_their_own(call, tmp_path):
    draws = np.random.default_rng(1)
    truth = np.repeat(np.arange(8), [8000, 8000, 8000, 60, 60, 60, 60, 60])
    middles = np.array([[0, 0], [12, 0], [0, 12], [200, 0], [0, 200], [200, 200], [-200, 0], [0, -200]])
    np.save(tmp_path / "rows.npy", middles[truth] + draws.normal(size=(len(truth), 2)))
    _, arrays = command(call, tmp_path, f"{FIT} -k 8 {CPU}")
    assert sorted(arrays["sizes"]) == sorted(np.bincount(truth))


def test_the_inertia_is_below_that_of_lloyd_from_random_rows(call, tmp_path):
    rows = np.random.default_rng(2).standard_t(4, (20_000, 6)).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    report, _ = command(call, tmp_path, f"{FIT} -k 200 {CPU}")
    assert report["inertia"] < KMeans(200, init="random", n_init=1, max_iter=25, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("more", ["", "--metric cosine", "--weights weights.npy"])
def test_the_bytes_are_the_same_on_any_fleet_and_in_any_stored_type(call, tmp_path, more):
    rows = blobs(3000, 20).astype(np.float16)
    np.save(tmp_path / "weights.npy", np.arange(3000) % 3 / 2)
    np.save(tmp_path / "rows.npy", rows.astype(np.float32))
    _, expected = command(call, tmp_path, f"{FIT} -k 5 --epochs 1.5 {more} {CPU}")
    np.save(tmp_path / "rows.npy", rows)
    same_bytes(command(call, tmp_path, f"{FIT} -k 5 --epochs 1.5 {more} {CARDS}")[1], expected)


def test_a_lone_card_makes_steps_without_the_host(call, tmp_path):
    np.save(tmp_path / "rows.npy", blobs(2100, 20).astype(np.float16))
    for line in [f"{FIT} -k 5 --epochs 6", "run kmeans rows.npy -k 7 --n-init 1 --max-iter 9"]:
        (expected, arrays), (report, found) = (
            command(call, tmp_path, f"{line} --device {device}") for device in ["cpu", "sim:h100,sms=2"]
        )
        same_bytes(found, arrays)
        assert report["iterations"] == expected["iterations"] > 5


def test_new_rows_are_averaged_into_an_earlier_result(call, tmp_path):
    rows = blobs(5000, apart=30)
    np.save(tmp_path / "rows.npy", rows[:2000])
    command(call, tmp_path, f"run kmeans rows.npy -k 4 {CPU}", out="old")
    np.save(tmp_path / "rows.npy", rows[2000:])
    _, arrays = command(call, tmp_path, f"{FIT} --init old/centres.npy --init-sizes old/sizes.npy {CPU}")
    labels = nearest(rows, arrays["centres"])
    np.testing.assert_allclose(arrays["centres"], [rows[labels == each].mean(axis=0) for each in range(4)])
