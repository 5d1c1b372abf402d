"""Jobs that repeat, and sums of floats, beside NumPy and exact fractions. Every fleet must give the same bytes.

WARPPLAN_CARDS names real cards to use beside the emulated ones, such as `gpu:0,sms=8 gpu:0,sms=16`.
"""

import os
import shutil
from fractions import Fraction

import numpy as np
import pytest

FIRST, SECOND = os.environ.get("WARPPLAN_CARDS", "sim:h100,sms=2 sim:t4,sms=1").split()
FLEETS = {
    "cpu": ["cpu"],
    "alone": [FIRST],
    "streamed": [f"{FIRST},memory=96KiB"],
    "mixed": [f"{FIRST},memory=64KiB", SECOND, "cpu"],
}

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")


@pytest.fixture
def job(call, tmp_path):
    """Runs a job on a fleet. Returns the report, and the arrays by name."""

    def run(name, data, fleet, *settings):
        np.save(tmp_path / "data.npy", data)
        flags = [f"--device={device}" for device in FLEETS[fleet]] + [f"--set={each}" for each in settings]
        report = call("run", name, "data.npy", "--split=even", "--out=out", "--overwrite", *flags, hide_cards=False)
        return report, {path.stem: np.load(path) for path in (tmp_path / "out").glob("*.npy")}

    return run


@pytest.fixture
def own_job(tmp_path):
    def write(source, description):
        (tmp_path / "job.cu").write_text(source)
        (tmp_path / "job.yaml").write_text("format: 1\nsource: job.cu\n" + description)
        return "job.yaml"

    return write


def heat_step(plate):
    after = plate.copy()
    after[1:-1, 1:-1] = np.float32(0.25) * ((plate[:-2, 1:-1] + plate[2:, 1:-1]) + (plate[1:-1, :-2] + plate[1:-1, 2:]))
    return after


@pytest.mark.parametrize("fleet", FLEETS)
@pytest.mark.parametrize("shape", [(300, 65), (1, 7), (7, 1), (3, 300)])
def test_heat_gives_numpys_bytes(job, fleet, shape):
    expected = plate = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    for _ in range(7):
        expected = heat_step(expected)
    report, arrays = job("heat", plate, fleet, "steps=7")
    assert arrays["heat"].tobytes() == expected.tobytes() and arrays["heat"].shape == shape
    assert report["iterations"] == 7
    if fleet == "streamed" and shape[0] > 100:
        assert report["devices"][0]["resident_rows"] > 0 and report["devices"][0]["streamed_rows"] > 0


@pytest.mark.parametrize("fleet", ["alone", "mixed"])
def test_heat_stops_at_the_first_step_within_its_tolerance(job, fleet):
    plate = np.random.default_rng(2).random((40, 9), np.float32)
    steps, before, after = 1, plate, heat_step(plate)
    while np.abs(after - before).max() > 0.02:
        steps, before, after = steps + 1, after, heat_step(after)
    report, arrays = job("heat", plate, fleet, "tolerance=0.02")
    assert (report["iterations"], report["converged"]) == (steps, True) and steps > 10
    assert arrays["heat"].tobytes() == after.tobytes() and arrays["change"] == np.abs(after - before).max()
    report, _ = job("heat", plate, fleet, "tolerance=0.02", "steps=3")
    assert (report["iterations"], report["converged"]) == (3, False)


def test_a_loop_that_cannot_end_is_refused(job):
    plate = np.ones((5, 5), np.float32)
    with pytest.raises(RuntimeError, match="give --set steps=VALUE or --set tolerance=VALUE"):
        job("heat", plate, "cpu")
    with pytest.raises(RuntimeError, match="a loop has 1 to"):
        job("heat", plate, "cpu", "steps=0")
    plate[2, 2] = np.nan
    with pytest.raises(RuntimeError, match="`change` has become NaN"):
        job("heat", plate, "alone", "tolerance=0.1")


