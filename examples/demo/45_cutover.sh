# shellcheck shell=bash
heading "Cut over: is the new database a complete copy? Neither has the extension"

psql --quiet --command 'CREATE DATABASE old' --command 'CREATE DATABASE new'
psql --quiet --dbname old <<'SQL'
CREATE TABLE document (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, scan oid);
CREATE INDEX document_name ON document (name);
SQL
pg_dump --schema-only old | psql --quiet --output /dev/null new
psql --quiet --command '\copy (SELECT name FROM file LIMIT 10000) TO STDOUT' |
  psql --quiet --dbname old --command '\copy document (name) FROM STDIN'
# Within one server, a subscription cannot make its own slot.
psql --quiet --output /dev/null --dbname old <<'SQL'
INSERT INTO document (name, scan) VALUES ('contract', lo_from_bytea(0, 'signed'));
CREATE PUBLICATION move FOR ALL TABLES;
SELECT pg_create_logical_replication_slot('move', 'pgoutput');
SQL
psql --quiet --dbname new --set source="host=$PGHOST dbname=old" <<'SQL'
DROP INDEX document_name;
CREATE SUBSCRIPTION move CONNECTION :'source' PUBLICATION move WITH (create_slot = false);
SQL

echo "Logical replication copies every row:"
hellpk diff old new --all --published 2>/dev/null # waits for the first copy
show_hellpk diff old new --all --published
echo "But an application needs more than rows:"
show_hellpk diff old new --all
echo "\$ psql new --command 'CREATE INDEX document_name ON document (name)'"
psql new --command 'CREATE INDEX document_name ON document (name)'
show_hellpk repair old new --all --apply
show_hellpk diff old new --all

psql --quiet --dbname new --tuples-only --no-align <<'SQL'
SET client_min_messages = warning;
DROP SUBSCRIPTION move;
INSERT INTO document (name) VALUES ('first') RETURNING 'The first insert in the new database gets id ' || id || '.';
SQL
psql --quiet --command 'DROP DATABASE old WITH (FORCE)' --command 'DROP DATABASE new WITH (FORCE)'
