"""The manual's queries run in DuckDB, and their totals are those of the profiles."""

import re

import duckdb
import pytest

SHOP = "corpora/planted/shop.trace"


def rows(query):
    result = duckdb.sql(query)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def total(some, column="total_ns"):
    return sum(row[column] for row in some)


def test_the_five_queries(command, docs):
    manual = (docs / "exports.md").read_text()
    for arguments in re.findall(r"^trace2pprof (.*\.parquet)$", manual, re.MULTILINE):
        command.run(arguments)
    slow, waits, goroutines, regions, cycles = map(rows, re.findall(r"```sql\n(.*?)```", manual, re.DOTALL))

    assert len(slow) == command.json(f"{SHOP} -t latency --slower-than 20ms")["count"]
    assert {row["cause"] for row in slow if row["name"] == "main.slowly"} == {"main.slowly, sleep"}

    wall = command.json(f"{SHOP} -t wall --label request")
    assert total(waits) == total(row for row in wall["rows"] if row["labels"]["state"] == "blocked" and row["labels"].get("request"))
    assert total(goroutines) == wall["total_ns"]
    assert total(goroutines, "running_ns") == total(row for row in wall["rows"] if row["labels"]["state"] == "running")

    assert len(regions) > 1
    for region in regions:
        inside = command.json(f"corpora/planted/tasks.trace -t wall --region ^{re.escape(region['name'])}$")
        assert region["total_ns"] == inside["total_ns"]

    assert len(cycles) == command.json("corpora/planted/collector.trace --diagnose")["runtime"]["gc_cycles"]
    assert all(0 < cycle["size_bytes"] < 2 * cycle["goal_bytes"] for cycle in cycles[1:])


@pytest.mark.parametrize("kind", ["sync", "net", "syscall", "sched", "wall", "latency", "gc", "cpu"])
@pytest.mark.parametrize("trace", [SHOP, "corpora/go1.21/shop.trace"])
def test_a_table_of_waits_adds_up_to_its_profile(command, trace, kind):
    command.run(f"{trace} -t {kind} -o waits.parquet")
    [table] = rows("SELECT sum(duration_ns) AS total_ns FROM 'waits.parquet'")
    assert table["total_ns"] == command.json(f"{trace} -t {kind}")["total_ns"]


@pytest.mark.parametrize("kind", ["waits", "requests", "work", "goroutines", "tasks", "regions", "logs", "gc", "heap"])
def test_parquet_has_what_json_has_under_the_columns_of_the_manual(command, docs, kind):
    for name in ["t.parquet", "t.jsonl.gz"]:
        command.run(f"corpora/go1.26/mixed.trace corpora/go1.21/collector.trace --rows {kind} -o {name}")
    table = rows("FROM 't.parquet'")
    assert table == rows("FROM read_json('t.jsonl.gz', sample_size = -1)")
    [documented] = re.findall(rf"^\| `{kind}` \|.*\| (.*) \|$", (docs / "exports.md").read_text(), re.MULTILINE)
    assert list(table[0]) == ["trace", *re.findall(r"`(\w+)`", documented)]
