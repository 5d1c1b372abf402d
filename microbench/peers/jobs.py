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


def warmed(bench: Bench, job: str, text: Path, *flags: str) -> Report:
    """The second of two runs, which finds its kernels compiled in the driver's cache."""
    bench.launch(job, text, ["gpu:0"], *flags)
    return bench.launch(job, text, ["gpu:0"], *flags)


def mapreduce(bench: Bench) -> None:
    text, counts, cores = bench.scratch / "text", bench.scratch / "counts.tsv", len(os.sched_getaffinity(0))
    write_zipf_text(text, 2**32)
    rival = bench.build("word_count_rival.cc", "g++", "-std=c++20", "-march=native", "-pthread")
    theirs = float(subprocess.run([rival, text, counts, str(cores)], stdout=subprocess.PIPE, check=True).stdout)
    ours = warmed(bench, "word-count", text)
    is_same = filecmp.cmp(counts, bench.out / "pairs.tsv", shallow=False)
    heading("4 GiB of Zipf text", "Job", "Ours (s)", "The whole command (s)", "Beside", "Its time (s)", "Same result")
    cells = (f"{working_seconds(ours):.3f}", f"{ours['measured_total_seconds']:.2f}")
    row("word-count", *cells, f"{cores} cores", f"{theirs:.3f}", is_same)

    direct = warmed(bench, "string-match", text, "--set", "pattern=abc")
    matches = int(np.load(bench.out / "matches.npy")[0])
    ours = warmed(bench, "string-match-mr", text, "--set", "pattern=abc")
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
    one_way, both_ways = pinned_link(), pinned_link(both_ways=True)
    link = f"the pinned link gives {one_way / 1e9:.1f} GB/s, or {both_ways / 1e9:.1f} each way at once"
    columns = ("Split", "Each device (ms)", "Spread", "Pass (ms)", "Error", "Of the link", "Command (s)", "Limit")
    heading(f"4 GiB on 16 + 32 + 72 SMs with 1 GiB each; {link}", "Job", *columns)
    jobs = [
        ("smooth", "radius=1", both_ways),
        ("smooth", "radius=32", both_ways),
        ("smooth", "radius=256", both_ways),
        ("matmul", f"b={factor}", one_way),
        ("string-match", "pattern=abc", one_way),
        ("blowfish", "key=0123456789", both_ways),
    ]
    for job, setting, link_rate in jobs:
        for split in ("planned", "fixed", "even"):
            report = bench.launch(job, bench.data, capped, "--set", setting, "--split", split)
            times = [device["measured_seconds"] for device in report["devices"] if device["rows"]]
            took, whole = report["measured_pass_seconds"], report["measured_total_seconds"]
            spread, error = max(times) / min(times) - 1, report["predicted_pass_seconds"] / took - 1
            name = f"{job}, {setting}" if job == "smooth" else job
            cells = (" / ".join(map(ms, times)), f"{spread:.1%}", ms(took), f"{error:+.1%}")
            row(
                name,
                split,
                *cells,
                f"{2**32 / took / link_rate:.0%}",
                f"{whole:.2f}",
                report.get("limited_by", "compute"),
            )
            # Behind a full link, the plan is the even split.
            if split == "fixed" and "limited_by" in report:
                break
    bench.data.unlink()
