import { DataSource, EntitySchema } from "typeorm";

const inProject = {
  project: { type: "many-to-one", target: "project", joinColumn: { name: "project_id" }, onDelete: "CASCADE" },
};

const project = new EntitySchema({
  name: "project",
  columns: { id: { type: "uuid", primary: true, generated: "uuid" } },
});

const task = new EntitySchema({
  name: "task",
  columns: {
    id: { type: "uuid", primary: true, default: null, nullable: false },
    project_id: { type: "uuid" },
    title: { type: "text" },
  },
  relations: inProject,
  checks: [{ name: "hellpk_parent", expression: "hellpk_uuid_check_parent(id, project_id)" }],
});

// Keeps its own key, and is clustered.
const note = new EntitySchema({
  name: "note",
  columns: { id: { type: "int", primary: true, generated: true }, project_id: { type: "uuid" } },
  relations: inProject,
  indices: [
    { columns: ["project_id"] },
    { name: "note_filter", columns: ["id"], synchronize: false },
  ],
});

export default new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [project, task, note],
  migrations: ["migrations/*.js"],
});
