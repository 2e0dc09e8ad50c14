"""The reconciliation protocol: its traffic, parameters and memory, and the cost of a handle."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from bench.harness import Database, compare, medians, report, scaled, seconds
from bench.row_workloads import SHAPES, rows_query

KEYS = {
    "ascending bigint": "i::bigint",
    "random uuid": "md5(i::text)::uuid",
    "text": "'customer/' || md5(i::text)",
}


@dataclass
class Outcome:
    kilobytes: float
    round_trips: int
    differences: int
    seconds: float  # once both handles are open


def ask(side: psycopg.Connection[Any], query: str, *values: object) -> Any:
    return side.execute(query, values or None, binary=True).fetchall()[0][0]


def exchange(sides: list[psycopg.Connection[Any]], *openings: str) -> Outcome:
    """Reconciles over two connections, given the calls that open their handles."""
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(ask, sides, [f"SELECT {call}" for call in openings])

    def converse() -> None:
        message = ask(sides[0], "SELECT reconcile_initiate(%s)", ours)
        while message is not None:
            message = ask(sides[1], "SELECT reconcile_respond(%s, %b)", theirs, message)
            message = ask(sides[0], "SELECT reconcile_respond(%s, %b)", ours, message)

    elapsed = seconds(converse)
    traffic, round_trips, differences = (
        sides[0]
        .execute(
            "SELECT bytes_sent + bytes_received, messages / 2, missing + extra + changed"
            f" FROM reconcile_info({ours})"
        )
        .fetchall()[0]
    )
    for side in sides:
        side.rollback()
    return Outcome(traffic / 1000, round_trips, differences, elapsed)


def two_sides(db: Database) -> list[psycopg.Connection[Any]]:
    return [psycopg.connect(dbname=db.name) for _ in range(2)]


def make_pair(db: Database, rows: int, key: str, differences: int = 100) -> None:
    """Tables a and b, where random rows are in turn missing, extra and changed."""
    db.run(
        "DROP TABLE IF EXISTS a, b, drift",
        "SELECT setseed(0.5)",
        f"CREATE TEMP TABLE drift AS SELECT ceil(random() * {rows})::int AS i, n % 3 AS fate"
        f" FROM generate_series(1, {differences}) AS n",
    )
    for table, lacks, changes in ("a", 0, -1), ("b", 1, 2):
        db.run(
            f"CREATE TABLE {table} AS SELECT {key} AS id,"
            f" i IN (SELECT i FROM drift WHERE fate = {changes}) AS v"
            f" FROM generate_series(1, {rows}) AS i"
            f" WHERE i NOT IN (SELECT i FROM drift WHERE fate = {lacks})",
            f"VACUUM (FREEZE) {table}",
        )


def native(options: str = "") -> list[str]:
    return [f"reconcile_open('{table}', '{{id}}'{options})" for table in "ab"]


def traffic(db: Database) -> None:
    sides = two_sides(db)
    for name, key in KEYS.items():
        make_pair(db, scaled(1_000_000), key)
        outcome = exchange(sides, *native())
        target = None if name == "text" else 75  # keys of 41 bytes are not the target's workload
        report(f"{name}, {outcome.differences} differences", outcome.kilobytes, "kB", target)
        report(name, outcome.round_trips, "round trips", at_most=3)
    make_pair(db, scaled(1_000_000), "i::bigint")
    items = "SELECT id / 3, sha256((id || v::text)::bytea) FROM"
    peer = exchange(sides, *(f"negentropy_open('{items} {table}')" for table in "ab"))
    ours = exchange(sides, *native())
    compare(
        "the same rows in both formats", ours.kilobytes, "Negentropy", peer.kilobytes, unit="kB"
    )
    for table in "ab":
        db.run(
            f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
            f"SELECT fingerprint_tree_create('{table}')",
            f"SELECT fingerprint_tree_refresh('{table}')",
        )
    ours = exchange(sides, *native())
    report("bigint, with trees", ours.kilobytes, "kB", at_most=75)
    report("bigint, with trees", ours.round_trips, "round trips", at_most=3)
    report("bigint, with trees, the exchange", ours.seconds, "s")


def grid(db: Database) -> None:
    sides = two_sides(db)
    make_pair(db, scaled(1_000_000), "i::bigint")
    for branching in 4, 8, 10, 12, 16, 32:
        cells = []
        for threshold in 4, 8, 16, 32, 64:
            options = f", branching => {branching}, threshold => {threshold}"
            outcome = exchange(sides, *native(options))
            cells.append(f"{threshold:2}: {outcome.kilobytes:3.0f} kB, {outcome.round_trips} trips")
        print(f"  branching {branching:2}, threshold " + " | ".join(cells))


def opening(db: Database) -> None:
    for name, key in KEYS.items():
        db.run(
            "DROP TABLE IF EXISTS t",
            f"CREATE TABLE t AS SELECT {key} AS id, {', '.join(SHAPES['rows'])}"
            f" FROM ({rows_query(1, scaled(2_000_000))}) AS source (i)",
            "VACUUM (FREEZE) t",
            "SET maintenance_work_mem = '64MB'",
        )
        ours, scan = medians(
            partial(db.time, "SELECT reconcile_open('t', '{id}')"),
            partial(db.time, "SELECT table_fingerprint('t')"),
        )
        compare(f"reconcile_open, {name}", ours, "table_fingerprint", scan)


def private_megabytes(side: psycopg.Connection[Any]) -> float:
    status = Path(f"/proc/{side.info.backend_pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) / 1024


def all_differ(db: Database) -> None:
    rows = scaled(20_000_000)
    db.run(
        "CREATE TABLE t AS SELECT i * 2654435761 % 4294967296 AS id, 0 AS x, 1 AS y"
        f" FROM generate_series(1, {rows}) AS i",
        "VACUUM (FREEZE) t",
        f"ALTER DATABASE {db.name} SET maintenance_work_mem = '64MB'",
    )
    sides = two_sides(db)
    samples: list[float] = []
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.02):
            samples.extend(map(private_megabytes, sides))

    outcomes: list[Outcome] = []
    openings = [f"reconcile_open('t', '{{id}}', '{{{column}}}')" for column in "xy"]
    threading.Thread(target=watch, daemon=True).start()
    elapsed = seconds(lambda: outcomes.append(exchange(sides, *openings)))
    finished.set()
    assert outcomes[0].differences == rows
    report(f"{rows:,} rows that all differ, scans included", elapsed, "s")
    report("the exchange alone", outcomes[0].seconds, "s")
    report("traffic", outcomes[0].kilobytes * 1000 / rows, "bytes per row")
    report("a backend's peak private memory", max(samples), "MB", at_most=64)


CASES = [traffic, grid, opening, all_differ]
