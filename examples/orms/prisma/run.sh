#!/usr/bin/env bash
set -euo pipefail
export PRISMA_CLIENT_ENGINE_TYPE=client CHECKPOINT_DISABLE=1

mkdir -p migrations/1_tables
prisma migrate diff --from-empty --to-schema-datamodel schema.prisma --script --output tables.sql
cat <(echo 'CREATE EXTENSION IF NOT EXISTS hellpk;') tables.sql hellpk.sql >migrations/1_tables/migration.sql
prisma migrate deploy
prisma generate
node app.js
prisma db push --skip-generate | tee last.log
grep --quiet 'already in sync' last.log
