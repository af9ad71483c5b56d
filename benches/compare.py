#!/usr/bin/env python3
"""Times whole processes side by side: trace2pprof, Go's tool and md5sum. Prints Markdown.

    benches/compare.py --go GO_1.26/bin/go --old-go GO_1.21/bin/go --work /tmp/traces

Traces are recorded into the work folder once, and used again by later runs. Needs Linux, valgrind and zstd.
"""

import argparse
import os
import re
import shutil
import subprocess
from pathlib import Path

from processes import ENV, Run, best, ready_threads, run

ROOT = Path(__file__).resolve().parent.parent
OURS = str(ROOT / "target/release/trace2pprof")
SHAPES = ["locks", "http", "churn", "threads", "stacks"]
DIAGNOSE = ["--diagnose", "--format", "text"]
# A shape, its megabytes and scale, what that makes of it, and the options.
SCALES: list[tuple[str, int, int, str, list[str]]] = [
    ("http", 4000, 1, "", []),
    ("threads", 400, 10, " with 3,000 in syscalls", []),
    ("turns", 400, 100, " of 100,000 goroutines", []),
    ("turns", 400, 100, " of 100,000 goroutines, `--diagnose`", DIAGNOSE),
    ("turns", 400, 1000, " of a million goroutines", []),
    ("locks", 400, 40, " with 13,000 goroutines", []),
    ("locks", 400, 40, " with 13,000 goroutines, `--blame`", ["--blame"]),
]
EXPORTS: list[tuple[list[str], str]] = [
    ([], "waits.parquet"),
    ([], "waits.jsonl"),
    (["--rows", "requests"], "requests.parquet"),
    (["--rows", "goroutines"], "goroutines.parquet"),
    (["--rows", "regions"], "regions.parquet"),
    ([], "timeline.pftrace"),
]
FORMATS = {".parquet": "parquet", ".jsonl": "jsonl", ".pftrace": "perfetto"}
PACKERS = {"zstd": ".zst", "gzip": ".gz"}
PARTS = ["against_md5", "compressed", "many_cores", "instructions", "against_go", "scale", "streams", "exports"]
OPTIONS = {
    "`-t all`": ["-t", "all"],
    "Report": ["--format", "text"],
    "`-t wall`": ["-t", "wall"],
    "`-t wall`, four labels": ["-t", "wall", "--label", "reason,goroutine,task,region"],
    "`--blame`": ["--blame"],
    "`-t latency`": ["-t", "latency"],
    "`--diagnose`": DIAGNOSE,
    "HTML": ["--format", "html"],
}


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table(*heads: str) -> None:
    print()
    row(*heads)
    row(*["---"] * len(heads))


def title(shape: str) -> str:
    return "`http`, Go 1.21" if shape == "old" else f"`{shape}`"


