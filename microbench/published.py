"""Estimates our streaming and latency probes on the built-in models, and compares them with others' measurements.

    python microbench/published.py FOLDER [--binary target/release/warpplan]

FOLDER holds `gpu-benches/`, the result tables of github.com/RRZE-HPC/gpu-benches, and `neusight/elementwise_add.csv`,
the "add" rows of github.com/sitar-lab/NeuSight's test set.
"""

import argparse
import csv
import json
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOLERANCE = 0.15
KIB, MIB, GIB = 2**10, 2**20, 2**30
# Where the estimator puts a launch's first buffer. A chase needs it to fill that buffer with pointers.
FIRST_BUFFER = 8 << 42


@dataclass(frozen=True)
class Figure:
    probe: str
    value: float
    """In GB/s or in nanoseconds."""


@dataclass(frozen=True)
class Table:
    model: str
    file: str
    held_out: bool = False
    """No figure of any model comes from it."""
    card: str = ""
    """Its rows in NeuSight's table."""
    scale: float = 1.0
    """The model's bandwidth at the pins, over that of the card that was measured."""


TABLES = [
    Table("v100", "gpu-latency/v100.txt"),
    Table("v100", "gpu-cache/v100.txt"),
    Table("v100", "gpu-stream/v100.txt"),
    Table("t4", "elementwise_add.csv", card="Tesla T4"),
    Table("a100-80gb", "gpu-latency/a100_80.txt"),
    Table("a100-80gb", "gpu-l2-cache/a100_80.txt"),
    Table("a100-80gb", "gpu-stream/a100_80.txt"),
    Table("rtx-a6000", "gpu-latency/a40.txt"),
    Table("rtx-a6000", "gpu-cache/a40.txt"),
    Table("rtx-a6000", "gpu-stream/a40.txt", scale=768 / 696),
    Table("l4", "elementwise_add.csv", card="NVIDIA L4"),
    Table("l40s", "gpu-latency/l40.txt"),
    Table("l40s", "gpu-l2-cache/l40.txt"),
    Table("l40s", "gpu-stream/l40.txt"),
    Table("h100-pcie", "gpu-l2-cache/h100_pcie.txt"),
    Table("h100-pcie", "gpu-stream/h100_pcie.txt"),
    Table("v100", "elementwise_add.csv", held_out=True, card="Tesla V100-PCIE-32GB"),
    Table("a100-40gb", "gpu-latency/a100_40.txt", held_out=True),
    Table("a100-40gb", "gpu-stream/a100_40.txt", held_out=True),
    Table("a100-40gb", "elementwise_add.csv", held_out=True, card="NVIDIA A100-PCIE-40GB"),
    Table("a100-80gb", "gpu-cache/a100_80.txt", held_out=True),
    Table("a100-80gb", "elementwise_add.csv", held_out=True, card="NVIDIA A100 80GB PCIe", scale=2039 / 1935),
    Table("l40s", "gpu-cache/l40.txt", held_out=True),
    Table("gh200", "gpu-latency/gh200.txt", held_out=True),
    Table("gh200", "gpu-l2-cache/h200.txt", held_out=True),
    Table("gh200", "gpu-stream/gh200.txt", held_out=True),
]


def figures(folder: Path, table: Table) -> Iterator[Figure]:
    if table.card:
        with (folder / "neusight" / table.file).open() as file:
            rows = [row for row in csv.DictReader(file) if row["device"] == table.card and int(row["elements"]) > 1e8]
        rates = [12e-6 * int(row["elements"]) / float(row["latency_ms"]) for row in rows]
        yield Figure("DRAM copy", table.scale * statistics.median(rates))
        return
    lines = [line.split() for line in (folder / "gpu-benches" / table.file).read_text().splitlines()]
    lines = [cells for cells in lines if cells and cells[0].isdigit()]

    def median(column: int, size_column: int, least: int, most: int) -> float:
        return statistics.median(float(row[column]) for row in lines if least <= KIB * float(row[size_column]) <= most)

    match table.file.split("/")[0]:
        case "gpu-latency":
            yield Figure("L1 latency", median(3, 2, 0, 16 * KIB))
            yield Figure("L2 latency", median(3, 2, 1 * MIB, 4 * MIB))
            yield Figure("DRAM latency", 1e3 * median(4, 2, 256 * MIB, GIB) / float(lines[-1][1]))
        case "gpu-cache":
            yield Figure("L2 read", median(4, 0, 1 * MIB, 4 * MIB))
        case "gpu-l2-cache":
            yield Figure("L2 read", median(6, 2, 4 * MIB, 16 * MIB))
            yield Figure("DRAM read", median(6, 2, 256 * MIB, GIB))
        case "gpu-stream":
            write, read, copy = (table.scale * float(cell) for cell in lines[-1][-6:-3])
            yield from (Figure("DRAM write", write), Figure("DRAM read", read), Figure("DRAM copy", copy))


