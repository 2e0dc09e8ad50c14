"""Keys in uuid columns: against gen_random_uuid(), and against the hellpk type."""

from collections.abc import Callable
from functools import partial

from bench import family
from bench.family import Schema
from bench.harness import Database, compare, medians, scaled


def generate(db: Database) -> None:
    count = scaled(2_000_000)
    own, other = db.row("SELECT hellpk_uuid(), gen_random_uuid()")
    calls = {
        "root keys": "hellpk_uuid()",
        "children of a uuid key": f"hellpk_uuid('{own}')",
        "children of a version 4 UUID": f"hellpk_uuid('{other}')",
    }
    rows = f"(SELECT generate_series(1, {count})) g"
    peer, *ours = medians(
        *(
            partial(db.time, f"SELECT count({call}) FROM {rows}")
            for call in ("gen_random_uuid()", *calls.values())
        )
    )
    for name, figure in zip(calls, ours):
        compare(f"{count:,} {name}", figure, "gen_random_uuid()", peer, target=8)


def _twins(db: Database, servers: int) -> list[Schema]:
    """The Family workload under uuid keys and under the hellpk type."""
    family.create_servers(db, servers)
    db.run("UPDATE server SET server_uuid = hellpk_uuid(entity_uuid)", "VACUUM FULL ANALYZE server")
    family.create_arrivals(db, "100")
    return [family.attached(db, f"by_{kind}", kind=kind) for kind in ("uuid", "hellpk")]


def _compare(measure: str, figures: list[float]) -> None:
    compare(measure, figures[0], "the hellpk type", figures[1], target=1 / 1.05)


def _time_both(twins: list[Schema], timer: Callable[[Schema], float], rounds: int) -> list[float]:
    return medians(*(partial(timer, schema) for schema in twins), rounds=rounds)


def insert_and_read(db: Database) -> None:
    servers = scaled(20_000)
    twins = _twins(db, servers)
    _compare(f"INSERT of {servers * 100:,} rows", _time_both(twins, Schema.time_load, 3))
    family.create_readers(db)
    for ancestor in ("server", "entity"):
        figures = _time_both(twins, lambda s: db.time(s.read_each(ancestor)), 15)
        _compare(f"every {ancestor}'s rows, warm", figures)
    _compare("pgbench, one row a transaction", family.time_pgbench(twins, servers, 1))


def planning(db: Database) -> None:
    twins = _twins(db, 200)
    db.run(*(schema.insert() for schema in twins), "VACUUM ANALYZE", "VACUUM")
    for name, template in family.PLANNED.items():
        figures = _time_both(twins, lambda s: family.time_planning(db, s.fill_in(template)), 15)
        _compare(name, figures)


CASES = [generate, insert_and_read, planning]
