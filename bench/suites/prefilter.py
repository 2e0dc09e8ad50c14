"""The prefilter beside the B-tree and the hash index, on random 16-byte keys."""

from collections.abc import Callable
from functools import partial

from bench.harness import Database, compare, medians, report, scaled

KEYS = 8_000_000
FEW_KEYS = 100_000
RATE = 0.005
NESTED_LOOPS = ("SET enable_hashjoin = off", "SET enable_mergejoin = off")
NEW_KEY = "hellpk_new()::uuid"
MISSES = "SELECT count(*) FROM absent a WHERE NOT EXISTS (SELECT FROM {} t WHERE t.id = a.id)"
HITS = "SELECT sum(t.part) FROM present p JOIN t USING (id)"
# One key in sixteen, so that the lookups range over the whole index.
SINGLE = "\\set n random(1, {})\nSELECT * FROM t WHERE id = md5((16 * :n)::text)::uuid"


def create_keys(db: Database, table: str, query: str) -> None:
    db.run(f"DROP TABLE IF EXISTS {table}", f"CREATE TABLE {table} AS {query}")
    db.run(f"VACUUM ANALYZE {table}")


def create_absent(db: Database, count: int = 1_000_000) -> None:
    create_keys(db, "absent", f"SELECT {NEW_KEY} AS id FROM generate_series(1, {count})")


def create_table(db: Database, keys: int, partitions: int = 0) -> None:
    db.run("DROP TABLE IF EXISTS t")
    db.run(f"CREATE TABLE t (id uuid, part int) {'PARTITION BY LIST (part)' if partitions else ''}")
    for part in range(partitions):
        db.run(f"CREATE TABLE t{part} PARTITION OF t FOR VALUES IN ({part})")
    key = f"CASE WHEN n % 16 = 0 THEN md5(n::text)::uuid ELSE {NEW_KEY} END"
    numbers = f"(SELECT generate_series(0, {keys - 1}) n) s"
    db.run(f"INSERT INTO t SELECT {key}, n::int8 * {partitions} / {keys} FROM {numbers}")
    db.run("VACUUM ANALYZE t")


def create_present(db: Database, keys: int, count: int) -> None:
    key = f"md5((16 * floor(random() * {keys // 16})::int)::text)::uuid"
    create_keys(db, "present", f"SELECT {key} AS id FROM generate_series(1, {count})")


def on_and_off(db: Database, measure: Callable[[], float], rounds: int = 3) -> list[float]:
    """The figure with the prefilter, and without, for this connection and for new ones."""

    def with_setting(value: str) -> float:
        setting = f"SET hellpk.enable_prefilter = {value}"
        db.run(setting, f"ALTER DATABASE {db.name} {setting}")
        return measure()

    without, gated = medians(
        partial(with_setting, "off"), partial(with_setting, "on"), rounds=rounds
    )
    return [gated, without]


def compare_query(db: Database, name: str, query: str, target: float = 0, rounds: int = 3) -> float:
    gated, btree = on_and_off(db, partial(db.time, query), rounds)
    compare(name, gated, "B-tree", btree, target)
    return gated


