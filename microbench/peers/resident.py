"""The Python package beside its rivals: `resident.py cpu` needs scikit-learn, and `resident.py card` a GPU and PyTorch."""

import argparse
import resource
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import warpplan
from harness import Problem, heading, ms, row
from rivals import RIVALS

ITERATIONS = 20


def seconds_of(call: Callable[[], object], times: int, wait: Callable[[], object] = lambda: None) -> list[float]:
    found = []
    for _ in range(times):
        wait()
        began = time.perf_counter()
        call()
        wait()
        found.append(time.perf_counter() - began)
    return found


def memory_beside_a_large_array() -> None:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    fit = warpplan.KMeans(8, n_init=1, max_iter=3, devices="cpu").fit
    rows = np.random.default_rng(0).random((1 << 26, 16), np.float32)
    before = peak()
    added = -fit(rows).labels_.nbytes + peak() - before
    print(f"\nA fit on 4 GiB adds {added / 2**20:.0f} MiB beside its labels, {added / before:.1%} of the process.")


def small_fits() -> None:
    from sklearn.cluster import KMeans
    from sklearn.datasets import make_blobs

    heading(
        "A fit of 10,000 x 16 with k = 8 and one start, in ms",
        "rows",
        "warpplan",
        "iterations",
        "scikit-learn",
        "iterations",
    )
    kinds = {
        "blobs": make_blobs(10_000, 16, centers=8, random_state=0)[0],
        "noise": np.random.default_rng(0).random((10_000, 16)),
    }
    for name, rows in kinds.items():
        for dtype in ["float32", "float64"]:
            cells = []
            for model in [warpplan.KMeans(8, n_init=1, devices="cpu"), KMeans(8, n_init=1, random_state=0)]:
                cells += [ms(statistics.median(seconds_of(partial(model.fit, rows.astype(dtype)), 21))), model.n_iter_]
            row(f"{name}, {dtype}", *cells)


def resident_fits() -> None:
    import torch

    problem = Problem(1 << 25, 10, 256)
    rows = problem.generate()
    model = warpplan.KMeans(problem.k, init=rows[: problem.k], max_iter=ITERATIONS, tol=0)
    heading(f"{ITERATIONS} iterations on a resident tensor of {problem}, in ms", "call", "first", "second", "best of 5")

    def timed(name: str, call: Callable[[], object]) -> float:
        seconds = seconds_of(call, 6, torch.cuda.synchronize)
        row(name, ms(seconds[0]), ms(seconds[1]), ms(min(seconds[1:])))
        return seconds[1]

    reports = []
    second = timed("warpplan", lambda: reports.append(model.fit(rows).report_))
    for name, fit in RIVALS.items():
        try:
            timed(name, partial(fit, rows, rows[: problem.k], ITERATIONS))
        except ImportError:
            row(name, *["not installed"] * 3)
    phases = reports[1].measured_phases
    print(
        f"\nThe second fit took {second / phases.iterating_seconds:.2f} times its {model.n_iter_} iterations: {phases}"
    )


def check_tensors(
    name: str, on_card: Callable[[Any], Any], to_host: Callable[[Any], Any], delay: Callable[[Any], Any]
) -> None:
    """`delay` returns its tensor's values, after long work that has not finished."""
    values = np.random.default_rng(0).integers(0, 200, (100_000, 12)).astype(np.float32)
    cases: dict[str, Any] = {
        "float32": values,
        "float64": values.astype(np.float64),
        "float16": values.astype(np.float16),
    }
    models = [warpplan.KMeans(9, n_init=1, max_iter=5), warpplan.GaussianMixture(3, n_init=1, max_iter=3)]
    for (case, rows), model in ((case, model) for case in cases.items() for model in models):
        for cut in [np.s_[:, :], np.s_[1::2, 3:]]:
            labels = model.set_params(devices="cpu").fit(rows[cut]).labels_
            tensor = delay(on_card(rows))[cut]
            for found in [model.set_params(devices=None).fit(tensor).labels_, model.predict(tensor)]:
                assert type(found) is type(tensor) and found.device == tensor.device, (name, case)
                assert np.array_equal(to_host(found), labels), (name, case, model)
    assert np.array_equal(to_host(warpplan.sort(on_card(values[:, 0].copy()))), np.sort(values[:, 0]))
    print(f"{name}: the labels and the sorted keys are those of NumPy's arrays, and come back on the card.")


def check_libraries() -> None:
    import torch

    def after_sleep(tensor: Any) -> Any:
        late = torch.zeros_like(tensor)
        torch.cuda._sleep(200_000_000)
        return late.copy_(tensor)

    with torch.cuda.stream(torch.cuda.Stream()):
        check_tensors("PyTorch", lambda rows: torch.from_numpy(rows).cuda(), lambda tensor: tensor.cpu(), after_sleep)
    try:
        import cupy
    except ImportError:
        print("CuPy is not installed.")
        return
    with cupy.cuda.Stream(non_blocking=True):
        check_tensors("CuPy", cupy.asarray, cupy.asnumpy, lambda tensor: tensor.copy())


if __name__ == "__main__":
    parts = {
        "cpu": [memory_beside_a_large_array, small_fits],
        "small": [small_fits],
        "card": [resident_fits],
        "tensors": [check_libraries],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    warnings.simplefilter("ignore", warpplan.WarpplanWarning)
    for part in parser.parse_args().parts:
        for measure in parts[part]:
            measure()
