#!/usr/bin/env python3
"""Records the programs in programs/, and compares their estimates with the card and with a partition of it.

Needs a card, nvcc, PyTorch and CuPy. `--no-estimates` only records; `--recorded` only estimates, and needs no card.
On another kind of card, `--as MODEL` only times the programs. Put its files among the recordings to compare with that card too.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import Report, heading, ms, row

PROGRAMS = Path(__file__).with_name("programs")
SCRIPTS = {
    "arrays": ["arrays.py"],
    "gpt2": ["gpt2.py"],
    "gpt2-compiled": ["gpt2.py", "--compile"],
    "resnet18": ["resnet18.py"],
    "resnet18-compiled": ["resnet18.py", "--compile"],
    "vit": ["vit.py"],
}
SMS = 32
PARTITION = "partition"


@dataclass(frozen=True)
class Program:
    name: str
    binary: Path
    folder: Path

    def command(self, sms: int | None, lock: str) -> list[str | Path]:
        if self.name == "plain":
            return ["flock", self.folder / lock, self.folder / "plain.bin", *([str(sms)] if sms else [])]
        script, *flags = SCRIPTS[self.name]
        partition = ["--sms", str(sms)] if sms else []
        return [sys.executable, PROGRAMS / script, *flags, *partition, "--lock", self.folder / lock]

    @property
    def recording(self) -> Path:
        return self.folder / self.name

    def times_on(self, device: str) -> Path:
        return self.folder / f"{self.name}-on-{device}.json"

    def run_alone(self) -> None:
        """This also fills the caches of PyTorch's compiler, so that later runs launch the same kernels."""
        with (self.folder / f"{self.name}.alone").open("w") as printed:
            subprocess.run(self.command(None, f"{self.name}.lock"), stdout=printed, check=True)

    def record(self, out: Path, sms: int | None = None, reads_code: bool = True) -> None:
        flags = ["--out", str(out), "--overwrite", "--range", "step", *([] if reads_code else ["--keep", "0"])]
        with out.with_suffix(".printed").open("w") as printed:
            command: list[str | Path] = [self.binary, "record", *flags, "--", *self.command(sms, "card.lock")]
            subprocess.run(command, stdout=printed, env=environment(reads_code), check=True)

    def time(self, device: str, sms: int | None = None) -> None:
        """Only the times are wanted, so the code is not read."""
        out = self.times_on(device).with_suffix("")
        self.record(out, sms, reads_code=False)
        self.times_on(device).write_text(json.dumps(self.estimate(out, reads_code=False)))
        shutil.rmtree(out)

    def estimate(self, recording: Path, *flags: str, reads_code: bool = True) -> Report:
        command: list[str | Path] = [self.binary, "estimate", recording, "--json", *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, env=environment(reads_code), check=True)
        report = json.loads(done.stdout)
        estimate: Report = report["estimates"][0] | {"measured_seconds": report["measured_seconds"]}
        return estimate


def environment(reads_code: bool) -> dict[str, str]:
    return dict(os.environ) | ({} if reads_code else {"WARPPLAN_SASS_TOOLS": os.devnull})


def error(predicted: float, measured: float) -> str:
    return f"{100 * (predicted / measured - 1):+.1f}%"


def total(estimate: Report, field: str, only: str | None = None) -> float:
    return float(sum(kernel[field] for kernel in estimate["kernels"] if only in (None, kernel["priced_from"])))


def by_symbol(estimate: Report, field: str) -> Counter[str]:
    totals = Counter[str]()
    for kernel in estimate["kernels"]:
        totals[kernel["symbol"]] += kernel[field]
    return totals


def elsewhere(program: Program, device: str, times: Path) -> tuple[str, str]:
    """The measured time on another device, and the error. A library may choose other kernels there, which are left out."""
    predicted, measured = program.estimate(program.recording, "--device", device), json.loads(times.read_text())
    counts, seconds = by_symbol(measured, "launches"), by_symbol(measured, "measured_seconds")
    same = [symbol for symbol, count in by_symbol(predicted, "launches").items() if counts[symbol] == count]
    taken = sum(seconds[symbol] for symbol in same)
    expected = sum(by_symbol(predicted, "seconds")[symbol] for symbol in same)
    return f"{ms(taken)} ({100 * taken / sum(seconds.values()):.0f}%)", error(expected, taken)


def score(program: Program, other_cards: list[str]) -> None:
    started = time.monotonic()
    whole = program.estimate(program.recording)
    taken = time.monotonic() - started
    printed = {(program.folder / f"{program.name}.{ending}").read_text() for ending in ("alone", "printed")}
    row(
        program.name,
        ms(total(whole, "measured_seconds")),
        f"{whole['percent_priced_from_code']:.1f}%",
        error(total(whole, "seconds", "sass"), total(whole, "measured_seconds", "sass")),
        error(whole["seconds"], whole["measured_seconds"]),
        *elsewhere(program, f"{whole['device']},sms={SMS}", program.times_on(PARTITION)),
        *(cell for card in other_cards for cell in elsewhere(program, card, program.times_on(card))),
        f"{sum(file.stat().st_size for file in program.recording.iterdir()) / 1e6:.1f}",
        f"{taken:.0f}",
        "same" if len(printed) == 1 else "DIFFERENT",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the recordings")
    parser.add_argument("--binary", type=Path, default=Path("target/release/warpplan"))
    parser.add_argument("--only", nargs="+", choices=["plain", *SCRIPTS], default=["plain", *SCRIPTS])
    parser.add_argument("--recorded", action="store_true")
    parser.add_argument("--no-estimates", action="store_true")
    parser.add_argument("--as", dest="model", metavar="MODEL", help="the built-in model of this card, such as h100")
    given = parser.parse_args()
    programs = [Program(name, given.binary.resolve(), given.folder.resolve()) for name in given.only]

    if not given.recorded:
        given.folder.mkdir(parents=True, exist_ok=True)
        source: list[str | Path] = [PROGRAMS / "plain.cc", "-o", given.folder / "plain.bin", "-lcuda"]
        subprocess.run(["nvcc", "-O2", "-x", "cu", "-arch=native", *source], check=True)
        with ThreadPoolExecutor(2 * len(programs)) as pool:
            if given.model:
                list(pool.map(lambda program: program.time(given.model), programs))
                return
            list(pool.map(Program.run_alone, programs))
            wholes = pool.map(lambda program: program.record(program.recording), programs)
            list(zip(wholes, pool.map(lambda program: program.time(PARTITION, SMS), programs), strict=True))
    if not given.no_estimates:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        timed = {path.stem.split("-on-")[1] for path in given.folder.glob(f"{programs[0].name}-on-*.json")}
        other_cards = sorted(timed - {PARTITION})
        whole = "Kernels (ms)", "From code", "Its error", "Error with copies"
        others = (
            column
            for device in (f"{SMS} SMs", *other_cards)
            for column in (f"On {device} (ms; share launched alike)", "Error")
        )
        heading("Whole programs", "Program", *whole, *others, "MB", "Estimate on two cores (s)", "Result")
        for program in programs:
            score(program, other_cards)


if __name__ == "__main__":
    main()
