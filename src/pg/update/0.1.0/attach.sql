\i attach/10_catalog.sql
\i attach/20_columns.sql
\i attach/30_attach.sql
\i attach/40_locality.sql
