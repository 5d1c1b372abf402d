"""The papers' experiments, predicted and measured. With no card, they are predicted for an H100."""

from pathlib import Path

from harness import Bench, Problem, Report, heading, ms, row
from scale import pinned_link

KERNELS = Path(__file__).parents[2] / "kernels/ptx/peers/paper_em.ptx"
ONE_THREAD = "cpu,threads=1"


def card_of(bench: Bench) -> tuple[str, bool]:
    """The device to predict for, and whether it is here."""
    return ("gpu:0", True) if bench.call("devices")["gpus"] else ("h100", False)


def plan(bench: Bench, problem: Problem, device: str) -> Report:
    shape = ("--rows", problem.rows, "--dims", problem.dims, "-k", problem.k)
    return bench.call("plan", "kmeans", *shape, "--init", "random", "--device", device)


def speed_up(bench: Bench) -> None:
    """The k-means paper's two figures. Its one thread was plain C, and ours uses SIMD."""
    card, is_here = card_of(bench)
    heading(f"A k-means pass on {card} against one thread", "Rows x dims, k", "Predicted speed-up", "Measured")
    by_rows = [Problem(2**power, 10, 256) for power in (10, 13, 16, 19, 22)]
    for problem in by_rows + [Problem(2**16, 10, k) for k in (16, 64, 1024, 4096)]:
        slow, fast = (plan(bench, problem, device)["predicted_pass_seconds"] for device in (ONE_THREAD, card))
        measured = "-"
        if is_here:
            with bench.holding(problem):
                times = [
                    bench.run(8, [device], "--no-labels")["measured_pass_seconds"] for device in (ONE_THREAD, card)
                ]
            measured = f"{times[0] / times[1]:.1f}x"
        row(problem, f"{slow / fast:.1f}x", measured)


def optimisations(bench: Bench) -> None:
    """The incremental-clustering paper's three. Without overlap, a pass is its copy and then its kernel."""
    card, is_here = card_of(bench)
    heading(f"Gains on {card}", "From", "Predicted (ms)", "Predicted gain", "Measured (ms)", "Measured gain")

    def show(name: str, predicted: tuple[float, float], measured: tuple[float, float] | None) -> None:
        pairs = (predicted, measured)
        cells = [
            (f"{ms(pair[0])} to {ms(pair[1])}", f"{pair[0] / pair[1]:.2f}x") if pair else ("-", "-") for pair in pairs
        ]
        row(name, *cells[0], *cells[1])

    def estimate(kernel: str) -> Report:
        rows, k = 2**20, 75
        arguments = (f"i32={k}", f"f64[{3 * rows}]", f"f64[{3 * k}]", f"f64[{rows}]")
        launch = ("--kernel", kernel, "--grid", rows // 256, "--block", 256, *(f"--arg={arg}" for arg in arguments))
        found: Report = bench.call("estimate", KERNELS, *launch, "--device", card, *["--measure"] * is_here)[
            "estimates"
        ][0]
        return found

    plain = estimate("plain")
    for name, kernel in (("shared-memory reuse", "shared"), ("reordered rows", "reordered"), ("both", "both")):
        better = estimate(kernel)
        measured = (plain["measured_seconds"], better["measured_seconds"]) if is_here else None
        show(name, (plain["seconds"], better["seconds"]), measured)

    problem, capped = Problem(2**26, 10, 4096), f"{card},memory=512MiB"
    share, measured = plan(bench, problem, capped)["devices"][0], None
    if is_here:
        with bench.holding(problem):
            resident, streamed = (bench.run(6, [device], "--no-labels") for device in (card, capped))
        copying = streamed["devices"][0]["streamed_rows"] * problem.dims * 4 / pinned_link()
        measured = (copying + resident["measured_pass_seconds"], streamed["measured_pass_seconds"])
    show(
        "overlapped streams",
        (share["compute_seconds"] + share["transfer_seconds"], share["predicted_seconds"]),
        measured,
    )
