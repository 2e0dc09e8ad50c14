"""The stored tree: what it saves readers, and what it costs writers."""

import random
import statistics
import subprocess
import time
from functools import partial

from bench.harness import Database, compare, medians, report, scaled, seconds
from bench.row_workloads import make_table, rows_query

TPCB = r"""
\set aid random(1, 100000 * :scale)
\set bid random(1, :scale)
\set tid random(1, 10 * :scale)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
END;
"""


def build_tree(db: Database, table: str) -> None:
    db.run(
        f"SELECT fingerprint_tree_create('{table}')", f"SELECT fingerprint_tree_refresh('{table}')"
    )


def await_workers(db: Database) -> None:
    query = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'hellpk tree refresh'"
    time.sleep(0.05)
    while db.value(query):
        time.sleep(0.01)


def change_rows(db: Database, rows: int, count: int) -> None:
    keys = ",".join(str(key) for key in random.sample(range(1, rows + 1), count))
    db.run(f"UPDATE t SET quantity = quantity + 1 WHERE id = ANY ('{{{keys}}}')")


def measure_size(db: Database, rows: int) -> None:
    make_table(db, "t", rows)
    db.run("SET hellpk.tree_refresh_interval = 0")
    report(f"{rows:,} rows: build", seconds(partial(build_tree, db, "t")), "s")
    stored = "SELECT size_bytes FROM fingerprint_trees"
    report(f"{rows:,} rows: size", db.value(stored) / rows, "bytes per row", at_most=2)

    random.seed(1)
    ranges = [sorted(random.sample(range(rows), 2)) for _ in range(200)]
    by_tree = [f"SELECT table_fingerprint('t', '{{{low}}}', '{{{high}}}')" for low, high in ranges]
    by_rows = [
        f"SELECT range_fingerprint(t) FROM t WHERE id >= {low} AND id < {high}"
        for low, high in ranges[:10]
    ]
    aggregate = statistics.mean(map(db.time, by_rows))
    ours = statistics.mean(map(db.time, by_tree))
    target = 500 if rows >= 10_000_000 else 0
    compare(f"{rows:,} rows: random range", ours, "aggregate", aggregate, target)

    for changes in 10, 1_000, 10_000:
        change_rows(db, rows, changes)
        if changes == 1_000:
            ours = statistics.mean(map(db.time, by_tree))
            compare(f"{rows:,} rows: range, {changes:,} pending", ours, "aggregate", aggregate)
        refresh = db.time("SELECT fingerprint_tree_refresh('t')")
        report(f"{rows:,} rows: refresh of {changes:,} changes", refresh, "s")


def growth(db: Database) -> None:
    for rows in 100_000, 1_000_000, scaled(10_000_000):
        measure_size(db, rows)


def pgbench(db: Database) -> None:
    """Its own transaction, from enough clients that background refreshes take time from them."""
    scale = scaled(50)
    subprocess.run(["pgbench", "-iq", f"-s{scale}", db.name], check=True, capture_output=True)

    def run(with_tree: bool) -> float:
        if with_tree:
            build_tree(db, "pgbench_accounts")
            await_workers(db)
        figure = db.pgbench(TPCB, f"-Dscale={scale}", "-c8", "-j2", "-T5", "-Mprepared")
        if with_tree:
            db.run("SELECT fingerprint_tree_drop('pgbench_accounts')")
        return figure

    # Until every page has been written once, transactions log whole pages.
    db.run("UPDATE pgbench_accounts SET abalance = 0 WHERE aid % 30 = 0", "VACUUM")
    run(False)
    # Means, because a median would leave out the runs with the most refreshes.
    figures: dict[bool, list[float]] = {True: [], False: []}
    for with_tree in [True, False, False, True] * 3:
        figures[with_tree].append(run(with_tree))
    ours, plain = statistics.mean(figures[True]), statistics.mean(figures[False])
    compare("a transaction", ours, "no tree", plain)
    report("throughput lost", 100 * (1 - plain / ours), "%", at_most=5)


