"""The whole commands hellpk diff and hellpk repair, between two databases of one server."""

import random
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from bench.harness import Database, compare, medians, report, scaled
from bench.row_workloads import make_table
from bench.suites.tree import build_tree

COPY = "bench_copy"


class Copy(Database):
    """A second database that starts with all that the first one holds."""

    def __init__(self, original: Database) -> None:
        original.run(f"CREATE DATABASE {COPY} TEMPLATE {original.name} STRATEGY FILE_COPY")
        self.name = COPY
        self.reconnect()


def run(command: list[str], status: int, lines: int | None = None) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, check=False)
    elapsed = time.perf_counter() - start
    if result.returncode != status or lines not in (None, result.stdout.count(b"\n")):
        raise RuntimeError(f"{command}: status {result.returncode}: {result.stderr!r}")
    return elapsed


def diff(db: Database, differences: int, *options: str) -> float:
    return run(["hellpk", "diff", db.name, COPY, "t", *options], min(differences, 1), differences)


def pg_comparator(db: Database, differences: int) -> float:
    """With its own C checksum and the integer key as it is, which is its fastest way."""
    sources = [f"--source-1=DBI:Pg:dbname={db.name}", f"--source-2=DBI:Pg:dbname={COPY}"]
    tables = [f"pgsql://postgres@/{name}/t" for name in (db.name, COPY)]
    limits = ["--use-key", "--max-ratio=10", "--no-lock"]
    return run(["pg_comparator", *sources, *limits, *tables], 0, differences)


def change_rows(copy: Database, rows: int, count: int) -> None:
    column = copy.value(
        "SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = 2"
    )
    keys = ",".join(map(str, random.Random(1).sample(range(1, rows + 1), count)))
    chosen = "true" if count == rows else f"id = ANY ('{{{keys}}}')"
    copy.run(f"UPDATE t SET {column} = NULL WHERE {chosen}", "VACUUM t")


def beside_peer(db: Database, shape: str, rows: int, counts: list[int]) -> None:
    make_table(db, "t", rows, shape)
    db.run("CREATE EXTENSION IF NOT EXISTS pgcmp")
    with Copy(db) as copy:
        for count in counts:
            change_rows(copy, rows, count)
            (ours,) = medians(partial(diff, db, count))
            (peer,) = medians(partial(pg_comparator, db, count), rounds=3 if ours < 0.1 else 1)
            name = f"{shape}, {rows:,} rows, {count:,} differ"
            compare(name, ours, "pg_comparator", peer, target=5 if count == 100 else 0)


def rows(db: Database) -> None:
    beside_peer(db, "rows", 1000, [0, 100, 1000])
    beside_peer(db, "rows", scaled(200_000), [100, scaled(200_000)])
    beside_peer(db, "rows", scaled(2_000_000), [0, 100])


def shapes(db: Database) -> None:
    for shape, count in ("narrow", 2_000_000), ("wide", 200_000), ("toasted", 10_000):
        beside_peer(db, shape, scaled(count), [100])


def trees(db: Database) -> None:
    for size, targets in (100_000, (0, 0)), (scaled(10_000_000), (100, 20)):
        make_table(db, "t", size)
        db.run("SET hellpk.tree_refresh_interval = 0")
        build_tree(db, "t")
        db.run("VACUUM")
        with Copy(db) as copy:
            for count, target in zip((0, 100), targets):
                change_rows(copy, size, count)
                copy.run("SELECT fingerprint_tree_refresh('t')")
                (scan,) = medians(partial(diff, db, count, "--scan"))
                (tree,) = medians(partial(diff, db, count), rounds=9)
                compare(f"trees, {size:,} rows, {count} differ", tree, "--scan", scan, target)


def peak_megabytes(command: list[str], status: int) -> float:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max([peak, *map(int, found)])
            time.sleep(0.01)
    if process.returncode != status:
        raise RuntimeError(f"{command}: status {process.returncode}")
    return peak / 1024


def measure_memory(name: str, command: list[str], status: int) -> None:
    start = time.perf_counter()
    peak = peak_megabytes(command, status)
    report(name, time.perf_counter() - start, "s")
    report("the command's peak memory", peak, "MB", at_most=200)


def memory(db: Database) -> None:
    size = scaled(20_000_000)
    table = "CREATE UNLOGGED TABLE t AS SELECT generate_series(1, {}) AS id, {} AS v"
    with Database(COPY) as copy:
        for value, side in enumerate((db, copy)):
            side.run(table.format(size, value))
        command = ["hellpk", "diff", db.name, COPY, "t", "--key", "id"]
        measure_memory(f"diff, {size:,} rows that all differ", command, 1)


def repair(db: Database) -> None:
    size = scaled(500_000)
    make_table(db, "t", size)
    with Copy(db) as copy:
        for count in 100, size:
            change_rows(copy, size, count)
            command = ["hellpk", "repair", db.name, COPY, "t", "--apply"]
            measure_memory(f"repair, {size:,} rows, {count:,} differ", command, 0)
            diff(db, 0)


CASES = [rows, shapes, trees, memory, repair]
