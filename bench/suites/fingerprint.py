"""Fingerprinting a whole table, beside the built-in row hash and the usual MD5 sum."""

from functools import partial

from bench.harness import Database, compare, medians, scaled
from bench.row_workloads import SHAPES, make_table

PEER = "hash_record_extended"
OURS = "SELECT range_fingerprint(t) FROM t"
TABLE = "SELECT table_fingerprint('t')"
BUILT_IN = "SELECT sum(hash_record_extended(t, 0)) FROM t"
MD5_SUM = "SELECT sum(('x' || left(md5(t::text), 15))::bit(60)::bigint) FROM t"


def times(db: Database, *queries: str, rounds: int = 5) -> list[float]:
    return medians(*(partial(db.time, query) for query in queries), rounds=rounds)


def measure(db: Database, shape: str, count: int, target: float = 2, rounds: int = 5) -> None:
    make_table(db, "t", count, shape)
    listed = f"SELECT range_fingerprint(id, {', '.join(SHAPES[shape])}) FROM t"
    columns, whole, table, counted, built_in = times(
        db, listed, OURS, TABLE, "SELECT count(*) FROM t", BUILT_IN, rounds=rounds
    )
    packed, sha256, md5 = times(
        db,
        "SELECT range_fingerprint(coalesce(t)) FROM t",
        "SELECT digest_fingerprint(sha256(fingerprint_row_bytes(t))) FROM t",
        MD5_SUM,
        rounds=max(1, rounds // 3),
    )
    label = f"{count:,} {shape}"
    for name, ours in ("column list", columns), ("whole row", whole), ("table_fingerprint", table):
        compare(f"{label}: {name}", ours, PEER, built_in, target=target)
    compare(f"{label}: whole row", whole, "MD5 sum", md5, target=10 if target else 0)
    compare(f"{label}: whole row", whole, "count(*)", counted)
    compare(f"{label}: row built as a value", packed, PEER, built_in)
    compare(f"{label}: SHA-256", sha256, "MD5 sum", md5)


def rows(db: Database) -> None:
    measure(db, "rows", 1_000, rounds=101)
    measure(db, "rows", scaled(2_000_000), target=4.5)


def shapes(db: Database) -> None:
    measure(db, "narrow", scaled(2_000_000))
    measure(db, "wide", scaled(200_000))
    measure(db, "toasted", scaled(10_000))
    measure(db, "compressed", scaled(10_000), target=0)
    measure(db, "jsonb", scaled(500_000))


def beside_built_in(db: Database, label: str, rest: str = "") -> None:
    ours, built_in = times(db, OURS + rest, BUILT_IN + rest, rounds=3)
    compare(label, ours, PEER, built_in, target=2)


def conditions(db: Database) -> None:
    """Queries and tables that give up one or another of the fastest plan's advantages."""
    count = scaled(2_000_000)
    make_table(db, "t", count)
    beside_built_in(db, "GROUP BY", " GROUP BY quantity")
    with db.restarted_with("shared_buffers = '128MB'"):
        beside_built_in(db, "larger than shared_buffers")
    db.run(
        "ALTER TABLE t RENAME TO source",
        "CREATE TABLE t (LIKE source) PARTITION BY HASH (id)",
        *(
            f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 16, REMAINDER {n})"
            for n in range(16)
        ),
        "INSERT INTO t TABLE source",
        "DROP TABLE source",
        "ANALYZE t",
    )
    beside_built_in(db, "16 partitions, never vacuumed")


def parallel(db: Database) -> None:
    """table_fingerprint with the server's default of two workers, and with none."""

    def with_workers(workers: int, query: str) -> float:
        db.run(f"SET max_parallel_workers_per_gather = {workers}")
        return db.time(query)

    for count, rounds in (1_000, 101), (50_000, 21), (150_000, 21), (scaled(2_000_000), 5):
        make_table(db, "t", count)
        shared, alone, built_in = medians(
            partial(with_workers, 2, TABLE),
            partial(with_workers, 0, TABLE),
            partial(with_workers, 2, BUILT_IN),
            rounds=rounds,
        )
        compare(f"{count:,} rows: workers allowed", shared, "one process", alone, target=0.95)
        compare(f"{count:,} rows: workers allowed", shared, PEER, built_in, target=2)
    db.run("RESET max_parallel_workers_per_gather")


def large(db: Database) -> None:
    measure(db, "rows", scaled(20_000_000), target=4.5, rounds=1)


CASES = [rows, shapes, conditions, parallel, large]
