"""Fingerprinting a whole table, beside the built-in row hash and the usual MD5 sum."""

from functools import partial

from bench.harness import Database, compare, medians, scaled
from bench.row_workloads import SHAPES, make_table

BUILT_IN = "SELECT sum(hash_record_extended(t, 0)) FROM t"
MD5_SUM = "SELECT sum(('x' || left(md5(t::text), 15))::bit(60)::bigint) FROM t"


def measure(db: Database, shape: str, count: int, rounds: int = 3) -> None:
    make_table(db, "t", count, shape)
    queries = [
        f"SELECT range_fingerprint(id, {', '.join(SHAPES[shape])}) FROM t",
        "SELECT table_fingerprint('t')",
        "SELECT range_fingerprint(t) FROM t",
        "SELECT range_fingerprint(coalesce(t)) FROM t",
        "SELECT digest_fingerprint(sha256(fingerprint_row_bytes(t))) FROM t",
        BUILT_IN,
        MD5_SUM,
    ]
    columns, table, whole, packed, sha256, built_in, md5 = medians(
        *(partial(db.time, query) for query in queries), rounds=rounds
    )
    label = f"{count:,} {shape}"
    for name, ours in ("column list", columns), ("table_fingerprint", table):
        compare(f"{label}: {name}", ours, "hash_record_extended", built_in, target=2)
        compare(f"{label}: {name}", ours, "MD5 sum", md5, target=10)
    compare(f"{label}: whole row", whole, "hash_record_extended", built_in, target=1.5)
    compare(f"{label}: row built as a value", packed, "hash_record_extended", built_in)
    compare(f"{label}: SHA-256", sha256, "MD5 sum", md5)


def rows(db: Database) -> None:
    measure(db, "rows", 1_000, rounds=101)
    measure(db, "rows", scaled(2_000_000))


def shapes(db: Database) -> None:
    measure(db, "narrow", scaled(2_000_000))
    measure(db, "wide", scaled(200_000))
    measure(db, "toasted", scaled(10_000))
    measure(db, "jsonb", scaled(500_000))


def large(db: Database) -> None:
    measure(db, "rows", scaled(20_000_000), rounds=1)


CASES = [rows, shapes, large]
