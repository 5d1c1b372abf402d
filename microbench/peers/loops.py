"""Jobs that repeat: `heat` beside a bare loop of its kernel, on unequal devices, and what a step costs beyond that."""

from pathlib import Path

import numpy as np
from balance import PARTITIONS
from harness import Bench, Report, heading, ms, row, save_from_card, seeded

PTX = Path(__file__).parents[2] / "kernels/ptx/apps/heat.ptx"
SIDE, STEPS = 2**14, 200


def bare_step_seconds(bench: Bench, steps: int) -> float:
    """The same launch on the same plate, with nothing between two. A graph keeps Python's own time out of it."""
    import cupy

    kernel, plate = cupy.RawModule(path=str(PTX)).get_function("heat"), cupy.asarray(np.load(bench.data))
    plates, change = [plate, cupy.empty_like(plate)], cupy.zeros(1, cupy.float32)
    rows, columns = plate.shape
    sizes, grid = [np.int32(size) for size in (columns, rows, 0, rows)], (-(-columns // 256), -(-rows // 16))
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        for step in range(steps):
            kernel(grid, (256,), (plates[step % 2], plates[1 - step % 2], *sizes, change))
        graph, start, end = stream.end_capture(), cupy.cuda.Event(), cupy.cuda.Event()
        cupy.cuda.Device().synchronize()
        graph.upload(stream)
        start.record()
        graph.launch(stream)
        end.record()
        end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3 / steps


def save_plate(bench: Bench, side: int) -> None:
    import torch

    draws = seeded(0)
    save_from_card(bench.data, (side, side), "<f4", lambda _, count: torch.rand(count, side, **draws))


def run(bench: Bench, steps: int, devices: list[str], *flags: str) -> Report:
    return bench.launch("heat", bench.data, devices, "--set", f"steps={steps}", *flags)


def heat(bench: Bench) -> None:
    save_plate(bench, SIDE)
    bare = bare_step_seconds(bench, STEPS)
    columns = ("Each device (ms)", "Spread", "A step (ms)", "Over the bare loop", "Predicted (ms)", "Error")
    title = f"heat on {SIDE} x {SIDE}, {STEPS} steps; a step of the bare loop takes {bare * 1e3:.3f} ms"
    heading(title, "Run", *columns, "With loading and saving (s)", "Command (s)", "Result")
    cases = [
        ("The whole card", ["gpu:0"], ()),
        ("The same, testing a tolerance", ["gpu:0"], ("--set", "tolerance=0")),
        ("16 + 32 + 72 SMs", PARTITIONS, ()),
        ("The same, --split fixed", PARTITIONS, ("--split", "fixed")),
        ("The same, --split even", PARTITIONS, ("--split", "even")),
    ]
    for name, devices, flags in cases:
        report = run(bench, STEPS, devices, *flags)
        times = [device["measured_seconds"] for device in report["devices"] if device["rows"]]
        step, predicted = report["measured_pass_seconds"], report["predicted_pass_seconds"]
        each = (" / ".join(f"{time * 1e3:.3f}" for time in times), f"{max(times) / min(times) - 1:.1%}")
        steps = (f"{step * 1e3:.3f}", f"{step / bare - 1:+.1%}", ms(predicted), f"{predicted / step - 1:+.1%}")
        whole = (f"{report['measured_phases']['iterating_seconds']:.3f}", f"{report['measured_total_seconds']:.2f}")
        row(name, *each, *steps, *whole, bench.digest())
    bench.data.unlink()


def step_overhead(bench: Bench) -> None:
    """The difference between a long run and a short one, so that all the host's work between steps counts."""
    save_plate(bench, 512)
    bare = bare_step_seconds(bench, 2000)
    heading(f"A step of heat on 512 x 512, whose kernel takes {bare * 1e6:.1f} us", "Run", "Beyond the kernel (us)")
    cases = [
        ("One card", ["gpu:0"], ()),
        ("One card, testing a tolerance", ["gpu:0"], ("--set", "tolerance=0")),
        ("Two partitions, exchanging halos", ["gpu:0,sms=56"] * 2, ("--split", "even")),
    ]
    for name, devices, flags in cases:
        reports = [run(bench, steps, devices, *flags) for steps in (1000, 11_000)]
        short, long = (report["measured_phases"]["iterating_seconds"] for report in reports)
        row(name, f"{1e6 * ((long - short) / (reports[1]['iterations'] - reports[0]['iterations']) - bare):.1f}")
    bench.data.unlink()
