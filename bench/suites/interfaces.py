"""Each feature through each way of sending a query, under PostgreSQL's default settings.

The schema is none of the other suites': tickets, with a text tenant of skewed size and a document.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from bench.harness import Database, compare, medians, scaled, seconds
from bench.slow_link import SlowLink
from bench.suites.diff import COPY, ROUND_TRIP, Copy, run

SIZES = (2_000, scaled(300_000))
MONTHS = 36
COLUMNS = "number, tenant, month, body"
# Ticket n. Of 1,000 tenants, the first has a tenth of the rows.
TICKET = """{n}, 'tenant-' || floor(1000 * ((hashint8({n}) & 65535) / 65536.0)::float8 ^ 3),
            {n} / 7 % 36, jsonb_build_object('subject', md5({n}::text), 'priority', {n} % 5)"""


@dataclass(frozen=True)
class Contender:
    name: str
    key: str
    setup: tuple[str, ...]
    partitioned: bool = False

    def create(self, db: Database, table: str, rows: int) -> None:
        db.run(
            f"DROP TABLE IF EXISTS {table}, {table}_keys",
            f"""CREATE TABLE {table} (number bigint NOT NULL, tenant text NOT NULL, month int,
                  body jsonb, {self.key}) {"PARTITION BY LIST (month)" * self.partitioned}""",
            f"CREATE SEQUENCE {table}_n OWNED BY {table}.number",
        )
        for month in range(MONTHS * self.partitioned):
            db.run(f"CREATE TABLE {table}_{month} PARTITION OF {table} FOR VALUES IN ({month})")
        db.run(*(statement.replace("{t}", table) for statement in self.setup))
        db.run(insert(table, rows), f"VACUUM ANALYZE {table}")


def new_rows(table: str, rows: int) -> str:
    numbers = f"(SELECT nextval('{table}_n') n FROM generate_series(1, {rows})) s"
    return f"SELECT {TICKET.format(n='n')} FROM {numbers}"


def insert(table: str, rows: int) -> str:
    return f"INSERT INTO {table} ({COLUMNS}) {new_rows(table, rows)}"


def copy_in(db: Database, table: str, rows: int) -> float:
    with db.connection.cursor() as cursor:
        with cursor.copy(f"COPY ({new_rows(table, rows)}) TO STDOUT") as source:
            data = b"".join(bytes(chunk) for chunk in source)

        def send() -> None:
            with cursor.copy(f"COPY {table} ({COLUMNS}) FROM STDIN") as destination:
                destination.write(data)

        return seconds(send)


@contextmanager
def default_settings(db: Database) -> Iterator[None]:
    """Commits still do not wait for the disk, which would hide any difference."""
    changed = db.value(
        """SELECT array_agg(format('%s = %L', name, boot_val)) FROM pg_settings
           WHERE source = 'configuration file' AND vartype <> 'string' AND setting <> boot_val
             AND name <> 'synchronous_commit'"""
    )
    with db.restarted_with(*changed):
        yield


def race(db: Database, ours: Contender, peer: Contender, read: str) -> None:
    """`read` is a query on {t} for ticket :n or tenant :tenant."""
    with default_settings(db):
        for size in SIZES:
            ours.create(db, "ours", size)
            peer.create(db, "peer", size)
            draw = f"\\set n random(1, {size})\n\\set tenant random(0, 999)\n"
            scripts = {
                "read": read,
                "update": "UPDATE {t} SET body = body || '{\"seen\": true}' WHERE number = :n",
                "insert": insert("{t}", 1),
            }
            for name, script in scripts.items():
                for protocol in "simple", "extended", "prepared":
                    options = f"--protocol={protocol}", "--transactions=500"
                    a, b = medians(
                        *(
                            partial(db.pgbench, draw + script.replace("{t}", table), *options)
                            for table in ("ours", "peer")
                        )
                    )
                    compare(f"{size:,} rows: {name}, {protocol}", a, peer.name, b)
            batch = size // 30
            a, b = medians(*(partial(db.time, insert(t, batch)) for t in ("ours", "peer")))
            compare(f"{size:,} rows: INSERT of {batch:,}", a, peer.name, b)
            a, b = medians(*(partial(copy_in, db, t, batch) for t in ("ours", "peer")))
            compare(f"{size:,} rows: COPY of {batch:,}", a, peer.name, b)


BY_TENANT = "SELECT count(body) FROM {t} WHERE tenant = 'tenant-' || :tenant::int"
PLAIN = Contender("left alone", "PRIMARY KEY (number)", ("CREATE INDEX ON {t} (tenant)",))


def clustered(db: Database) -> None:
    setup = *PLAIN.setup, "SELECT hellpk_cluster('{t}', '{tenant}')"
    race(db, Contender("hellpk", PLAIN.key, setup), PLAIN, BY_TENANT)


def uuid_keys(db: Database) -> None:
    by_number = "CREATE UNIQUE INDEX ON {t} (number)"
    ours = Contender(
        "hellpk", "id uuid PRIMARY KEY", (by_number, "SELECT hellpk_attach('{t}', 'tenant')")
    )
    key = "id uuid PRIMARY KEY DEFAULT gen_random_uuid()"
    race(db, ours, Contender("random keys", key, (by_number, *PLAIN.setup)), BY_TENANT)


def global_index(db: Database) -> None:
    db.run(
        """CREATE FUNCTION claim() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO peer_keys VALUES (NEW.number); RETURN NULL; END'"""
    )
    key = "PRIMARY KEY (number, month)"
    unique = (
        "CREATE INDEX {t}_filter ON {t} USING prefilter (number)",
        "SELECT prefilter_add_unique('{t}_filter')",
    )
    side_table = (
        "CREATE TABLE {t}_keys (number bigint PRIMARY KEY)",
        "CREATE TRIGGER claim AFTER INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION claim()",
    )
    race(
        db,
        Contender("hellpk", key, unique, partitioned=True),
        Contender("side table", key, side_table, partitioned=True),
        "SELECT * FROM {t} WHERE number = :n LIMIT 1",
    )


