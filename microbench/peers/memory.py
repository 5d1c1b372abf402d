"""Peak anonymous memory under one --host-memory, at a usual size and at ten times it. Needs no GPU.

python3 microbench/peers/memory.py target/release/warpplan SCRATCH_FOLDER [PART_OF_A_NAME]...
"""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import heading, row
from PIL import Image

CAP = "32MiB"
COLUMNS = 8
BLOCK_ROWS = 10_000
KMEANS = "kmeans -k 8 --n-init 1 --max-iter 2"


def blobs(rows: int, columns: int = COLUMNS) -> Any:
    random = np.random.default_rng(0)
    centres = random.uniform(-10, 10, (8, columns)).astype("f4")
    return centres[random.integers(8, size=rows)] + random.standard_normal((rows, columns), dtype="f4")


def npy(columns: int) -> Callable[[Path, int], None]:
    return lambda path, rows: np.save(path, blobs(rows, columns))


def vecs(path: Path, rows: int) -> None:
    np.c_[np.full(rows, COLUMNS, "i4").view("f4"), blobs(rows)].tofile(path)


def raw(path: Path, rows: int) -> None:
    blobs(rows).tofile(path)


def parquet(path: Path, rows: int) -> None:
    pq.write_table(pa.table({f"x{index}": column for index, column in enumerate(blobs(rows).T)}), path)


def csv(path: Path, rows: int) -> None:
    """One block of rows, over and over. It is gzipped if its name says so."""
    block = "".join(",".join(f"{value:.3f}" for value in values) + "\n" for values in blobs(BLOCK_ROWS)).encode()
    path.write_bytes((gzip.compress(block) if path.suffix == ".gz" else block) * (rows // BLOCK_ROWS))


def image(path: Path, pixels: int) -> None:
    grey = np.random.default_rng(0).integers(256, size=(pixels // 1000, 1000), dtype="u1")
    Image.fromarray(grey).save(path, compress_level=1)


def shards(path: Path, rows: int) -> None:
    path.mkdir()
    for index, part in enumerate(np.split(blobs(rows), rows // BLOCK_ROWS)):
        np.save(path / f"{index:05}.npy", part)


def words(path: Path, count: int) -> None:
    """As in prose, a few are common and many are rare."""
    path.write_text(" ".join(f"w{rank}" for rank in np.random.default_rng(0).zipf(1.2, count) % 10**6))


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    file: str
    write: Callable[[Path, int], None]
    rows: int
    """At the usual size."""
    piped: bool = False


WORKLOADS = [
    Case("`kmeans`", KMEANS, "rows.npy", npy(COLUMNS), 10**6),
    Case("`kmeans`, 4,096 columns", KMEANS, "rows.npy", npy(4096), 2000),
    Case("`gmm`", "gmm -k 4 --max-iter 2", "rows.npy", npy(COLUMNS), 400_000),
    Case("`mean-shift`", "mean-shift --bandwidth 2", "rows.npy", npy(3), 200_000),
    Case("`td`", "td -k 4 --max-iter 5", "rows.npy", npy(3), 400_000),
    Case("`mg`", "mg --bandwidth 2", "rows.npy", npy(3), 200_000),
    Case("`sort`", "sort", "keys.npy", npy(1), 5 * 10**6),
    Case("A job: `smooth`", "smooth", "rows.npy", npy(1000), 3000),
    Case("MapReduce with `combine`: `word-count`", "word-count", "words.txt", words, 400_000),
    Case("MapReduce without: `inverted-index`", "inverted-index", "words.txt", words, 400_000),
]
FORMATS = [
    Case("`.npy`", KMEANS, "rows.npy", npy(COLUMNS), 500_000),
    Case("`.fvecs`", KMEANS, "rows.fvecs", vecs, 500_000),
    Case("Raw binary", f"{KMEANS} --dims {COLUMNS} --dtype f32", "rows.raw", raw, 500_000),
    Case("Parquet", KMEANS, "rows.parquet", parquet, 500_000),
    Case("CSV", KMEANS, "rows.csv", csv, 300_000),
    Case("CSV, gzipped", KMEANS, "rows.csv.gz", csv, 300_000),
    Case("An image", KMEANS, "picture.png", image, 10**6),
    Case("Shards", KMEANS, "shards", shards, 500_000),
    Case("CSV through a pipe", KMEANS, "rows.csv", csv, 300_000, piped=True),
]


def anonymous_kib(pid: int) -> int:
    """It leaves out mapped files, whose pages the system can drop."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))


def peak(binary: str, scratch: Path, case: Case, rows: int) -> str:
    """In MiB, or the reason why the run was refused."""
    with tempfile.TemporaryDirectory(dir=scratch) as name, tempfile.TemporaryFile() as errors:
        data, most = Path(name, case.file), 0
        case.write(data, rows)
        workload, *flags = case.command.split()
        command = [binary, "run", workload, "-" if case.piped else str(data), *flags, "--device", "cpu"]
        command += ["--host-memory", CAP, "--scratch", name, "--out", f"{name}/out"]
        with (
            subprocess.Popen(["cat", data if case.piped else "/dev/null"], stdout=subprocess.PIPE) as feed,
            subprocess.Popen(command, stdin=feed.stdout, stdout=subprocess.DEVNULL, stderr=errors) as child,
        ):
            while child.poll() is None:
                most = max(most, anonymous_kib(child.pid))
                time.sleep(0.002)
        errors.seek(0)
        return errors.read().decode().strip() if child.returncode else f"{most / 1024:.0f} MiB"


def main(binary: str, scratch: Path, wanted: list[str]) -> None:
    for title, cases in ("Workload", WORKLOADS), ("Format, under `kmeans`", FORMATS):
        heading(f"Peak anonymous memory with `--host-memory {CAP}`", title, "Size", "At that size", "At ten times it")
        for case in cases:
            if not wanted or any(part in case.name for part in wanted):
                peaks = [peak(binary, scratch, case, times * case.rows) for times in (1, 10)]
                row(case.name, f"{case.rows:,} {'words' if case.write is words else 'rows'}", *peaks)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
