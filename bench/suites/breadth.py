"""Every public function, operator, cast and subcommand, at three sizes, beside its peer if any."""

import subprocess
from collections.abc import Callable
from functools import partial

from bench.harness import Database, medians, scaled, seconds

SIZES = (1_000, scaled(50_000), scaled(500_000))

# Over a table with keys `k` and `j`, the same bits as uuids `u` and `v`, and other forms of them.
EXPRESSIONS: list[tuple[str, str | None]] = [
    ("hellpk_new(k)", "gen_random_uuid()"),
    ("hellpk_from_key(n)", "md5(n::text)::uuid"),
    ("hellpk_from_key(u)", "md5(u::text)::uuid"),
    ("hellpk_from_key(uuid_text)", "md5(uuid_text)::uuid"),
    ("hellpk_named(k, uuid_text)", "md5(uuid_text)::uuid"),
    ("hellpk_uuid(u)", "gen_random_uuid()"),
    ("hellpk_uuid_from_key(n)", "md5(n::text)::uuid"),
    ("hellpk_uuid_named(u, uuid_text)", "md5(uuid_text)::uuid"),
    ("hellpk_uuid_time(u)", None),
    ("hellpk_uuid_floor(u, '2025-01-01')", None),
    ("hellpk_time(k)", None),
    ("hellpk_domain(k)", None),
    ("hellpk_decode(k)", None),
    ("hellpk_floor(k, '2025-01-01')", None),
    ("hellpk_check_parent(k, parent)", None),
    ("hellpk_check_family(k, parent)", None),
    *((f"k {op} j", f"u {op} v") for op in ("=", "<>", "<", "<=", ">", ">=")),
    ("k = v", "u = v"),
    ("k::text", "u::text"),
    ("key_text::hellpk", "uuid_text::uuid"),
    ("uuid_text::hellpk", "uuid_text::uuid"),
    ("short_text::hellpk", "short_text::inet"),
    ("k::uuid", None),
    ("k::bytea", "uuid_send(u)"),
    ("bytes::hellpk", None),
    ("k::inet", None),
    ("address::hellpk", None),
    ("k::numeric", None),
    ("number::hellpk", None),
    ("fingerprint_row_bytes(n, u, uuid_text)", "record_send((n, u, uuid_text))"),
    ("f + f", "number + number"),
    ("f - f", "number - number"),
    ("f = f", "number = number"),
    ("f < f", "number < number"),
    ("f::text", "number::text"),
    ("fingerprint_text::hellpk_fingerprint", None),
    ("fingerprint_count(f)", None),
    ("prefilter_may_contain('bloom', n)", None),
]
AGGREGATES: list[tuple[str, str | None]] = [
    ("min(k)", "min(address)"),
    ("max(k)", "max(address)"),
    ("sum(f)", "sum(number)"),
    ("range_fingerprint(n, u)", "sum(hash_record_extended((n, u), 0))"),
    ("digest_fingerprint(digest)", None),
]

# In order, over `t`, with the same rows in database `twin`. Each undoes what it must.
STATEMENTS: list[tuple[str, str | None]] = [
    ("SELECT hellpk_attach('t', 'parent')", "ALTER TABLE t ADD CHECK (id <> parent)"),
    ("SELECT * FROM hellpk_tables", None),
    ("SELECT hellpk_locality('t')", None),
    ("CREATE INDEX bloom ON t USING prefilter (n)", "CREATE INDEX ON t (n)"),
    ("CREATE INDEX ON t USING prefilter (n) WITH (filter = cuckoo)", "CREATE INDEX ON t (n)"),
    ("CREATE INDEX late ON t USING prefilter (id) WITH (deferred)", None),
    ("SELECT prefilter_load('late')", None),
    ("SELECT prefilter_info('bloom')", None),
    ("SELECT prefilter_check('bloom')", None),
    ("SELECT table_fingerprint('t')", "SELECT sum(hash_record_extended(t, 0)) FROM t"),
    ("SELECT reconcile_close(reconcile_open('t'))", None),
    ("SELECT reconcile_initiate(negentropy_open('SELECT n, sha256(int8send(n)) FROM t'))", None),
    ("hellpk diff bench twin t", None),
    ("hellpk repair bench twin t --apply", None),
    ("""SELECT fingerprint_tree_create('t', '{"total": "sum(n)"}')""", None),
    # A large table's tree is built in the background, which this waits for.
    ("SELECT fingerprint_tree_refresh('t') AS first", None),
    ("SELECT table_fingerprint('t', '{1::}', '{f000::}')", None),
    ("SELECT fingerprint_tree_aggregate('t', 'total', NULL::numeric)", "SELECT sum(n) FROM t"),
    ("UPDATE t SET n = -n WHERE n <= 100", None),
    ("SELECT * FROM fingerprint_trees", None),
    ("SELECT fingerprint_tree_refresh('t')", None),
    ("SELECT fingerprint_tree_check('t')", None),
    ("SELECT fingerprint_tree_drop('t')", None),
    ("SELECT hellpk_detach('t')", None),
    ("CREATE INDEX ON t (parent)", None),
    ("SELECT hellpk_cluster('t', '{parent}')", None),
    ("SELECT * FROM hellpk_clustered, hellpk_locality(tbl)", None),
    ("SELECT hellpk_uncluster('t')", None),
]


