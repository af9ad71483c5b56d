#!/usr/bin/env python3
"""Checks labels, windows, wall time, blame and each kind of row against Go's own reading of each trace.

    tests/oracle.py GO TRACE2PPROF TRACE...

It works from `go tool trace -d=parsed`, in one pass in time order, and shares no code with the
product. Go's reader moves some timestamps, so sums agree within a tolerance and not exactly.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

Sums = dict[tuple[str, ...], float]
STATES = {"Running": "running", "Runnable": "runnable", "Syscall": "syscall", "Waiting": "blocked"}
EVENT = re.compile(r"M=\S+ P=\S+ G=(\S+) (\w+) Time=(\d+) ?(.*)")


@dataclass
class Event:
    g: int
    kind: str
    time: int
    text: str
    stacks: dict[str, list[str]] = field(default_factory=dict)

    def get(self, name: str) -> str:
        found = re.search(rf'\b{name}=(?:"(.*?)"|(\S+))', self.text)
        return (found[1] or found[2] or "") if found else ""


@dataclass
class Stretch:
    state: str
    start: int
    reason: str = ""
    task: str = ""
    region: str = ""
    counts: bool = False
    end: int = 0
    waker: "Goroutine | None" = None
    waker_stack: list[str] = field(default_factory=list)

    def is_sync(self) -> bool:
        return self.state == "blocked" and bool(re.search("chan|sync|select", self.reason))


@dataclass
class Goroutine:
    id: int
    creator: int | None
    stretches: list[Stretch] = field(default_factory=list)
    entry: str = ""
    ran: bool = False
    tasks: list[tuple[str, int]] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)


def read_events(go: str, trace: str) -> list[Event]:
    dump = subprocess.run([go, "tool", "trace", "-d=parsed", trace], capture_output=True, check=True)
    events: list[Event] = []
    stack: list[str] = []
    for line in dump.stdout.decode(errors="replace").splitlines():
        if head := EVENT.match(line):
            events.append(Event(int(head[1]), head[2], int(head[3]), head[4]))
        elif line.endswith("Stack="):
            stack = events[-1].stacks.setdefault(line[:-1], [])
        elif " @ 0x" in line:
            stack.append(line.strip().rsplit(" @ ", 1)[0])
    return events


def follow(events: list[Event]) -> list[Goroutine]:
    everyone: list[Goroutine] = []
    alive: dict[int, Goroutine] = {}
    tasks: dict[str, str] = {}
    origin = events[0].time

    def begin(g: Goroutine, state: str, time: int, reason: str = "") -> None:
        live = [tasks[task] for task, _ in g.tasks if task in tasks]
        g.ran |= state == "running"
        g.stretches.append(Stretch(state, time, reason, (live or [""])[-1], (g.regions or [""])[-1], g.ran))

    for event in events:
        now, actor = event.time - origin, alive.get(event.g)
        if change := re.match(r"GoID=(\d+) (\w+)->(\w+)", event.text):
            goid, old, new = int(change[1]), change[2], change[3]
            if goid not in alive:
                creator = actor if old == "NotExist" else None
                alive[goid] = Goroutine(goid, creator and creator.id, tasks=[(task, 0) for task, _ in creator.tasks] if creator else [])
                everyone.append(alive[goid])
            g = alive[goid]
            g.entry = g.entry or (event.stacks.get("TransitionStack") or [""])[-1]
            if old == new:
                continue
            if g.stretches:
                last = g.stretches[-1]
                last.end, last.waker, last.waker_stack = now, actor, event.stacks.get("Stack", [])
            if new == "NotExist":
                del alive[goid]
            else:
                begin(g, STATES[new], 0 if old == "Undetermined" and not g.stretches else now, event.get("Reason"))
        elif actor and event.kind in ("TaskBegin", "TaskEnd", "RegionBegin", "RegionEnd"):
            if event.kind == "TaskBegin":
                tasks[event.get("ID")] = event.get("Type")
                actor.tasks.append((event.get("ID"), 0))
            elif event.kind == "TaskEnd":
                tasks.pop(event.get("ID"), None)
            elif event.kind == "RegionBegin":
                actor.regions.append(event.get("Type"))
                actor.tasks.append((event.get("Task"), len(actor.regions)))
            else:
                actor.regions = actor.regions[:-1]
                actor.tasks = [(task, depth) for task, depth in actor.tasks if depth <= len(actor.regions)]
            actor.stretches[-1].end = now
            begin(actor, "running", now)
    for g in alive.values():
        g.stretches[-1].end, g.stretches[-1].counts = events[-1].time - origin, False
    return everyone


def blame(waits: list[Stretch], standard: set[str]) -> Sums:
    """The rule itself, by following every part of every wait to its end."""
    sums: Sums = defaultdict(float)
    own: dict[int, list[Stretch]] = {}
    work = [(wait, wait.start, wait.end, "") for wait in waits]
    while work:
        wait, start, end, program = work.pop()
        if not wait.waker or wait.waker.entry == "runtime.timerproc" or not wait.waker_stack:
            is_timer = not wait.waker or wait.waker_stack
            sums[(program or ("[timer or poller]" if is_timer else "[scheduler]"),)] += end - start
            continue
        if any(re.sub(r"\.[^/]*$", "", f.split("[")[0]) not in standard for f in wait.waker_stack):
            program = wait.waker_stack[0]
        if id(wait.waker) not in own:
            own[id(wait.waker)] = [s for s in wait.waker.stretches if s.is_sync()]
        parts = [(s, max(s.start, start), min(s.end, end), program) for s in own[id(wait.waker)] if s.start < end and s.end > start]
        sums[(program or wait.waker_stack[0],)] += end - start - sum(last - first for _, first, last, _ in parts)
        work += parts
    return sums


def ours(program: str, trace: str, options: str, keys: list[str]) -> Sums:
    output = subprocess.run([program, "-q", trace, "--format", "json", *options.split()], capture_output=True, check=True)
    sums: Sums = defaultdict(float)
    for row in json.loads(output.stdout)["rows"]:
        labels = {**row["labels"], "leaf": row["stack"][0]["function"]}
        sums[tuple(labels.get(key, "") for key in keys)] += row["total_ns"]
    return sums


Rows = list[tuple[tuple[Any, ...], int]]
RANGES = re.compile(r"GC concurrent mark phase|stop-the-world \((.*)\)")
NO_TASK = {"", "0", str(2**64 - 1)}


def rows_of_go(events: list[Event], everyone: list[Goroutine]) -> dict[str, Rows]:
    """For each kind of row: what each has exactly, and its duration, or for an instant its time."""
    rows: dict[str, Rows] = defaultdict(list)
    origin = events[0].time
    end = events[-1].time - origin
    tasks: dict[str, tuple[tuple[Any, ...], int]] = {}
    regions: dict[int, list[tuple[tuple[Any, ...], int]]] = defaultdict(list)
    ranges: dict[tuple[str, str | None], int] = {}
    heap: dict[str, int] = {}

    def task(text: str) -> int | None:
        return None if text in NO_TASK else int(text)

    for event in events:
        now = event.time - origin
        if event.kind == "TaskBegin":
            tasks[event.get("ID")] = ((task(event.get("ID")), task(event.get("Parent")), event.get("Type"), event.g), now)
        elif event.kind == "TaskEnd":
            key, start = tasks.pop(event.get("ID"), ((task(event.get("ID")), None, "", event.g), 0))
            rows["tasks"].append((key, now - start))
        elif event.kind == "RegionBegin":
            outer = regions[event.g][-1][0][0] if regions[event.g] else None
            regions[event.g].append(((event.get("Type"), outer, task(event.get("Task")), event.g), now))
        elif event.kind == "RegionEnd":
            key, start = regions[event.g].pop() if regions[event.g] else ((event.get("Type"), None, task(event.get("Task")), event.g), 0)
            rows["regions"].append((key, now - start))
        elif event.kind == "Log":
            rows["logs"].append(((event.get("Category"), event.get("Message"), task(event.get("Task")), event.g), now))
        elif event.kind == "Metric" and "/heap/" in (name := event.get("Name")):
            heap[name] = int(re.findall(r"\d+", event.get("Value"))[-1])
            rows["heap"].append(((heap.get("/memory/classes/heap/objects:bytes"), heap.get("/gc/heap/goal:bytes")), now))
        elif event.kind.startswith("Range") and (found := RANGES.fullmatch(event.get("Name"))):
            which = ("pause" if found[1] else "cycle", found[1])
            if event.kind == "RangeEnd":
                rows["gc"].append((which, now - ranges.pop(which, 0)))
            else:
                ranges.setdefault(which, now if event.kind == "RangeBegin" else 0)
    ends = {g.id: g.stretches[-1].end for g in everyone if g.stretches}
    rows["tasks"] += [(key, end - start) for key, start in tasks.values()]
    rows["regions"] += [(key, ends[g] - start) for g, stack in regions.items() for key, start in stack]
    rows["gc"] += [(which, end - start) for which, start in ranges.items()]
    for g in everyone:
        rows["goroutines"] += [((g.id, g.creator, state), sum(s.end - s.start for s in g.stretches if s.state == state)) for state in STATES.values()]
        rows["waits"] += [((g.id, s.reason), s.end - s.start) for s in g.stretches if s.is_sync() and s.counts]
    return rows


def our_rows(program: str, trace: str, kind: str) -> Rows:
    options = ["-pprof=sync"] if kind == "waits" else []
    output = subprocess.run([program, "-q", trace, "--rows", kind, *options], capture_output=True, check=True)
    table = [json.loads(line) for line in output.stdout.splitlines()]
    if kind == "goroutines":
        return [((row["id"], row["creator"], state), row[f"{state}_ns"]) for row in table for state in STATES.values()]
    if kind == "regions":
        names = {row["id"]: row["name"] for row in table}
        return [((row["name"], names.get(row["parent"]), row["task_id"], row["goroutine"]), row["duration_ns"]) for row in table]
    columns = {
        "waits": ["goroutine", "reason"],
        "tasks": ["id", "parent", "name", "goroutine"],
        "logs": ["category", "message", "task_id", "goroutine"],
        "gc": ["kind", "name"],
        "heap": ["size_bytes", "goal_bytes"],
    }
    return [(tuple(row[column] for column in columns[kind]), row.get("duration_ns", row["start_ns"])) for row in table]


def work_apart(program: str, trace: str, everyone: list[Goroutine]) -> float:
    """Go knows no units. But a goroutine's own have to begin as it starts or wakes, and end as it blocks or ends."""
    output = subprocess.run([program, "-q", trace, "--rows", "work"], capture_output=True, check=True)
    units = [unit for unit in map(json.loads, output.stdout.splitlines()) if unit["request_id"] is None]
    by_id = {g.id: g for g in everyone}
    truth: Rows = []
    for index, unit in enumerate(units):
        stretches = by_id[unit["goroutine"]].stretches
        blocks = [s for s in stretches if s.state == "blocked" and unit["kind"] in ("turn", "exchange")]
        start = nearest([stretches[0].start, *(s.end for s in blocks)], unit["start_ns"])
        end = nearest([stretches[-1].end, *(s.start for s in blocks)], unit["start_ns"] + unit["duration_ns"])
        truth.append(((index,), end - start))
    return rows_apart(truth, [((index,), unit["duration_ns"]) for index, unit in enumerate(units)]) if units else 1