SUMS = """
__global__ void by_thread(const float* values, int rows, float* narrow, double* wide) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) atomicAdd(narrow + (row & 1), values[row]), atomicAdd(wide, values[row] * 1e200);
}
"""


def nearest(total, dtype):
    """The float that is nearest to a fraction."""
    guess = dtype(float(total))
    return min([guess, *np.nextafter(guess, dtype([-np.inf, np.inf]))], key=lambda x: abs(Fraction(float(x)) - total))


@needs_nvcc
@pytest.mark.parametrize("fleet", ["cpu", "alone", "mixed"])
def test_a_sum_of_floats_is_rounded_once(job, own_job, fleet):
    random = np.random.default_rng(3)
    half = (random.normal(size=9000) * 10.0 ** random.integers(-44, 36, 9000)).astype(np.float32)
    values = np.concatenate([half, random.normal(size=1000).astype(np.float32), -half])
    name = own_job(
        SUMS,
        "split: {data: f32}\nsum: {narrow: 'f32[2]', wide: f64}\n"
        "launches: [{block: 128, threads: rows, args: [data, rows, narrow, wide]}]",
    )
    _, sums = job(name, values, fleet)
    exact = lambda part: sum(map(Fraction, part.tolist()))
    assert sums["narrow"].tolist() == [nearest(exact(values[start::2]), np.float32) for start in (0, 1)]
    assert sums["wide"] == nearest(exact(values.astype(np.float64) * 1e200), np.float64)
    values[5] = np.inf
    assert job(name, values, fleet)[1]["narrow"].tolist() == [sums["narrow"][0], np.inf]


ROUNDING_FIRST = {
    "a warp's rows": ("threads: rows", "if (row < rows && row >= own_start && row < own_start + own_rows)"),
    "a stride of rows": ("grid: 3", "for (; row < own_start + own_rows; row += gridDim.x * 64) if (row >= own_start)"),
}


@needs_nvcc
@pytest.mark.parametrize("way", ROUNDING_FIRST)
def test_a_kernel_that_adds_rows_itself_gets_the_same_rows_on_any_fleet(job, own_job, way):
    size, rows = ROUNDING_FIRST[way]
    source = f"""
    __global__ void differences(const float* values, int rows, int own_start, int own_rows, float* total) {{
        int row = blockIdx.x * 64 + threadIdx.x;
        float sum = 0;
        {rows} sum += values[row] * values[max(row - 1, 0)];
        for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
        if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
    }}"""
    launch = f"{{block: 64, {size}, args: [data, rows, own_start, own_rows, total]}}"
    name = own_job(source, f"split: {{data: f32}}\nhalo: [1, 0]\nsum: {{total: f32}}\nlaunches: [{launch}]")
    values = np.random.default_rng(4).normal(size=30_011).astype(np.float32)
    totals = {job(name, values, fleet)[1]["total"].tobytes() for fleet in FLEETS}
    assert len(totals) == 1
    np.testing.assert_allclose(np.frombuffer(totals.pop(), np.float32), values @ np.r_[values[0], values[:-1]], 1e-4)


DESCENT = """
__global__ void gradient(const float* x, const float* y, int rows, int columns, const float* weights, float* slope,
                         float* errors) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float error = -y[row];
    for (int column = 0; column < columns; column++) error += weights[column] * x[row * columns + column];
    for (int column = 0; column < columns; column++) atomicAdd(slope + column, error * x[row * columns + column]);
    errors[row] += error;
}

__global__ void descend(float* weights, const float* slope, int rows, float* moved) {
    const float step = slope[threadIdx.x] / rows;
    weights[threadIdx.x] -= step;
    moved[threadIdx.x] = fabsf(step);
}
"""
DESCENT_JOB = """
split: {data: f32, y: f32}
broadcast: {start: f32}
sum: {slope: 'f32[columns]'}
concatenate: {errors: f32}
launches: [{kernel: gradient, block: 128, threads: rows, args: [data, y, rows, columns, weights, slope, errors]}]
repeat:
  until: moved < 1e-5
  variables: {weights: start, moved: 'f32[columns]'}
  update: [{kernel: descend, block: columns, grid: 1, args: [weights, slope, data.rows, moved]}]
"""


