"""Times whole processes, and looks at their threads. Needs Linux."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

ENV = {**os.environ, "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


@dataclass(order=True)
class Run:
    wall: float
    cpu: float
    peak_mib: float
    # The CPU time of the main thread.
    main: float


def cpu_of(task: Path) -> float:
    return int((task / "schedstat").read_text().split()[0]) / 1e9


def reap(child: subprocess.Popen[bytes], start: float) -> Run:
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    wall = time.perf_counter() - start
    main = cpu_of(Path(f"/proc/{child.pid}"))
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {child.args!r}")
    return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, main)


def run(command: list[str], piped: Path | None = None) -> Run:
    """One process's times and peak resident memory, mapped pages included."""
    start = time.perf_counter()
    feeder = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) if piped else None
    stdin = feeder.stdout if feeder else None
    measured = reap(subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, env=ENV), start)
    if feeder:
        feeder.communicate()
    return measured


def best(commands: dict[str, list[str]], rounds: int) -> dict[str, Run]:
    """Each command's least time and greatest peak. They take turns, so that a slow spell hits them all."""
    runs = [{name: run(command) for name, command in commands.items()} for _ in range(rounds)]
    peaks = {name: max(each[name].peak_mib for each in runs) for name in commands}
    return {name: replace(min(each[name] for each in runs), peak_mib=peaks[name]) for name in commands}


def ready_threads(command: list[str]) -> tuple[Run, list[tuple[float, int]]]:
    """Also gives samples: the CPU time since the last, and how many threads had work to do."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    times: dict[Path, float] = {}
    samples = []
    while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        before = sum(times.values())
        ready = 0
        for task in Path(f"/proc/{child.pid}/task").iterdir():
            with suppress(OSError):
                # The main thread would have a core of its own, so here the workers give way to it.
                if task not in times and task.name != str(child.pid):
                    os.setpriority(os.PRIO_PROCESS, int(task.name), 19)
                ready += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
                times[task] = cpu_of(task)
        samples.append((sum(times.values()) - before, max(ready, 1)))
        time.sleep(0.005)
    return reap(child, start), samples
