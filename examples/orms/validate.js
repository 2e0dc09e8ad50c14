// Keys from every month of the window pass the validators that applications use.
import assert from "node:assert/strict";
import pg from "pg";
import { validate, version } from "uuid";
import { z } from "zod";

const db = new pg.Pool();
const { rows } = await db.query(`
  SELECT to_char(day, 'YYYY-MM') AS month, key
  FROM generate_series(timestamptz '2018-07-02', '2044-01-06', '23 hours') AS day,
       hellpk_uuid(NULL, 0, day) AS root,
       unnest(ARRAY[root, hellpk_uuid(root, 15, day), hellpk_uuid(gen_random_uuid(), 1, day),
                    hellpk_uuid_named(root, day::text), hellpk_uuid_from_key(day::text)]) AS key`);
await db.end();

assert.equal(new Set(rows.map((row) => row.month)).size, 307);
for (const { key } of rows) {
  assert.ok(z.uuid().safeParse(key).success && validate(key) && version(key) === 8, key);
}
