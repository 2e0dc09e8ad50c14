"""The key type: making keys, and what any key type must do, against uuid."""

import os
import re
from functools import partial

from bench import family
from bench.harness import Database, compare, medians, report, scaled

TYPES = ("hellpk", "uuid")


def generate(db: Database) -> None:
    count = scaled(2_000_000)
    peers = ["gen_random_uuid()"] + (["uuidv7()"] if db.version >= 18 else [])
    parent = db.value("SELECT hellpk_new()")
    calls = [f"hellpk_new('{parent}')", "hellpk_new()", *peers]
    rows = f"(SELECT generate_series(1, {count})) g"
    child, root, *others = medians(
        *(partial(db.time, f"SELECT count({call}) FROM {rows}") for call in calls)
    )
    fastest, name = min(zip(others, peers))
    compare(f"{count:,} child keys", child, name, fastest, target=5)
    compare(f"{count:,} root keys", root, name, fastest, target=5)


def _against_uuid(db: Database, measure: str, statement: str, before: str = "SELECT") -> None:
    """Times a statement in which {t} stands for each type's name."""

    def time(type_name: str) -> float:
        db.run(before.format(t=type_name))
        return db.time(statement.format(t=type_name))

    ours, theirs = medians(*(partial(time, name) for name in TYPES), rounds=7)
    compare(measure, ours, "uuid", theirs, target=1)


def _load_twins(db: Database, count: int, parents: int) -> None:
    """The same bits under both types, in random order."""
    db.run(
        "DROP TABLE IF EXISTS of_hellpk, of_uuid",
        f"""CREATE UNLOGGED TABLE of_hellpk AS
            SELECT hellpk_new(hellpk_from_key(n % {parents})) AS id
            FROM generate_series(1, {count}) n ORDER BY random()""",
        "CREATE UNLOGGED TABLE of_uuid AS SELECT id::uuid FROM of_hellpk",
        "VACUUM ANALYZE of_hellpk, of_uuid",
    )


def sort(db: Database) -> None:
    count = scaled(1_000_000)
    db.run("SET work_mem = '1GB'")
    for parents in (count, count // 100, 10, 1):
        _load_twins(db, count, parents)
        shape = f"{count:,} keys of {parents:,} parents"
        _against_uuid(db, f"sort, {shape}", f"SELECT FROM of_{{t}} ORDER BY id OFFSET {count}")
        build = "CREATE INDEX by_id ON of_{t} (id)"
        _against_uuid(db, f"index, {shape}", build, before="DROP INDEX IF EXISTS by_id")


def lookup(db: Database) -> None:
    count = scaled(1_000_000)
    _load_twins(db, count, count // 100)
    db.run("CREATE UNIQUE INDEX ON of_hellpk (id)", "CREATE UNIQUE INDEX ON of_uuid (id)")
    join = "SELECT count(*) FROM of_{t} a, LATERAL (SELECT FROM of_{t} WHERE id = a.id OFFSET 0) b"
    _against_uuid(db, f"{count:,} index lookups in a join", join)
    _against_uuid(
        db,
        "hash aggregate",
        "SELECT FROM of_{t} GROUP BY id OFFSET 1e9",
        "SET work_mem = '1GB'; SET enable_indexscan = off",
    )

    key = db.value("SELECT id::uuid FROM of_hellpk LIMIT 1")
    options = ("--protocol=prepared", "--transactions=5000", f"--define=key={key}")
    ours, theirs = medians(
        *(partial(db.pgbench, f"SELECT id FROM of_{t} WHERE id = :key", *options) for t in TYPES),
        rounds=21,
    )
    compare("one prepared lookup", ours, "uuid", theirs, target=1)


def copy(db: Database) -> None:
    count = scaled(2_000_000)
    _load_twins(db, count, count // 100)
    for form in ("text", "binary"):
        file = f"'{os.environ['PGDATA']}/keys_{{t}}' (FORMAT {form})"
        _against_uuid(db, f"COPY {count:,} out, {form}", f"COPY of_{{t}} TO {file}")
        _against_uuid(
            db, f"COPY {count:,} in, {form}", f"COPY of_{{t}} FROM {file}", "TRUNCATE of_{t}"
        )


def repacked(db: Database) -> None:
    family.create_servers(db, scaled(20_000))
    family.create_arrivals(db, "100")
    ours, peer = family.attached(db, "ours", placement=False), family.peer(db)
    db.run(ours.insert(), peer.insert(), "CLUSTER ours")
    pages = ours.pages_per_server(), peer.pages_per_server()
    compare("heap pages per server", pages[0], "time-ordered UUID", pages[1], 25, "pages")


def memory(db: Database) -> None:
    def kilobytes_after(count: int) -> int:
        parent = "hellpk_from_key(n)"
        db.run(f"SELECT count(hellpk_new({parent})) FROM (SELECT generate_series(1, {count}) n) g")
        status = db.value("SELECT pg_read_file('/proc/self/status')")
        return int(re.findall(r"RssAnon:\s*(\d+)", status)[0])

    count = scaled(100_000_000)
    before = max(kilobytes_after(1000) for _ in range(3))
    report(f"growth after {count:,} keys", kilobytes_after(count) - before, "kB", at_most=0)


CASES = [generate, sort, lookup, copy, repacked, memory]