def bulk_insert(db: Database) -> None:
    rows = scaled(1_000_000)
    db.run(f"CREATE TABLE source AS {rows_query(rows + 1, 2 * rows)}")
    file = db.value("SHOW data_directory") + "/source.copy"
    db.run(f"COPY source TO '{file}'", "CREATE INDEX ON source (id)", "VACUUM ANALYZE source")

    def load(statement: str, with_tree: bool) -> float:
        db.run("DROP TABLE IF EXISTS t", "CREATE TABLE t (LIKE source, PRIMARY KEY (id))")
        if with_tree:
            build_tree(db, "t")
        figure = db.time(statement)
        await_workers(db)
        return figure

    for name, statement in (
        ("one INSERT", "INSERT INTO t TABLE source"),
        ("one COPY", f"COPY t FROM '{file}'"),
        (
            "10,000 a transaction",
            f"DO $$ BEGIN FOR low IN {rows + 1}..{2 * rows} BY 10000 LOOP"
            " INSERT INTO t SELECT * FROM source WHERE id >= low AND id < low + 10000; COMMIT;"
            " END LOOP; END $$",
        ),
    ):
        ours, plain = medians(partial(load, statement, True), partial(load, statement, False))
        compare(f"{rows:,} rows, {name}", ours, "no tree", plain, target=1 / 1.3)


def compare_reads(db: Database, state: str, calls: dict[str, str], target: float = 1 / 1.1) -> None:
    """Each call on t, which has a tree, and on its twin, which has none."""
    for name, call in calls.items():
        ours, scan = (partial(db.time, f"SELECT {call.format(table)}") for table in ("t", "twin"))
        rounds = max(3, min(201, int(0.1 / max(ours(), scan()))))
        figure, peer = medians(ours, scan, rounds=rounds)
        compare(f"{state}: {name}", figure, "scan", peer, target)


def compare_refresh(db: Database, state: str) -> None:
    def undone(rebuild: bool) -> float:
        db.run("BEGIN")
        figure = db.time(f"SELECT fingerprint_tree_refresh('t', {rebuild})")
        db.run("ROLLBACK")
        return figure

    refresh, rebuild = medians(partial(undone, False), partial(undone, True))
    compare(f"{state}: refresh", refresh, "rebuild", rebuild, target=1)


def on_both(db: Database, *statements: str) -> None:
    db.run(*(statement.format(table) for statement in statements for table in ("t", "twin")))


def ranges_of(rows: int) -> dict[str, str]:
    bounds = {f"{size:,} rows": f", '{{{{500}}}}', '{{{{{500 + size}}}}}'" for size in (10, 5000)}
    return {
        name: f"table_fingerprint('{{}}'{text})"
        for name, text in {**bounds, f"all {rows:,}": ""}.items()
    }


def partitions(db: Database) -> None:
    """By day, with keys that begin with a parent, so that each leaf has rows in many partitions."""
    rows = scaled(1_000_000)
    on_both(
        db,
        "CREATE TABLE {} (id bigint, day int, amount int, note text, PRIMARY KEY (id, day))"
        " PARTITION BY LIST (day)",
        *(
            f"CREATE TABLE {{0}}_{day} PARTITION OF {{0}} FOR VALUES IN ({day})"
            for day in range(365)
        ),
        f"INSERT INTO {{}} SELECT i, i % 365, i, md5(i::text) FROM generate_series(1, {rows}) AS i",
        "VACUUM ANALYZE {}",
    )
    db.run("SET hellpk.tree_refresh_interval = 0")
    build_tree(db, "t")
    on_both(db, f"UPDATE {{}} SET amount = 0 WHERE id % {rows // 19_000} = 0")
    *narrow, whole = ranges_of(rows).items()
    compare_reads(db, "19,000 pending", dict([whole]), target=5)
    compare_reads(db, "19,000 pending", dict(narrow))
    compare_refresh(db, "19,000 pending")
    on_both(db, f"UPDATE {{}} SET note = repeat('x', 3000) WHERE id % {rows // 2_000} = 1")
    compare_reads(db, "2,000 toasted too", ranges_of(rows))
    compare_refresh(db, "2,000 toasted too")
    on_both(db, "ALTER TABLE {} ADD COLUMN extra int")
    compare_reads(db, "stale", ranges_of(rows))


def states(db: Database) -> None:
    rows = scaled(500_000)
    make_table(db, "t", rows)
    make_table(db, "twin", rows)
    db.run("SET hellpk.tree_refresh_interval = 0")
    build_tree(db, "t")
    compare_reads(db, "fresh", ranges_of(rows))
    for name, batches in ("4% pending", range(1)), ("60% pending", range(1, 15)):
        on_both(db, *(f"UPDATE {{}} SET quantity = 0 WHERE id % 25 = {n}" for n in batches))
        on_both(db, "VACUUM {}")
        compare_reads(db, name, ranges_of(rows))
        compare_refresh(db, name)
    db.run("SELECT fingerprint_tree_refresh('t')")
    on_both(db, "ALTER TABLE {} ADD COLUMN extra int")
    compare_reads(db, "stale", ranges_of(rows))


CASES = [growth, pgbench, bulk_insert, partitions, states]
