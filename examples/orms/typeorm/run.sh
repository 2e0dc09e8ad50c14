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
