export default {
  dialect: "postgresql",
  schema: "schema.js",
  dbCredentials: { url: process.env.DATABASE_URL },
  tablesFilter: ["!hellpk_*", "!fingerprint_trees"],
};