@dataclass(frozen=True)
class Estimator:
    binary: Path
    model: str

    def seconds(self, kernel: str, shape: tuple[int, int], data: str, values: list[int], cache: str = "cold") -> float:
        """`shape` is the blocks and their threads, and `values` are the probe's `steps`, `mask` and `shape`."""
        source = Path(__file__).parents[1] / f"kernels/ptx/probes/{kernel}.ptx"
        flags = ["--kernel", kernel, "--grid", shape[0], "--block", shape[1], "--cache", cache, "--device", self.model]
        flags += [word for arg in (data, "u64[3]", *(f"u32={value}" for value in values)) for word in ("--arg", arg)]
        command = [str(word) for word in (self.binary, "estimate", source, "--json", *flags)]
        found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["estimates"][0]
        return float(found["seconds"] - found["launch_overhead_seconds"])

    def stream(self, kernel: str, arrays: int, region: int, traffic: int, cache: str = "cold") -> float:
        """Each thread takes 16 bytes of each array, and the grid wraps around the region."""
        shape, values = (traffic // arrays // 4096, 256), [1, region - 1, region // arrays]
        return 1e-9 * traffic / self.seconds(kernel, shape, f"u32[{region // 4}]", values, cache)

    def chase(self, kernel: str, pointers: str) -> float:
        """One warp, whose steps are 16 loads each. The difference of two launches leaves out their start."""
        short, long = (self.seconds(kernel, (1, 32), f"u64[{MIB}]={pointers}", [steps, 0, 32]) for steps in (8, 24))
        return 1e9 * (long - short) / 16 / 16

    def estimate(self, probe: str) -> float:
        itself, next_line = str(FIRST_BUFFER), f"iota({FIRST_BUFFER + 128},8)"
        return {
            "L1 latency": lambda: self.chase("chase_l1", itself),
            "L2 latency": lambda: self.chase("chase_l2", itself),
            "DRAM latency": lambda: self.chase("chase_l2", next_line),
            "L2 read": lambda: self.stream("stream_read", 4, 2 * MIB, 2 * GIB, "warm"),
            "DRAM read": lambda: self.stream("stream_read", 4, 2 * GIB, 2 * GIB),
            "DRAM write": lambda: self.stream("stream_write", 1, 2 * GIB, 2 * GIB),
            "DRAM copy": lambda: self.stream("stream_copy", 2, 2 * GIB, 2 * GIB),
        }[probe]()


def compare(title: str, tables: list[Table], folder: Path, binary: Path) -> None:
    print(f"\n{title}\n\n| Model | Table | Probe | Published | Estimated | Error |\n" + "| --- " * 6 + "|")
    errors = []
    for table in tables:
        for figure in figures(folder, table):
            estimate = Estimator(binary, table.model).estimate(figure.probe)
            errors.append(estimate / figure.value - 1)
            unit = "ns" if "latency" in figure.probe else "GB/s"
            values = (f"{value:,.1f} {unit}" for value in (figure.value, estimate))
            print("|", " | ".join([table.model, table.file, figure.probe, *values, f"{errors[-1]:+.1%}"]), "|")
    sizes = [abs(error) for error in errors]
    within = sum(size <= TOLERANCE for size in sizes)
    mean, worst = statistics.mean(sizes), max(sizes)
    print(
        f"\n{within} of {len(sizes)} are within {TOLERANCE:.0%}. The mean error is {mean:.1%}, the worst {worst:.1%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/warpplan")
    options = parser.parse_args()
    for title, held_out in (("Tables that the models were made from", False), ("Tables that were held out", True)):
        tables = [table for table in TABLES if table.held_out == held_out]
        compare(title, tables, options.folder, options.binary)


if __name__ == "__main__":
    main()