@needs_nvcc
def test_an_update_on_the_card_and_one_on_the_host_give_the_same_bytes(job, own_job, tmp_path):
    random = np.random.default_rng(5)
    x = random.normal(size=(6000, 3)).astype(np.float32) * np.float32(0.8)
    y = (x @ [1, -2, 3] + random.normal(size=len(x))).astype(np.float32)
    np.save(tmp_path / "y.npy", y)
    np.save(tmp_path / "start.npy", np.ones(3, np.float32))
    runs = [job(own_job(DESCENT, DESCENT_JOB), x, fleet, "y=y.npy", "start=start.npy") for fleet in FLEETS]
    results = [
        (report["iterations"], {name: each.tobytes() for name, each in arrays.items()}) for report, arrays in runs
    ]
    assert all(result == results[0] for result in results) and results[0][0] > 5
    arrays = runs[0][1]
    np.testing.assert_allclose(arrays["weights"], np.linalg.lstsq(x, y)[0], atol=1e-4)
    np.testing.assert_allclose(arrays["errors"], x @ arrays["weights"] - y, atol=1e-3)


@needs_nvcc
@pytest.mark.parametrize("fleet", ["cpu", "alone", "mixed"])
def test_what_a_step_does_not_write_keeps_its_value(job, own_job, tmp_path, fleet):
    source = """
    __global__ void spread(const int* reached, int* next, const unsigned char* walls, int rows, int* fresh) {
        const int row = blockIdx.x * blockDim.x + threadIdx.x;
        if (row >= rows || reached[row] || walls[row]) return;
        if ((row >= 3 && reached[row - 3]) || (row + 2 < rows && reached[row + 2])) next[row] = 1, atomicMax(fresh, 1);
    }"""
    name = own_job(
        source,
        "split: {data: i32, walls: u8}\nhalo: [3, 2]\nconcatenate: {next: i32}\nmax: {fresh: i32}\n"
        "launches: [{block: 64, threads: rows, args: [data, next, walls, rows, fresh]}]\n"
        "repeat: {times: 9, until: fresh < 1, carry: {data: next}}",
    )
    random = np.random.default_rng(6)
    start, walls = (random.random(20_000) < 0.05).astype(np.int32), random.random(20_000) < 0.2
    np.save(tmp_path / "walls.npy", walls.astype(np.uint8))
    expected = start.astype(bool)
    for _ in range(9):
        expected = expected | (np.r_[[False] * 3, expected[:-3]] | np.r_[expected[2:], [False] * 2]) & ~walls
    assert np.array_equal(job(name, start, fleet, "walls=walls.npy")[1]["next"], expected)


@pytest.mark.parametrize(
    ("repeat", "message"),
    [
        ("{times: 2}", "every step would be the same"),
        ("{carry: {data: out}}", "give `times` or `until`"),
        ("{times: 2, carry: {dta: out}}", "`dta` is no split input.*`data`"),
        ("{times: 2, carry: {data: top}}", "`top` is no concatenated output"),
        ("{times: 2, carry: {data: wide}}", "cannot take the place of"),
        ("{until: top, carry: {data: out}}", "write NAME <= LIMIT"),
        ("{until: out < 1, carry: {data: out}}", "neither a variable nor"),
        ("{times: 2, variables: {rate: f32}}", "give both or neither"),
    ],
)
def test_a_mistake_in_a_repeat_is_named_with_its_line(job, own_job, repeat, message):
    description = "split: {data: f32}\nconcatenate: {out: f32, wide: f64}\nmax: {top: f32}\n"
    name = own_job("", f"{description}launches: [{{block: 1, grid: 1, args: []}}]\nrepeat: {repeat}")
    with pytest.raises(RuntimeError, match=f"job.yaml:7: .*{message}"):
        job(name, np.ones(4, np.float32), "cpu")
