"""Attached tables that are never repacked, on the Family workload."""

import os
from functools import partial
from pathlib import Path

from bench import family
from bench.chart import Line, line_chart
from bench.family import Schema
from bench.harness import Database, compare, medians, report

PEER = "time-ordered UUID"


def _contenders(db: Database) -> list[Schema]:
    placed, unplaced = family.attached(db, "placed"), family.attached(db, "unplaced", False)
    return [placed, unplaced, family.peer(db), family.composite(db)]


def _compare_inserts(measure: str, figures: list[float]) -> None:
    placed, unplaced, peer, composite = figures
    compare(measure, placed, PEER, peer, target=1)
    compare("  with placement => false", unplaced, PEER, peer, target=1.3)
    compare("  against a composite key", placed, "composite", composite)


def insert(db: Database) -> None:
    rows = family.prepare(db) * 100
    schemas = _contenders(db)
    _compare_inserts(f"INSERT of {rows:,} rows", medians(*(s.time_load for s in schemas)))

    for batch in (1, 100):
        figures = family.time_pgbench(schemas, rows // 100, batch)
        _compare_inserts(f"pgbench, {batch} row(s) a transaction", figures)


def copy(db: Database) -> None:
    rows = family.prepare(db) * 100
    figures = []
    for schema in _contenders(db):
        file = f"'{os.environ['PGDATA']}/rows'"
        columns = f"server_{schema.kind}, entity_{schema.kind}, {family.PAYLOAD}"
        db.run(f"COPY (SELECT {columns} FROM arrival) TO {file}")
        figures.append(db.time(f"COPY {schema.name} (server_id, entity_id, payload) FROM {file}"))
    compare(f"COPY of {rows:,} rows", figures[0], PEER, figures[2], target=1)
    compare("  against a composite key", figures[0], "composite", figures[3])


def _blocks_read(db: Database, query: str) -> float:
    plan = db.value(f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {query}")
    return float(plan[0]["Plan"]["Shared Read Blocks"])


def read(db: Database) -> None:
    servers = family.prepare(db)
    ours = family.attached(db, "placed")
    rivals = {PEER: family.peer(db), "composite": family.composite(db)}
    rivals["clustered peer"] = family.peer(db, "clustered")
    schemas = [ours, *rivals.values()]
    db.run(*(schema.insert() for schema in schemas), "CLUSTER clustered USING clustered_server")
    family.create_readers(db)

    def compare_all(measure: str, figures: list[float], target: float, unit: str = "s") -> None:
        for name, figure in zip(rivals, figures[1:]):
            compare(measure, figures[0], name, figure, target if name == PEER else 0, unit)

    report("heap pages per server", ours.pages_per_server(), "pages", 6)
    compare_all("heap pages per server", [s.pages_per_server() for s in schemas], 10, "pages")
    for ancestor in ("server", "entity"):
        timers = (partial(db.time, schema.read_each(ancestor)) for schema in schemas)
        compare_all(f"every {ancestor}'s rows, warm", medians(*timers, rounds=5), 4)

    for ancestor in ("server", "entity"):
        options = ("--protocol=prepared", "--transactions=3000")
        pick = f"\\set n random(0, {servers - 1})\n"
        scripts = [
            f"""{pick}SELECT count(payload) FROM {s.name}
                WHERE {ancestor}_id = (SELECT {ancestor}_{s.kind} FROM server WHERE n = :n)"""
            for s in schemas[:2]
        ]
        placed, peer = medians(*(partial(db.pgbench, script, *options) for script in scripts))
        compare(f"one {ancestor}'s rows, prepared, from a client", placed, PEER, peer)

    with db.restarted_with(f"shared_buffers = {max(16, ours.pages() // 10)}"):
        for ancestor, most in (("server", 2000), ("entity", 200)):
            blocks = [_blocks_read(db, s.read_each(ancestor, most)) / most for s in schemas]
            compare_all(f"blocks read per {ancestor}, a tenth cached", blocks, 8, "blocks")


def size(db: Database) -> None:
    family.report_sizes(db, partial(family.attached, db, "placed"))


def planning(db: Database) -> None:
    family.create_servers(db, 200)
    family.create_arrivals(db, "100")
    ours, peer = family.attached(db, "placed"), family.peer(db)
    db.run(ours.insert(), peer.insert(), "VACUUM ANALYZE", "VACUUM")

    def seconds_to_plan(query: str, ranges: str = "on") -> float:
        db.run(f"SET hellpk.enable_key_ranges = {ranges}")
        return family.time_planning(db, query)

    for name, template in family.PLANNED.items():
        mine, theirs = ours.fill_in(template), peer.fill_in(template)
        on, off, peer_on, peer_off = medians(
            *(partial(seconds_to_plan, q, r) for q in (mine, theirs) for r in ("on", "off")),
            rounds=7,
        )
        compare(f"{name}: attached table", on, "ranges off", off, target=1 / 1.1)
        compare(f"{name}: against the peer's indexes", on, PEER, peer_on)
        compare(f"{name}: other table", peer_on, "ranges off", peer_off)


def chart(db: Database) -> None:
    """Writes docs/locality.svg."""
    steps = 20
    rows = family.prepare(db) * 100
    schemas = {
        PEER: family.peer(db),
        "hellpk, repacked twice": family.attached(db, "repacked", placement=False),
        "hellpk, never repacked": family.attached(db, "placed"),
    }
    lines: dict[str, Line] = {name: [(0, 0)] for name in schemas}
    for step in range(1, steps + 1):
        first, last = rows * (step - 1) // steps + 1, rows * step // steps
        for name, schema in schemas.items():
            db.run(schema.insert(f"arrival WHERE position BETWEEN {first} AND {last}"))
            lines[name].append((last, schema.pages_per_server()))
            if schema.name == "repacked" and step in (7, 14):
                db.run("CLUSTER repacked")
                lines[name].append((last, schema.pages_per_server()))
    svg = line_chart("Heap pages that hold one parent's rows", "rows inserted", lines)
    (Path(__file__).parents[2] / "docs/locality.svg").write_text(svg)
    for name, line in lines.items():
        report(name, line[-1][1], "pages")


CASES = [insert, copy, read, size, planning, chart]
