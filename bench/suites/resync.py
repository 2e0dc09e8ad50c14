"""Reviving a subscription that is stuck on a conflict, between two databases of one server."""

import os
import time

from bench.harness import Database, compare, scaled, seconds
from bench.row_workloads import make_table
from bench.suites.diff import COPY, change_rows, run


def await_true(db: Database, query: str) -> None:
    while not db.value(query):
        time.sleep(0.02)


def subscribe(db: Database, copy: Database) -> None:
    """Within one server, CREATE SUBSCRIPTION would wait for itself to make the slot."""
    db.run("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')")
    publisher = f"host={os.environ['PGHOST']} user=postgres dbname={db.name}"
    copy.run(
        f"CREATE SUBSCRIPTION sub CONNECTION '{publisher}' PUBLICATION pub WITH (create_slot = off)"
    )
    await_true(copy, "SELECT srsubstate IN ('s', 'r') FROM pg_subscription_rel")


def conflict(db: Database) -> None:
    size = scaled(10_000_000)
    with db.restarted_with("wal_level = logical"), Database(COPY) as copy:
        make_table(db, "t", size)
        make_table(copy, "t", 0)
        db.run("CREATE PUBLICATION pub FOR TABLE t")
        full_copy = seconds(lambda: subscribe(db, copy))
        await_true(copy, "SELECT srsubstate = 'r' FROM pg_subscription_rel")
        command = ["hellpk", "repair", db.name, COPY, "--all", "--apply", "--delete", "--resync"]
        ways: list[list[str]] = [[], ["--no-extension"]]
        for extra, options in enumerate(ways, start=1):
            change_rows(copy, size, min(size, 1000))
            errors = "SELECT apply_error_count FROM pg_stat_subscription_stats"
            before = copy.value(errors)
            for side in copy, db:
                side.run(f"INSERT INTO t (id) VALUES ({size + extra})")
            await_true(copy, f"SELECT ({errors}) > {before}")
            name = " ".join([f"{size:,} rows, 1,000 differ", *options])
            compare(name, run(command + options, 0), "a full copy", full_copy, target=5)
        copy.run("DROP SUBSCRIPTION sub")


CASES = [conflict]
