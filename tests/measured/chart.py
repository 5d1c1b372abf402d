#!/usr/bin/env python3
"""Writes docs/accuracy.md and docs/accuracy.svg: the estimator's error on each measured case."""

import argparse
import json
import statistics
from pathlib import Path

from matplotlib.figure import Figure
from score import estimate

HERE = Path(__file__).parent
DOCS = HERE.parent.parent / "docs"
HEADING = """# Error by case

The estimate against the measured time for each launch in `tests/measured`; a positive error is an estimate that is too
long. [The estimator](estimator.md) has the method. `python3 tests/measured/chart.py target/release/warpplan` writes
this page, here with the SASS of ptxas 13.5.

![Predicted against measured time](accuracy.svg)
"""


def draw(times: dict[str, list[tuple[float, float]]]) -> None:
    figure = Figure(figsize=(6.4, 6.4), layout="constrained")
    axes = figure.subplots()
    low, high = 4e-6, 2e-1
    axes.fill_between(
        [low, high], [0.75 * low, 0.75 * high], [1.25 * low, 1.25 * high], color="0.9", label="within 25%"
    )
    axes.plot([low, high], [low, high], color="0.5", linewidth=0.6)
    for (device, pairs), marker in zip(times.items(), "os^x+1", strict=True):
        axes.plot(*zip(*pairs, strict=True), marker, markersize=4, markerfacecolor="none", label=device)
    axes.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high))
    axes.set(xlabel="measured seconds", ylabel="predicted seconds")
    axes.legend(frameon=False)
    figure.savefig(DOCS / "accuracy.svg", metadata={"Date": None, "Creator": None})


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    binary = parser.parse_args().binary
    cases = [json.loads(line) for line in (HERE / "cases.jsonl").read_text().splitlines()]
    times: dict[str, list[tuple[float, float]]] = {device: [] for device in cases[0]["seconds"]}
    rows = []
    for case in cases:
        limits = []
        for device, pairs in times.items():
            result = estimate(binary, HERE, case, device)
            if result is None:
                raise SystemExit(1)
            pairs.append((case["seconds"][device], result["seconds"]))
            limits.append(result["bottleneck"])
        signed = [f"{pairs[-1][1] / pairs[-1][0] - 1:+.0%}" for pairs in times.values()]
        rows.append(row(case["id"], f"{case['seconds']['h100'] * 1e6:,.0f}", limits[0], *signed))
    errors = [[abs(predicted / measured - 1) for measured, predicted in pairs] for pairs in times.values()]
    table = [
        row("Case", "us on h100", "Limit on h100", *times),
        row("---", "---:", "---", *["---:"] * len(times)),
        row("**Mean absolute error**", "", "", *[f"**{statistics.mean(each):.1%}**" for each in errors]),
        row("**Within 25%**", "", "", *[f"**{statistics.mean(e <= 0.25 for e in each):.0%}**" for each in errors]),
    ]
    (DOCS / "accuracy.md").write_text("\n".join([HEADING, *table, *rows, ""]))
    draw(times)


if __name__ == "__main__":
    main()
