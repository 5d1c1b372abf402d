"""A plan's total beside the wall time of the run, and the host's rates on which totals rest."""

import gzip
import importlib.util
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
from harness import Bench, Report, heading, row

REPEATS = 3
BLOCK_VALUES = 2**25 + 1


def save_noise(path: Path, rows: int, dims: int, dtype: str = "<f4") -> Path:
    """One long block, over and over. PyTorch is not used, since a context of its own would keep the driver warm."""
    random, left = np.random.default_rng(0), rows * dims
    block = random.standard_normal(BLOCK_VALUES) if dtype == "<f4" else random.integers(0, 2**32, BLOCK_VALUES)
    values = block.astype(dtype)
    with path.open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": (rows, dims)}
        np.lib.format.write_array_header_1_0(file, header)
        while left:
            left -= file.write(values[:left].data) // values.itemsize
    return path


def timed(bench: Bench, workload: str, data: Path, *flags: object, repeats: int = REPEATS) -> tuple[float, Report]:
    """The median run from its start to its exit. A run before those fills the driver's cache of kernels."""
    runs = []
    for _ in range(1 + repeats):
        shutil.rmtree(bench.out, ignore_errors=True)
        began = time.perf_counter()
        report = bench.launch(workload, data, ["gpu:0"], *flags)
        runs.append((time.perf_counter() - began, report))
    shutil.rmtree(bench.out)
    return sorted(runs[1:], key=lambda run: run[0])[repeats // 2]


def totals(bench: Bench) -> None:
    """`plan` is a command of its own, so it knows nothing that a run has measured. No rate comes from these runs."""
    values = save_noise(bench.scratch / "values.npy", 2**28, 1, "<u4")
    cases: list[tuple[str, int, int, str, tuple[object, ...]]] = [
        ("kmeans", 2**27, 10, "<f4", ("-k", 256, "--max-iter", 20, "--tol", 0)),
        ("kmeans", 2**22, 128, "<f4", ("-k", 2048, "--max-iter", 100, "--tol", 0)),
        ("gmm", 2**23, 16, "<f4", ("-k", 32, "--max-iter", 60, "--tol", 0)),
        ("sort", 2**28, 1, "<u4", ("--values", values)),
        ("sort", 2**29, 1, "<u4", ()),
        ("smooth", 2**16, 2**14, "<f4", ("--set", "radius=32")),
        ("blowfish", 2**15, 2**14, "<f4", ("--set", "key=0123456789")),
    ]
    heading("From the process's start to its exit", "Workload", "Rows x dims", "Predicted (s)", "Measured (s)", "Error")
    for workload, rows, dims, dtype, flags in cases:
        data = save_noise(bench.data, rows, dims, dtype)
        measured, _ = timed(bench, workload, data, *flags)
        # The second, which finds its prices cached as the timed runs did.
        plans = [bench.call("plan", workload, data, "--device", "gpu:0", *flags) for _ in range(2)]
        predicted = plans[1]["predicted_total_seconds"]
        cells = (f"{predicted:.2f}", f"{measured:.2f}", f"{predicted / measured - 1:+.1%}")
        row(workload, f"2^{rows.bit_length() - 1} x {dims}", *cells)
    values.unlink()
    bench.data.unlink()


def save_blobs(path: Path, rows: int, dims: int) -> Path:
    """Eight separate clusters, shuffled."""
    random = np.random.default_rng(0)
    centres = 20 * random.standard_normal((8, dims), np.float32)
    np.save(path, centres[random.integers(0, 8, rows)] + random.standard_normal((rows, dims), np.float32))
    return path


def save_patches(path: Path, side: int) -> Path:
    """A grey image of noisy squares, 8 pixels wide."""
    random = np.random.default_rng(0)
    squares = np.kron(random.integers(0, 192, (side // 8, side // 8)), np.ones((8, 8), int))
    pixels = (squares + random.integers(0, 64, (side, side))).astype(np.uint8)
    path.write_bytes(f"P5 {side} {side} 255\n".encode() + pixels.tobytes())
    return path


def save_parquet(path: Path, rows: int, dims: int) -> Path:
    """Float32 noise, with pyarrow's default encodings and enough row groups for every core."""
    import pyarrow.parquet

    columns = np.random.default_rng(0).standard_normal((dims, rows), np.float32)
    table = pyarrow.table({f"column{index}": column for index, column in enumerate(columns)})
    pyarrow.parquet.write_table(table, path, row_group_size=2**17)
    return path


def serving(bench: Bench) -> None:
    """Those figures of `src/plan/usual_host.rs` that need a card with too little memory, or several."""

    def fit(devices: list[str], k: int, iterations: int) -> Report:
        flags = ("-k", k, "--init", "random", "--max-iter", iterations, "--tol", 0, "--split", "fixed", "--no-labels")
        return [bench.launch("kmeans", bench.data, devices, *flags) for _ in range(2)][1]

    heading("What the host does for its cards", "Figure", "Value")
    halves = ["gpu:0,sms=48"] * 2
    save_noise(bench.data, 2**17, 256)
    short, wide = fit(halves, 512, 2), fit(halves, 4096, 8)
    took = short["measured_phases"]["iterating_seconds"] + short["measured_phases"]["writing_seconds"]
    row("readying a card", f"{1e3 * (took - short['predicted_phases']['passes_seconds']) / 2:.1f} ms")
    adding = wide["measured_pass_seconds"] - max(device["measured_seconds"] for device in wide["devices"])
    # Noise needs two limbs.
    row("adding sums", f"{1e-9 * 4096 * 256 * 2 * 8 / adding:.1f} GB/s")
    save_noise(bench.data, 2**25, 16)
    first, *later = fit(["gpu:0,memory=128MiB"], 32, 4)["measured_iteration_seconds"]
    row("pinning", f"{1e-9 * 2**31 / (first - statistics.median(later)):.0f} GB/s")
    bench.data.unlink()


def host(bench: Bench) -> None:
    """The figures of `src/plan/usual_host.rs`, and those in the workloads' forecasts."""
    cores = bench.call("devices")["cpu"]["threads"]

    def run(workload: str, data: Path, *flags: object) -> Report:
        wall, report = timed(bench, workload, data, *flags, repeats=1)
        phases = {name.removesuffix("_seconds"): seconds for name, seconds in report["measured_phases"].items()}
        between = statistics.median(report["measured_iteration_seconds"]) - report["measured_pass_seconds"]
        return {**report, **phases, "closing": wall - report["measured_total_seconds"], "between": between}

    def beside_passes(report: Report) -> float:
        return float(report["iterating"] + report["writing"] - report["predicted_phases"]["passes_seconds"])

    def fit(workload: str, rows: int, dims: int, k: int, *flags: str) -> Report:
        return run(workload, save_noise(bench.data, rows, dims), "-k", k, "--max-iter", 10, "--tol", 0, *flags)

    tiny, long = fit("kmeans", 4096, 4, 4), fit("kmeans", 2**27, 16, 32)
    counting = run("string-match", bench.data, "--set", "pattern=abc")
    returning = run("smooth", bench.data, "--set", "radius=2")
    wide = fit("kmeans", 2**19, 256, 16384, "--init", "random")
    seeded, merged = fit("kmeans", 2**15, 64, 128), fit("kmeans", 2**17, 128, 16384)
    mixture = fit("gmm", 2**17, 48, 24)
    modes = run("mg", save_noise(bench.scratch / "points.npy", 2**22, 3), "--bandwidth", 1)
    # With few components and iterations, TD's passes and searches are small beside its work on each row.
    summarised = run("td", save_blobs(bench.scratch / "points.npy", 2**24, 4), "-k", 4, "--max-iter", 5, "--n-init", 1)
    # Tiles this small enter the summary as they are, so only the first one needs the card.
    searched = run("td", save_patches(bench.scratch / "patches.pgm", 256), "-k", "50..100", "--tile", 32, "--n-init", 1)
    words = bench.scratch / "words.txt"
    words.write_bytes((97 + np.random.default_rng(0).integers(0, 26, (2**22, 8), np.uint8)).tobytes())
    np.memmap(words, np.uint8, "r+")[7::8] = ord(" ")
    counted = run("word-count", words)
    text = bench.scratch / "rows.csv"
    np.savetxt(text, np.load(bench.data)[:4000], "%.6f", ",")
    packed = text.with_suffix(".csv.gz")
    packed.write_bytes(50 * gzip.compress(text.read_bytes()))
    text.write_bytes(500 * text.read_bytes())
    parsed, unpacked = (run("kmeans", path, "-k", 2, "--max-iter", 1) for path in (text, packed))

    size, overhead = 2**33, tiny["measured_pass_seconds"] - tiny["predicted_pass_seconds"]
    receiving = returning["between"] + returning["closing"] - counting["between"] - counting["closing"]
    heading(f"The host's rates, on {cores} cores", "Figure", "Value")
    row("starting the driver", f"{long['opening']:.3f} s")
    row("opening a card", f"{tiny['opening'] + tiny['reading'] + tiny['planning'] - long['opening']:.3f} s")
    row("closing a card", f"{tiny['closing']:.3f} s")
    row("planning", f"{long['planning']:.3f} s")
    row("a pass's overhead", f"{1e6 * overhead:.0f} us")
    row("decoding text, a core", f"{1e-6 * text.stat().st_size / parsed['reading'] / cores:.0f} MB/s")
    row("decoding gzip, its one core", f"{1e-6 * packed.stat().st_size / unpacked['reading']:.0f} MB/s")
    parquet, figure = bench.scratch / "rows.parquet", "needs pyarrow"
    if importlib.util.find_spec("pyarrow"):
        decoded = run("kmeans", save_parquet(parquet, 2**23, 16), "-k", 2, "--max-iter", 1)
        figure = f"{1e-6 * 2**29 / decoded['reading'] / cores:.0f} MB/s"
        parquet.unlink()
    row("decoding Parquet, a core, in bytes of the decoded rows", figure)
    row("surveying, a core", f"{1e-9 * size / long['reading'] / cores:.2f} GB/s")
    row("hashing, a core", f"{1e-9 * size / counting['reading'] / cores:.2f} GB/s")
    row("mapping", f"{1e-9 * size / counting['between']:.0f} GB/s")
    row("receiving", f"{1e-9 * size / receiving:.1f} GB/s")
    row("writing a file", f"{1e-9 * size / returning['writing']:.2f} GB/s")
    row("k-means' update, a core and a value", f"{1e9 * cores * wide['between'] / (16384 * 256):.1f} ns")
    # Each row meets 6 candidates for each centre, and then the centre.
    row("k-means++, a core and a value", f"{1e9 * cores * seeded['seeding'] / (2**15 * 64 * 128 * 7):.2f} ns")
    row("merging a pool, a core and a row of 128 values", f"{1e6 * cores * merged['seeding'] / 2**17:.1f} us")
    row("a mixture's update, a parameter", f"{1e9 * mixture['between'] / (24 * 49 * 50 / 2):.0f} ns")
    row("MG's study, a core and a row", f"{1e9 * cores * beside_passes(modes) / 2**22:.0f} ns")
    row("TD's summary, a core and a value", f"{1e9 * cores * beside_passes(summarised) / (2**24 * 4):.0f} ns")
    # Each tile after the first starts a search, on 3,200 cells with 100 components of 10 parameters.
    row("TD's search, a cell and a parameter", f"{1e9 * beside_passes(searched) / (63 * 3200 * 100 * 10):.0f} ns")
    row("MapReduce's grouping, a core and a pair", f"{1e9 * cores * counted['writing'] / 2**22:.0f} ns")
    for path in (text, packed, words, bench.scratch / "points.npy", bench.scratch / "patches.pgm", bench.data):
        path.unlink()
