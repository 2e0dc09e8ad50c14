"""Workloads that a prefilter cannot help. It may cost them at most a quarter more."""

import statistics
from functools import partial

from bench.harness import Database, compare, report, scaled
from bench.suites.prefilter import compare_query, create_keys

LEAST_RATIO = 1 / 1.25


def shared_keys(db: Database) -> None:
    """Each of 100 partitions has every key, and only the partitions are analyzed."""
    keys = scaled(10_000)
    db.run("CREATE TABLE t (id int, part int) PARTITION BY LIST (part)")
    for part in range(100):
        db.run(f"CREATE TABLE t{part} PARTITION OF t FOR VALUES IN ({part})")
        db.run(f"INSERT INTO t{part} SELECT generate_series(1, {keys}), {part}")
        db.run(f"VACUUM ANALYZE t{part}")
    db.run("CREATE INDEX ON t (id)", "CREATE INDEX ON t USING prefilter (id)")
    for count in (keys // 1000, keys // 100, keys // 10, keys // 2):
        create_keys(db, "wanted", f"SELECT generate_series(1, {count}) AS id")
        query = "SELECT sum(part) FROM wanted JOIN t USING (id)"
        compare_query(db, f"join of {count:,} keys", query, LEAST_RATIO, rounds=7)


def growing(db: Database) -> None:
    """Inserts batches into a filter that starts empty, past the point where it adds 10M keys."""
    batch = 5_000
    for table in ("plain", "filtered"):
        db.run(f"CREATE TABLE {table} (id uuid PRIMARY KEY)")
    db.run("CREATE INDEX ON filtered USING prefilter (id)")
    rows = f"SELECT hellpk_new()::uuid FROM generate_series(1, {batch})"
    inserts = [partial(db.time, f"INSERT INTO {table} {rows}") for table in ("plain", "filtered")]
    size = "SELECT pg_relation_size('filtered_id_idx') / 8192"
    plain, filtered, sizes = [], [], [db.value(size)]
    for _ in range(scaled(5_600_000) // batch):
        plain.append(inserts[0]())
        filtered.append(inserts[1]())
        sizes.append(db.value(size))
    growth = [after - before for before, after in zip(sizes, sizes[1:])]
    last = [at for at, pages in enumerate(growth) if pages > 0][-50:]
    report(f"most pages added by a batch of {batch:,}", max(growth), "pages", 200)
    compare("slowest batch", max(filtered), "B-tree alone", max(plain), LEAST_RATIO)
    compare("all batches", sum(filtered), "B-tree alone", sum(plain))
    ours, theirs = (statistics.median(times[at] for at in last) for times in (filtered, plain))
    compare("a batch that adds pages", ours, "B-tree alone", theirs)


CASES = [shared_keys, growing]
