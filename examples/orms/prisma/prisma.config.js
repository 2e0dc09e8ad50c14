// An application needs none of this. It lets the example run offline: given an adapter, Prisma uses the
// schema engine in its npm package, and downloads no other.
import { PrismaPg } from "@prisma/adapter-pg";
import pg from "pg";

// The adapter cannot read the catalogs' types "char", name and their arrays, so it is told that they are text.
const asText = { 18: 25, 19: 25, 1002: 1009, 1003: 1009 };
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true });
pool.on("connect", ({ connection }) =>
  connection.prependListener("rowDescription", ({ fields }) => {
    for (const field of fields) field.dataTypeID = asText[field.dataTypeID] ?? field.dataTypeID;
  }),
);

// The engine insists that the kind of any CHECK constraint is a character.
class CatalogAdapter extends PrismaPg {
  async connect() {
    const character = 6;
    const db = await super.connect();
    const query = db.queryRaw.bind(db);
    db.queryRaw = async (statement) => {
      const result = await query(statement);
      const column = result.columnNames.indexOf("constraint_type");
      if (column >= 0) result.columnTypes[column] = character;
      return result;
    };
    return db;
  }
}

export default {
  schema: "schema.prisma",
  experimental: { adapter: true },
  engine: "js",
  adapter: async () => new CatalogAdapter(pool),
};
