import { sql } from "drizzle-orm";
import { check, index, pgTable, serial, text, uuid } from "drizzle-orm/pg-core";

export const project = pgTable("project", { id: uuid().primaryKey().defaultRandom() });
const projectId = () => uuid("project_id").notNull().references(() => project.id, { onDelete: "cascade" });

export const task = pgTable(
  "task",
  {
    id: uuid().primaryKey().$defaultFn(() => sql`DEFAULT`),
    projectId: projectId(),
    title: text(),
  },
  () => [check("hellpk_parent", sql`hellpk_uuid_check_parent(id, project_id)`)],
);

// Keeps its own key, and is clustered.
export const note = pgTable("note", { id: serial().primaryKey(), projectId: projectId() }, (table) => [
  index().on(table.projectId),
]);
