"""The Family workload: entities, their servers, and processes arriving in random server order."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from bench.harness import Database, medians, report, scaled

SERVERS_PER_ENTITY = 10
PAYLOAD = "repeat('x', 60)"
COLUMNS = "server_id {0} NOT NULL, entity_id {0} NOT NULL, payload text"
PLANNED = {
    "by parent": "SELECT * FROM {table} WHERE server_id = '{key}'",
    "newest 20": "SELECT * FROM {table} WHERE server_id = '{key}' ORDER BY id DESC LIMIT 20",
    "join": "SELECT * FROM server JOIN {table} ON server_id = server_{kind} WHERE n = 1",
    "by key": "SELECT * FROM {table} WHERE id = '{key}'",
}


def _time_ordered_uuid(db: Database) -> str:
    if db.version >= 18:
        return "uuidv7()"
    milliseconds = "int8send((date_part('epoch', clock_timestamp()) * 1000)::bigint)"
    random_part = "uuid_send(gen_random_uuid())"
    return f"encode(overlay({random_part} PLACING substr({milliseconds}, 3) FROM 1), 'hex')::uuid"


def create_servers(db: Database, servers: int) -> None:
    """Each server and entity has a key of both kinds."""
    uuid = _time_ordered_uuid(db)
    db.run(
        f"""CREATE TABLE server AS
            WITH entity AS MATERIALIZED (
              SELECT e, hellpk_new() AS id, {uuid} AS uuid
              FROM generate_series(0, ({servers} - 1) / {SERVERS_PER_ENTITY}) e)
            SELECT n, hellpk_new(id) AS server_hellpk, id AS entity_hellpk,
                   {uuid} AS server_uuid, uuid AS entity_uuid
            FROM generate_series(0, {servers} - 1) n JOIN entity ON e = n / {SERVERS_PER_ENTITY}""",
        "ALTER TABLE server ADD PRIMARY KEY (n)",
        "VACUUM ANALYZE server",
    )


def create_arrivals(db: Database, rows_of_server: str) -> None:
    """`rows_of_server` is SQL for how many processes server number `n` has."""
    db.run(
        "SET work_mem = '1GB'",
        f"""CREATE UNLOGGED TABLE arrival AS
            SELECT row_number() OVER () AS position, * FROM (
              SELECT server.* FROM server, generate_series(1, {rows_of_server}) ORDER BY random()
            ) shuffled""",
        "RESET work_mem",
        "VACUUM ANALYZE arrival",
    )


def prepare(db: Database) -> int:
    """Returns the number of servers, each with 100 processes to come."""
    servers = scaled(20_000)
    create_servers(db, servers)
    create_arrivals(db, "100")
    return servers


def create_readers(db: Database) -> None:
    db.run(
        "CREATE TABLE each_server AS SELECT * FROM server ORDER BY random()",
        "CREATE TABLE each_entity AS SELECT * FROM each_server"
        f" WHERE n % {SERVERS_PER_ENTITY} = 0",
        "VACUUM ANALYZE",
    )


class Schema:
    """One way to store the processes, in the table `name`."""

    def __init__(self, db: Database, name: str, kind: str, *definition: str) -> None:
        self.db, self.name, self.kind, self.definition = db, name, kind, definition
        self.index_begins_with_entity = any("(entity_id, server_id" in sql for sql in definition)
        self.recreate()

    def recreate(self) -> None:
        self.db.run(f"DROP TABLE IF EXISTS {self.name}", *self.definition)

    def insert(self, source: str = "arrival") -> str:
        return f"""INSERT INTO {self.name} (server_id, entity_id, payload)
                   SELECT server_{self.kind}, entity_{self.kind}, {PAYLOAD} FROM {source}"""

    def time_load(self) -> float:
        self.recreate()
        return self.db.time(self.insert())

    def read_each(self, ancestor: str, most: int = 10**9) -> str:
        """SQL that reads the rows of each server or entity in turn, in random order."""
        match = f"{ancestor}_id = a.{ancestor}_{self.kind}"
        if self.index_begins_with_entity and ancestor == "server":
            match += " AND entity_id = a.entity_uuid"
        return f"""SELECT sum(bytes) FROM (SELECT * FROM each_{ancestor} LIMIT {most}) a, LATERAL (
                     SELECT count(payload) AS bytes FROM {self.name} WHERE {match}) b"""

    def fill_in(self, template: str) -> str:
        """One of PLANNED, for this table."""
        key = self.db.value(f"SELECT server_{self.kind} FROM server WHERE n = 0")
        return template.format(table=self.name, key=key, kind=self.kind)

    def pages(self) -> int:
        return int(self.db.value(f"SELECT pg_relation_size('{self.name}') / 8192"))

    def pages_per_server(self) -> float:
        pairs = f"SELECT DISTINCT server_id, (ctid::text::point)[0] FROM {self.name}"
        return float(
            self.db.value(f"SELECT count(*)::real / count(DISTINCT server_id) FROM ({pairs}) p")
        )


def attached(db: Database, name: str, placement: bool = True, kind: str = "hellpk") -> Schema:
    return Schema(
        db,
        name,
        kind,
        f"CREATE TABLE {name} (id {kind} PRIMARY KEY, {COLUMNS.format(kind)})",
        f"SELECT hellpk_attach('{name}', 'server_id', 'entity_id', placement => {placement})",
    )


def peer(db: Database, name: str = "peer") -> Schema:
    key = f"id uuid PRIMARY KEY DEFAULT {_time_ordered_uuid(db)}"
    return Schema(
        db,
        name,
        "uuid",
        f"CREATE TABLE {name} ({key}, {COLUMNS.format('uuid')})",
        f"CREATE INDEX {name}_server ON {name} (server_id)",
        f"CREATE INDEX ON {name} (entity_id)",
    )


def composite(db: Database) -> Schema:
    key = f"id uuid DEFAULT {_time_ordered_uuid(db)}, PRIMARY KEY (entity_id, server_id, id)"
    return Schema(
        db, "composite", "uuid", f"CREATE TABLE composite ({COLUMNS.format('uuid')}, {key})"
    )


def indexed(db: Database, name: str, clustered: bool = False) -> Schema:
    key = "id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    definition = [
        f"CREATE TABLE {name} ({key}, {COLUMNS.format('uuid')})",
        f"CREATE INDEX {name}_parents ON {name} (entity_id, server_id)",
    ]
    if clustered:
        definition.append(f"SELECT hellpk_cluster('{name}', '{{entity_id, server_id}}')")
    return Schema(db, name, "uuid", *definition)


def time_planning(db: Database, query: str) -> float:
    # EXECUTE parses and plans anew; LIMIT 0 would change the plan, so a false test stops it.
    stopped = query.replace("WHERE", "WHERE now() IS NULL AND").replace("'", "''")
    return (
        db.time(f"DO $$ BEGIN FOR i IN 1..5000 LOOP EXECUTE '{stopped}'; END LOOP; END $$") / 5000
    )


def time_pgbench(schemas: Sequence[Schema], servers: int, batch: int) -> list[float]:
    """Seconds for a transaction that adds `batch` rows to random servers, with two clients."""
    last = servers - 1
    source = (
        "server WHERE n = :n"
        if batch == 1
        else (
            f"(SELECT (random() * {last})::int AS n FROM generate_series(1, {batch})) picked, "
            "LATERAL (SELECT * FROM server WHERE n = picked.n OFFSET 0) server"
        )
    )
    transactions = 10_000 if batch == 1 else 250
    options = ("--protocol=prepared", "--client=2", "--jobs=2", f"--transactions={transactions}")
    timers = (
        partial(s.db.pgbench, f"\\set n random(0, {last})\n{s.insert(source)}", *options)
        for s in schemas
    )
    return medians(*timers, rounds=11)


def _insert_by_writers(schema: Schema, writers: int) -> None:
    def write(writer: int) -> None:
        with psycopg.connect(dbname=schema.db.name) as connection:
            connection.execute(schema.insert(f"arrival WHERE position % {writers} = {writer}"))

    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(writers)))


def report_sizes(db: Database, create: Callable[[], Schema]) -> None:
    rows = scaled(1_000_000)
    shapes = [
        (f"{each:,} rows per parent", rows // each, str(each), 1)
        for each in (1, 2, 3, 10, 20, 30, 60, 100, 10_000)
    ]
    shapes += [
        ("Zipf-skewed parents", rows // 50, f"1 + {rows // 10} / (n + 1)", 1),
        ("100 rows per parent, 8 writers", rows // 100, "100", 8),
    ]
    for name, servers, rows_of_server, writers in shapes:
        db.run("DROP TABLE IF EXISTS server, arrival")
        create_servers(db, servers)
        create_arrivals(db, rows_of_server)
        ours = create()
        _insert_by_writers(ours, writers)
        pages, spread = ours.pages(), ours.pages_per_server()
        db.run(f"CLUSTER {ours.name}")
        report(f"heap, {name} (on {spread:.1f} pages)", pages / ours.pages(), "x CLUSTER's", 1.5)
