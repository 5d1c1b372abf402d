"""The radix sort: resident beside CUB, with transfers, and beyond the cards' memory."""

import subprocess

import numpy as np
from balance import PARTITIONS
from harness import Bench, Report, heading, row, save_from_card, seeded


def resident(bench: Bench) -> None:
    program = bench.build("sort_beside_cub.cc", "nvcc", "-std=c++17", "-arch=native", "-x", "cu")
    heading("Resident 32-bit keys, billions a second", "Count", "Random bits", "Ours", "CUB", "Ratio", "Same result")
    subprocess.run([program], check=True)


def sort_pairs(bench: Bench, rows: int, devices: list[str]) -> tuple[Report, bool]:
    """The values are the rows' numbers, so one sweep shows whether the result is sorted, stable and complete."""
    import torch

    keys, values = torch.randint(-(2**31), 2**31, (rows,), dtype=torch.int32, **seeded(0)), bench.scratch / "values.npy"
    numbers = torch.arange(rows, dtype=torch.int32, device="cuda")
    save_from_card(bench.data, (rows,), "<i4", lambda first, count: keys[first : first + count])
    save_from_card(values, (rows,), "<i4", lambda first, count: numbers[first : first + count])
    report = bench.launch("sort", bench.data, devices, "--values", values)
    bench.data.unlink()
    values.unlink()
    found, origins = (torch.from_numpy(np.load(bench.out / name, "c")).cuda() for name in ("keys.npy", "values.npy"))
    rises = (found[1:] > found[:-1]) | ((found[1:] == found[:-1]) & (origins[1:] > origins[:-1]))
    return report, len(found) == rows and bool(rises.all() and origins.min() >= 0 and (keys[origins] == found).all())


def whole(bench: Bench) -> None:
    heading("Pairs from file to file", "Pairs", "Devices", "Runs (s)", "Ranges (s)", "In all (s)", "Peak MiB", "Right")
    capped = [f"{device},memory=1GiB" for device in PARTITIONS]
    for power, devices in [(24, ["gpu:0"]), (28, ["gpu:0"]), (30, capped)]:
        report, is_right = sort_pairs(bench, 2**power, devices)
        phases, peak = report["measured_phases"], max(device["peak_memory_bytes"] for device in report["devices"])
        times = (phases["iterating_seconds"], phases["writing_seconds"], report["measured_total_seconds"])
        row(f"2^{power}", " + ".join(devices), *(f"{time:.2f}" for time in times), peak >> 20, is_right)
