"""Plans on real rows: every window of two photographs, in raster order, so that neighbouring rows are alike."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from balance import COLUMNS, PARTITIONS, show
from harness import Bench, heading, ms, row, save_from_card

IMAGES = ("2.2.03.tiff", "2.2.17.tiff")


@contextmanager
def holding(bench: Bench, side: int) -> Iterator[None]:
    import torch
    from PIL import Image

    def windows(name: str) -> torch.Tensor:
        image = torch.from_numpy(np.array(Image.open(Path(os.environ["WARPPLAN_DATA"]) / name))).cuda()
        return image.unfold(0, side, 1).unfold(1, side, 1).permute(0, 1, 3, 4, 2).reshape(-1, 3 * side * side)

    rows = torch.cat([windows(name) for name in IMAGES])
    save_from_card(bench.data, tuple(rows.shape), "<f4", lambda first, count: rows[first : first + count].float())
    try:
        yield
    finally:
        bench.data.unlink()


def flags(k: int, iterations: int) -> tuple[object, ...]:
    return ("-k", k, "--init", "random", "--max-iter", iterations, "--tol", 0)


def whole_card(bench: Bench) -> None:
    columns = ("Set, k", "First (ms)", "Second", "Tenth", "Last", "Mean", "Predicted pass", "Error")
    heading("40 Lloyd iterations from random rows", *columns)
    for side, counts in ((3, [256]), (6, [1024, 16384]), (16, [256, 4096])):
        with holding(bench, side):
            for k in counts:
                report = bench.launch("kmeans", bench.data, ["gpu:0"], *flags(k, 40))
                times, predicted = report["measured_iteration_seconds"], report["predicted_pass_seconds"]
                mean = sum(times[1:]) / (len(times) - 1)
                shown = map(ms, (*times[:2], times[9], times[-1], mean, predicted))
                row(f"Patches {3 * side * side}, {k}", *shown, f"{predicted / mean - 1:+.1%}")


def partitions(bench: Bench) -> None:
    capped = [f"{device},memory=160MiB" for device in PARTITIONS]
    with holding(bench, 6):
        for where, k, devices in (
            ("resident", 1024, PARTITIONS),
            ("160 MiB each", 1024, capped),
            ("160 MiB each", 8192, capped),
        ):
            heading(f"Patches 108 on 16 + 32 + 72 SMs, {where}, k = {k}, 25 iterations", *COLUMNS)
            for split in ("even", "fixed", "planned"):
                report = bench.launch("kmeans", bench.data, devices, *flags(k, 25), "--split", split)
                show(bench, f"--split {split}", report)
