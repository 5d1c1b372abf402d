"""Unequal devices, made from partitions of one card."""

import subprocess
from dataclasses import replace
from statistics import median

from harness import Bench, Problem, Report, heading, ms, row

PARTITIONS = [f"gpu:0,sms={sms}" for sms in (16, 32, 72)]
COLUMNS = ("Run", "Each device (ms)", "Spread", "Pass (ms)", "Predicted (ms)", "Error", "Peak MiB", "Result")


def show(bench: Bench, name: str, report: Report) -> Report:
    times = [device["measured_seconds"] for device in report["devices"] if device["rows"]]
    measured, predicted = report["measured_pass_seconds"], report["predicted_pass_seconds"]
    peak = max(device["peak_memory_bytes"] for device in report["devices"])
    spread, error = max(times) / min(times) - 1, predicted / measured - 1
    each = " / ".join(map(ms, times))
    row(name, each, f"{spread:.1%}", ms(measured), ms(predicted), f"{error:+.1%}", peak >> 20, bench.digest())
    return report


def show_optimum(bench: Bench, problem: Problem, devices: list[str], report: Report) -> None:
    """The program's optimum for true costs is the sum of the speeds that the devices have alone on such shares."""
    speed = 0.0
    for device, share in zip(devices, report["devices"], strict=True):
        with bench.holding(replace(problem, rows=share["rows"])):
            speed += share["rows"] / bench.run(report["iterations"], [device], "--no-labels")["measured_pass_seconds"]
    reached = problem.rows / report["measured_pass_seconds"] / speed
    print(f"\n{' + '.join(devices)}, --split planned: {reached:.1%} of the optimum")


def both_splits(bench: Bench, title: str, problem: Problem, iterations: int, devices: list[str]) -> None:
    heading(f"{title}, {problem}, {iterations} iterations", *COLUMNS)
    with bench.holding(problem):
        for split in ("fixed", "planned"):
            report = show(bench, f"--split {split}", bench.run(iterations, devices, "--split", split))
    show_optimum(bench, problem, devices, report)


def partitions(bench: Bench) -> None:
    problem = Problem(2**27, 10, 256)
    heading(f"16 + 32 + 72 SMs, {problem}, 20 iterations", *COLUMNS)
    with bench.holding(problem):
        for split in ("even", "fixed", "planned"):
            report = show(bench, f"--split {split}", bench.run(20, PARTITIONS, "--split", split))
        capped = [f"{device},memory=1GiB" for device in PARTITIONS]
        show(bench, "1 GiB each, so streamed", bench.run(20, capped, "--split", "fixed"))
    show_optimum(bench, problem, PARTITIONS, report)


def streamed(bench: Bench) -> None:
    """Enough centres that computing, and not the link, is the limit."""
    capped = [f"{device},memory=512MiB" for device in PARTITIONS]
    both_splits(bench, "16 + 32 + 72 SMs with 512 MiB each", Problem(2**26, 10, 4096), 30, capped)


def with_cpu(bench: Bench) -> None:
    both_splits(bench, "16 SMs and the CPU", Problem(2**27, 10, 256), 50, [PARTITIONS[0], "cpu"])


def slowed(bench: Bench) -> None:
    """Five seconds into the run, a busy process starts for each core, and competes with the CPU's threads."""
    problem, cores = Problem(2**27, 10, 256), bench.call("devices")["cpu"]["threads"]
    with bench.holding(problem):
        busy = [subprocess.Popen(["sh", "-c", "sleep 5; while :; do :; done"]) for _ in range(cores)]
        try:
            report = bench.run(90, [PARTITIONS[0], "cpu"], "--no-labels")
        finally:
            for process in busy:
                process.kill()
                process.wait()
    times = report["measured_iteration_seconds"][1:]
    usual = median(times[:20])
    # A small correction also lengthens an iteration, but by less than half.
    onset = next((index for index, time in enumerate(times) if time > 1.6 * usual), None)
    if onset is None:
        print("\nThe busy processes did not slow any iteration")
        return
    columns = ("Before", "From the first slow one", "Later", "The CPU's share at the end")
    heading(f"16 SMs and a CPU that turns slow, {problem}; iterations in ms", *columns)
    following, share = ", ".join(map(ms, times[onset : onset + 5])), report["devices"][1]["rows"] / problem.rows
    row(ms(usual), following, ms(median(times[onset:])), f"{share:.1%}")