def compare_single(db: Database, name: str, keys: int, mode: str, target: float = 0) -> None:
    """Times one lookup per statement, in bursts of a second."""
    plans = "force_generic_plan" if mode == "prepared" else "auto"
    db.run(f"ALTER DATABASE {db.name} SET plan_cache_mode = {plans}")
    # A connection's first lookup reads the catalogs of every partition.
    script = SINGLE.format(keys // 16 - 1)
    gated, btree = on_and_off(db, partial(db.pgbench, script, "-M", mode, "-T", "1"), rounds=5)
    compare(name, gated, "B-tree", btree, target)


def size_of(db: Database, index: str) -> int:
    return int(db.value(f"SELECT pg_relation_size('{index}')"))


def false_positive_rate(db: Database, query: str) -> float:
    """Of a query that looks up only absent keys."""
    plans = [db.value(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {query}")[0]["Plan"]]
    while "Probes" not in plans[0]:
        plans = plans[1:] + plans[0].get("Plans", [])
    return float(plans[0]["False Positives"] / plans[0]["Probes"])


def time_build(db: Database, name: str, definition: str) -> float:
    db.run(f"DROP INDEX IF EXISTS {name}")
    return db.time(f"CREATE INDEX {name} ON t USING {definition}")


def one_table(db: Database, keys: int) -> None:
    create_table(db, keys)
    create_absent(db)
    create_present(db, keys, 200_000)
    db.run(*NESTED_LOOPS)
    time_build(db, "t_hash", "hash (id)")
    (hash_misses,) = medians(partial(db.time, MISSES.format("t")))
    db.run("DROP INDEX t_hash")
    btree_build, build = medians(
        partial(time_build, db, "t_btree", "btree (id)"),
        partial(time_build, db, "t_filter", "prefilter (id)"),
        rounds=3 if keys <= FEW_KEYS else 1,
    )
    compare("build", build, "B-tree", btree_build, 4)
    report("size per key", size_of(db, "t_filter") / keys, "bytes", 2)
    misses = compare_query(db, "1M misses", MISSES.format("t"), 8)
    compare("1M misses", misses, "hash index", hash_misses, 4)
    compare_query(db, "200,000 hits", HITS, 1 / 1.05, rounds=7)
    compare_single(db, "one prepared hit", keys, "prepared", 1 / 1.05)
    db.run("SET hellpk.prefilter_cache_size = 0")
    report("1M misses, prefilter_cache_size = 0", db.time(MISSES.format("t")), "s")


def large_table(db: Database) -> None:
    one_table(db, scaled(KEYS))


def small_table(db: Database) -> None:
    one_table(db, FEW_KEYS)


def small_cache(db: Database) -> None:
    """The B-tree is four times the size of shared_buffers."""
    create_table(db, scaled(KEYS))
    create_absent(db)
    create_present(db, scaled(KEYS), 200_000)
    db.run(
        "CREATE INDEX ON t USING prefilter (id)",
        "CREATE INDEX t_btree ON t (id)",
        "CHECKPOINT",
    )
    with db.restarted_with(f"shared_buffers = '{size_of(db, 't_btree') // 4096}kB'"):
        db.run(*NESTED_LOOPS)
        compare_query(db, "1M misses", MISSES.format("t"), 8, rounds=1)
        compare_query(db, "200,000 hits", HITS, 1 / 1.05)


def partitioned(db: Database, keys: int, partitions: int) -> None:
    create_table(db, keys, partitions)
    db.run("CREATE INDEX ON t (id)", "CREATE INDEX ON t USING prefilter (id)")
    batch = 50_000 * 64 // max(64, partitions)
    create_present(db, keys, batch)
    compare_query(db, f"join of {batch:,} keys, planner's choice", HITS, rounds=1)
    db.run(*NESTED_LOOPS)
    compare_query(db, f"join of {batch:,} keys, nested loop", HITS, 10, rounds=1)
    some = "ARRAY(SELECT id FROM present LIMIT 1000)"
    compare_query(db, "= ANY of 1,000 keys", f"SELECT sum(part) FROM t WHERE id = ANY ({some})")
    compare_single(db, "one prepared lookup", keys, "prepared", 3)


def partitions_8(db: Database) -> None:
    partitioned(db, scaled(KEYS), 8)


def partitions_64(db: Database) -> None:
    partitioned(db, scaled(KEYS), 64)


def partitions_512(db: Database) -> None:
    partitioned(db, scaled(KEYS), 512)


def small_partitions_64(db: Database) -> None:
    partitioned(db, FEW_KEYS, 64)


def inserts(db: Database) -> None:
    """Adds a thirty-second, five times over, so that each filter also has to grow."""
    for keys in (FEW_KEYS, scaled(KEYS)):
        db.run("DROP TABLE IF EXISTS t")
        db.run(f"CREATE UNLOGGED TABLE t AS SELECT {NEW_KEY} AS id FROM generate_series(1, {keys})")
        tables = ("plain", "bloom", "cuckoo")
        for table in tables:
            create_keys(db, table, "TABLE t")
            db.run(f"CREATE INDEX ON {table} (id)")
            if table != "plain":
                db.run(f"CREATE INDEX ON {table} USING prefilter (id) WITH (filter = {table})")
        rows = f"SELECT {NEW_KEY} FROM generate_series(1, {keys // 32})"
        plain, bloom, cuckoo = medians(
            *(partial(db.time, f"INSERT INTO {table} {rows}") for table in tables),
            rounds=5,
        )
        compare(f"into {keys:,} keys, Bloom", bloom, "B-tree alone", plain, 1 / 1.4)
        compare(f"into {keys:,} keys, cuckoo", cuckoo, "B-tree alone", plain, 1 / 1.7)


def growth(db: Database) -> None:
    """A Bloom filter that starts empty and is not vacuumed until the end."""
    db.run("CREATE TABLE t (id uuid)", "CREATE INDEX t_filter ON t USING prefilter (id)")
    create_absent(db)
    db.run(*NESTED_LOOPS)
    keys, worst_size, worst_rate = 0, 0.0, 0.0
    for checkpoint in (FEW_KEYS, scaled(KEYS), scaled(2 * KEYS)):
        while keys < checkpoint:
            step = min(max(1000, keys // 50), checkpoint - keys)
            db.run(f"INSERT INTO t SELECT {NEW_KEY} FROM generate_series(1, {step})")
            keys += step
            if keys >= FEW_KEYS:
                worst_size = max(worst_size, size_of(db, "t_filter") / keys)
            rate = db.value("SELECT estimated_false_positive_rate FROM prefilter_info('t_filter')")
            worst_rate = max(worst_rate, rate)
        db.run("CREATE INDEX t_btree ON t (id)")
        compare_query(db, f"1M misses at {keys:,} keys", MISSES.format("t"), 3, rounds=1)
        rate = false_positive_rate(db, MISSES.format("t"))
        report("false positives counted, over configured", rate / RATE, "x", 1.3)
        if checkpoint != scaled(2 * KEYS):
            db.run("DROP INDEX t_btree")
    report("worst rate from the bits set, over configured", worst_rate / RATE, "x", 1.3)
    report("worst size per key past 100,000", worst_size, "bytes", 12)
    report("VACUUM, which folds the layers", db.time("VACUUM t"), "s")
    compare_query(db, "1M misses afterwards", MISSES.format("t"), 8, rounds=1)


def cuckoo_cleared(db: Database) -> None:
    """16M bigint keys, of which one in sixteen is deleted and then asked for."""
    keys = scaled(2 * KEYS)
    create_keys(db, "t", f"SELECT generate_series(1::int8, {keys}) AS id")
    cleared = "SELECT id FROM t WHERE id % 16 = 0 ORDER BY random()"
    create_keys(db, "absent", cleared)
    btree_build = time_build(db, "t_btree", "btree (id)")
    build = time_build(db, "t_filter", "prefilter (id) WITH (filter = cuckoo)")
    compare("build, keys in order", build, "B-tree", btree_build)
    probe_bytes = db.value("SELECT probe_bytes FROM prefilter_info('t_filter')")
    report("pages that probes touch, per 16M keys", probe_bytes * 16 / keys, "MB", 30)
    report("size per key", size_of(db, "t_filter") / keys, "bytes", 10)
    db.run("DELETE FROM t WHERE id % 16 = 0", "VACUUM t", *NESTED_LOOPS)
    rate = false_positive_rate(db, MISSES.format("t"))
    report("cleared keys that still pass", 100 * rate, "%", 1)
    compare_query(db, f"{keys // 16:,} cleared keys", MISSES.format("t"), 6)


def churn(db: Database) -> None:
    """Replaces every row twenty times, a quarter of the table between VACUUMs."""
    keys = scaled(200_000) // 4 * 4
    db.run(*NESTED_LOOPS)
    for kind in ("bloom", "cuckoo"):
        create_keys(db, "t", f"SELECT generate_series(1::int8, {keys}) AS id")
        db.run("CREATE INDEX ON t (id)")
        time_build(db, "t_filter", f"prefilter (id) WITH (filter = {kind})")
        sizes, rates, passing, vacuum = [], [], [], 0.0
        for start in range(0, 20 * keys, keys // 4):
            cleared = f"generate_series({start + 1}::int8, {start + keys // 4})"
            db.run(f"UPDATE t SET id = id + {keys} WHERE id <= {start + keys // 4}")
            vacuum += db.time("VACUUM t")
            sizes.append(size_of(db, "t_filter") / keys)
            estimate = "SELECT estimated_false_positive_rate FROM prefilter_info('t_filter')"
            rates.append(100 * db.value(estimate))
            passes = "avg(prefilter_may_contain('t_filter', n)::int)::float8"
            passing.append(100 * db.value(f"SELECT {passes} FROM {cleared} n WHERE n % 16 = 0"))
        for name, figures, unit in (
            ("size per key", sizes, "bytes"),
            ("rate", rates, "%"),
        ):
            report(f"{kind}: greatest {name}, turns 1 to 10", max(figures[:40]), unit)
            report(f"{kind}: greatest {name}, turns 11 to 20", max(figures[40:]), unit)
        report(
            f"{kind}: just-cleared keys that pass, mean",
            sum(passing) / len(passing),
            "%",
        )
        report(f"{kind}: VACUUM, mean", vacuum / len(sizes), "s")


CASES = [
    large_table,
    small_table,
    small_cache,
    partitions_8,
    partitions_64,
    partitions_512,
    small_partitions_64,
    inserts,
    growth,
    cuckoo_cleared,
    churn,
]
