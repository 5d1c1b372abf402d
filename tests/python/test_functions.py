"""`sort`, `run`, `plan` and `estimate`, and the command that the wheel installs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warpplan

KERNELS = Path(__file__).parent.parent / "measured/kernels.ptx"
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("count", [0, 1, 65])
def test_a_sort_is_stable(count):
    keys, values = RANDOM.integers(-9, 9, count), RANDOM.random((count, 2), np.float32)[:, ::-1]
    order = np.argsort(keys, kind="stable")
    for found, expected in zip(warpplan.sort(keys, values), (keys[order], values[order]), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(warpplan.sort(keys, descending=True), keys[order][::-1])


def test_a_job_takes_its_settings_and_inputs_as_keywords(call, tmp_path):
    a, b = RANDOM.integers(0, 9, (2, 8, 8)).astype(np.float32)
    np.testing.assert_array_equal(warpplan.run("matmul", a, b=b)["product"], a @ b)
    np.save(tmp_path / "a.npy", a)
    call("run", "smooth", "a.npy", "--set", "radius=2", "--out", "expected")
    for outputs in [warpplan.run("smooth", a, radius=2, out=out) for out in (None, tmp_path / "out")]:
        [(name, found)] = outputs.items()
        np.testing.assert_array_equal(found, np.load(tmp_path / f"expected/{name}.npy"))
    assert warpplan.run("word-count", b"b a b\n")["pairs.tsv"] == "a\t1\nb\t2\n"
    with pytest.raises(warpplan.InputError, match="no setting `radios`"):
        warpplan.run("smooth", a, radios=2)
    with pytest.raises(warpplan.DiskError, match="/proc/result"):
        warpplan.run("smooth", a, out="/proc/result")


def test_a_plan_is_the_commands_and_draws_itself(call):
    plan = warpplan.plan("kmeans", rows=4e9, dims=2, k=4, devices=["h100", "t4"])
    expected = call("plan", "kmeans", "--rows=4e9", "--dims=2", "-k4", "--device=h100", "--device=t4")
    assert plan.to_dict() == expected
    assert plan.devices[0].rows == expected["devices"][0]["rows"]
    assert "Predicted pass" in repr(plan) and "&lt;h3&gt;Predicted for an even split" in plan._repr_html_()


def test_an_estimate_takes_numpys_values_and_is_the_installed_commands():
    n = 4096
    args = [np.int32(n), 2.0, np.ones(n, np.float32), f"f32[{n}]"]
    found = warpplan.estimate(KERNELS, kernel="saxpy", grid=n // 256, block=(256, 1), args=args, device="h100")
    words = f"--kernel saxpy --grid 16 --block 256 --arg i32={n} --arg f32=2 --arg f32[{n}]=1 --arg f32[{n}]"
    command = [sys.executable, "-m", "warpplan", "estimate", KERNELS, *words.split(), "--json", "--device"]
    [expected] = json.loads(subprocess.check_output([*command, "h100"]))["estimates"]
    assert (found.seconds, found.bottleneck) == (expected["seconds"], expected["bottleneck"])
    assert subprocess.run([*command, "h900"], check=False).returncode == 2
