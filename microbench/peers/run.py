#!/usr/bin/env python3
"""Measures warpplan beside its rivals on one card, and prints Markdown tables.

Needs PyTorch, Triton, scikit-learn, psutil, flash-kmeans 0.3.1 and flashlib 0.4.0.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import balance
import earlier
import jobs
import loops
import mixtures
import papers
import patches
import scale
import segments
import sorting
import speed
import totals
from harness import Bench

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "headline": speed.headline,
    "sweep": speed.sweep,
    "cpu": speed.cpu,
    "partitions": balance.partitions,
    "streamed": balance.streamed,
    "with-cpu": balance.with_cpu,
    "patches": patches.whole_card,
    "patches-partitions": patches.partitions,
    "slowed": balance.slowed,
    "whole-command": scale.whole_command,
    "totals": totals.totals,
    "host": totals.host,
    "serving": totals.serving,
    "beyond-memory": scale.beyond_memory,
    "batches-beyond-memory": scale.batches_beyond_memory,
    "vector-index": scale.vector_index,
    "speed-up": papers.speed_up,
    "optimisations": papers.optimisations,
    "em": mixtures.em,
    "em-partitions": mixtures.em_partitions,
    "images": segments.images,
    "sort": sorting.resident,
    "sort-whole": sorting.whole,
    "mapreduce": jobs.mapreduce,
    "mapping": jobs.mapping,
    "heat": loops.heat,
    "step-overhead": loops.step_overhead,
}
COMPARISONS: dict[str, Callable[[Bench], None]] = {
    "earlier-clustering": earlier.clustering,
    "earlier-jobs": earlier.jobs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "target/release/warpplan")
    parser.add_argument("--scratch", type=Path, default=Path("/dev/shm"), help="needs 34 GiB for beyond-memory")
    parser.add_argument("--log", type=Path, help="a file that gets every report, as a line of JSON")
    parser.add_argument("--earlier", type=Path, help=f"another build, for {' and '.join(COMPARISONS)}")
    options = parser.parse_args()
    known = BENCHMARKS | (COMPARISONS if options.earlier else {})
    if unknown := set(options.benchmarks) - set(known):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")

    failures = []
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        bench = Bench(
            options.binary.resolve(), Path(scratch), options.log, options.earlier and options.earlier.resolve()
        )
        found = bench.call("devices")
        print(*(card["name"] for card in found["gpus"]), f"{found['cpu']['threads']} CPU threads", sep=", ")
        for name in options.benchmarks or BENCHMARKS:
            began = time.perf_counter()
            try:
                known[name](bench)
            except subprocess.CalledProcessError as error:
                failures.append(f"{name}: {error}")
            print(f"\n<!-- {name} took {time.perf_counter() - began:.0f} s -->", flush=True)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
