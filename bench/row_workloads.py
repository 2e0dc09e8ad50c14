"""Tables of several row shapes, for the fingerprint benchmarks."""

from bench.harness import Database

# Each shape's columns after `id`, as expressions over the row number i.
SHAPES: dict[str, dict[str, str]] = {
    "rows": {
        "token": "lpad(to_hex(hashint8extended(i, 1)), 32, '0')::uuid",
        "quantity": "(i % 1000)::int",
        "price": "(i % 100000 / 100.0)::numeric(10, 2)",
        "created": "timestamptz '2024-01-01' + i * interval '1 s'",
        "active": "i % 3 = 0",
        "digest": "repeat(lpad(to_hex(hashint8extended(i, 2)), 16, '0'), 2)",
        "email": "'user' || lpad(i::text, 10, '0') || '@example'",
    },
    "narrow": {"quantity": "(i % 1000)::int"},
    "wide": {
        f"c{n:02}": ("i + {}", "'value ' || i * {}", "nullif(i % {}, 0)::int")[n % 3].format(n + 1)
        for n in range(60)
    },
    "toasted": {
        "body": "(SELECT string_agg(md5(i || '.' || j), ' ') FROM generate_series(1, 200) AS j)"
    },
    "compressed": {
        "body": "(SELECT string_agg(left(md5((hashint8(i * 1000 + j) & 127)::text), 6), ' ')"
        " FROM generate_series(1, 1000) AS j)"
    },
    "jsonb": {
        "document": "jsonb_build_object('n', i, 'name', md5(i::text), 'tags', ARRAY[i % 7, i % 9])"
    },
}


def rows_query(first: int, last: int, shape: str = "rows") -> str:
    columns = ", ".join(f"{value} AS {name}" for name, value in SHAPES[shape].items())
    return f"SELECT i AS id, {columns} FROM generate_series({first}::bigint, {last}) AS i"


def make_table(db: Database, table: str, rows: int, shape: str = "rows") -> None:
    db.run(
        f"DROP TABLE IF EXISTS {table}",
        f"CREATE TABLE {table} AS {rows_query(1, rows, shape)}",
        f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
        f"VACUUM (FREEZE, ANALYZE) {table}",
    )
