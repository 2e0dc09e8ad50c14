"""The Family workload: entities, their servers, and processes arriving in random server order."""

from bench.harness import Database

SERVERS_PER_ENTITY = 10
PAYLOAD = "repeat('x', 60)"
COLUMNS = "server_id {0} NOT NULL, entity_id {0} NOT NULL, payload text"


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


class Schema:
    """One way to store the processes, in the table `name`."""

    def __init__(self, db: Database, name: str, kind: str, *definition: str) -> None:
        self.db, self.name, self.kind, self.definition = db, name, kind, definition
        self.recreate()

    def recreate(self) -> None:
        self.db.run(f"DROP TABLE IF EXISTS {self.name}", *self.definition)

    def insert(self, source: str = "arrival") -> str:
        return f"""INSERT INTO {self.name} (server_id, entity_id, payload)
                   SELECT server_{self.kind}, entity_{self.kind}, {PAYLOAD} FROM {source}"""

    def time_load(self) -> float:
        self.recreate()
        return self.db.time(self.insert())

    def pages(self) -> int:
        return int(self.db.value(f"SELECT pg_relation_size('{self.name}') / 8192"))

    def pages_per_server(self) -> float:
        pairs = f"SELECT DISTINCT server_id, (ctid::text::point)[0] FROM {self.name}"
        return float(
            self.db.value(f"SELECT count(*)::real / count(DISTINCT server_id) FROM ({pairs}) p")
        )


def attached(db: Database, name: str, placement: bool = True) -> Schema:
    return Schema(
        db,
        name,
        "hellpk",
        f"CREATE TABLE {name} (id hellpk PRIMARY KEY, {COLUMNS.format('hellpk')})",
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
