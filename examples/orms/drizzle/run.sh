#!/usr/bin/env bash
set -euo pipefail

psql --command 'CREATE EXTENSION hellpk'
drizzle-kit generate --name tables
drizzle-kit generate --name hellpk --custom
cp hellpk.sql drizzle/0001_hellpk.sql
drizzle-kit migrate
node app.js
drizzle-kit generate | tee last.log
grep --quiet 'No schema changes' last.log
drizzle-kit push --verbose | tee last.log
grep --quiet 'No changes detected' last.log

# Undeclared, the constraint would be dropped. hellpk refuses that.
sed -i '/hellpk_parent/d' schema.js
drizzle-kit push 2>&1 | tee last.log || true
grep --quiet 'cannot drop constraint "hellpk_parent"' last.log