class Bench:
    def __init__(self, go: str, old_go: str | None, work: Path, rounds: int) -> None:
        self.go, self.old_go, self.work, self.rounds = go, old_go, work, rounds

    def trace(self, shape: str, megabytes: float, scale: int = 1) -> Path:
        """`old` is the http shape, recorded by the old toolchain."""
        path = self.work / f"{shape}{scale if scale > 1 else ''}-{megabytes:g}.trace"
        if not path.exists():
            go, shape = (self.old_go or "", "http") if shape == "old" else (self.go, shape)
            program, part = self.work / "workloads", path.with_suffix(".part")
            source = ROOT / "benches/workloads/workloads.go"
            subprocess.run([go, "build", "-trimpath", "-o", program, source], check=True, env=ENV)
            flags = [f"-shape={shape}", f"-mb={megabytes}", f"-scale={scale}"]
            subprocess.run([program, *flags, "-o", part], check=True)
            part.rename(path)
        return path

    def shapes(self, megabytes: int) -> list[tuple[str, int]]:
        """Each shape and its megabytes. The old format's stops at 200."""
        return [(shape, megabytes) for shape in SHAPES] + [("old", min(megabytes, 200))] * bool(self.old_go)

    def ours(self, trace: Path | str, *options: str) -> list[str]:
        suffix = options[options.index("--format") + 1] if "--format" in options else "pb.gz"
        return [OURS, "-q", str(trace), "-o", str(self.work / f"out.{suffix}"), *options]

    def against_md5(self) -> None:
        """Three tables: the plain conversion, each option's time over that, and its memory."""
        table("Trace", "MB", "Time", "Of `md5sum`", "Second core", "Peak MiB", "Piped MiB")
        others: dict[str, dict[str, Run]] = {}
        for shape, megabytes in self.shapes(400):
            trace = self.trace(shape, megabytes)
            commands = {"md5": ["md5sum", str(trace)], "plain": self.ours(trace), "one": self.ours(trace, "-j1")}
            commands |= {name: self.ours(trace, *options) for name, options in OPTIONS.items()}
            runs = others[title(shape)] = best(commands, self.rounds)
            plain = runs["plain"]
            row(
                title(shape),
                f"{trace.stat().st_size / 1e6:.0f}",
                f"{plain.wall:.2f} s",
                f"{plain.wall / runs['md5'].wall:.2f}",
                f"{runs['one'].wall / plain.wall:.2f}×",
                f"{plain.peak_mib:.0f}",
                f"{run(self.ours('-'), piped=trace).peak_mib:.0f}",
            )
        table("Over plain", *OPTIONS)
        for name, runs in others.items():
            row(name, *(f"{runs[option].wall / runs['plain'].wall:.1f}×" for option in OPTIONS))
        table("Peak MiB", *OPTIONS)
        for name, runs in others.items():
            row(name, *(f"{runs[option].peak_mib:.0f}" for option in OPTIONS))
        long = self.trace("http", 4000)
        row("`http`, 4 GB", *(f"{run(self.ours(long, *options)).peak_mib:.0f}" for options in OPTIONS.values()))

    def compressed(self) -> None:
        table("`http` as", "MB", "Time", "Over the packer's own `-t`", "Peak MiB")
        trace = self.trace("http", 400)
        for packer, suffix in PACKERS.items():
            packed = trace.with_name(trace.name + suffix)
            if not packed.exists():
                subprocess.run([packer, "-qk", trace], check=True)
            runs = best({"theirs": [packer, "-qt", str(packed)], "ours": self.ours(packed)}, self.rounds)
            ours, size = runs["ours"], packed.stat().st_size / 1e6
            ratio = ours.wall / runs["theirs"].wall
            row(packer, f"{size:.0f}", f"{ours.wall:.2f} s", f"{ratio:.2f}×", f"{ours.peak_mib:.0f}")

    def many_cores(self) -> None:
        """An estimate from 64 threads on however few cores: as many run at once as are ready to."""
        table("Work", "In order", "Gain at 8 cores", "At 16", "At 64", "Peak MiB at `-j64`")
        for job, options in [("", []), (", `--diagnose`", DIAGNOSE)]:
            for shape in SHAPES:
                command = self.ours(self.trace(shape, 400), *options)
                usual = best({"": command}, self.rounds)[""]
                many, samples = ready_threads([*command, "-j64"])
                # The main thread does all that is in order, and nothing else.
                in_order = usual.main / usual.cpu
                total = sum(cpu for cpu, _ in samples)
                times = [sum(cpu / min(ready, cores) for cpu, ready in samples) / total for cores in (8, 16, 64)]
                gains = [f"{usual.cpu / many.cpu / max(time, in_order):.0f}×" for time in times]
                row(f"`{shape}`{job}", f"{in_order:.1%}", *gains, f"{many.peak_mib:.0f}")

    def streams(self) -> None:
        """Only a program can take a stream, so the library's benchmark times these."""
        table("The library, on `http`", "Time", "Over plain")
        env = ENV | {"TRACE2PPROF_BENCH": str(self.trace("http", 400))}
        command = ["cargo", "bench", "--locked", "--", "--output-format=bencher", "streams"]
        log = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, check=True, text=True).stdout
        found = re.findall(r"streams/(\S+) .*?bench: +([0-9,]+)", log, re.DOTALL)
        times = {name: int(nanos.replace(",", "")) / 1e9 for name, nanos in found}
        for name, time in times.items():
            row(name, f"{time:.2f} s", f"{time / times['plain']:.1f}×")

    def instructions(self) -> None:
        """Counts that do not move with the host's load, as times do."""
        table("Instructions a byte", "Plain", *OPTIONS)
        counter = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={self.work / 'callgrind.out'}"]

        def count(trace: Path, options: list[str]) -> str:
            log = subprocess.run([*counter, *self.ours(trace, "-j1", *options)], capture_output=True, check=True)
            return f"{int(re.findall(rb'Collected : ([0-9]+)', log.stderr)[0]) / trace.stat().st_size:.1f}"

        for shape, megabytes in self.shapes(20):
            trace = self.trace(shape, megabytes)
            row(title(shape), *(count(trace, options) for options in [[], *OPTIONS.values()]))

    def against_go(self) -> None:
        table("Trace", "MB", "Go's time", "Go's peak MiB", "Our time", "Our peak MiB", "Speed")
        tool = [self.go, "tool", "trace", "-pprof=sync"]
        run([*tool, str(ROOT / "corpora/planted/sleep.trace")])  # Its first use builds it.
        for shape in SHAPES:
            trace = self.trace(shape, 50)
            go, ours = run([*tool, str(trace)]), best({"": self.ours(trace)}, 2 * self.rounds)[""]
            size, speed = f"{trace.stat().st_size / 1e6:.0f}", f"{go.wall / ours.wall:.0f}×"
            figures = [f"{go.wall:.1f} s", f"{go.peak_mib:.0f}", f"{ours.wall:.3f} s", f"{ours.peak_mib:.0f}"]
            row(f"`{shape}`", size, *figures, speed)

    def scale(self) -> None:
        table("Work", "Time", "Rate", "Cores busy", "Peak MiB")
        for shape, megabytes, scale, what, options in SCALES:
            trace = self.trace(shape, megabytes, scale)
            ours, size = best({"": self.ours(trace, *options)}, self.rounds)[""], trace.stat().st_size / 1e6
            self.scale_row(f"`{shape}`{what}, {size:.0f} MB", ours, f"{size / ours.wall:.0f} MB/s")
        small, folder = self.trace("http", 0.3), self.work / "batch"
        folder.mkdir(exist_ok=True)
        for index in range(1000):
            shutil.copy(small, folder / f"{index}.trace")
        ours = best({"": [OURS, "-q", str(folder), "--out-dir", str(self.work / "batch-out")]}, self.rounds)[""]
        name = f"1,000 traces of {small.stat().st_size / 1e3:.0f} KB, `--out-dir`"
        self.scale_row(name, ours, f"{1000 / ours.wall:.0f} files/s")

    def exports(self) -> None:
        table("Export of `http`", "Time", "MB written", "Peak MiB", "4 GB, piped: peak MiB")
        trace, long = self.trace("http", 400), self.trace("http", 4000)
        for options, name in EXPORTS:
            output = self.work / name
            ours = run([OURS, "-q", str(trace), *options, "-o", str(output)])
            size = output.stat().st_size / 1e6
            output.unlink()
            piped = run([OURS, "-q", "-", *options, "--format", FORMATS[output.suffix], "-o", os.devnull], piped=long)
            command = " ".join([*options, "-o", name])
            row(f"`{command}`", f"{ours.wall:.1f} s", f"{size:.0f}", f"{ours.peak_mib:.0f}", f"{piped.peak_mib:.0f}")

    @staticmethod
    def scale_row(name: str, ours: Run, rate: str) -> None:
        row(name, f"{ours.wall:.2f} s", rate, f"{ours.cpu / ours.wall:.2f}", f"{ours.peak_mib:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--go", required=True, help="Go 1.26")
    parser.add_argument("--old-go", help="Go 1.21, for the old format's row")
    parser.add_argument("--work", required=True, type=Path, help="a folder with 30 GB free")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the tables to make")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    bench = Bench(args.go, args.old_go, args.work.resolve(), args.rounds)
    for part in args.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
