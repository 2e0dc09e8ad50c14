"""What hellpk diff --all checks beyond rows, between two databases of one server."""

import os
import subprocess
import time
from functools import partial

from bench.harness import Database, compare, medians, report, scaled
from bench.link import Link
from bench.suites.diff import COPY, Copy, run


def make_tables(db: Database, rows: int) -> int:
    """Each has a sequence, two indexes, a default, a check and a foreign key."""
    count = scaled(2000)
    for n in range(count):
        db.run(
            f"""CREATE TABLE t{n} (id serial PRIMARY KEY, parent int REFERENCES t{n // 2},
                                   name text NOT NULL CHECK (name <> ''), price numeric(10, 2),
                                   created timestamptz DEFAULT now());
                CREATE INDEX ON t{n} (created);
                INSERT INTO t{n} (name, price)
                SELECT md5(i::text), i FROM generate_series(1, {rows}) i"""
        )
    db.run("VACUUM ANALYZE")
    return count


def round_trips(db: Database, *options: str) -> int:
    with Link() as source, Link() as target:
        run(["hellpk", "diff", source.conninfo(db.name), target.conninfo(COPY), *options], 0)
        return max(source.round_trips, target.round_trips)


def many_tables(db: Database) -> None:
    count = make_tables(db, 200)
    with Copy(db):
        methods: list[list[str]] = [[], ["--no-extension"]]
        for method in methods:
            command = ["hellpk", "diff", db.name, COPY, "--all", *method]
            whole, rows = medians(partial(run, command, 0), partial(run, command + ["--rows"], 0))
            compare(" ".join([f"{count:,} tables", *method]), whole, "--rows", rows, target=1 / 1.5)
        more = round_trips(db, "--all") - round_trips(db, "--all", "--rows")
        report("more round trips than --rows", more, "", at_most=15)


def failing_subscription(db: Database) -> None:
    """With the default wal_retrieve_retry_interval, just after a retry, which is the worst time."""
    count = make_tables(db, 1)
    errors = "SELECT apply_error_count FROM pg_stat_subscription_stats"
    with db.restarted_with("wal_level = logical"), Copy(db) as copy:
        db.run("CREATE PUBLICATION pub FOR ALL TABLES")
        db.run("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
        copy.run(
            f"""CREATE SUBSCRIPTION sub
                CONNECTION 'host={os.environ['PGHOST']} user=postgres dbname={db.name}'
                PUBLICATION pub WITH (create_slot = off, copy_data = off)""",
            "INSERT INTO t0 (name) VALUES ('in the way')",
        )
        db.run(*(f"INSERT INTO t{n} (name) VALUES ('new')" for n in range(count)))
        before = copy.value(errors)
        while copy.value(errors) == before:
            time.sleep(0.02)

        start = time.perf_counter()
        command = ["hellpk", "diff", db.name, COPY, "--all"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as diff:
            assert diff.stdout and diff.stdout.readline().startswith(b"failing subscription sub")
            report(f"reported, {count:,} tables differ", time.perf_counter() - start, "s", 10)
            assert len(diff.stdout.readlines()) >= count
        report("the whole run", time.perf_counter() - start, "s")
        copy.run("DROP SUBSCRIPTION sub")


CASES = [many_tables, failing_subscription]
