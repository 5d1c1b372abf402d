"""The thesis's experiments: MapReduce beside a CPU and a direct kernel, and jobs on unequal devices."""

import filecmp
import os
import subprocess
from pathlib import Path

import numpy as np
from balance import PARTITIONS
from harness import Bench, Report, heading, ms, row, save_from_card, seeded
from scale import pinned_link

VOCABULARY = 10**6


def write_zipf_text(path: Path, size: int) -> None:
    """Words of 5 to 12 letters, the commonest shortest, each as likely as one over its rank."""
    import torch

    random, ranks = np.random.default_rng(0), np.arange(VOCABULARY)
    letters = random.integers(97, 123, (VOCABULARY, 16), np.uint8)
    letters[:, :5] = 97 + (ranks[:, None] * 7919 % 26**5) // 26 ** np.arange(5) % 26
    lengths = 5 + random.integers(0, 1 + np.log10(ranks + 1).astype(int) * 7 // 5)
    letters[ranks, lengths] = ord(" ")
    letters[np.arange(16) > lengths[:, None]] = 0
    vocabulary, draws = torch.from_numpy(letters).cuda(), seeded(0)
    with path.open("wb") as file:
        while file.tell() < size:
            words = vocabulary[((VOCABULARY + 1) ** torch.rand(2**22, dtype=torch.float64, **draws)).long() - 1]
            file.write(words[words > 0][: size - file.tell()].cpu().numpy().data)


def working_seconds(report: Report) -> float:
    return float(report["measured_phases"]["iterating_seconds"] + report["measured_phases"]["writing_seconds"])


def mapreduce(bench: Bench) -> None:
    text, counts, cores = bench.scratch / "text", bench.scratch / "counts.tsv", len(os.sched_getaffinity(0))
    write_zipf_text(text, 2**32)
    rival = bench.build("word_count_rival.cc", "g++", "-std=c++20", "-march=native", "-pthread")
    theirs = float(subprocess.run([rival, text, counts, str(cores)], stdout=subprocess.PIPE, check=True).stdout)
    ours = bench.launch("word-count", text, ["gpu:0"])
    is_same = filecmp.cmp(counts, bench.out / "pairs.tsv", shallow=False)
    heading("4 GiB of Zipf text", "Job", "Ours (s)", "The whole command (s)", "Beside", "Its time (s)", "Same result")
    cells = (f"{working_seconds(ours):.3f}", f"{ours['measured_total_seconds']:.2f}")
    row("word-count", *cells, f"{cores} cores", f"{theirs:.3f}", is_same)

    direct = bench.launch("string-match", text, ["gpu:0"], "--set", "pattern=abc")
    matches = int(np.load(bench.out / "matches.npy")[0])
    ours = bench.launch("string-match-mr", text, ["gpu:0"], "--set", "pattern=abc")
    cells = (f"{working_seconds(ours):.3f}", f"{ours['measured_total_seconds']:.2f}")
    is_same = ours["written"][0]["rows"] == matches
    row("string-match-mr", *cells, "string-match", f"{working_seconds(direct):.3f}", is_same)
    text.unlink()


def mapping(bench: Bench) -> None:
    import torch

    draws, factor = seeded(0), bench.scratch / "b.npy"
    save_from_card(bench.data, (2**16, 2**14), "<f4", lambda _, count: torch.rand(count, 2**14, **draws))
    save_from_card(factor, (2**14, 2**12), "<f4", lambda _, count: torch.rand(count, 2**12, **draws))
    capped = [f"{device},memory=1GiB" for device in PARTITIONS]
    columns = ("Each device (ms)", "Spread", "Pass (ms)", "Error", "Gain over even", "Input (GB/s)", "Limit")
    heading(
        f"4 GiB on 16 + 32 + 72 SMs with 1 GiB each; the pinned link gives {pinned_link() / 1e9:.1f} GB/s",
        "Job",
        *columns,
    )
    jobs = {"smooth": "radius=32", "matmul": f"b={factor}", "string-match": "pattern=abc", "blowfish": "key=0123456789"}
    for job, setting in jobs.items():
        even, planned = (
            bench.launch(job, bench.data, capped, "--set", setting, "--split", s) for s in ("even", "fixed")
        )
        times = [device["measured_seconds"] for device in planned["devices"] if device["rows"]]
        took = planned["measured_pass_seconds"]
        spread, error = max(times) / min(times) - 1, planned["predicted_pass_seconds"] / took - 1
        gain, rate = even["measured_pass_seconds"] / took, 2**32 / took / 1e9
        cells = (" / ".join(map(ms, times)), f"{spread:.1%}", ms(took), f"{error:+.1%}", f"{gain:.2f}x", f"{rate:.1f}")
        row(job, *cells, planned.get("limited_by", "compute"))
    bench.data.unlink()