def tree(db: Database) -> None:
    setup = *PLAIN.setup, "SELECT fingerprint_tree_create('{t}')"
    read = "SELECT table_fingerprint('{t}', ARRAY[(:n)::int::text], ARRAY[(:n + 5000)::text])"
    race(db, Contender("hellpk", PLAIN.key, setup), PLAIN, read)


def command(db: Database) -> None:
    """Ten rows differ, under a key of text and a number. The peer only dumps one side."""

    def timed(sides: list[str], subcommand: str, *options: str) -> float:
        copy.run(f"UPDATE t SET month = -1 WHERE number % {size // 10} = 0")
        return run(["hellpk", subcommand, *sides, "--all", *options], int(subcommand == "diff"))

    def dump(conninfo: str) -> float:
        arguments = ["pg_dump", "--data-only", "--file=/dev/null", "--no-sync", conninfo]
        return seconds(partial(subprocess.run, arguments, check=True))

    with default_settings(db):
        for size in SIZES:
            Contender("", "PRIMARY KEY (tenant, number)", ()).create(db, "t", size)
            with Copy(db) as copy, SlowLink(ROUND_TRIP) as one, SlowLink(ROUND_TRIP) as other:
                far = [one.conninfo(db.name), other.conninfo(COPY)]
                for place, sides, rounds in ("local", [db.name, COPY], 3), ("slow link", far, 1):
                    (peer,) = medians(partial(dump, sides[0]), rounds=rounds)
                    for words in "diff", "diff --no-extension", "repair --apply":
                        (ours,) = medians(partial(timed, sides, *words.split()), rounds=rounds)
                        compare(f"{size:,} rows, {place}: {words}", ours, "pg_dump", peer)


CASES = [clustered, uuid_keys, global_index, tree, command]
