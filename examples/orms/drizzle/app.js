import assert from "node:assert/strict";
import { eq, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { note, project, task } from "./schema.js";

const db = drizzle(process.env.DATABASE_URL);

const acme = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
for (let round = 0; round < 2; round++) {
  await db.insert(project).values({ id: acme }).onConflictDoNothing();
  const id = sql`hellpk_uuid_named(${acme}, 'first')`;
  await db.insert(task).values({ id, projectId: acme, title: "first" }).onConflictDoNothing();
}

const [{ id: projectId }] = await db.insert(project).values({}).returning();
const [one] = await db.insert(task).values({ projectId, title: "one" }).returning();
const more = await db.insert(task).values(Array(10).fill({ projectId, title: "bulk" })).returning();
await db.insert(note).values({ projectId });

assert.deepEqual(await db.select().from(task).where(eq(task.id, one.id)), [one]);
assert.deepEqual(await db.select().from(task).where(eq(task.projectId, projectId)).orderBy(task.id), [one, ...more]);

await db.delete(project).where(eq(project.id, projectId));
assert.deepEqual([await db.$count(task), await db.$count(note)], [1, 0]);
await db.$client.end();
