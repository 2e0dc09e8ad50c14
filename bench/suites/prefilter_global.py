"""The prefilter as a global index: single lookups over many partitions, and a unique key."""

import statistics
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import Database, compare, medians, report, scaled

ROWS = 3_000_000
# Distinct for each n, and in no order.
KEY = "({} * 2654435761) % 4294967296"
LOOKUP = "SELECT * FROM t WHERE id = :id"
SIDE_TABLE = (
    "CREATE TABLE side_keys AS SELECT id FROM side",
    "ALTER TABLE side_keys ADD PRIMARY KEY (id)",
    """CREATE FUNCTION claim() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN INSERT INTO side_keys VALUES (NEW.id); RETURN NULL; END'""",
    "CREATE TRIGGER claim AFTER INSERT ON side FOR EACH ROW EXECUTE FUNCTION claim()",
)


def create_table(db: Database, name: str, partitions: int) -> None:
    rows = scaled(ROWS)
    db.run(f"CREATE TABLE {name} (id int8, tenant int, part int) PARTITION BY LIST (part)")
    for part in range(partitions):
        db.run(f"CREATE TABLE {name}_{part} PARTITION OF {name} FOR VALUES IN ({part})")
    numbers = f"(SELECT generate_series(0::int8, {rows - 1}) n) s"
    db.run(
        f"INSERT INTO {name} SELECT {KEY.format('n')}, 1, n * {partitions} / {rows} FROM {numbers}"
    )
    db.run(f"CREATE INDEX ON {name} (id)")


def typical_latency(db: Database, script: str, mode: str, settings: str) -> float:
    """The median of a second's statements, since a connection's first read every catalog."""
    with TemporaryDirectory() as logs:
        command = [
            "pgbench",
            "-nf-",
            "-T1",
            "-M",
            mode,
            "--log",
            f"--log-prefix={logs}/log",
        ]
        command.append(f"dbname={db.name} options='{settings}'")
        subprocess.run(command, input=f"{script}\n", text=True, capture_output=True, check=True)
        lines = next(Path(logs).iterdir()).read_text().splitlines()
    return statistics.median(int(line.split()[2]) for line in lines) / 1e6


def time_statement(db: Database, statement: str, mode: str, settings: str) -> float:
    script = f"\\set id {KEY.format(f'random(0, {scaled(ROWS) - 1})')}\n{statement}"
    return typical_latency(db, script, mode, settings)


def compare_lookups(
    db: Database,
    name: str,
    statement: str,
    mode: str,
    target: float = 0,
    settings: str = "",
) -> None:
    ours, btrees = medians(
        *(
            partial(
                time_statement,
                db,
                statement,
                mode,
                f"{settings} -c hellpk.enable_prefilter={v}",
            )
            for v in ("on", "off")
        )
    )
    compare(f"{name}, {mode}", ours, "B-trees", btrees, target)


def count_locks(db: Database, setting: str) -> int:
    db.run(
        "BEGIN",
        f"SET LOCAL hellpk.enable_prefilter = {setting}",
        LOOKUP.replace(":id", "0"),
    )
    locks = db.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()")
    db.run("COMMIT")
    return int(locks)


def lookups(db: Database, partitions: int, target: float) -> None:
    create_table(db, "t", partitions)
    db.run("VACUUM ANALYZE t")
    plain_locks = count_locks(db, "off")
    db.run("CREATE INDEX ON t USING prefilter (id)")
    compare(
        "locks held",
        count_locks(db, "on"),
        "no prefilter",
        plain_locks,
        1,
        unit="locks",
    )
    for mode in ("simple", "extended"):
        compare_lookups(db, "one lookup", LOOKUP, mode, target)
    # On 15, a plan from before the library is loaded has the gate.
    generic = "-c plan_cache_mode=force_generic_plan -c session_preload_libraries=hellpk"
    compare_lookups(db, "one lookup", LOOKUP, "prepared", settings=generic)
    compare_lookups(db, "one UPDATE", "UPDATE t SET tenant = 1 WHERE id = :id", "extended")

    role = f"{db.name}_tenant"
    db.run(f"CREATE ROLE {role}", f"GRANT SELECT ON t TO {role}")
    db.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    db.run("CREATE POLICY own ON t USING (tenant = current_setting('app.tenant')::int)")
    tenant = f"-c role={role} -c app.tenant=1"
    compare_lookups(db, "under row security", LOOKUP, "extended", 0.8 * target, tenant)
    db.run(f"DROP OWNED BY {role}", f"DROP ROLE {role}")


def partitions_8(db: Database) -> None:
    lookups(db, 8, 1)


def partitions_100(db: Database) -> None:
    lookups(db, 100, 7)


def partitions_1000(db: Database) -> None:
    lookups(db, 1000, 30)


def unique(db: Database) -> None:
    """New rows go to all 64 partitions. The side table has no prefilter to maintain."""
    tables = ("guarded", "unguarded", "side")
    for table in tables:
        create_table(db, table, 64)
        db.run(f"CREATE SEQUENCE {table}_n START {scaled(ROWS)}")
    for table in tables[:2]:
        db.run(f"CREATE INDEX {table}_key ON {table} USING prefilter (id)")
    db.run(*SIDE_TABLE, "VACUUM ANALYZE")
    report(
        "prefilter_add_unique",
        db.time("SELECT prefilter_add_unique('guarded_key')"),
        "s",
    )

    def insert(table: str, rows: int) -> str:
        numbers = f"(SELECT nextval('{table}_n') n FROM generate_series(1, {rows})) s"
        return f"INSERT INTO {table} SELECT {KEY.format('n')}, 1, n % 64 FROM {numbers}"

    db.run("CHECKPOINT")
    ours, plain, side = medians(*(partial(db.time, insert(t, scaled(100_000))) for t in tables))
    compare("bulk insert", ours, "side table", side, 2)
    compare("bulk insert", ours, "no uniqueness", plain)

    def insert_one(table: str, settings: str) -> float:
        row = "\\set id random(4294967296, 9000000000000000000)\n\\set part random(0, 63)"
        script = f"{row}\nINSERT INTO {table} VALUES (:id, 1, :part)"
        return typical_latency(db, script, "extended", settings)

    for commit in ("on", "off"):
        settings = f"-c synchronous_commit={commit}"
        ours, plain, side = medians(*(partial(insert_one, t, settings) for t in tables))
        compare(
            f"one row, synchronous_commit = {commit}",
            ours,
            "no uniqueness",
            plain,
            1 / 2,
        )
        compare(f"one row, synchronous_commit = {commit}", ours, "side table", side)


CASES = [partitions_8, partitions_100, partitions_1000, unique]
