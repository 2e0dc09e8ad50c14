#!/usr/bin/env bash
set -euo pipefail

psql --command 'CREATE EXTENSION hellpk'
typeorm migration:generate --dataSource source.js --outputJs --esm migrations/tables
cp hellpk.js migrations
typeorm migration:run --dataSource source.js
node app.js
typeorm migration:generate --dataSource source.js --check migrations/next

# Undeclared, the constraint would be dropped. hellpk refuses that.
sed -i '/hellpk_parent/d' source.js
typeorm schema:sync --dataSource source.js 2>&1 | tee last.log || true
grep --quiet 'cannot drop constraint "hellpk_parent"' last.log

# A test database is emptied by dropping every view in public, so the extension lives elsewhere.
createdb typeorm_test
psql --dbname typeorm_test --set ON_ERROR_STOP=1 <<'SQL'
CREATE SCHEMA hellpk;
CREATE EXTENSION hellpk SCHEMA hellpk;
GRANT USAGE ON SCHEMA hellpk TO PUBLIC;
ALTER DATABASE typeorm_test SET search_path = public, hellpk;
SQL
export DATABASE_URL=${DATABASE_URL}_test
typeorm migration:run --dataSource source.js
typeorm schema:drop --dataSource source.js
typeorm migration:run --dataSource source.js
node app.js
