"""EM beside PyTorch and scikit-learn, and on unequal devices."""

import math
import time
import warnings
from typing import Any

import balance
import numpy as np
from harness import Bench, Problem, Report, heading, ms, row

PROBLEMS = [Problem(2**22, 3, 64, blobs=64), Problem(2**20, 16, 32, blobs=32)]
CHUNK_VALUES = 2**28
# scikit-learn is timed on one row in this many, and its time scaled up. Fewer rows suit its caches better.
THINNING = 16


def torch_step(rows: Any, weights: Any, means: Any, covariances: Any) -> tuple[Any, Any, Any]:
    """In log space, with moments about the previous means, and in chunks as large as is useful."""
    import torch

    k, dims = means.shape
    identity = torch.eye(dims, dtype=rows.dtype, device=rows.device)
    roots = torch.linalg.cholesky(covariances)
    factors = torch.linalg.solve_triangular(roots, identity.expand(k, dims, dims), upper=False).mT
    constants = weights.log() - roots.diagonal(dim1=1, dim2=2).log().sum(1) - dims / 2 * math.log(math.tau)
    totals, firsts, seconds = torch.zeros_like(weights), torch.zeros_like(means), torch.zeros_like(covariances)
    for chunk in rows.split(CHUNK_VALUES // (k * dims)):
        offsets = chunk - means[:, None]
        shares = (constants[:, None] - torch.linalg.vector_norm(offsets @ factors, dim=2).square() / 2).softmax(0)
        weighted = offsets * shares[..., None]
        totals += shares.sum(1)
        firsts += weighted.sum(1)
        # Many short products, since one as long as the chunk would leave most of the card idle.
        parts = math.gcd(len(chunk), 256)
        seconds += (weighted.view(k, parts, -1, dims).mT @ offsets.view(k, parts, -1, dims)).sum(1)
    shifts = firsts / totals[:, None]
    covariances = seconds / totals[:, None, None] - shifts[:, :, None] * shifts[:, None] + 1e-6 * identity
    return totals / len(rows), means + shifts, covariances


def save_start(bench: Bench, k: int) -> list[Any]:
    means = np.load(bench.start).astype(np.float64)
    start = [np.full(k, 1 / k), means, np.stack([np.eye(means.shape[1])] * k)]
    for name, values in zip(("weights", "means", "covariances"), start, strict=True):
        np.save(bench.scratch / name, values)
    return start


def run(bench: Bench, iterations: int, devices: list[str], *flags: str) -> Report:
    fixed = ("--init", bench.scratch, "--max-iter", iterations, "--tol", 0)
    return bench.launch("gmm", bench.data, devices, *fixed, *flags)


def scikit_learn_seconds(rows: Any, start: list[Any]) -> float:
    from sklearn.mixture import GaussianMixture

    def seconds(iterations: int) -> float:
        given = {"weights_init": start[0], "means_init": start[1], "precisions_init": start[2]}
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            GaussianMixture(len(start[0]), max_iter=iterations, tol=0, init_params="random_from_data", **given).fit(
                rows
            )
        return time.perf_counter() - began

    seconds(1)
    return (seconds(3) - seconds(1)) / 2


def em(bench: Bench) -> None:
    import torch

    columns = ("Ours (ms)", "Pass (ms)", "Predicted pass (ms)", "PyTorch (ms)", "scikit-learn (ms)", "Means differ by")
    heading("An EM iteration, full covariances, float64", "Rows x dims, k", *columns)
    for problem in PROBLEMS:
        rows = problem.generate()
        with bench.holding(problem, rows):
            start = save_start(bench, problem.k)
            report = run(bench, 12, ["gpu:0"])
        rows, mixture, times = rows.double(), tuple(torch.from_numpy(part).cuda() for part in start), []
        for _ in range(12):
            began = time.perf_counter()
            mixture = torch_step(rows, *mixture)
            torch.cuda.synchronize()
            times.append(time.perf_counter() - began)
        gap = np.abs(mixture[1].cpu().numpy() - np.load(bench.out / "means.npy")).max()
        ours = sum(report["measured_iteration_seconds"][2:]) / 10
        theirs = (sum(times[2:]) / 10, THINNING * scikit_learn_seconds(rows[::THINNING].cpu().numpy(), start))
        passes = (report["measured_pass_seconds"], report["predicted_pass_seconds"])
        row(problem, *map(ms, (ours, *passes, *theirs)), f"{gap:.0e}")


def em_partitions(bench: Bench) -> None:
    heading("EM on 16 + 32 + 72 SMs, --split fixed", *balance.COLUMNS)
    for problem in PROBLEMS:
        with bench.holding(problem):
            save_start(bench, problem.k)
            balance.show(bench, str(problem), run(bench, 12, balance.PARTITIONS, "--split", "fixed"))
