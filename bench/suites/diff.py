"""The whole commands hellpk diff and hellpk repair, between two databases of one server."""

import random
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from bench.harness import Database, compare, medians, report, scaled
from bench.link import Link
from bench.row_workloads import make_table
from bench.slow_link import SlowLink
from bench.suites.tree import build_tree

COPY = "bench_copy"
ROUND_TRIP = 0.06

# The least that reladiff does on one side.
MD5_SUM = "SELECT sum(('x' || substr(md5(t::text), 18))::bit(60)::bigint) FROM t"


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


def change_rows(copy: Database, rows: int, count: int, column: int = 2) -> None:
    name = copy.value(
        f"SELECT attname FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum = {column}"
    )
    keys = ",".join(map(str, random.Random(1).sample(range(1, rows + 1), count)))
    chosen = "true" if count == rows else f"id = ANY ('{{{keys}}}')"
    copy.run(f"UPDATE t SET {name} = NULL WHERE {chosen}", "VACUUM t")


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
    for size, targets in (100_000, (0, 0)), (scaled(10_000_000), (100, 40)):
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


def diff_through(links: tuple[Link, Link], db: Database, differences: int, *options: str) -> float:
    sides = links[0].conninfo(db.name), links[1].conninfo(COPY)
    return run(["hellpk", "diff", *sides, *options], min(differences, 1), differences)


def md5_sum(db: Database, workers: int) -> float:
    db.run(f"SET max_parallel_workers_per_gather = {workers}")
    return db.time(MD5_SUM)


def beside_md5(db: Database, shape: str, rows: int, target: float, key: str = "id") -> None:
    """Each of our sides has one core. The peer is also timed with parallel workers."""
    make_table(db, "t", rows, shape)
    with Copy(db) as copy:
        change_rows(copy, rows, 100, column=3 if key == "token" else 2)
        options = "--no-extension", "--key", key
        ours, peer, peer_alone = medians(
            partial(diff, db, 100, *options),
            partial(md5_sum, db, workers=2),
            partial(md5_sum, db, workers=0),
            rounds=1 if rows > 2_000_000 else 3,
        )
        name = f"by SQL, {shape}, {rows:,} rows, by {key}"
        compare(name, ours, "MD5 sum", peer_alone, target)
        compare("", ours, "MD5 sum in parallel", peer)
        if target < 4:
            return
        with Link() as source, Link() as target_link:
            diff_through((source, target_link), db, 100, "t", *options)
            report("its traffic", (source.bytes + target_link.bytes) / 1e6, "MB", at_most=1)
        with SlowLink(ROUND_TRIP) as slow:
            far = diff_through((slow, slow), db, 100, "t", *options)
            compare("over a 60 ms link", far, "MD5 sum", peer_alone + ROUND_TRIP)


def by_sql(db: Database) -> None:
    for key in "id", "token":
        beside_md5(db, "rows", scaled(2_000_000), 4, key)


def by_sql_shapes(db: Database) -> None:
    for shape, count in ("narrow", 2_000_000), ("wide", 200_000), ("jsonb", 500_000):
        beside_md5(db, shape, scaled(count), 2)
    beside_md5(db, "toasted", scaled(10_000), 2)


def by_sql_large(db: Database) -> None:
    beside_md5(db, "rows", scaled(20_000_000), 2)


def add_small_tables(db: Database, first: int, last: int) -> None:
    for number in range(first, last):
        db.run(f"CREATE TABLE t{number} (LIKE t INCLUDING ALL); INSERT INTO t{number} TABLE t")


def many_tables(db: Database) -> None:
    dump = ["pg_dump", "--data-only", "--file=/dev/null", "--no-sync"]
    methods = {
        "with the extension": ["--all", "--rows"],
        "by SQL": ["--all", "--rows", "--no-extension"],
    }
    make_table(db, "t", 200)
    add_small_tables(db, 1, 200)
    with Copy(db), SlowLink(ROUND_TRIP) as slow:
        peer = run([*dump, slow.conninfo(db.name)], 0)
        for method, options in methods.items():
            with Link() as source, Link() as target:
                diff_through((source, target), db, 0, *options)
                trips = max(source.round_trips, target.round_trips)
                report(f"200 equal tables, {method}", trips, "round trips", at_most=25)
            far = diff_through((slow, slow), db, 0, *options)
            compare("over a 60 ms link", far, "pg_dump -a", peer, target=1)

    add_small_tables(db, 200, 2000)
    db.run("VACUUM ANALYZE")
    with Copy(db):
        for method, options in methods.items():
            command = ["hellpk", "diff", db.name, COPY, *options]
            ours, peer = medians(partial(run, command, 0), partial(run, [*dump, db.name], 0))
            compare(f"2,000 equal tables, {method}", ours, "pg_dump -a", peer, target=1)


def jobs(db: Database) -> None:
    size = scaled(5_000_000)
    make_table(db, "t", size)
    with Copy(db) as copy:
        change_rows(copy, size, 100)
        build_tree(db, "t")
        one, two = medians(partial(diff, db, 100), partial(diff, db, 100, "--jobs", "2"))
        compare(f"--jobs 2, {size:,} rows against a tree", two, "one job", one, target=1.7)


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
        measure_memory("the same by SQL", [*command, "--no-extension"], 1)


def repair(db: Database) -> None:
    size = scaled(500_000)
    make_table(db, "t", size)
    with Copy(db) as copy:
        for count in 100, size:
            change_rows(copy, size, count)
            command = ["hellpk", "repair", db.name, COPY, "t", "--apply"]
            measure_memory(f"repair, {size:,} rows, {count:,} differ", command, 0)
            diff(db, 0)


CASES = [rows, shapes, trees, by_sql, by_sql_shapes, by_sql_large, many_tables, jobs]
CASES += [memory, repair]
