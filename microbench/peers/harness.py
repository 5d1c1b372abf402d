"""Makes inputs, runs warpplan, and prints tables."""

import json
import subprocess
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Report = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    rows: int
    dims: int
    k: int
    blobs: int = 0
    """How many unit-spread blobs, with centres uniform on [-10, 10]. With none, the rows are normal noise."""

    def __str__(self) -> str:
        kind = f", {self.blobs} blobs" if self.blobs else ""
        return f"2^{self.rows.bit_length() - 1} x {self.dims}, k = {self.k}{kind}"

    def generate(self, first: int = 0, count: int | None = None) -> Any:
        """Float32 rows on the card."""
        import torch

        random = torch.Generator("cuda").manual_seed(0)
        centres = 20 * torch.rand(max(self.blobs, 1), self.dims, generator=random, device="cuda") - 10
        random.manual_seed(1 + first)
        rows = torch.randn(count or self.rows, self.dims, generator=random, device="cuda")
        if self.blobs:
            rows += centres[torch.randint(self.blobs, (len(rows),), generator=random, device="cuda")]
        return rows


def seeded(seed: int) -> dict[str, Any]:
    """The keywords that make a PyTorch function draw on the card."""
    import torch

    return {"generator": torch.Generator("cuda").manual_seed(seed), "device": "cuda"}


def save_from_card(path: Path, shape: tuple[int, ...], dtype: str, part: Callable[[int, int], Any]) -> None:
    """`part(first, count)` makes those rows on the card. All cores write them, since one takes minutes for 32 GiB."""
    import torch

    stored = np.lib.format.open_memmap(path, "w+", dtype, shape)
    target = torch.from_numpy(stored.reshape(shape[0], -1).view(np.uint8))
    landing = torch.empty(
        min(shape[0], max(1, 2**28 // target.shape[1])), target.shape[1], dtype=torch.uint8
    ).pin_memory()
    for first in range(0, shape[0], len(landing)):
        count = min(len(landing), shape[0] - first)
        landing[:count].copy_(part(first, count).reshape(count, -1).view(torch.uint8))
        target[first : first + count].copy_(landing[:count])


@dataclass(frozen=True)
class Bench:
    binary: Path
    scratch: Path
    log: Path | None = None
    """Gets each command and its whole report, as a line of JSON."""
    earlier: Path | None = None
    """Another build, to compare with."""

    @property
    def data(self) -> Path:
        return self.scratch / "rows.npy"

    @property
    def start(self) -> Path:
        return self.scratch / "start.npy"

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    @contextmanager
    def holding(self, problem: Problem, rows: Any = None) -> Iterator[None]:
        """Writes the rows, and their first k as the start. Without `rows`, they are made a part at a time."""
        part = problem.generate if rows is None else lambda first, count: rows[first : first + count]
        save_from_card(self.data, (problem.rows, problem.dims), "<f4", part)
        np.save(self.start, np.load(self.data, mmap_mode="r")[: problem.k])
        try:
            yield
        finally:
            self.data.unlink()

    def call(self, *arguments: object) -> Report:
        done = subprocess.run([self.binary, *map(str, arguments), "--json"], stdout=subprocess.PIPE, check=True)
        report: Report = json.loads(done.stdout)
        if self.log:
            with self.log.open("a") as log:
                print(json.dumps({"command": " ".join(map(str, arguments)), **report}), file=log)
        return report

    def run(self, iterations: int, devices: Sequence[str], *flags: object) -> Report:
        """That many iterations from the written start."""
        fixed = ("--init", self.start, "--max-iter", iterations, "--tol", 0)
        return self.launch("kmeans", self.data, devices, *fixed, *flags)

    def launch(self, workload: str, data: Path, devices: Sequence[str], *flags: object) -> Report:
        named = [word for device in devices for word in ("--device", device)]
        return self.call("run", workload, data, "--out", self.out, "--overwrite", *named, *flags)

    def build(self, source: str, *compiler: str) -> Path:
        """Compiles a program that lies beside this file. It goes to the cache, since /dev/shm may not execute."""
        program = Path.home() / ".cache/warpplan" / Path(source).stem
        program.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*compiler, "-O3", Path(__file__).with_name(source), "-o", program], check=True)
        return program

    def digest(self) -> str:
        """Of the last run's arrays, but for the clusters' sizes, which follow from the labels."""
        checksum = 0
        for path in sorted(set(self.out.glob("*.npy")) - {self.out / "sizes.npy"}):
            checksum = zlib.crc32(np.memmap(path, mode="r").data, checksum)
        return f"{checksum:08x}"


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.2f}"
