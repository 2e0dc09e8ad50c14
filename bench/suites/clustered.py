"""Tables that hellpk_cluster keeps clustered, beside the same table and index left alone."""

import os
from functools import partial

from bench import family
from bench.family import Schema
from bench.harness import Database, compare, medians, report, scaled

PEER = "left alone"


def _pair(db: Database) -> tuple[Schema, Schema]:
    return family.indexed(db, "placed", clustered=True), family.indexed(db, "alone")


def insert(db: Database) -> None:
    servers = family.prepare(db)
    pair = _pair(db)
    ours, peer = medians(*(schema.time_load for schema in pair))
    compare(f"INSERT of {servers * 100:,} rows", ours, PEER, peer, target=1 / 1.3)
    for batch in (1, 100):
        ours, peer = family.time_pgbench(pair, servers, batch)
        compare(f"pgbench, {batch} row(s) a transaction", ours, PEER, peer, target=1 / 1.3)


def copy(db: Database) -> None:
    rows = family.prepare(db) * 100
    placed, alone = _pair(db)
    file = f"'{os.environ['PGDATA']}/rows'"
    db.run(f"COPY (SELECT server_uuid, entity_uuid, {family.PAYLOAD} FROM arrival) TO {file}")
    ours, peer = (
        db.time(f"COPY {s.name} (server_id, entity_id, payload) FROM {file}")
        for s in (placed, alone)
    )
    compare(f"COPY of {rows:,} rows", ours, PEER, peer)


def read(db: Database) -> None:
    family.prepare(db)
    schemas = [*_pair(db), family.indexed(db, "sorted")]
    db.run(*(schema.insert() for schema in schemas), "CLUSTER sorted USING sorted_parents")
    family.create_readers(db)
    ours, peer, best = (schema.pages_per_server() for schema in schemas)
    report("heap pages per server", ours, "pages", 6)
    compare("  against the peer", ours, PEER, peer, unit="pages")
    compare("  against CLUSTER", ours, "just clustered", best, unit="pages")
    for ancestor in ("server", "entity"):
        timers = (partial(db.time, schema.read_each(ancestor)) for schema in schemas)
        ours, peer, best = medians(*timers, rounds=5)
        compare(f"every {ancestor}'s rows, warm", ours, PEER, peer, target=4)
        compare("  against CLUSTER", ours, "just clustered", best)


def size(db: Database) -> None:
    family.report_sizes(db, partial(family.indexed, db, "placed", clustered=True))


def write_costs(db: Database) -> None:
    """What inserts cost just after a checkpoint, in tables of six times shared_buffers."""
    rows, added = scaled(1_500_000), scaled(20_000)
    for servers in (rows // 15, rows // 1500):
        db.run("DROP TABLE IF EXISTS server, arrival, later")
        family.create_servers(db, servers)
        family.create_arrivals(db, str(rows // servers))
        db.run(f"CREATE TABLE later AS SELECT * FROM arrival WHERE position <= {added}")
        pairs = {
            "clustered": _pair(db),
            "attached": (family.attached(db, "keyed"), family.peer(db)),
        }
        db.run(*(schema.insert() for pair in pairs.values() for schema in pair), "VACUUM")
        with db.restarted_with(f"shared_buffers = {max(16, pairs['clustered'][1].pages() // 6)}"):
            for compression in ("off", "lz4"):
                db.run(f"SET wal_compression = {compression}")
                for kind, pair in pairs.items():
                    ours, peer = (_costs(schema, added) for schema in pair)
                    name = f"{kind}, {servers:,} parents"
                    compare(f"{name}: WAL, {compression}", ours[0], "peer", peer[0], unit="B a row")
                    if compression == "off":
                        compare(f"{name}: blocks read", ours[1], "peer", peer[1], unit="a row")


def _costs(schema: Schema, rows: int) -> tuple[float, float]:
    schema.db.run("CHECKPOINT")
    options = "ANALYZE, BUFFERS, WAL, TIMING OFF, FORMAT JSON"
    plan = schema.db.value(f"EXPLAIN ({options}) {schema.insert('later')}")[0]["Plan"]
    return plan["WAL Bytes"] / rows, plan["Shared Read Blocks"] / rows


CASES = [insert, copy, read, size, write_costs]