def nearest(times: list[int], time: int) -> int:
    return min(times, key=lambda other: abs(other - time))


def rows_apart(truth: Rows, found: Rows) -> float:
    """The greater of the distances in their number and in their time."""

    def sums(rows: Rows, is_timed: bool) -> Sums:
        totals: Sums = defaultdict(float)
        for key, nanos in rows:
            totals[key] += nanos if is_timed else 1
        return totals

    return max(distance(sums(truth, is_timed), sums(found, is_timed)) for is_timed in [False, True])


def distance(left: Sums, right: Sums) -> float:
    """The share of all time that would have to move or go for the two to agree."""
    apart = sum(abs(left.get(key, 0) - right.get(key, 0)) for key in {*left, *right})
    return apart / max(sum(left.values()) + sum(right.values()), 1)


def check(go: str, program: str, trace: str) -> bool:
    events = read_events(go, trace)
    everyone = follow(events)
    waits = [(g, s) for g in everyone for s in g.stretches if s.is_sync() and s.counts]
    span = events[-1].time - events[0].time
    first, last = span // 3, span * 2 // 3
    labelled, window, wall = Counter[tuple[str, ...]](), Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for g, s in waits:
        labelled[s.reason, g.entry, s.task, s.region] += s.end - s.start
        window[(s.reason,)] += max(0, min(s.end, last) - max(s.start, first))
    for s in (s for g in everyone for s in g.stretches):
        wall[s.state, s.task, s.region] += s.end - s.start
    cases = {
        "labels": (dict(labelled), "-pprof=sync --label reason,goroutine,task,region", ["reason", "goroutine", "task", "region"]),
        "window": (dict(window), f"-pprof=sync --label reason --from {first}ns --to {last}ns", ["reason"]),
        "wall": (dict(wall), "-t wall --label task,region", ["state", "task", "region"]),
    }
    gaps = {name: distance({**truth}, ours(program, trace, options, keys)) for name, (truth, options, keys) in cases.items()}
    rows = rows_of_go(events, everyone)
    for kind in ["waits", "goroutines", "tasks", "regions", "logs", "gc", "heap"]:
        gaps[kind] = rows_apart(rows[kind], our_rows(program, trace, kind))
    gaps["work"] = work_apart(program, trace, everyone)
    if len(waits) < 20_000:  # The rule takes quadratic time when followed like this.
        standard = set(subprocess.run([go, "list", "std"], capture_output=True, check=True, text=True).stdout.split())
        gaps["blame"] = distance(blame([s for _, s in waits], standard), ours(program, trace, "-pprof=sync --blame", ["leaf"]))
    print(" ".join(f"{name} {gap:.3%}" for name, gap in gaps.items()), trace, flush=True)
    return max(gaps.values()) <= 0.02


if __name__ == "__main__":
    results = [check(sys.argv[1], sys.argv[2], trace) for trace in sys.argv[3:]]
    sys.exit(0 if results and all(results) else 1)
