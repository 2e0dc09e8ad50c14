import assert from "node:assert/strict";
import source from "./source.js";

await source.initialize();
const [projects, tasks, notes] = ["project", "task", "note"].map((name) => source.getRepository(name));

const acme = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const [{ id }] = await source.query("SELECT hellpk_uuid_named($1, 'first') AS id", [acme]);
for (let round = 0; round < 2; round++) {
  await projects.upsert({ id: acme }, ["id"]);
  await tasks.save({ id, project_id: acme, title: "first" });
}

const project = await projects.save({});
const one = await tasks.save({ project_id: project.id, title: "one" });
const more = await tasks.save(Array.from({ length: 10 }, () => ({ project_id: project.id, title: "bulk" })));
await notes.save({ project_id: project.id });

await tasks.save({ ...(await tasks.findOneByOrFail({ id: one.id })), title: "changed" });
const listed = await tasks.find({ where: { project_id: project.id }, order: { id: "ASC" } });
assert.deepEqual(listed.map((task) => task.id), [one, ...more].map((task) => task.id));

await projects.remove(project);
assert.deepEqual([await tasks.count(), await notes.count()], [1, 0]);
await source.destroy();