def _print_row(name: str, ours: list[float], peer: list[float] | None, unit: str) -> None:
    figures = "".join(f"{figure:10.1f}" for figure in ours)
    ratios = "".join(f"{b / a:7.2f}x" for a, b in zip(ours, peer or []))
    print(f"  {name[:62]:<62}{figures} {unit}{ratios}")


def _print_sizes() -> None:
    print(f"  {'rows, then peer / hellpk at each size':<62}" + "".join(f"{n:10,}" for n in SIZES))


def expressions(db: Database) -> None:
    for size in SIZES:
        db.run(
            f"""CREATE UNLOGGED TABLE t{size} AS
                SELECT n, k, j, k::uuid AS u, j::uuid AS v, parent, f, k::bytea AS bytes,
                       k::inet AS address, k::numeric AS number, sha256(k::bytea) AS digest,
                       k::text AS key_text, k::uuid::text AS uuid_text, k::inet::text AS short_text,
                       f::text AS fingerprint_text
                FROM generate_series(1::bigint, {size}) n, hellpk_from_key(n) parent,
                     hellpk_new(parent) k, hellpk_new(parent, 1) j,
                     LATERAL (SELECT range_fingerprint(m) AS f FROM (SELECT n OFFSET 0) s (m)) a""",
            f"VACUUM t{size}",
        )
    db.run(f"CREATE INDEX bloom ON t{SIZES[-1]} USING prefilter (n)")

    def nanoseconds(aggregate: str) -> list[float]:
        timers = (partial(db.time, f"SELECT {aggregate} FROM t{size}") for size in SIZES)
        return [time / size * 1e9 for time, size in zip(medians(*timers), SIZES)]

    _print_sizes()
    _print_row("the scan alone", nanoseconds("count(n)"), None, "ns/row")
    for form, pairs in (("count({})", EXPRESSIONS), ("{}", AGGREGATES)):
        for ours, peer in pairs:
            theirs = nanoseconds(form.format(peer)) if peer else None
            _print_row(ours, nanoseconds(form.format(ours)), theirs, "ns/row")


def _run_command(command: str) -> None:
    result = subprocess.run(command.split(), capture_output=True, text=True)
    if result.returncode > 1:
        raise RuntimeError(result.stderr)


def _runner(db: Database, statement: str) -> Callable[[], object]:
    if statement.startswith("hellpk "):
        return partial(_run_command, statement)
    return partial(db.run, statement)


def statements(db: Database) -> None:
    steps = list(STATEMENTS)
    if db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'"):
        db.run("CREATE EXTENSION pg_repack")
        steps.insert(3, ("hellpk repack bench t --force", "CLUSTER t"))

    ours: list[list[float]] = [[] for _ in steps]
    theirs: list[list[float]] = [[] for _ in steps]
    with Database("twin") as twin:
        for size in SIZES:
            for side, step in ((db, 1), (twin, 2)):
                side.run(
                    "DROP TABLE IF EXISTS t",
                    f"""CREATE TABLE t AS
                        SELECT (hellpk_floor(parent, '-infinity')::numeric + n)::hellpk AS id,
                               parent, n, n <= 100 AND {step} = 2 AS drifted
                        FROM generate_series(1::bigint, {size}) n,
                             hellpk_from_key(n % 500) parent""",
                    "ALTER TABLE t ADD PRIMARY KEY (id)",
                    "VACUUM ANALYZE t",
                )
            for number, (statement, peer) in enumerate(steps):
                ours[number].append(seconds(_runner(db, statement)) * 1e3)
                if peer:
                    db.run("BEGIN")
                    theirs[number].append(db.time(peer) * 1e3)
                    db.run("ROLLBACK")
    _print_sizes()
    for (statement, _), own, other in zip(steps, ours, theirs):
        _print_row(statement.removeprefix("SELECT "), own, other, "ms")


CASES = [expressions, statements]
