"""The benchmarks' commands, timed in turn with this build and an earlier one."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import mixtures
from balance import PARTITIONS
from harness import Bench, Problem, heading, ms, row, save_from_card, seeded
from jobs import write_zipf_text
from speed import HEADLINE

TURNS = 3


def compare(bench: Bench, name: str, workload: str, data: Path, devices: Sequence[str], *flags: object) -> None:
    """The medians of each build's runs. They alternate, since a host's speed drifts."""
    assert bench.earlier, "give --earlier"
    builds = [replace(bench, binary=bench.earlier), bench]
    passes: list[list[float]] = [[], []]
    walls: list[list[float]] = [[], []]
    digests = set()
    for turn in range(TURNS):
        for index in (turn % 2, 1 - turn % 2):
            shutil.rmtree(bench.out, ignore_errors=True)
            began = time.perf_counter()
            report = builds[index].launch(workload, data, devices, *flags)
            walls[index].append(time.perf_counter() - began)
            steps = report["measured_iteration_seconds"]
            passes[index].append(median(steps) if len(steps) > 2 else report["measured_pass_seconds"])
            if turn == 0:
                digests.add(bench.digest())
    (before, now), (whole_before, whole) = map(median, passes), map(median, walls)
    wholes = (f"{whole_before:.2f}", f"{whole:.2f}", f"{whole / whole_before - 1:+.1%}")
    row(name, ms(before), ms(now), f"{now / before - 1:+.1%}", *wholes, len(digests) == 1)


def title(what: str) -> None:
    columns = ("Earlier pass (ms)", "Pass (ms)", "Change", "Earlier command (s)", "Command (s)", "Change")
    heading(f"Beside an earlier build: {what}", "Case", *columns, "Same bytes")


def clustering(bench: Bench) -> None:
    title("clustering")
    card, large = ["gpu:0"], Problem(2**27, 10, 256)
    odd = [Problem(2**23, 2, 2), Problem(2**21, 50, 100, blobs=10), Problem(2**17, 768, 5000)]
    cases = [(problem, [("", card, 12)]) for problem in HEADLINE + odd]
    cases += [
        (large, [("partitions", PARTITIONS, 20), ("with the CPU", [PARTITIONS[0], "cpu"], 20)]),
        (Problem(2**26, 10, 4096), [("streamed", [f"{device},memory=512MiB" for device in PARTITIONS], 10)]),
        (Problem(2**26, 32, 16), [("beyond memory", ["gpu:0,memory=1GiB"], 4)]),
        (Problem(2**23, 10, 256), [("CPU", ["cpu"], 12)]),
    ]
    for problem, fleets in cases:
        with bench.holding(problem):
            for name, devices, iterations in fleets:
                fixed = ("--init", bench.start, "--max-iter", iterations, "--tol", 0)
                compare(bench, f"{problem} {name}", "kmeans", bench.data, devices, *fixed)
    for problem in mixtures.PROBLEMS:
        with bench.holding(problem):
            mixtures.save_start(bench, problem.k)
            fixed = ("--init", bench.scratch, "--max-iter", 12, "--tol", 0)
            compare(bench, f"EM, {problem}", "gmm", bench.data, card, *fixed)


def jobs(bench: Bench) -> None:
    import torch

    title("sort and jobs")
    draws, other, card = seeded(0), bench.scratch / "other.npy", ["gpu:0"]
    capped = [f"{device},memory=1GiB" for device in PARTITIONS]
    for path in (bench.data, other):
        save_from_card(path, (2**28,), "<i4", lambda _, count: torch.randint(2**31, (count,), **draws).int())
    compare(bench, "sort, 2^28 pairs", "sort", bench.data, card, "--values", other)
    write_zipf_text(text := bench.scratch / "text", 2**31)
    compare(bench, "word-count", "word-count", text, card)
    text.unlink()
    save_from_card(bench.data, (2**16, 2**14), "<f4", lambda _, count: torch.rand(count, 2**14, **draws))
    save_from_card(other, (2**14, 2**12), "<f4", lambda _, count: torch.rand(count, 2**12, **draws))
    settings = {"smooth": "radius=32", "matmul": f"b={other}", "string-match": "pattern=abc", "blowfish": "key=0123"}
    for job, setting in settings.items():
        compare(bench, f"{job} on partitions", job, bench.data, capped, "--set", setting)
    for path in (bench.data, other):
        path.unlink()
