import assert from "node:assert/strict";
import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./client/index.js";

const db = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) });

const acme = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const [{ id }] = await db.$queryRaw`SELECT hellpk_uuid_named(${acme}::uuid, 'first') AS id`;
for (let round = 0; round < 2; round++) {
  await db.project.upsert({ where: { id: acme }, create: { id: acme }, update: {} });
  await db.task.upsert({ where: { id }, create: { id, project_id: acme, title: "first" }, update: {} });
}

const { id: project_id } = await db.project.create({ data: { notes: { create: {} } } });
const one = await db.task.create({ data: { project_id, title: "one" } });
const more = await db.task.createManyAndReturn({ data: Array(10).fill({ project_id, title: "bulk" }) });

assert.deepEqual(await db.task.findUnique({ where: { id: one.id } }), one);
const { tasks } = await db.project.findUnique({ where: { id: project_id }, include: { tasks: { orderBy: { id: "asc" } } } });
assert.deepEqual(tasks, [one, ...more]);

await db.project.delete({ where: { id: project_id } });
assert.deepEqual([await db.task.count(), await db.note.count()], [1, 0]);
await db.$disconnect();
