"""Queries for which key ranges are of no use, or of little, with them on and off."""

from functools import partial

from bench.harness import Database, compare, medians, report, scaled

MOST_TIME = 1.25
MOST_MEMORY = 2


def _on_and_off(db: Database, name: str, select: str, source: str) -> None:
    def seconds(ranges: str) -> float:
        db.run(f"SET hellpk.enable_key_ranges = {ranges}")
        return db.time(f"SELECT {select} FROM {source}")

    def megabytes(ranges: str) -> float:
        # The subquery runs last, when the planner's memory and the executor's are both still held.
        db.reconnect()
        db.run(f"SET hellpk.enable_key_ranges = {ranges}")
        held = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
        return float(db.row(f"SELECT {select}, ({held}) FROM {source}")[1]) / 2**20

    compare(name, megabytes("on"), "ranges off", megabytes("off"), 1 / MOST_MEMORY, "MB")
    on, off = medians(partial(seconds, "on"), partial(seconds, "off"), rounds=5)
    compare(name, on, "ranges off", off, 1 / MOST_TIME)


def _create_partitioned(db: Database, partitions: int, rows: int) -> None:
    db.run(
        "CREATE TABLE t (id hellpk, p integer, day integer, PRIMARY KEY (id, day))"
        " PARTITION BY LIST (day)",
        *(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n})" for n in range(partitions)),
        "SELECT hellpk_attach('t', 'p')",
        f"INSERT INTO t (p, day) SELECT n / {partitions}, n % {partitions}"
        f" FROM generate_series(0, {rows - 1}) n",
        "VACUUM ANALYZE t",
    )


def list_in_or(db: Database) -> None:
    _create_partitioned(db, 365, scaled(365_000))
    values = ",".join(map(str, range(500, 1500)))
    source = f"t WHERE p IN ({values}) OR day = 3"
    _on_and_off(db, "1,000 values in an OR, 365 partitions", "count(*)", source)


def long_array(db: Database) -> None:
    _create_partitioned(db, 100, scaled(200_000))
    values = ",".join(map(str, range(10_000)))
    for name, array in (
        ("10,000 constants", f"'{{{values}}}'"),
        ("100,000 computed values", "ARRAY(SELECT generate_series(0, 99999))"),
    ):
        _on_and_off(
            db,
            f"{name}, 100 partitions",
            "count(*)",
            f"t WHERE p = ANY ({array})",
        )


def scattered_family(db: Database) -> None:
    db.run(
        "CREATE TABLE t (id hellpk PRIMARY KEY, p hellpk, f integer, pad text)",
        f"""INSERT INTO t SELECT hellpk_new(p), p, f, repeat('x', 60)
            FROM (SELECT f, hellpk_new(hellpk_from_key(f)) AS p
                  FROM (SELECT CASE WHEN n % 5 = 0 THEN 0 WHEN n % 20 = 1 THEN 1 ELSE n % 1000 END
                        FROM generate_series(1, {scaled(10_000)}) n) AS families (f)) AS parents,
                 generate_series(1, 100) ORDER BY random()""",
        "SELECT hellpk_attach('t', 'p', 'f')",
        "VACUUM ANALYZE t",
    )
    for family, share in ((0, 20), (1, 5)):
        _on_and_off(
            db,
            f"{share}% of the rows, never placed",
            "count(pad)",
            f"t WHERE f = {family}",
        )


def old_snapshot(db: Database) -> None:
    _create_partitioned(db, 1, scaled(200_000))
    altering = db.connection
    db.reconnect()
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    altering.execute("ALTER TABLE t ALTER id SET STATISTICS 50")
    altering.close()

    def seconds(ranges: str) -> float:
        db.run(f"SET hellpk.enable_key_ranges = {ranges}")
        return db.time("SELECT * FROM t WHERE p = 7")

    on, off = medians(partial(seconds, "on"), partial(seconds, "off"), rounds=5)
    compare("one parent, after SET STATISTICS", on, "ranges off", off, 2)


def locality(db: Database) -> None:
    rows = scaled(200_000)
    _create_partitioned(db, 1000, rows)
    (seconds,) = medians(partial(db.time, "SELECT * FROM hellpk_locality('t')"))
    report(f"hellpk_locality, {rows:,} rows in 1,000 partitions", seconds, "s", 1)


CASES = [list_in_or, long_array, scattered_family, old_snapshot, locality]
