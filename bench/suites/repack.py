"""hellpk repack, beside the tools that it saves the user from driving by hand."""

import subprocess
from collections.abc import Callable

from bench.harness import Database, compare, medians, report, scaled, seconds


def rewrite(db: Database) -> None:
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'"):
        print("  skipped: pg_repack is not installed")
        return
    rows = scaled(2_000_000)
    db.run(
        "CREATE EXTENSION pg_repack",
        f"""CREATE UNLOGGED TABLE arrivals AS
            SELECT hellpk_new(hellpk_from_key(parent)) AS id, parent, repeat('x', 60) AS payload
            FROM (SELECT n % {max(1, rows // 100)} AS parent FROM generate_series(1, {rows}) n
                  ORDER BY random()) AS shuffled""",
    )

    def timed(*command: str) -> float:
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    def on_scattered_table(*command: str) -> Callable[[], float]:
        def contender() -> float:
            db.run(
                "DROP TABLE IF EXISTS t",
                "CREATE TABLE t AS TABLE arrivals",
                "ALTER TABLE t ADD PRIMARY KEY (id)",
                "SELECT hellpk_attach('t', parent => 'parent')",
                "VACUUM ANALYZE t",
            )
            figure = timed(*command)
            assert not db.value("SELECT needs_repack FROM hellpk_locality('t')")
            return figure

        return contender

    ours, bare, locked = medians(
        on_scattered_table("hellpk", "repack", db.name),
        on_scattered_table("pg_repack", "--table=t", db.name),
        on_scattered_table("psql", "--command=CLUSTER t; ANALYZE t", db.name),
    )
    compare(f"repack {rows:,} scattered rows", ours, "pg_repack alone", bare)
    compare("the same, against a rewrite under lock", ours, "CLUSTER", locked)
    report("a run that finds nothing to do", timed("hellpk", "repack", db.name), "s")


CASES = [rewrite]
